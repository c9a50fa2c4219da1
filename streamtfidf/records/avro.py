"""Avro bodies to values. Imported only once a registry is in use, as fastavro is optional."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from streamtfidf.errors import BadRecord

Reader = Callable[[bytes], Any]


class Unbounded(Exception):
    """A schema under which a few bytes could take any amount of stack or time."""


def avro_reader(schemas: list[str]) -> Reader:
    """Reads by the last schema, which may use the types of the others."""
    named: dict[str, Any] = {}
    try:
        *references, last = (json.loads(text, object_hook=_lenient) for text in schemas)
        for reference in references:
            fastavro.parse_schema(reference, named)
        # Only a record carries the types that it refers to. One with a single field is encoded just as that field is.
        wrapper = {"type": "record", "name": "StreamtfidfWrapper", "fields": [{"name": "value", "type": last}]}
        schema = fastavro.parse_schema(wrapper, named)
        _takes_bytes(schema, named, {})
    except Unbounded as error:
        return refusal(f"the record's Avro schema {error}, which is not supported")
    except Exception:  # fastavro has no common base for its errors.
        return refusal("the record's Avro schema is not valid")

    def read(body: bytes) -> Any:
        stream = BytesIO(body)
        with suppress(Exception):
            wrapped: Any = fastavro.schemaless_reader(stream, schema)
            if stream.tell() == len(body):
                return wrapped["value"]
        raise BadRecord("undecodable", "the record does not fit its Avro schema")

    return read


def _lenient(node: dict[str, Any]) -> dict[str, Any]:
    """Change one node of a schema so that it refuses no more than the registry and Java's reader do."""
    node.pop("default", None)  # A record is read by the schema that wrote it, so needs none, and many are invalid.
    if node.get("connect.name") == "io.debezium.time.Date":
        node["logicalType"] = "date"
    if convert := LOGICAL_READERS.get(f"{node.get('type')}-{node.get('logicalType')}"):
        # fastavro converts every column, and an infinite time in one that is not even read would fail the record.
        node["logicalType"] = f"{node['logicalType']}-or-null"
        LOGICAL_READERS[f"{node['type']}-{node['logicalType']}"] = partial(_or_null, convert)
    return node


def _or_null(convert: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except (ValueError, ArithmeticError):
        return None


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
