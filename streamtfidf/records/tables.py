"""CSV and TSV as spreadsheets and trackers export them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from statistics import median_low
from typing import Any, NamedTuple

from streamtfidf.errors import BadRecord
from streamtfidf.records.advice import field_options, is_prose
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import MAX_RECORD_BYTES
from streamtfidf.records.fields import listed
from streamtfidf.records.items import Item, Origin, Sheet
from streamtfidf.records.streams import read_lines
from streamtfidf.records.syntax import NOT_UTF8, too_large

HEADER_WITHIN_LINES = 30
ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d\d")
WHOLE_FLOAT = re.compile(r"\d+\.0")
is_number = re.compile(r"-?\d+([.,]\d+)?").fullmatch


class HeaderRow(NamedTuple):
    recognised: int
    line: int  # counted from 0
    names: list[str]
    delimiter: str = ""


def best_header(rows: dict[int, list[str]], decoder: Decoder) -> HeaderRow | None:
    """Return the first of the rows, by line, that gives the most known columns with a title or a text among them."""
    best, widest = None, 0
    for number, cells in rows.items():
        names = [cell.strip() for cell in cells]
        plan, width = decoder.plan(names), sum(map(bool, names))
        # One known word below a row that is as wide is more likely a cell, such as the category "Review".
        is_header = (plan.title or plan.text) and (plan.recognised > 1 or width > widest or widest <= 1)
        if is_header and (best is None or plan.recognised > best.recognised or width > 1 == widest):
            best = HeaderRow(plan.recognised, number, names)
        widest = max(widest, width)
    return best


def find_header(lines: list[bytes], delimiters: str, decoder: Decoder) -> HeaderRow | None:
    """The row and delimiter that give the most known columns, a title or a text among them.

    A table that someone pasted into a cell may have more of them, so the cells below a header are never one.
    """
    texts = [_text(line) for line in lines[:HEADER_WITHIN_LINES]]
    rows = {delimiter: _rows_by_line(texts, delimiter) for delimiter in delimiters}
    headers = [found._replace(delimiter=one) for one in rows if (found := best_header(rows[one], decoder))]
    best: HeaderRow | None = None
    for header in sorted(headers, key=lambda header: (header.line, -header.recognised, -len(header.names))):
        if best is None or (header.recognised > best.recognised == 1 and header.line in rows[best.delimiter]):
            best = header
    return best


def no_header(rows: list[list[str]], decoder: Decoder) -> BadRecord:
    """Word the refusal of a table with no known column. The first of its widest rows is taken for the header."""
    at = max(range(len(rows)), key=lambda number: sum(map(bool, rows[number])) * (1 + (number < 5)))
    names = [name.strip() for name in rows[at]]
    if any(is_prose(name, 6) or is_number(name) for name in names):
        return BadRecord("no_text_field", "the table seems to have no header; add a first row such as id,title,text")
    options = field_options([record_of(names, cells) for cells in rows[at + 1 :]], decoder.feed)
    advice = f"try {options}" if options else "name them with --title-field and --text-field"
    return BadRecord("no_text_field", f"no column is known as a title or a text; it has: {listed(names)}; {advice}")


def _rows_by_line(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """Each row's cells, by the line on which it starts."""
    reader, rows, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), {}, 0
    with suppress(csv.Error):
        for cells in reader:
            rows[start], start = cells, reader.line_num
    return rows


def read_table(chunks: Iterator[bytes], origin: Origin, delimiters: str) -> Iterator[list[Item]]:
    """Raises BadRecord if no header is found. Of `delimiters`, the first is used for a single column."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    blocks = read_lines(chunks, keep_ends=True)
    head: list[bytes] = []
    header = None
    for lines in blocks:
        head += lines
        header = find_header(head, delimiters, origin.decoder)
        # A lone cell such as "Summary" may be a title above the real header.
        if (header and sum(map(bool, header.names)) > 1) or len(head) >= HEADER_WITHIN_LINES:
            break
    if header is None:
        if any(map(bytes.strip, head)):
            texts = [_text(line) for line in head[: 4 * HEADER_WITHIN_LINES] if line.strip()]
            splits = (list(_rows_by_line(texts, delimiter).values()) or [[]] for delimiter in delimiters)
            raise no_header(max(splits, key=lambda rows: median_low(map(len, rows))), origin.decoder)
        return
    yield [Item(origin.name, number) for number, line in enumerate(head[: header.line], 1) if line.strip(b" ,;\t\r\n")]
    table = TableParser(header, origin)
    if origin.saved:
        table.sheet.above = [_text(line) for line in head[: header.line]]
        origin.saved.sheets.append(table.sheet)
    for lines in chain([head[header.line :]], blocks):
        yield table.read(lines)
    yield table.read([], last=True)


class TableParser:
    """Turns lines into items from the header on, holding back a row whose quoted cell is still open."""

    def __init__(self, header: HeaderRow, origin: Origin) -> None:
        self._origin = origin
        self._delimiter = header.delimiter
        self._names: list[str] = []
        self._held: list[str] = []
        self._first_held = header.line + 1
        self._lost = False  # After bad quoting, the next lines may be the inside of a cell.
        self._warned = False
        self.sheet = Sheet(delimiter=header.delimiter)

    def read(self, block: list[bytes], last: bool = False) -> list[Item]:
        lines = self._held + [line.decode("utf-8", "surrogateescape") for line in block]
        items: list[Item | None] = []
        start = 0
        while start < len(lines):
            # The reader asks for the added line only if a quoted cell is still open at the end.
            first, supply = start, chain(map(lines.__getitem__, range(start, len(lines))), [""])
            rows = csv.reader(supply, delimiter=self._delimiter, skipinitialspace=True, strict=True)
            try:
                while start < len(lines):
                    item, end = self._row(next(rows), self._first_held + start), first + rows.line_num
                    items.append(self._saved(item, lines, start, end))
                    start = end
            except csv.Error:
                is_open = first + rows.line_num > len(lines)
                if is_open and not last and sum(map(len, lines[start:])) <= MAX_RECORD_BYTES:
                    break
                item = self._misquoted(lines[start], self._first_held + start)
                items.append(self._saved(item, lines, start, start + 1))
                start += 1
        self._held = lines[start:]
        self._first_held += start
        return [item for item in items if item is not None]

    def _saved(self, item: Item | None, lines: list[str], start: int, end: int) -> Item | None:
        """Keep the lines of a row or of the header, if the file is to be written back."""
        if self._origin.saved and item:
            item.original = "".join(lines[start:end])
            self.sheet.rows.append(item)
        elif self._origin.saved and self.sheet.header is None:
            self.sheet.header = "".join(lines[start:end])
        return item

    def _misquoted(self, line: str, number: int) -> Item | None:
        if len(line) > MAX_RECORD_BYTES:
            return self._origin.refused(too_large(), number)
        cells = line.split(self._delimiter)
        # Much TSV is written with no quoting at all, and its quotes are just text.
        if not self._names or (self._delimiter == "\t" and len(cells) == len(self._names)):
            return self._row(cells, number)
        self._lost = True
        return self._refused('a quoted cell is not closed properly; a quote inside one is written ""', number)

    def _row(self, cells: list[str], number: int) -> Item | None:
        cells = [cell.strip() for cell in cells]
        names = self._names
        if not names:
            self._names = cells
            return None
        if not any(cells) or (cells[1:] == names[1:] and cells[0].lstrip("\ufeff") == names[0]):
            return None  # a blank row, or the header again where exports were joined
        if any(cells[len(names) :]) or (self._lost and len(cells) != len(names)):
            detail = f"the row has {len(cells)} cells and the header {len(names)}; check its quotes"
            return self._refused(detail, number)
        self._lost = False
        try:
            size = len("".join(cells).encode())
        except UnicodeEncodeError:
            return self._refused(NOT_UTF8, number)
        if size > MAX_RECORD_BYTES:
            return self._origin.refused(too_large(), number)
        missing = len(names) - len(cells)
        if missing > 0 and not ((plan := self._origin.decoder.plan(names[: len(cells)])).title or plan.text):
            return self._origin.item(record_of(names, cells), number, number)  # a footer, which is refused
        item = self._item(cells + [""] * missing, number)
        # Some spreadsheets leave out a row's last empty cells, so this cannot be refused.
        if item.document and any(names[len(cells) :]) and not self._warned:
            self._warned = True
            cause = "it may be cut short, or split by a line break outside quotes"
            self._origin.warn(f"the row has {len(cells)} of {len(names)} cells; {cause}", number)
        return item

    def _item(self, cells: list[str], number: int) -> Item:
        """Cells have no types, so the id is checked for what exporters do to numbers."""
        item = self._origin.item(record_of(self._names, cells), number, number)
        id = item.document.id if item.document else ""
        if ROUNDED_NUMBER.fullmatch(id):
            error = BadRecord("bad_id", "a spreadsheet has rounded the id; export that column as text")
            return self._origin.refused(error, number)
        if WHOLE_FLOAT.fullmatch(id) and id in cells:
            return self._item([id.removesuffix(".0") if cell == id else cell for cell in cells], number)
        return item

    def _refused(self, detail: str, number: int) -> Item:
        return self._origin.refused(BadRecord("undecodable", detail), number)


def record_of(names: list[str], cells: list[Any]) -> dict[str, Any]:
    """A repeated column, such as Jira's `Comment`, gives the list of its different values."""
    record: dict[str, Any] = dict(zip(names, cells, strict=False))
    if len(record) < min(len(names), len(cells)):
        columns: dict[str, dict[Any, None]] = {}
        for name, cell in zip(names, cells, strict=False):
            if cell:
                columns.setdefault(name, {})[cell] = None
        record |= {name: list(values) if len(values) > 1 else next(iter(values)) for name, values in columns.items()}
    return record


def _text(line: bytes) -> str:
    """Bytes that are not UTF-8 become surrogates, so that they cost only their own row."""
    return line.decode("utf-8", "surrogateescape")
