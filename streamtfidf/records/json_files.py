"""JSON files: a record a line, or arrays and indented records, which are split as they stream in."""

import re
from collections.abc import Iterator
from itertools import islice

from streamtfidf.errors import BadRecord
from streamtfidf.records.feeds import fitting_preset
from streamtfidf.records.items import Item, Origin
from streamtfidf.records.responses import records_in, unwrapped
from streamtfidf.records.streams import CHUNK_BYTES, MAX_WHOLE_BYTES, peek, read_lines
from streamtfidf.records.syntax import parse_json

STRING_BODY = rb'(?:[^"\\]++|\\.)*+'
TO_STRING_END = re.compile(STRING_BODY, re.DOTALL)
TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|"' + STRING_BODY + rb'")*+', re.DOTALL)
TO_VALUE = re.compile(rb"[\s,]*+")
TO_SCALAR_END = re.compile(rb'[^"{}\[\],\r\n]*+')
LINES_TO_JUDGE_BY = 5
MAX_CONTAINERS = 1_000_000


def read_json(chunks: Iterator[bytes], origin: Origin, by_line: bool) -> Iterator[list[Item]]:
    """Unless `by_line` settles it, the layout is judged from how the file starts."""
    if not by_line:
        head, chunks = peek(chunks, lambda head: _has_a_record_a_line(head) is not None)
        by_line = bool(_has_a_record_a_line(head, is_all=len(head) < CHUNK_BYTES))
    if origin.saved:
        origin.saved.format = "jsonl" if by_line else "json"
    return _read_lines(chunks, origin) if by_line else _read_values(chunks, origin)


def _has_a_record_a_line(head: bytes, is_all: bool = False) -> bool | None:
    """Return None while the head is too short to tell. Broken lines may come before the one that tells.

    Inside a longer value, a line that is a whole object must be followed by a comma or a closing bracket.
    """
    if re.match(rb"\s*+\[\s*+[{\]]", head):
        return False
    lines = [found[0] for found in islice(re.finditer(rb"\S[^\r\n]*+[\r\n]?", head), LINES_TO_JUDGE_BY + 1)]
    for number, line in enumerate(lines[:LINES_TO_JUDGE_BY]):
        following = lines[number + 1][:1] if number + 1 < len(lines) else b""
        is_known = following or is_all or (number == 0 and line.endswith((b"\r", b"\n")))
        if is_known and (number == 0 or following not in (b",", b"]", b"}")) and _is_object(line):
            return True
    if len(lines) <= LINES_TO_JUDGE_BY and not is_all:
        return None
    return not head.lstrip().startswith((b"{", b"["))


def _is_object(line: bytes) -> bool:
    try:
        return line.startswith(b"{") and parse_json(line) is not None
    except BadRecord:
        return False


def _read_lines(chunks: Iterator[bytes], origin: Origin) -> Iterator[list[Item]]:
    number = 0
    for lines in read_lines(chunks, limit=MAX_WHOLE_BYTES):
        items: list[Item] = []
        for line in lines:
            number += 1
            if line and not line.isspace():
                item = origin.item(line, number, number)
                if item.error is None:
                    items.append(item)
                else:
                    items += _unpacked(item, origin, number)
        yield items


def _read_values(chunks: Iterator[bytes], origin: Origin) -> Iterator[list[Item]]:
    splitter = Splitter()
    count = 0
    for chunk in chunks:
        items: list[Item] = []
        for line, value in splitter.split(chunk):
            count += 1
            items += _unpacked(origin.item(value, line, count), origin, count)
        yield items
    if splitter.in_value or splitter.in_array:
        what = "the value that starts here" if splitter.in_value else "the array"
        error = BadRecord("undecodable", f"the file ends before {what} is closed")
        yield [origin.refused(error, splitter.start_line if splitter.in_value else splitter.line)]


def _unpacked(item: Item, origin: Origin, place: int) -> list[Item]:
    """Return the records of a saved response or table, which the decoder has refused; or else the item as it is."""
    if not item.error or item.error.reason not in ("no_text_field", "over_limit") or len(item.record) > MAX_WHOLE_BYTES:
        return [item]
    if item.record.count(b"{") + item.record.count(b"[") > MAX_CONTAINERS:
        detail = f"the response is over the limit of {MAX_CONTAINERS:,} objects and lists; save it as JSON Lines"
        return [origin.refused(BadRecord("over_limit", detail), item.line)]
    try:
        value = parse_json(item.record) if item.record.lstrip().startswith(b"{") else None
    except BadRecord:
        return [item]
    plan_of, feed = origin.decoder.plan, origin.decoder.feed
    if value is None or fitting_preset(value) not in ("", origin.decoder.settings.feed.lower()):
        return [item]
    if (records := records_in(value, plan_of, feed)) is None:
        return [item]
    if origin.saved and item.line == 1:
        origin.saved.format = "json"
    items = []
    for number, record in enumerate(records, 1):
        items.append(origin.item(unwrapped(record, plan_of, feed), item.line, f"{place}.{number}"))
        items[-1].original = record
    return items or [Item(item.source, item.line)]


class Splitter:
    """Finds the values at the top of a stream or of its arrays by counting brackets, so a bad one costs only itself."""

    def __init__(self) -> None:
        self.line = self.start_line = 1
        self.in_array = self.in_value = False
        self._value = bytearray()
        self._depth = 0
        self._in_string = False
        self._escaped = False  # The last chunk ended on a backslash in a string.

    def split(self, chunk: bytes) -> Iterator[tuple[int, bytes]]:
        """The values that this chunk completes, each with its first line."""
        at = 0
        while at < len(chunk):
            start = at
            if self.in_value:
                at = self._scan(chunk, at)
                if len(self._value) <= MAX_WHOLE_BYTES:
                    self._value += chunk[start:at]
                if not self.in_value:
                    yield self.start_line, bytes(self._value)
                    self._value.clear()
            elif (at := _skip(TO_VALUE, chunk, at)) == start:
                if chunk[at] == ord("]" if self.in_array else "["):
                    self.in_array = not self.in_array
                    at += 1
                else:
                    self.in_value, self.start_line = True, self.line
            self.line += chunk.count(b"\n", start, at)

    def _scan(self, chunk: bytes, at: int) -> int:
        """Advances to the end of the value or of the chunk."""
        start = at
        while True:
            if self._in_string:
                at = _skip(TO_STRING_END, chunk, at + self._escaped)
                self._escaped = chunk[at : at + 1] == b"\\"
                if self._escaped or at == len(chunk):
                    return len(chunk)
                self._in_string = False
                at += 1
            at = _skip(TO_BRACKET if self._depth else TO_SCALAR_END, chunk, at)
            if at == len(chunk):
                return at
            begun = at > start or bool(self._value)
            if chunk[at] == ord('"'):
                self._in_string = True
            elif not self._depth and begun:  # the end of something that is no object
                self.in_value = False
                return at
            elif chunk[at] in b"{[":
                self._depth += 1
            else:
                self._depth = max(self._depth - 1, 0)
                if not self._depth:
                    self.in_value = False
                    return at + 1
            at += 1


def _skip(pattern: re.Pattern[bytes], chunk: bytes, at: int) -> int:
    found = pattern.match(chunk, at)
    return found.end() if found else at
