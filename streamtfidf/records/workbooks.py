"""Excel workbooks. Every visible sheet that has a title or text column is read."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from streamtfidf.errors import BadRecord
from streamtfidf.records.items import Item, Origin, Sheet
from streamtfidf.records.streams import check_expansion
from streamtfidf.records.tables import HEADER_WITHIN_LINES, best_header, no_header, record_of

MAX_ROWS = 1_048_576  # Excel's own limit
BATCH_ROWS = 2000


def read_workbook(file: IO[bytes], size: int, origin: Origin) -> Iterator[list[Item]]:
    """Raises BadRecord if the file is damaged, expands hugely, or has no sheet to read. Formulas give their results."""
    try:
        with zipfile.ZipFile(file) as archive:  # zipfile never reads past the sizes that are declared here.
            check_expansion(sum(member.file_size for member in archive.infolist()), size, 100)
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions that it drops.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield from _read_sheets(book, size, origin)
    except BadRecord:
        raise
    except Exception as error:  # openpyxl has no common base for its errors.
        if type(error.__cause__ or error).__name__ == "EntitiesForbidden":
            raise BadRecord("over_limit", "it declares XML entities, which could expand without limit") from None
        raise BadRecord("undecodable", "it is a damaged or incomplete Excel workbook") from None


def value_of(cell: Any) -> Any:
    """Return what a cell holds. Excel writes a control character, such as a carriage return, as `_x000D_`."""
    return unescape(cell.value) if isinstance(cell.value, str) else cell.value


def _read_sheets(book: Any, size: int, origin: Origin) -> Iterator[list[Item]]:
    passed_over: dict[str, list[list[str]]] = {}
    tables = expanded = 0

    def rows_of(worksheet: Any) -> Iterator[tuple[Any, ...]]:
        """A few bytes can stand for a long shared text or for thousands of empty cells, so both are counted."""
        nonlocal expanded
        worksheet.reset_dimensions()  # Many exporters state a wrong size.
        for cells in islice(worksheet.iter_rows(), MAX_ROWS):
            expanded += 8 * len(cells) + sum([len(cell.value) for cell in cells if type(cell.value) is str])
            check_expansion(expanded, size, 1000)
            yield cells

    for worksheet in book.worksheets:
        rows, sheet = rows_of(worksheet), Sheet(worksheet.title)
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
        numbered = enumerate(chain(head[header.line + 1 :], rows), header.line + 2)
        while batch := list(islice(numbered, BATCH_ROWS)):
            items = []
            for number, cells in batch:
                values = [value.strip() if isinstance(value := value_of(cell), str) else value for cell in cells]
                if any(value not in (None, "") for value in values) and values != header.names:
                    values += [None] * (len(header.names) - len(values))
                    item = origin.item(record_of(header.names, values), number, f"{sheet.name}:{number}")
                    item.source, item.original = f"{origin.name}:{sheet.name}", cells
                    items.append(item)
            sheet.rows += items if origin.saved else ()
            yield items
    if passed_over and not tables:
        raise no_header(next(iter(passed_over.values())), origin.decoder)
    for name in passed_over:
        origin.warn(f"the sheet {name} is not read, as it is hidden or has no title or text column")
