"""Removes HTML markup and terminal colour codes, and decodes entities, in linear time.

`<ACM>`, `List<String>` and `a < b` are left alone.
A tag is a known name, all in lower or all in upper case, with no attributes or with at least one `=`. Once a field
has shown a tag, any name with such attributes counts too, and so does a tag that the end of the field cuts off.

Feeds often escape what is escaped already. So `&amp;quot;` is a quotation mark, and a field that has no tag of its own
but has an escaped closing tag, such as `&lt;/p&gt;`, is stripped again after its entities are decoded.
"""

from functools import cache
from html.entities import html5
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamtfidf.compiled.arrays import PADDING, Array, bytes_between, copy_bytes, grown, load_word, store_word
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import ABSENT, Strings, Table, find, pack, table_of
from streamtfidf.compiled.utf8 import write_point

HIDDEN = "script style"  # their content is not text
INLINE = """a abbr b bdi bdo big cite del dfn em font i ins kbd mark nobr q s samp small span strike strong sub sup tt
    u var wbr"""  # they do not end a word
BLOCK = """address area article aside audio base blockquote body br button canvas caption center circle code col
    colgroup dd details dialog div dl dt embed fieldset figcaption figure footer form g h1 h2 h3 h4 h5 h6 head header
    hr html iframe img input label legend li link main meta nav noscript o:p object ol optgroup option p param path
    picture pre rect rp rt ruby section select source summary svg table tbody td template textarea tfoot th thead
    time title tr track ul video"""
FIRST_INLINE = 2 * len(HIDDEN.split())
FIRST_BLOCK = FIRST_INLINE + 2 * len(INLINE.split())
LESS, GREATER, AMPERSAND, SLASH, EQUALS, QUOTE, HASH, SEMICOLON, COLON, DASH, BLANK = b'<>&/="#;:- '
ESCAPE, BRACKET = b"\x1b["
# Numeric references from 128 to 159 mean Windows-1252.
WINDOWS = np.array([ord(c) for c in bytes(range(128, 160)).decode("cp1252", "replace")])


class Markup(NamedTuple):
    tags: Table  # each in lower and then in upper case
    entities: Table
    meanings: Strings


@cache
def _html() -> Markup:
    tags = [form.encode() for tag in f"{HIDDEN} {INLINE} {BLOCK}".split() for form in (tag, tag.upper())]
    entities = {name[:-1].encode(): meaning.encode() for name, meaning in html5.items() if name.endswith(";")}
    return Markup(table_of(pack(tags)), table_of(pack(list(entities))), pack(list(entities.values())))


@kernel
def may_have_markup(data: Array) -> bool:
    found = False
    for i in range(len(data)):  # with no early exit, this compiles to vector instructions
        found |= (data[i] == LESS) | (data[i] == AMPERSAND) | (data[i] == ESCAPE)
    return found


def without_markup(fields: Strings, scratch: Array) -> Strings:
    """The result is in `scratch`, if that is large enough."""
    # A pass can lengthen a field by a fifth (`&nGt;`), and a second pass writes after the result of the first.
    out = Strings(grown(scratch, 0, 3 * len(fields.data)), fields.offsets.copy())
    return Strings(out.data[: _strip_fields(_html(), fields, out) + PADDING], out.offsets)


@kernel
def _strip_fields(markup: Markup, fields: Strings, out: Strings) -> int:
    for field in range(len(fields.offsets) - 1):
        start, end, at = fields.offsets[field], fields.offsets[field + 1], out.offsets[field]
        size, is_escaped = _strip(markup, fields.data, start, end, out.data[at:])
        if is_escaped:
            again = at + size + PADDING
            size, _ = _strip(markup, out.data, at, at + size, out.data[again:])
            copy_bytes(out.data, at, out.data, again, again + size)
        out.offsets[field + 1] = at + size
    return int(out.offsets[-1])


@inlined
def _marks(word: np.uint64) -> np.uint64:
    """The high bit of each byte that may start markup."""
    markup = bytes_between(word, LESS, LESS) | bytes_between(word, AMPERSAND, AMPERSAND)
    return np.uint64(markup | bytes_between(word, ESCAPE, ESCAPE))


@step
def _strip(markup: Markup, data: Array, at: int, end: int, out: Array) -> tuple[int, bool]:
    """Writes the text to `out`. Returns its length, and whether the field was escaped HTML."""
    size, is_html, has_escaped_tag = 0, False, False
    unclosed = 0  # a bit for each closing mark that the rest of the field is known to lack
    while at < end:
        store_word(out, size, load_word(data, at))
        marks = _marks(load_word(data, at))
        if not marks and at + 8 < end:
            at, size = at + 8, size + 8
            continue
        plain = min(int(np.int64(trailing_zeros(marks))) >> 3, end - at)
        at, size = at + plain, size + plain
        if at == end:
            break
        if data[at] == AMPERSAND:
            after, size = _entity(markup, data, at, end, out, size)
            has_escaped_tag |= at < after < end and out[size - 1] == LESS and data[after] == SLASH
        elif data[at] == ESCAPE:
            after = _colour_end(data, at, end)
        else:
            after, tag, unclosed = _markup_end(markup, data, at, end, is_html, unclosed)
            is_html |= after > at
            if after > at and not FIRST_INLINE <= tag < FIRST_BLOCK:
                out[size] = BLANK
                size += 1
        if after == at:
            out[size] = data[at]
            size, after = size + 1, at + 1
        at = after
    return size, has_escaped_tag and not is_html


@inlined
def _colour_end(data: Array, at: int, end: int) -> int:
    """For an escape character, as pasted logs have: where its code ends, or `at` if it starts none."""
    place = at + 2
    while place < end and 48 <= data[place] <= 63:
        place += 1
    return place + 1 if place < end and data[at + 1] == BRACKET and 64 <= data[place] <= 126 else at


@inlined
def _is_letter(byte: int) -> bool:
    return 97 <= byte | 32 <= 122


@inlined
def _is_alphanumeric(byte: int) -> bool:
    return _is_letter(byte) or 48 <= byte <= 57


@step
def _reads(data: Array, at: int, end: int, lower: bytes) -> bool:
    """Whether `lower`, in any case, stands at `at`."""
    if at + len(lower) > end:
        return False
    matched = 0
    while matched < len(lower) and data[at + matched] + 32 * (65 <= data[at + matched] <= 90) == lower[matched]:
        matched += 1
    return matched == len(lower)


@step
def _after(data: Array, at: int, end: int, lower: bytes) -> int:
    """The position after the next `lower`, or 0."""
    for place in range(at, end):
        if data[place] == lower[0] and _reads(data, place, end, lower):
            return place + len(lower)
    return 0


@step
def _markup_end(markup: Markup, data: Array, at: int, end: int, is_html: bool, unclosed: int) -> tuple[int, int, int]:
    """For a `<`: where its markup ends (`at` if it is text), the tag's number, and `unclosed` brought up to date."""
    if _reads(data, at, end, b"<![cdata["):
        return at + 9, ABSENT, unclosed
    if _reads(data, at, end, b"<!--"):
        after = 0 if unclosed & 4 else _after(data, at + 4, end, b"-->")
        return (after, ABSENT, unclosed) if after else (end if is_html else at, ABSENT, unclosed | 4)
    declares = _reads(data, at, end, b"<!doctype") or _reads(data, at, end, b"<?xml")
    closes = at + 1 < end and data[at + 1] == SLASH
    name = place = at + 1 + (closes or declares)
    while place < end and (_is_alphanumeric(data[place]) or data[place] == COLON or data[place] == DASH):
        place += 1
    if place == name or not _is_letter(data[name]):
        return at, ABSENT, unclosed
    if place < end and data[place] > BLANK and data[place] != SLASH and data[place] != GREATER:
        return at, ABSENT, unclosed
    tag = find(markup.tags, data, name, place)
    if tag == ABSENT and not is_html and not declares:
        return at, ABSENT, unclosed

    bare, assigns, quoted = True, False, False
    while place < end and data[place] != LESS and (quoted or data[place] != GREATER):
        bare &= data[place] <= BLANK or data[place] == SLASH
        assigns |= data[place] == EQUALS
        quoted ^= data[place] == QUOTE
        place += 1
    if place == end:
        return end if is_html or assigns else at, ABSENT, unclosed
    if data[place] == LESS or not (assigns or declares or (bare and tag != ABSENT) or (closes and bare and is_html)):
        return at, ABSENT, unclosed

    if 0 <= tag < FIRST_INLINE and not closes and data[place - 1] != SLASH:
        bit = 1 + tag // 2
        after = 0 if unclosed & bit else _after(data, place, end, b"</script>" if bit == 1 else b"</style>")
        return (after, tag, unclosed) if after else (place + 1, tag, unclosed | bit)
    return place + 1, tag, unclosed


@step
def _entity(markup: Markup, data: Array, at: int, end: int, out: Array, size: int) -> tuple[int, int]:
    """For an `&`: where its entity ends (`at` if it is none), and the size of `out` with its meaning."""
    start = at + 1
    while _reads(data, start, end, b"amp;"):
        start += 4
    after, written = _reference(markup, data, start, end, out, size)
    if after > start:
        return after, written
    if start == at + 1:
        return at, size
    out[size] = AMPERSAND
    return start, size + 1


@inlined
def _reference(markup: Markup, data: Array, at: int, end: int, out: Array, size: int) -> tuple[int, int]:
    """The same for the name or number that follows an `&`, such as `quot;` or `#39;`."""
    numeric = at < end and data[at] == HASH
    name = place = at + numeric
    while place < min(end, name + 32) and _is_alphanumeric(data[place]):
        place += 1
    if place == name or place == end or data[place] != SEMICOLON:
        return at, size
    if not numeric:
        number = find(markup.entities, data, name, place)
        if number == ABSENT:
            return at, size
        meanings = markup.meanings
        return place + 1, copy_bytes(out, size, meanings.data, meanings.offsets[number], meanings.offsets[number + 1])
    base, point = 16 if data[name] | 32 == 120 and name + 1 < place else 10, 0
    for byte in data[name + (base == 16) : place]:
        digit = byte - 48 if byte <= 57 else (byte | 32) - 87
        if digit >= base:
            return at, size
        point = min(point * base + digit, 0x110000)
    if 128 <= point < 160:
        point = WINDOWS[point - 128]
    return place + 1, write_point(out, size, BLANK if point == 0x110000 or 0xD800 <= point < 0xE000 else point)
