"""Reads and writes Excel workbooks. Every visible sheet that has a title or text column is read."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from itertools import chain, islice
from typing import IO, Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.read_only import EmptyCell, ReadOnlyCell
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape

from streamtfidf.errors import BadRecord, StreamTfidfError
from streamtfidf.records.decoder import MAX_DAYS
from streamtfidf.records.items import Item, Origin, Sheet
from streamtfidf.records.streams import CHUNK_BYTES, check_elements, check_expansion
from streamtfidf.records.syntax import as_text, write_json
from streamtfidf.records.tables import HEADER_WITHIN_LINES, best_header, no_header, record_of
from streamtfidf.records.values import is_blank

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's own limits
NEEDS_ESCAPE = re.compile("[\\x00-\\x08\\x0b-\\x1f\\ud800-\\udfff\\ufffe\\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
BATCH_ROWS = 2000


def read_workbook(file: IO[bytes], size: int, origin: Origin) -> Iterator[list[Item]]:
    """Raises BadRecord if the file is damaged, expands hugely, or has no sheet to read. Formulas give their results."""
    try:
        has_formulas = _check_archive(file, size) and origin.saved
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions that it drops.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        formulas = openpyxl.load_workbook(file, read_only=True, keep_links=False) if has_formulas else None
        yield from _read_sheets(book, formulas, size, origin)
    except BadRecord:
        raise
    except Exception as error:  # openpyxl has no common base for its errors.
        if type(error.__cause__ or error).__name__ == "EntitiesForbidden":
            raise BadRecord("over_limit", "it declares XML entities, which could expand without limit") from None
        raise BadRecord("undecodable", "it is a damaged or incomplete Excel workbook") from None


def _check_archive(file: IO[bytes], size: int) -> bool:
    """Raise BadRecord if a workbook is out of scale with its file, before it is parsed. Say if it has formulas."""
    tags, has_formulas = 0, False
    with zipfile.ZipFile(file) as archive:  # zipfile never reads past the sizes that are declared here.
        check_expansion(sum(member.file_size for member in archive.infolist()), size, 500)
        for member in archive.infolist():
            with archive.open(member) as part:
                while chunk := part.read(CHUNK_BYTES):
                    check_elements(tags := tags + chunk.count(b"<"), size)
                    has_formulas = has_formulas or b"</f>" in chunk
    return has_formulas


def value_of(cell: Any) -> Any:
    """Return what a cell holds, or a plain value as it is. Excel spells a carriage return `_x000D_`."""
    if not isinstance(cell, ReadOnlyCell | EmptyCell):
        return cell
    return unescape(cell.value) if isinstance(cell.value, str) else cell.value


def _rows(worksheet: Any) -> Iterator[tuple[Any, ...]]:
    worksheet.reset_dimensions()  # Many exporters state a wrong size.
    for number, cells in enumerate(worksheet.iter_rows()):
        if number == MAX_ROWS:
            raise BadRecord("over_limit", f"a sheet is over Excel's limit of {MAX_ROWS:,} rows")
        yield cells


def _or_formulas(cells: tuple[Any, ...], formulas: tuple[Any, ...]) -> tuple[Any, ...]:
    """A program that wrote a formula may have stored no result. Its text is then all that there is to keep."""
    pairs = zip(cells, formulas, strict=True)
    return tuple(formula if cell.value is None and cell.data_type == "n" else cell for cell, formula in pairs)


def _read_sheets(book: Any, formulas: Any, size: int, origin: Origin) -> Iterator[list[Item]]:
    passed_over: dict[str, list[list[str]]] = {}
    tables = expanded = 0

    def rows_of(worksheet: Any) -> Iterator[tuple[Any, ...]]:
        """A few bytes can stand for a long shared text or for thousands of empty cells, so both are counted."""
        nonlocal expanded
        rows = _rows(worksheet)
        for cells in map(_or_formulas, rows, _rows(formulas[worksheet.title])) if formulas else rows:
            expanded += 8 * len(cells) + sum([len(cell.value) for cell in cells if type(cell.value) is str])
            check_expansion(expanded, size, 1000)
            yield cells

    for worksheet in book.worksheets:
        rows, sheet = rows_of(worksheet), Sheet(worksheet.title, state=worksheet.sheet_state)
        head = list(islice(rows, HEADER_WITHIN_LINES))
        texts = [["" if cell.value is None else str(value_of(cell)).strip() for cell in cells] for cells in head]
        header = best_header(dict(enumerate(texts)), origin.decoder) if worksheet.sheet_state == "visible" else None
        if origin.saved:
            origin.saved.sheets.append(sheet)
            sheet.above = head[: header.line] if header else [*head, *rows]
        if header is None:
            passed_over |= {sheet.name: texts} if any(map(any, texts)) else {}
            continue
        tables += 1
        sheet.header = head[header.line]
        times = [path[0] for path in origin.decoder.plan(header.names).paths["timestamp"]]
        numbered = enumerate(chain(head[header.line + 1 :], rows), header.line + 2)
        while batch := list(islice(numbered, BATCH_ROWS)):
            items = []
            for number, cells in batch:
                values = [value.strip() if isinstance(value := value_of(cell), str) else value for cell in cells]
                if any(value not in (None, "") for value in values) and values != header.names:
                    values += [None] * (len(header.names) - len(values))
                    record = record_of(header.names, values)
                    for name in times:  # A date that has lost its format is a count of days.
                        if type(record[name]) in (int, float) and 1 <= record[name] < MAX_DAYS:
                            record[name] = from_excel(record[name], book.epoch)
                    item = origin.item(record, number, f"{sheet.name}:{number}")
                    item.source, item.original = f"{origin.name}:{sheet.name}", cells
                    items.append(item)
            sheet.rows += items if origin.saved else ()
            yield items
    if passed_over and not tables:
        raise no_header(next(iter(passed_over.values())), origin.decoder)
    for name in passed_over:
        origin.warn(f"the sheet {name} is not read, as it is hidden or has no title or text column")


def write_workbook(file: IO[bytes], sheets: Iterable[tuple[Sheet, Iterable[list[Any]]]]) -> None:
    """Write sheets whose rows hold values, or cells that were read. Text never becomes a formula.

    Raises StreamTfidfError for a table that Excel cannot hold.
    """
    book = openpyxl.Workbook(write_only=True)
    try:
        for saved, rows in sheets:
            sheet = book.create_sheet(saved.name or None)
            sheet.sheet_state = saved.state
            for number, row in enumerate(rows, 1):
                if number > MAX_ROWS or len(row) > MAX_COLUMNS:
                    raise StreamTfidfError(f"Excel holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; write CSV")
                sheet.append([_cell(sheet, value, number) for value in row])
    finally:
        book.save(file)  # Only this removes openpyxl's temporary files, which hold the text.


def _cell(sheet: Any, value: Any, row: int) -> Any:
    number_format = None
    if isinstance(value, ReadOnlyCell | EmptyCell):
        if value.data_type == "e":
            return value.value
        value, number_format = value_of(value), value.number_format
    if isinstance(value, list | tuple | dict):
        value = write_json(value).decode()
    elif not _is_exact_in_excel(value):
        value = as_text(value)
    if is_blank(value):
        return None
    if number_format in (None, "General") and type(value) in (int, float):
        return value
    if not isinstance(value, str):
        cell = WriteOnlyCell(sheet, value)
    elif len(escaped := NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)) <= MAX_CHARACTERS:
        cell = WriteOnlyCell(sheet, escaped)
        cell.data_type = "s"
    else:
        raise StreamTfidfError(f"row {row:,} has a text over Excel's limit of {MAX_CHARACTERS:,} characters; write CSV")
    if number_format not in (None, "General"):
        cell.number_format = number_format
    return cell


def _is_exact_in_excel(value: Any) -> bool:
    """Excel keeps 15 digits of a number, and knows no time zones."""
    if isinstance(value, int):
        return abs(value) < 10**15
    if isinstance(value, float):
        return not math.isinf(value)
    return value is None or (isinstance(value, str | date | time | timedelta) and not getattr(value, "tzinfo", None))
