"""The names of a corpus's keys, and the settings stored with it."""

import json
from typing import Any, NamedTuple

from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings, flag

FORMAT = 1
TUNING = ("weighting", "window", "max_age", "match", "threshold", "max_matches", "match_within", "scope", "ids", "keep")


class Keys(NamedTuple):
    """Every script gets them all, in this order. Only the first two are public."""

    stats: str
    df: str
    meta: str  # hash: format, settings, the head's token, counted offsets, the state of compaction
    journal: str  # sorted set of entries' headers, by seq
    entries: str  # hash: token to entry
    outbox: str  # hash: "partition:end:before" to item
    turn: str  # the lease that makes workers take turns


def keys_of(corpus: str) -> Keys:
    return Keys(*(f"streamtfidf:{{{corpus}}}:{name}" for name in Keys._fields))


def text_settings(settings: Settings) -> str:
    """What decides a document's terms. It cannot change while the corpus exists."""
    return json.dumps(settings.group("text"), sort_keys=True)


def tuning(settings: Settings) -> str:
    """What readers should follow. The worker that connected last decides."""
    return json.dumps({name: getattr(settings, name) for name in TUNING})


def check_format(corpus: str, stored: bytes) -> None:
    if stored != b"%d" % FORMAT:
        raise SetupError(
            f"corpus {corpus} is stored in format {stored.decode()}, and this version reads format {FORMAT}; "
            "upgrade streamtfidf"
        )


def check_text_settings(settings: Settings, stored: bytes) -> None:
    ours, theirs = json.loads(text_settings(settings)), {**json.loads(text_settings(Settings())), **json.loads(stored)}
    differences = [
        f"{flag(name)} is {_brief(value)} there and {_brief(ours.get(name))} here"
        for name, value in theirs.items()
        if ours.get(name) != value
    ]
    if differences:
        raise SetupError(
            f"corpus {settings.corpus} was counted with other settings: {'; '.join(differences)}. "
            "Use the same settings, another --corpus, or `streamtfidf reset`"
        )


def _brief(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) and len(value) > 5 else json.dumps(value)
