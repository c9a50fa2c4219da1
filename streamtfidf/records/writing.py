"""Writes the rows of a file back. In its own format a row stays as it was saved, and in another it keeps its values."""

import csv
import gzip
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from streamtfidf.errors import SettingError, StreamTfidfError
from streamtfidf.records.formats import DELIMITERS
from streamtfidf.records.items import Item, Saved, Sheet
from streamtfidf.records.parquet import NEEDS_EXTRA
from streamtfidf.records.syntax import parse_json, write_json

WRITTEN = {".csv": "csv", ".tsv": "tsv", ".xlsx": "excel", ".parquet": "parquet", ".json": "json"}
WRITTEN |= {".jsonl": "jsonl", ".ndjson": "jsonl"}


class Selection(NamedTuple):
    """The rows to write, and the columns to add to them."""

    saved: Saved
    items: Sequence[Item]  # every record of the file
    added_names: tuple[str, ...]
    added: Mapping[int, tuple[Any, ...]]  # by the `id()` of an item; one that is not here is left out

    def rows(self, items: Iterable[Item]) -> Iterator[tuple[Item, tuple[Any, ...]]]:
        return ((item, self.added[id(item)]) for item in items if id(item) in self.added)


class Grid(NamedTuple):
    """One table as lists of values, or of a workbook's cells. The header and the rows end with the added columns."""

    sheet: Sheet
    above: list[Any]
    header: list[Any] | None
    rows: Iterable[list[Any]]


def format_to_write(path: Path) -> str:
    """Raises SettingError unless the name is that of a format that can be written."""
    name = path.name.lower()
    format = WRITTEN.get(Path(name.removesuffix(".gz")).suffix)
    if format is None or (name.endswith(".gz") and format in ("excel", "parquet")):
        raise SettingError(f"the name of --output must end in one of {', '.join(WRITTEN)}")
    if format == "parquet":
        from importlib.util import find_spec

        if find_spec("pyarrow") is None:
            raise SettingError(NEEDS_EXTRA)
    return format


def write_rows(file: IO[bytes], path: Path, selection: Selection) -> None:
    """Write to `file` in the format that `path` names."""
    format, saved = format_to_write(path), selection.saved
    if path.name.lower().endswith(".gz"):
        with gzip.GzipFile("", "wb", 6, file, 0) as packed:
            write_rows(cast(IO[bytes], packed), path.with_suffix(""), selection)
    elif format == "excel":
        from streamtfidf.records.workbooks import write_workbook

        write_workbook(file, ((grid.sheet, _all_rows(grid)) for grid in _grids(selection)))
    elif format == "parquet":
        _write_parquet(file, selection)
    elif format in DELIMITERS:
        encoding = saved.encoding if saved.format in DELIMITERS else "utf-8"
        text = io.TextIOWrapper(cast(Any, file), encoding, "backslashreplace", newline="")
        if format == saved.format and saved.sheets:
            text.writelines(_saved_lines(saved.sheets[0], selection))
        else:
            rows = _all_rows(_only_grid(selection))
            csv.writer(text, delimiter=DELIMITERS[format][0]).writerows(map(_flat, row) for row in rows)
        text.detach()
    elif format == "jsonl" or (saved.format == "jsonl" and saved.suffix == ".json"):
        file.writelines(record.replace(b"\r", b" ").replace(b"\n", b" ") + b"\n" for record in _json_records(selection))
    else:
        file.write(b"[")
        file.writelines((b",\n" if n else b"\n") + record for n, record in enumerate(_json_records(selection)))
        file.write(b"\n]\n")


def fields_of(item: Item) -> Any:
    """Return an item's record, as it was in the file if that was JSON."""
    record = item.original if isinstance(item.original, dict) else item.record
    if type(record) is not bytes:
        return record
    return parse_json(record) if record.lstrip().startswith(b"{") else {"text": record.decode("utf-8", "replace")}


def _saved_lines(sheet: Sheet, selection: Selection) -> Iterator[str]:
    header = sheet.header.rstrip("\r\n")
    line_end, width = sheet.header[len(header) :] or "\n", len(_cells(header, sheet))

    def line(row: str, added: Sequence[Any]) -> str:
        row = row.rstrip("\r\n")
        if not added:
            return row + line_end
        extra = len(_cells(row, sheet)) - width  # Any cells past the header's are empty.
        row = row + sheet.delimiter * -extra if extra <= 0 else row.rstrip().removesuffix(sheet.delimiter * extra)
        csv.writer(tail := io.StringIO(), delimiter=sheet.delimiter).writerow(["", *added])
        return row + tail.getvalue().removesuffix("\r\n") + line_end

    yield from sheet.above
    yield line(header, selection.added_names)
    yield from (line(item.original, added) for item, added in selection.rows(sheet.rows))


def _cells(row: str, sheet: Sheet) -> list[str]:
    """Spaces before a cell belong to it, unless they come before its opening quote."""
    try:
        padded = f'{sheet.delimiter} "' in row
        return next(csv.reader([row], delimiter=sheet.delimiter, skipinitialspace=padded, strict=True), [])
    except csv.Error:  # It was read as a line with no quoting.
        return row.rstrip("\r\n").split(sheet.delimiter)


def _grids(selection: Selection) -> Iterator[Grid]:
    for sheet in selection.saved.sheets:
        yield _sheet_grid(sheet, selection)
    if not selection.saved.sheets:
        records = [(fields_of(item), added) for item, added in selection.rows(selection.items)]
        names = list({name: None for record, _ in records for name in record})
        rows = ([*map(record.get, names), *added] for record, added in records)
        yield Grid(Sheet(), [], [*names, *selection.added_names], rows)


def _sheet_grid(sheet: Sheet, selection: Selection) -> Grid:
    def cells(row: Any) -> list[Any]:
        return list(_cells(row, sheet) if sheet.delimiter else row)

    above = list(map(cells, sheet.above))
    if sheet.header is None:
        return Grid(sheet, above, None, ())
    header = cells(sheet.header)
    width = max([len(header), *(len(item.original) for item in sheet.rows if not sheet.delimiter)])

    def padded(row: list[Any], added: Sequence[Any]) -> list[Any]:
        return [*row[:width], *[None] * (width - len(row)), *added]

    rows = (padded(cells(item.original), added) for item, added in selection.rows(sheet.rows))
    return Grid(sheet, above, padded(header, selection.added_names), rows)


def _only_grid(selection: Selection) -> Grid:
    """Return the one table as plain values, for a format that has no sheets."""
    grids = [grid for grid in _grids(selection) if grid.header is not None] or [Grid(Sheet(), [], [], ())]
    if len(grids) > 1:
        raise StreamTfidfError("the workbook has several sheets of documents, so --output must end in .xlsx")
    grid = grids[0]
    if selection.saved.format != "excel":
        return grid._replace(above=[])
    from streamtfidf.records.workbooks import value_of

    header, *rows = (list(map(value_of, row)) for row in (grid.header or (), *grid.rows))
    return Grid(grid.sheet, [], header, rows)


def _all_rows(grid: Grid) -> Iterator[list[Any]]:
    yield from grid.above
    yield from [grid.header] if grid.header else ()
    yield from grid.rows


def _flat(value: Any) -> Any:
    return write_json(value).decode() if isinstance(value, list | tuple | dict | bool) else value


def _unique(names: Iterable[Any]) -> list[str]:
    """Number a repeated column, such as Jira's `Comment`, for the formats that go by name."""
    found: dict[str, None] = {}
    for name in ("" if name is None else str(name) for name in names):
        numbered = (f"{name}.{number}" if number else name for number in range(len(found) + 1))
        found[next(candidate for candidate in numbered if candidate not in found)] = None
    return list(found)


def _json_records(selection: Selection) -> Iterator[bytes]:
    if selection.saved.sheets:
        grid = _only_grid(selection)
        names = _unique(grid.header or ())
        yield from (write_json(dict(zip(names, row, strict=True))) for row in grid.rows)
        return
    for item, added in selection.rows(selection.items):
        is_json = type(item.record) is bytes and item.record.lstrip().startswith(b"{")
        record = item.record.strip() if is_json else write_json(fields_of(item))
        if added:
            members = record[:-1].rstrip()
            record = members + b"," * (members != b"{")
            record += write_json(dict(zip(selection.added_names, added, strict=True)))[1:]
        yield record


def _write_parquet(file: IO[bytes], selection: Selection) -> None:
    import pyarrow
    from pyarrow.parquet import write_table

    def column(values: Sequence[Any]) -> Any:
        try:
            return pyarrow.array(values)
        except (pyarrow.ArrowException, OverflowError, UnicodeError):  # Values of mixed types can only be text.
            texts = (value if value is None else str(_flat(value)).encode(errors="replace") for value in values)
            return pyarrow.array(texts, pyarrow.string())

    if selection.saved.batches:
        chosen = list(selection.rows(selection.items))
        table = pyarrow.Table.from_batches(selection.saved.batches)
        table = table.filter(pyarrow.array([id(item) in selection.added for item in selection.items]))
        for number, name in enumerate(selection.added_names):
            table = table.append_column(name, column([added[number] for _, added in chosen]))
    else:
        grid = _only_grid(selection)
        names, rows = _unique(grid.header or ()), list(grid.rows)
        table = pyarrow.table([column([row[number] for row in rows]) for number in range(len(names))], names)
    write_table(table, file)
