"""Kept fields as the corpus holds them: JSON that can go straight inside an event, and be searched as bytes.

Each field is written as `, "name":value`. Compact JSON has no space outside its strings, and a quote inside a string is
escaped, so a comma, a space and a name in quotes can only be the start of a field.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from streamtfidf.errors import BadQuery

MAX_CONDITIONS = 20
_encode = msgspec.json.Encoder().encode


def kept_bytes(kept: Mapping[str, Any]) -> bytes:
    return b"".join([b", %b:%b" % (_encode(name), _encode(value)) for name, value in kept.items()])


def kept_fields(data: bytes) -> dict[str, Any]:
    """The reverse of `kept_bytes`."""
    return msgspec.json.decode(b"{%b}" % data[1:]) if data else {}


def conditions(where: Mapping[str, Any]) -> list[bytes]:
    """Two spellings of each field, of which a document must have one.

    A command line or a URL cannot tell `7` from `"7"`, so a number, a boolean or null also equals its text.
    """
    if not isinstance(where, Mapping) or len(where) > MAX_CONDITIONS:
        raise BadQuery(f"`where` must map at most {MAX_CONDITIONS} kept fields to values")
    try:
        return [kept_bytes({name: spelling}) for name, value in where.items() for spelling in _spellings(value)]
    except (TypeError, ValueError):
        raise BadQuery("`where` can only compare with values that JSON can hold") from None


def _spellings(value: Any) -> tuple[Any, Any]:
    value = value.item() if hasattr(value, "item") else value  # a numpy scalar
    if not isinstance(value, str):
        return value, _encode(value).decode()
    with suppress(msgspec.DecodeError):
        return value, msgspec.json.decode(value, type=int | float | bool | None)
    return value, value
