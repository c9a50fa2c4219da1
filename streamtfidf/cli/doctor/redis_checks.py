"""Whether Redis will keep the corpus, and whether the corpus there fits these settings."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from redis.exceptions import ResponseError

from streamtfidf.cli.doctor.findings import Finding, guarded
from streamtfidf.cli.doctor.memory import check_memory, corpus_bytes
from streamtfidf.cli.reading import counted
from streamtfidf.errors import NoSuchCorpus
from streamtfidf.settings import Settings, flag
from streamtfidf.state.connection import Connection, node_of
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import TUNING, check_text_settings, keys_of
from streamtfidf.state.reader import Reader, Snapshot
from streamtfidf.state.scripts import FOLDER
from streamtfidf.worker.positions import check_topic

OUTSIDE_SCRIPTS = ("EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "SET")
UNREACHED = "check --redis-url and --redis-password, and that the user has the permissions in docs/operations.md"


def check_redis(settings: Settings, topic_ids: Mapping[str, str]) -> Iterator[Finding]:
    reader = Reader(settings)
    with closing(reader.connection):
        yield from guarded("redis", _connected(settings, reader, topic_ids), UNREACHED)


def _connected(settings: Settings, reader: Reader, topic_ids: Mapping[str, str]) -> Iterator[Finding]:
    connection, keys = reader.connection, keys_of(settings.corpus)
    with connection.using() as client:
        node = node_of(client, keys.df)
        try:
            info = node.info()
        except ResponseError:
            info = {}
        documents = int(node.hget(keys.stats, "documents") or 0)
        held = corpus_bytes(node, keys)
    if info:
        yield from check_server(info, connection.address)
    else:
        detail = f"{connection.address} refuses INFO, so its version, persistence, eviction and memory are unknown"
        yield Finding("redis", "warn", detail, "grant +info")
    yield from guarded("permissions", _permissions(connection, keys.meta), "grant +eval_ro")
    yield from check_memory(settings, info, documents, held)
    yield from guarded("corpus", _corpus(settings, reader, topic_ids))


def check_server(info: Mapping[str, Any], address: str) -> Iterator[Finding]:
    """From the answer to INFO, since managed servers forbid CONFIG."""
    version = str(info.get("redis_version", 7))
    if int(version.split(".")[0]) < 7:
        yield Finding("redis", "fail", f"{address} is version {version}", "upgrade to 7 or later")
    elif info.get("role") == "slave":
        yield Finding("redis", "fail", f"{address} is a replica", "give workers the primary's address")
    else:
        name = f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"version {version}"
        yield Finding("redis", "ok", f"{name} at {address}")

    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        yield Finding("persistence", "fail", "its last write to disk failed", "check its disk, and read its log")
    elif info.get("aof_enabled"):
        yield Finding("persistence", "ok", "the append-only file is on")
    else:
        detail = "no append-only file: what a crash loses is counted again, as far as the input topic reaches"
        yield Finding("persistence", "warn", detail, "set appendonly yes")

    policy = info.get("maxmemory_policy", "not reported")
    if policy.startswith("allkeys"):
        detail = f"maxmemory-policy {policy} could drop the corpus"
        yield Finding("eviction", "fail", detail, "set maxmemory-policy noeviction")
    else:
        yield Finding("eviction", "ok", f"maxmemory-policy is {policy}")


def _permissions(connection: Connection, key: str) -> Iterator[Finding]:
    scripts = "".join(path.read_text() for path in FOLDER.glob("*.lua"))
    needed = {*OUTSIDE_SCRIPTS, *re.findall(r"redis\.p?call\('([A-Z]+)'", scripts)}
    with connection.using() as client:
        refused = client.eval_ro(Path(__file__).with_name("refused.lua").read_text(), 1, key, *sorted(needed))
    if refused:
        grants = " ".join(f"+{command.decode().lower()}" for command in refused)
        detail = "this user may not run commands that a worker needs"
        yield Finding("permissions", "fail", detail, f"grant {grants} on ~{key.rpartition(':')[0]}:*")
    else:
        yield Finding("permissions", "ok", "this user may run every command that a worker needs")


def _corpus(settings: Settings, reader: Reader, topic_ids: Mapping[str, str]) -> Iterator[Finding]:
    try:
        snapshot = reader.snapshot()
    except NoSuchCorpus:
        yield Finding("corpus", "ok", f"{settings.corpus} does not exist yet; the first worker creates it")
        return
    text = {name: value for name, value in snapshot.stored.items() if name not in TUNING}
    check_text_settings(settings, json.dumps(text).encode())
    journal, topic = Journal(settings), settings.input_topic
    with closing(journal.connection):
        check_topic(settings, journal.progress([]).input, f"{topic}/{topic_ids.get(topic, '')}")
    yield _tuning(settings, snapshot)


def _tuning(settings: Settings, snapshot: Snapshot) -> Finding:
    differences = [
        f"{flag(name)} is {json.dumps(snapshot.stored[name])} there and {json.dumps(getattr(settings, name))} here"
        for name in TUNING
        if snapshot.stored[name] != getattr(settings, name)
    ]
    if differences:
        detail = f"the last worker had other settings: {'; '.join(differences)}"
        return Finding("corpus", "warn", detail, "give every worker the same settings")
    documents = counted(snapshot.stats.documents, "document")
    return Finding("corpus", "ok", f"{settings.corpus} has {documents}, counted with these settings")
