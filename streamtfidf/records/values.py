"""What a field's value means as text, as an id, as a flag, or as a copy for an event."""

import math
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Number, Real
from typing import Any
from uuid import UUID

import msgspec

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_ID_BYTES, MAX_NESTING
from streamtfidf.records.syntax import parse_text, too_deep

# Where rich-text trees (Atlassian, ProseMirror, Slate, Draft.js, Atom, WordPress) keep a node's words or children.
NODE_CONTENT = ("text", "content", "children", "blocks", "value", "rendered")
LONGEST_INTEGER_BITS = 14_000  # Python will not print more than 4,300 digits.


def is_blank(value: Any) -> bool:
    """Null, empty text, or what numpy and pandas hold in an empty cell: NaN, NaT and NA."""
    if value is None or isinstance(value, str):
        return not value
    kind = type(value).__name__
    if kind in ("datetime64", "timedelta64") or isinstance(value, Real):
        return bool(value != value)
    return kind in ("NAType", "NaTType") or (isinstance(value, Decimal) and value.is_nan())


def is_true(value: Any) -> bool:
    if isinstance(value, Real):
        return value == 1
    return not isinstance(value, Mapping | list) and str(value).lower() in ("true", "1", "yes")


def text_of(value: Any, depth: int = 1) -> str:
    """The words of a scalar, a list or a rich-text tree."""
    if isinstance(value, str):
        return str(value)
    if is_blank(value) or isinstance(value, bool):
        return ""
    if depth > MAX_NESTING:
        raise too_deep()
    if isinstance(value, bytes):
        return parse_text(value)
    if type(value).__name__ == "ndarray":  # pandas holds a list in a cell as an array.
        return text_of(value.tolist(), depth + 1)
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, [text_of(item, depth + 1) for item in value]))
    if isinstance(value, Mapping):
        return _text_of_node(value, depth)
    return str(_printable_number(value))


def _text_of_node(node: Mapping[str, Any], depth: int) -> str:
    content = next((node[name] for name in NODE_CONTENT if not is_blank(node.get(name))), None)
    if content is None:
        if "type" not in node:
            return text_of(list(node.values()), depth)
        attributes = node.get("attrs")  # A mention or a status keeps its words here; the rest is layout.
        return text_of(attributes.get("text"), depth + 2) if isinstance(attributes, Mapping) else ""
    if not isinstance(content, list):
        return text_of(content, depth + 1)
    # Neighbouring text leaves differ only in style, and may be halves of one word.
    parts = []
    for child in content:
        words = text_of(child, depth + 2)
        parts.append(words if isinstance(child, Mapping) and child.get("type") == "text" else f"\n{words}\n")
    return "\n".join(filter(None, "".join(parts).split("\n")))


def name_of(value: Any, what: str, reason: str) -> str:
    """A value as an id or a scope; empty if it is blank. 7, 7.0 and "7" give the same."""
    if isinstance(value, Mapping) and len(value) == 1:  # {"$oid": …}, or an Avro union written as JSON
        (value,) = value.values()
    if isinstance(value, Mapping) and value.keys() == {"scale", "value"}:
        value = _variable_scale_decimal(value)
    if is_blank(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        value = float(value)
        if abs(value) >= 2**53:
            raise BadRecord(reason, f"the {what} is a float too large to be exact; send it as text or an integer")
        value = int(value) if value.is_integer() else value
    if isinstance(value, bool) or not isinstance(value, str | Number | UUID):
        raise BadRecord(reason, f"the {what} must be text or a number, not {kind_of(value)}")
    name = str(_printable_number(value))
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        raise BadRecord(reason, f"the {what} is not valid Unicode") from None
    if size > MAX_ID_BYTES:
        raise BadRecord("over_limit", f"the {what} is over the length limit of {MAX_ID_BYTES} bytes")
    return name


def _variable_scale_decimal(number: Mapping[str, Any]) -> Any:
    """Read Debezium's form of a NUMBER column with no fixed scale. Anything else is returned as it is."""
    with suppress(ValueError, TypeError):
        digits = number["value"] if isinstance(number["value"], bytes) else b64decode(number["value"], validate=True)
        if len(digits) <= 100 and type(scale := number["scale"]) is int and abs(scale) <= 200:
            text = format(Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}"), "f")
            return text.rstrip("0").removesuffix(".") if "." in text else text
    return number


def copy_of(value: Any, depth: int = 1) -> Any:
    """The value in types that any JSON encoder takes."""
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    if is_blank(value):
        return None
    if isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return _printable_number(int(value))
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if depth > MAX_NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        return {copy_of(str(name)): copy_of(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [copy_of(item, depth + 1) for item in value]
    if type(value).__name__ in ("ndarray", "bool"):  # These are numpy's.
        return copy_of(value.tolist(), depth + 1)
    return copy_of(msgspec.to_builtins(value, enc_hook=str), depth + 1)


def kind_of(value: Any) -> str:
    """The type as a JSON user would call it."""
    kinds = {dict: "an object", list: "a list", str: "a string", bool: "true or false", type(None): "null"}
    return "a number" if type(value) in (int, float) else kinds.get(type(value), type(value).__name__)


def _printable_number(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > LONGEST_INTEGER_BITS:
        raise BadRecord("over_limit", "a number is over the length limit of 4,200 digits")
    return value
