"""A Kafka key to the id and scope that it names, so that a tombstone deletes the right document."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_ID_BYTES
from streamtfidf.records.feeds import Feed, is_connect_envelope
from streamtfidf.records.fields import KAFKA_KEY, FieldNames
from streamtfidf.records.registry import Registry, is_framed
from streamtfidf.records.syntax import parse_json
from streamtfidf.records.values import name_of
from streamtfidf.settings import Settings

MAX_KEY_BYTES = 64 * 1024
ASCII_ID = rb"[ !#-\[\]-~]{1,%d}+" % MAX_ID_BYTES  # printable, and with nothing that JSON escapes
is_plain = re.compile(rb"(?!\{)" + ASCII_ID).fullmatch
is_scoped = re.compile(rb'\{"scope":"(%s)","id":"(%s)"\}' % (ASCII_ID, ASCII_ID)).fullmatch


class KeyReader:
    """Reads keys as the input settings say."""

    def __init__(self, settings: Settings, feed: Feed, registry: Registry) -> None:
        self._registry = registry
        self._scope_path = settings.scope
        self._holds_json = feed.json_strings
        # A key that comes first is the id as a whole, whatever its fields are called.
        self.comes_first = settings.id_field == KAFKA_KEY or (feed.key_first and not settings.id_field)
        self._id_paths = () if feed.key_first and self.comes_first else settings.id_field or feed.id
        self._fields = lru_cache(maxsize=64)(self._find_fields)

    def read(self, key: bytes, schema_id: bytes = b"") -> tuple[str, str]:
        """Return the id and the scope that a key names; either may be empty. Raises BadRecord if it is unreadable.

        `schema_id` is the Schema Registry prefix, if that travels in a header.
        """
        if not schema_id:
            if is_plain(key):
                return key.decode(), ""
            if self._scope_path and (found := is_scoped(key)):
                return found[2].decode(), found[1].decode()
        if len(key) > MAX_KEY_BYTES:
            raise BadRecord("over_limit", f"the Kafka key is over the size limit of {MAX_KEY_BYTES >> 10} KiB")
        value = self._registry.read(schema_id + key) if schema_id else self._parse(key)
        if is_connect_envelope(value):
            value = value["payload"]
        if not isinstance(value, dict):
            return self._name(value), ""
        id_fields, scope_field = self._fields(tuple(value))
        id = ":".join([self._name(value[field]) for field in id_fields])
        return name_of(id, "key", "bad_id"), "" if scope_field is None else self._name(value[scope_field])

    def _find_fields(self, fields: tuple[str, ...]) -> tuple[tuple[str, ...], str | None]:
        """Return the fields of a struct that make its id, and the one that holds its scope."""
        if self._scope_path and fields == ("scope", "id"):  # This is the key that `kafka_key` writes.
            return ("id",), "scope"
        names = FieldNames(fields)
        scope = names.find_without_envelope(self._scope_path) if self._scope_path else None
        for path in self._id_paths:
            if (field := names.find_without_envelope(path)) is not None and field != scope:
                return (field,), scope
        return () if fields == (scope,) else fields, scope

    def _name(self, value: Any) -> str:
        if self._holds_json and isinstance(value, str) and value.startswith(('{"$', '"')):
            with suppress(BadRecord, UnicodeEncodeError):
                inner = parse_json(value.encode())
                value = inner if not isinstance(inner, Mapping) or len(inner) == 1 else value
        return name_of(value, "key", "bad_id")

    def _parse(self, key: bytes) -> Any:
        java_integer = len(key) in (4, 8)  # as IntegerSerializer and LongSerializer write them
        if is_framed(key):
            try:
                return self._registry.read(key)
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
