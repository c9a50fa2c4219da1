"""JSON files: a record a line, or arrays and indented records, which are split as they stream in."""

import re
from collections.abc import Iterator

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_RECORD_BYTES
from streamtfidf.records.items import Item, Origin
from streamtfidf.records.streams import peek, read_lines
from streamtfidf.records.syntax import parse_json

STRING_BODY = rb'(?:[^"\\]++|\\.)*+'
TO_STRING_END = re.compile(STRING_BODY, re.DOTALL)
TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|"' + STRING_BODY + rb'")*+', re.DOTALL)
TO_VALUE = re.compile(rb"[\s,]*+")
TO_SCALAR_END = re.compile(rb'[^"{}\[\],\r\n]*+')

# The first record runs on past its line, and what follows is not another record, as it would be after a broken line.
SPANS_LINES = re.compile(rb"\s*+(?:\[\s*+(?:[{\]]|$)|\{[^\r\n]*+(?<=[{\[,\"\w ])(?<!\} )[\r\n]\s*+[\"}\]])")
OPENS_LIST = re.compile(rb"\s*+\{[^\r\n]*\[ *+[\r\n]\s*+\{")
LAYOUT_IS_CLEAR = re.compile(rb"\s*+(?:\[\s*+\S|[^\s\[][^\r\n]*+(?:(?<=\})[\r\n]|[\r\n]\s*+\S))")


def read_json(chunks: Iterator[bytes], origin: Origin, by_line: bool) -> Iterator[list[Item]]:
    """Unless `by_line` settles it, the layout is judged from how the file starts."""
    if not by_line:
        head, chunks = peek(chunks, LAYOUT_IS_CLEAR.match)
        by_line = not (SPANS_LINES.match(head) or OPENS_LIST.match(head))
    return _read_lines(chunks, origin) if by_line else _read_values(chunks, origin)


def _read_lines(chunks: Iterator[bytes], origin: Origin) -> Iterator[list[Item]]:
    number = 0
    for lines in read_lines(chunks):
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
    """The records of a saved API response, which has no text of its own; or else the item as it is."""
    if item.error and item.error.reason == "no_text_field" and item.record.lstrip().startswith(b"{"):
        response = parse_json(item.record)
        for name in origin.decoder.feed.lists:
            if isinstance(records := response.get(name), list) and records and isinstance(records[0], dict):
                return [origin.item(record, item.line, f"{place}.{n}") for n, record in enumerate(records, 1)]
        # An empty page. With an id, it is rather a document whose text is under an unknown name.
        if any(response.get(name) == [] for name in origin.decoder.feed.lists) and not origin.decoder.plan(response).id:
            return [Item(item.source, item.line)]
    return [item]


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
                if len(self._value) <= MAX_RECORD_BYTES:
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
