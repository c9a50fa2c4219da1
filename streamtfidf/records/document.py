"""A document as the engine takes it, and the limits on one."""

from typing import Any

import msgspec

from streamtfidf.errors import BadRecord

MAX_RECORD_BYTES = 16 * 1024 * 1024
MAX_NESTING = 100
MAX_ID_BYTES = 4096  # for scopes too
MAX_TERM_BYTES = 32 * 1024
MAX_DISTINCT_TERMS = 100_000
MIN_TIMESTAMP, MAX_TIMESTAMP = -62_135_596_800_000, 253_402_300_799_999  # the years 1 to 9999

PUT = 0
DELETE = 1
KEEP_TEXT = 2  # The source says that the text is unchanged, and does not repeat it.
TOMBSTONE = 3  # A delete that has only a Kafka key. Its `id` is the id that the key gives.
BACKFILL = 4  # A put that never replaces a live document.
MOVE = 5  # A put of a document whose id has changed. Its `key` is its former id, whose document it replaces.


class Document(msgspec.Struct, gc=False):
    """`id` and `scope` are valid Unicode; `title` and `text` may hold lone surrogates."""

    id: str
    title: str = ""
    text: str = ""
    timestamp: int | None = None  # milliseconds since 1970, UTC
    scope: str = ""  # empty where there is none
    kept: dict[str, Any] | None = None  # fields to copy onto its events; msgspec can encode them as JSON
    action: int = PUT
    key: str = ""  # the id that its Kafka key gives; empty where there is no key, or none that can be read


def kafka_key(id: str, scope: str = "") -> bytes:
    """Return the Kafka key of a document: its id, or `{"scope":"acme","id":"7"}` if it has a scope."""
    return msgspec.json.encode({"scope": scope, "id": id}) if scope else id.encode()


def erasure(id: str, scope: str) -> bytes:
    """Return what names one document in the header of a delete that `erase` sends."""
    return msgspec.json.encode([scope, id])


def read_erasure(header: bytes | None, timestamp: int | None) -> Document:
    """Return the delete that such a header asks for. Raises `BadRecord` if `erasure` did not make it."""
    try:
        scope, id = msgspec.json.decode(header or b"", type=tuple[str, str])
    except ValueError:
        scope = id = ""
    if not id or max(len(id.encode()), len(scope.encode())) > MAX_ID_BYTES:
        raise BadRecord("bad_id", "the header of an erasure does not name a scope and an id")
    return Document(id, timestamp=timestamp, scope=scope, action=DELETE)
