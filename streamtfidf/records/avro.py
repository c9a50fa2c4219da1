"""Avro bodies to values. Imported only once a registry is in use, as fastavro is optional."""

import json
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any

import fastavro

from streamtfidf.errors import BadRecord

Reader = Callable[[bytes], Any]


class Unbounded(Exception):
    """A schema under which a few bytes could take any amount of stack or time."""


def avro_reader(schemas: list[str]) -> Reader:
    """Reads by the last schema, which may use the types of the others."""
    named: dict[str, Any] = {}
    try:
        schema = [fastavro.parse_schema(json.loads(text), named) for text in schemas][-1]
        _takes_bytes(schema, named, {})
    except Unbounded as error:
        return refusal(f"the record's Avro schema {error}, which is not supported")
    except Exception:  # fastavro has no common base for its errors.
        return refusal("the record's Avro schema is not valid")

    def read(body: bytes) -> Any:
        stream = BytesIO(body)
        with suppress(Exception):
            value = fastavro.schemaless_reader(stream, schema)
            if stream.tell() == len(body):
                return value
        raise BadRecord("undecodable", "the record does not fit its Avro schema")

    return read


def refusal(detail: str) -> Reader:
    """A reader for a schema that cannot be used, so that the registry is not asked again for each record."""

    def read(body: bytes) -> Any:
        raise BadRecord("undecodable", detail)

    return read


def _takes_bytes(schema: Any, named: dict[str, Any], known: dict[str, bool | None]) -> bool:
    """Whether every value takes at least a byte. Raises Unbounded, as fastavro's compiled reader has no limits."""
    if isinstance(schema, list):
        for branch in schema:
            _takes_bytes(branch, named, known)
        return True
    if isinstance(schema, str):
        return _takes_bytes(named[schema], named, known) if schema in named else schema != "null"
    if "fields" in schema:
        name = schema["name"]
        if name not in known:
            known[name] = None
            known[name] = sum(_takes_bytes(field["type"], named, known) for field in schema["fields"]) > 0
        if known[name] is None:
            raise Unbounded("contains itself")
        return bool(known[name])
    if schema["type"] == "array" and not _takes_bytes(schema["items"], named, known):
        raise Unbounded("has an array of empty values")
    if schema["type"] == "map":
        _takes_bytes(schema["values"], named, known)
    return not (schema["type"] == "null" or schema.get("size") == 0)
