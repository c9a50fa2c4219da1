"""The names of a corpus's keys, and the settings stored with it."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import Stemmer

from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings, flag

FORMAT = 2
# Settings of these groups describe one process. All others shape a corpus's answers, so they are stored with it.
LOCAL_GROUPS = ("input", "redis", "kafka", "worker", "http", "logging")
IDENTITY = ("scope", "ids")  # The input settings that decide which records are versions of one document.


class Keys(NamedTuple):
    """Every script gets them all, in this order. Only the first two are public."""

    stats: str
    df: str
    meta: str  # hash: format, settings, the head's token, counted offsets, the state of compaction
    journal: str  # sorted set of entries' headers, by seq
    entries: str  # hash: token to entry
    outbox: str  # hash: "partition:end:before" to item
    turn: str  # the lease that makes workers take turns
    workers: str  # hash: a worker's name to its latest heartbeat
    texts: str  # sorted set of compressed texts, by the last seq in each frame


def keys_of(corpus: str, draft: bool = False) -> Keys:
    """The draft is the copy that `reindex` builds beside the corpus."""
    return Keys(*(f"streamtfidf:{{{corpus}}}:{'draft:' * draft}{name}" for name in Keys._fields))


def fixed_settings(settings: Settings) -> dict[str, Any]:
    """What decides a document's terms and identity. Only `reindex` can change these."""
    return settings.group("text") | {name: value for name, value in settings.group("input").items() if name in IDENTITY}


def tuning(settings: Settings, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The other settings that readers follow. Those of the worker that owns partition 0 are the stored ones.

    `stored` is what the corpus has now, and is empty for a new one.
    """
    groups = {option.group for option in Settings.options().values()} - {*LOCAL_GROUPS, "text"}
    store_text = settings.store_text or stored.get("store_text", "all")
    return settings.group(*groups) | {"keep": settings.keep, "store_text": store_text}


def versions(settings: Settings) -> dict[str, str]:
    """The versions of what else decides a document's terms."""
    stemmer = {"PyStemmer": ".".join(Stemmer.version().split(".")[:2])} if settings.stem else {}
    return {"Unicode": unicodedata.unidata_version, **stemmer}


def as_stored(values: Mapping[str, Any]) -> str:
    return json.dumps(values, sort_keys=True)


def differences(ours: Mapping[str, Any], stored: Mapping[str, Any], form: str = "{} is {} there and {} here") -> str:
    """Names each of our settings that is stored with another value. Empty if there is none."""
    return "; ".join(
        form.format(flag(name), _brief(stored[name]), _brief(value))
        for name, value in json.loads(as_stored(ours)).items()
        if stored.get(name, value) != value
    )


def check_format(corpus: str, stored: bytes) -> None:
    if stored not in (b"1", b"%d" % FORMAT):
        raise SetupError(
            f"corpus {corpus} is stored in format {stored.decode()}, and this version reads up to format {FORMAT}; "
            "upgrade streamtfidf"
        )


def check_settings(settings: Settings, stored: Mapping[str, Any], stored_versions: Mapping[str, str]) -> None:
    """Refuses a worker that would make other terms or identities than those in the corpus."""
    # A text setting that is newer than the corpus was at its default when the corpus was counted.
    stored = {**json.loads(as_stored(Settings().group("text"))), **stored}
    if different := differences(fixed_settings(settings), stored):
        raise SetupError(
            f"corpus {settings.corpus} was counted with other settings: {different}. "
            "Use the same settings, change them with `streamtfidf reindex`, or use another --corpus"
        )
    changed = [
        f"{name} {stored_versions[name]}, and this is {version}"
        for name, version in versions(settings).items()
        if stored_versions.get(name, version) != version
    ]
    if changed and not settings.accept_versions:
        raise SetupError(
            f"corpus {settings.corpus} was counted with {'; '.join(changed)}, which makes other terms of some words. "
            "Run `streamtfidf reindex`, or start once with --accept-versions to leave its documents as they are"
        )


def _brief(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) and len(value) > 5 else json.dumps(value)
