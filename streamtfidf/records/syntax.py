"""Bytes to text and JSON values, within the limits on size and nesting."""

import json
from datetime import date, time
from typing import Any

import msgspec

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_NESTING, MAX_RECORD_BYTES

OPEN_BRACE, OPEN_BRACKET = b"{["
NOT_UTF8 = "the text is not UTF-8; send it as UTF-8, or name a file's --encoding"

_strict = msgspec.json.Decoder().decode
# Python refuses to convert very long integers, as that takes quadratic time. As text they serve as well.
_lenient = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 600 else digits).decode


def too_large() -> BadRecord:
    return BadRecord("over_limit", f"the record is over the size limit of {MAX_RECORD_BYTES >> 20} MiB")


def too_deep() -> BadRecord:
    return BadRecord("over_limit", f"the record is over the nesting limit of {MAX_NESTING} levels")


def parse_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRecord("undecodable", NOT_UTF8) from None


def parse_json(data: bytes) -> Any:
    """Also takes what common producers write although JSON forbids it: half an emoji, NaN, raw control characters."""
    try:
        try:
            value = _strict(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            value = _lenient(parse_text(data))
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise BadRecord("undecodable", f"not JSON: {cause} at character {error.pos + 1}") from None
    # Two byte searches clear a flat record, and two counts nearly every other.
    if (OPEN_BRACKET in data or data.rfind(OPEN_BRACE) > 0) and data.count(b"{") + data.count(b"[") > MAX_NESTING:
        check_nesting(value)
    return value


def check_nesting(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        if not level:
            return
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, (dict, list))]
    if level:
        raise too_deep()


def write_json(value: Any) -> bytes:
    """JSON that `parse_json` reads back as the same value, lone surrogates included. Other types become text."""
    return _encode(value).encode("utf-8", "backslashreplace")


def as_text(value: Any) -> str:
    """Spell a value that JSON has no type for, such as a time or a decimal."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return value.isoformat() if isinstance(value, date | time) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=as_text).encode
