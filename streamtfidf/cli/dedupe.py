"""`dedupe`."""

import argparse
import gc
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from streamtfidf.cli.reading import Reading, counted
from streamtfidf.cli.terminal import printable
from streamtfidf.errors import StreamTfidfError
from streamtfidf.library.deduping import MARKS, check_options, group_rows
from streamtfidf.records.atomic import replacing
from streamtfidf.records.document import Document
from streamtfidf.records.items import Item, Saved
from streamtfidf.records.syntax import write_json
from streamtfidf.records.writing import Selection, fields_of, format_to_write, write_rows
from streamtfidf.settings import Settings


def dedupe(settings: Settings, arguments: argparse.Namespace) -> int:
    source, output = arguments.file, Path(arguments.output)
    format_to_write(output)
    _check_is_not_input(output, source)
    if output.is_dir():
        raise StreamTfidfError("--output is a folder")
    saved = Saved(suffix=Path(source.lower().removesuffix(".gz")).suffix)
    reading = Reading([source], settings, None if os.path.isdir(source) else saved)
    with replacing(output) as file:
        items = _read_rows(reading)
        check_options(arguments.keep_row, [*{n for item in items for n in fields_of(item)}] if arguments.mark else ())

        def show(done: int, total: int) -> None:
            reading.progress.read(done, total)
            reading.progress.show(done, "compared")

        documents = list(map(_document, items))
        groups, originals, refused = group_rows(
            documents, settings, arguments.keep_row, lambda row: _spelling(items[row]), show
        )
        for row, error in refused.items():
            reading.refuse(f"{items[row].source}:{items[row].line}", error)
        kept = [item for row, item in enumerate(items) if originals[row] == row]
        if arguments.mark:
            names = [None if at == row else _name(items[at], at) for row, at in enumerate(originals)]
            selection = Selection(
                saved, items, MARKS, dict(zip(map(id, items), zip(groups, names, strict=True), strict=True))
            )
        else:
            selection = Selection(saved, items, (), dict.fromkeys(map(id, kept), ()))
        write_rows(file, output, selection)
        reading.progress.hide()
    found = f"{'Marked' if arguments.mark else 'Removed'} {counted(len(items) - len(kept), 'duplicate')}"
    wrote = f"wrote {len(selection.added):,} to {printable(str(output))}"
    print(
        f"{found} among {counted(len(items), 'row')}; {wrote}, in {time.monotonic() - reading.progress.started:.1f} s"
    )
    return reading.status()


def _read_rows(reading: Reading) -> list[Item]:
    items: list[Item] = []
    for batch in reading.all_items():
        items += (item for item in batch if item.record or item.error)
        reading.progress.show(reading.documents, "read")
        gc.freeze()  # Every row is held until the end, so the collector need not walk them again and again.
    if any(map(_is_lost, items)) or (reading.refused and not reading.documents):
        reading.status()
        raise StreamTfidfError("nothing was written, as the table cannot be read whole")
    return items


def _is_lost(item: Item) -> bool:
    """A row that is refused but whole, such as one with no scope, is written back as a group by itself."""
    if item.error is None:
        return False
    is_cut = not item.record or (item.error.reason == "over_limit" and type(item.record) is bytes)
    return is_cut or item.error.reason in ("undecodable", "unread_field")


def _check_is_not_input(output: Path, source: str) -> None:
    with suppress(OSError, ValueError):  # A file that is missing is reported when it is opened.
        read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        is_input = Path(source).resolve() in output.resolve().parents or os.path.samestat(read, output.stat())
        if is_input:
            raise StreamTfidfError("--output must not be the input, or be inside it")


def _document(item: Item) -> Document | None:
    return replace(item.document, id="") if item.document and item.has_position_id else item.document


def _spelling(item: Item) -> bytes:
    """Return all of a row, with the spaces around its cells that reading drops."""
    if isinstance(item.original, tuple):
        return write_json([cell.value for cell in item.original])
    return write_json(item.original.rstrip("\r\n") if isinstance(item.original, str) else fields_of(item))


def _name(item: Item, row: int) -> str:
    """Return the id of a row, or else its number among the rows, counted from 1."""
    return item.document.id if item.document and not item.has_position_id else str(row + 1)
