"""A Kafka key to the id that the record's value would give, so that a tombstone deletes the right document."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_RECORD_BYTES
from streamtfidf.records.feeds import is_connect_envelope
from streamtfidf.records.fields import Names
from streamtfidf.records.registry import Registry, is_framed
from streamtfidf.records.syntax import parse_json, too_large
from streamtfidf.records.values import name_of


def id_of_key(key: bytes, id_paths: Sequence[str], registry: Registry) -> str:
    """Empty for a blank key. A struct gives its id field if it has one, or else all its values joined by colons."""
    if len(key) > MAX_RECORD_BYTES:
        raise too_large()
    value = _parse(key, registry)
    if is_connect_envelope(value):
        value = value["payload"]
    if not isinstance(value, dict):
        return name_of(value, "key", "bad_id")
    names = Names(value)
    for path in id_paths:
        # A key has no envelope, so of `after.id` only the last step applies.
        if (field := names.find(path.rpartition(".")[2])) is not None:
            return name_of(value[field], "key", "bad_id")
    return name_of(":".join(name_of(part, "key", "bad_id") for part in value.values()), "key", "bad_id")


def _parse(key: bytes, registry: Registry) -> Any:
    java_integer = len(key) in (4, 8)  # as IntegerSerializer and LongSerializer write them
    if is_framed(key):
        try:
            return registry.read(key)
        except BadRecord:
            if not java_integer:
                raise
    elif key.startswith((b"{", b'"')):
        with suppress(BadRecord):
            return parse_json(key)
    with suppress(UnicodeDecodeError):
        text = key.decode()
        if not java_integer or min(key) >= ord(" "):
            return text
    if java_integer:
        return int.from_bytes(key, signed=True)
    raise BadRecord("bad_id", "the Kafka key is not UTF-8 text, JSON or an integer")
