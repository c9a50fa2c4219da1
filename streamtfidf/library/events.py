"""Events as typed objects."""

from datetime import datetime
from typing import Any

import msgspec

from streamtfidf.records.match import Match as Match
from streamtfidf.settings.values import EVENT_FIELDS


class _Event(msgspec.Struct, kw_only=True, tag_field="type", repr_omit_defaults=True):
    id: str
    seq: int
    timestamp: datetime | None = None
    scope: str | None = None
    kept: dict[str, Any] = {}  # the fields that `keep` copied
    corpus: str | None = None  # from the record's header, which version 0.1 did not send


class _InStory(_Event, kw_only=True):
    story: str | None = None  # None without `--stories`
    story_size: int | None = None  # its live documents, this one included


class VectorEvent(_InStory, tag="vector"):
    documents: int
    keywords: list[str]
    duplicate_of: str | None
    vector: dict[str, Any] | None = None  # term to weight, or `indices` and `values`
    related: list[Match] = []


class DuplicateEvent(_InStory, tag="duplicate"):
    title: str
    duplicate_of: str
    match_count: int
    truncated: bool
    matches: list[Match]


class SurgeEvent(_InStory, tag="surge"):
    """The document has begun a surge of its story."""

    title: str
    keywords: list[str]
    count: int  # the story's documents within `--surge-within` of this one
    ids: list[str]  # the latest twenty of those, newest first


class DeletedEvent(_Event, tag="deleted"):
    """The document has been deleted."""

    was_live: bool = True  # False if it had expired or never arrived, so that no count moved


class StubEvent(_Event, tag="stub"):
    """Stands in for an event that was too large for its topic."""

    replaces: str
    source: dict[str, Any]


Event = VectorEvent | DuplicateEvent | SurgeEvent | DeletedEvent | StubEvent
_parse_object = msgspec.json.Decoder(dict[str, Any]).decode


def parse_event(value: bytes, corpus: str | None = None) -> Event:
    """Raises `msgspec.DecodeError` for anything but an event."""
    fields = _parse_object(value)
    # `story` may be a kept field of a corpus that has no stories.
    names = fields.keys() - {*EVENT_FIELDS, *["story"] * ("story_size" in fields)}
    kept = {} if fields.get("type") in ("stub", "surge") else {name: fields.pop(name) for name in names}
    event: Event = msgspec.convert({**fields, "kept": kept, "corpus": corpus}, Event)
    return event
