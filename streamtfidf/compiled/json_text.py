"""Writes JSON into a byte array that the caller has made large enough. Each function returns the next position."""

import numpy as np

from streamtfidf.compiled.arrays import Array, copy_bytes, store_word
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.strings import Strings, Table

QUOTE, BACKSLASH, COMMA, DOT, ZERO, DASH, T, COLON = b'"\\,.0-T:'
ESCAPED_BYTES = 6  # the most that one byte of a string can become
WEIGHT_BYTES = 12  # the longest weight
POWERS = 10 ** np.arange(19)
HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
FOUR_DIGITS = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ZERO) @ (256 ** np.arange(4))  # as text


@inlined
def put(out: Array, at: int, text: bytes) -> int:
    for i in range(len(text)):
        out[at + i] = text[i]
    return at + len(text)


@inlined
def close(out: Array, at: int, bracket: bytes) -> int:
    """Ends a list whose items were each written with a comma after them."""
    return put(out, at - int(out[at - 1] == COMMA), bracket)


@inlined
def put_term(out: Array, at: int, terms: Strings | Table, number: int) -> int:
    """A term has nothing to escape."""
    out[np.uint64(at)] = QUOTE
    at = copy_bytes(out, at + 1, terms.data, terms.offsets[np.uint64(number)], terms.offsets[np.uint64(number + 1)])
    out[np.uint64(at)] = QUOTE
    return at + 1


@step
def put_string(out: Array, at: int, data: Array, offsets: Array, number: int) -> int:
    out[at] = QUOTE
    at += 1
    for byte in data[offsets[number] : offsets[number + 1]]:
        if byte < 32 or byte == 127:
            at = put(out, at, b"\\u00")
            out[at], out[at + 1] = HEX[byte >> 4], HEX[byte & 15]
            at += 2
        else:
            out[at] = BACKSLASH
            at += int(byte == QUOTE or byte == BACKSLASH)
            out[at] = byte
            at += 1
    out[at] = QUOTE
    return at + 1


@step
def put_integer(out: Array, at: int, number: int, digits: int) -> int:
    """A number from 0 up, padded with zeros to at least `digits`."""
    while digits < len(POWERS) and number >= POWERS[digits]:
        digits += 1
    rest = np.uint64(number)
    for place in range(at + digits - 1, at - 1, -1):
        out[place] = np.uint64(ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + digits


@step
def put_decimal(out: Array, at: int, number: int, decimals: int) -> int:
    """`number / 10 ** decimals`, with no more trailing zeros than keep it a float."""
    at = put(out, put_integer(out, at, number // POWERS[decimals], 1), b".")
    at = put_integer(out, at, number % POWERS[decimals], max(decimals, 1))
    while out[at - 1] == ZERO and out[at - 2] != DOT:
        at -= 1
    return at


@inlined
def put_weight(out: Array, at: int, weight: float) -> int:
    """A number above 0, to seven significant digits."""
    if not 0.001 <= weight < 0.9999999:
        return _put_any_weight(out, at, weight)
    zeros = int(weight < 0.1) + int(weight < 0.01)
    digits = np.uint32(min(int(weight * POWERS[np.uint64(7 + zeros)] + 0.5), 9_999_999))
    store_word(out, at, np.uint64(0x30302E30))  # "0.00"
    high, low = np.uint32(digits // np.uint32(10_000)), np.uint32(digits % np.uint32(10_000))
    store_word(out, at + 2 + zeros, np.uint64(FOUR_DIGITS[high] >> 8 | FOUR_DIGITS[low] << 24))
    return at + 9 + zeros


@step
def _put_any_weight(out: Array, at: int, weight: float) -> int:
    exponent = int(np.floor(np.log10(weight)))
    digits = int(weight * 10.0 ** (6 - exponent) + 0.5)
    if -1 <= exponent <= 6:
        return put_decimal(out, at, digits, 6 - exponent)
    at = put(out, put_decimal(out, at, digits, 6), b"e-" if exponent < 0 else b"e")
    return put_integer(out, at, abs(exponent), 1)


@step
def put_time(out: Array, at: int, milliseconds: int) -> int:
    """ISO 8601 in UTC, with milliseconds unless they are 0."""
    days, rest = milliseconds // 86_400_000, milliseconds % 86_400_000
    # Years are counted from 1 March of the year 0, which puts each leap day last.
    days += 719_468
    century = (4 * days + 3) // 146_097
    days -= 146_097 * century // 4
    year = (4 * days + 3) // 1461
    days -= 1461 * year // 4
    month = (5 * days + 2) // 153
    at = put_integer(out, put(out, at, b'"'), 100 * century + year + (month >= 10), 4)
    for separator, number in (
        (DASH, (month + 2) % 12 + 1),
        (DASH, days - (153 * month + 2) // 5 + 1),
        (T, rest // 3_600_000),
        (COLON, rest // 60_000 % 60),
        (COLON, rest // 1000 % 60),
    ):
        out[at] = separator
        at = put_integer(out, at + 1, number, 2)
    if rest % 1000:
        at = put_integer(out, put(out, at, b"."), rest % 1000, 3)
    return put(out, at, b'Z"')
