"""Whether Redis will keep the corpus, and whether the corpus there fits these settings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from streamtfidf.cli.doctor.findings import Finding, guarded
from streamtfidf.cli.doctor.memory import check_memory, corpus_bytes
from streamtfidf.cli.reading import counted
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection, node_of
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import differences, tuning
from streamtfidf.state.scripts import FOLDER
from streamtfidf.state.server import server_faults, server_info
from streamtfidf.worker.positions import check_topic

OUTSIDE_SCRIPTS = ("EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "SET")
UNREACHED = "check --redis-url and --redis-password, and that the user has the permissions in docs/operations.md"


def check_redis(settings: Settings, topic_ids: Mapping[str, str]) -> Iterator[Finding]:
    journal = Journal(settings)
    with closing(journal.connection):
        yield from guarded("redis", _connected(settings, journal, topic_ids), UNREACHED)


def _connected(settings: Settings, journal: Journal, topic_ids: Mapping[str, str]) -> Iterator[Finding]:
    connection, keys = journal.connection, journal.keys
    info = server_info(connection, keys.df)
    with connection.using() as client:
        documents = int(client.hget(keys.stats, "documents") or 0)
        held = corpus_bytes(node_of(client, keys.df), keys)
    if info:
        yield from check_server(info, connection.address)
    else:
        detail = f"{connection.address} refuses INFO, so its version, persistence, eviction and memory are unknown"
        yield Finding("redis", "warn", detail, "grant +info")
    yield from guarded("permissions", _permissions(connection, keys.meta), "grant +eval_ro")
    yield from check_memory(settings, info, documents, held)
    yield from guarded("corpus", _corpus(settings, journal, topic_ids))


def check_server(info: Mapping[str, Any], address: str) -> Iterator[Finding]:
    """Reports the faults for which a worker refuses a server, and those that it would wait out."""
    faults, version = server_faults(info), info.get("redis_version", 7)
    if fault := faults.get("version"):
        yield Finding("redis", "fail", f"{address} {fault.detail}", fault.mend)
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

    if fault := faults.get("eviction"):
        yield Finding("eviction", "fail", f"{address} {fault.detail}", fault.mend)
    else:
        yield Finding("eviction", "ok", f"maxmemory-policy is {info.get('maxmemory_policy', 'not reported')}")


def _permissions(connection: Connection, key: str) -> Iterator[Finding]:
    scripts = "".join(path.read_text() for path in FOLDER.glob("*.lua") if path.stem != "swap")  # for `reindex`
    needed = {*OUTSIDE_SCRIPTS, *re.findall(r"redis\.p?call\('([A-Z]+)'", scripts)}
    with connection.using() as client:
        refused = client.eval_ro(Path(__file__).with_name("refused.lua").read_text(), 1, key, *sorted(needed))
    if refused:
        grants = " ".join(f"+{command.decode().lower()}" for command in refused)
        detail = "this user may not run commands that a worker needs"
        yield Finding("permissions", "fail", detail, f"grant {grants} on ~{key.rpartition(':')[0]}:*")
    else:
        yield Finding("permissions", "ok", "this user may run every command that a worker needs")


def _corpus(settings: Settings, journal: Journal, topic_ids: Mapping[str, str]) -> Iterator[Finding]:
    if (snapshot := journal.check()) is None:
        yield Finding("corpus", "ok", f"{settings.corpus} does not exist yet; the first worker creates it")
        return
    topic = settings.input_topic
    check_topic(settings, journal.progress([]).input, f"{topic}/{topic_ids.get(topic, '')}")
    if different := differences(tuning(settings, snapshot.stored), snapshot.stored):
        detail = f"its workers have other settings: {different}"
        yield Finding("corpus", "warn", detail, "give every worker the same settings")
    else:
        documents = counted(snapshot.stats.documents, "document")
        yield Finding("corpus", "ok", f"{settings.corpus} has {documents}, counted with these settings")
