"""Files, folders and standard input to documents."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, cast

from streamtfidf.errors import BadRecord, StreamTfidfError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import MAX_RECORD_BYTES
from streamtfidf.records.items import Item, Origin
from streamtfidf.records.json_files import read_json
from streamtfidf.records.streams import CHUNK_BYTES, peek, read_chunks, read_lines
from streamtfidf.records.syntax import too_large
from streamtfidf.records.tables import find_header, read_table
from streamtfidf.settings import Settings

__all__ = ["Item", "read_documents"]

MAX_ITEMS = 5000
FORMAT_OF_SUFFIX = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv"}
TEXT_SUFFIXES = (".txt", ".text", ".md", ".log")
DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
STARTS_AS_JSON = re.compile(rb'\s*(?:\{\s*(?:"|$)|\[\s*(?:[{\]]|$))')
FORMAT_IS_CLEAR = re.compile(rb'\s*+(?:\{"|\[\{|[^\r\n]++[\r\n])')


class Source(NamedTuple):
    path: str
    size: int | None  # None for a pipe
    in_folder: bool = False

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == "-" else _printable(self.path)

    @property
    def suffix(self) -> str:
        return Path(self.path.lower().removesuffix(".gz")).suffix


def read_documents(
    paths: Sequence[str],
    decoder: Decoder,
    settings: Settings,
    progress: Callable[[int, int | None], object] | None = None,
) -> Iterator[list[Item]]:
    """Every record of the files in order, in lists of what could be read without waiting. `-` is standard input.

    A bad record, a file that breaks off, and an unreadable file in a folder each give an item with an error.
    Raises StreamTfidfError at once if a path is missing, and on reaching a named file that cannot be read at all.
    `progress` gets the bytes read, as stored, and their total unless there is a pipe among the files.
    """
    sources = [source for path in paths for source in _sources(os.fspath(path))]
    total = None if any(source.size is None for source in sources) else sum(source.size or 0 for source in sources)
    done = 0

    def count(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    def batches() -> Iterator[list[Item]]:
        small_files: list[Item] = []
        gathered_from = 0
        for source in sources:
            for items in _read_source(source, decoder, settings, count):
                small_files += items
                # Files of one document are gathered, as a batch for each would be slow downstream.
                if source.in_folder and len(items) <= 1 and done - gathered_from < CHUNK_BYTES:
                    continue
                yield from _slices(small_files)
                small_files, gathered_from = [], done
        yield from _slices(small_files)

    return batches()


def _slices(items: list[Item]) -> Iterator[list[Item]]:
    return (items[start : start + MAX_ITEMS] for start in range(0, len(items), MAX_ITEMS))


def _sources(path: str) -> list[Source]:
    if path == "-":
        return [Source(path, None)]
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            if not (sources := list(_folder(path, {os.path.realpath(path)}))):
                raise StreamTfidfError(f"cannot read {_printable(path)}: the folder has no files")
            return sources
    except OSError as error:
        raise StreamTfidfError(f"cannot read {_printable(error.filename or path)}: {error.strerror}") from None
    return [Source(path, status.st_size if stat.S_ISREG(status.st_mode) else None)]


def _folder(path: str, seen: set[str]) -> Iterator[Source]:
    """Files at any depth in order of name, without hidden ones. `seen` keeps links from leading in a circle."""
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            if (real := os.path.realpath(entry)) not in seen:
                seen.add(real)
                yield from _folder(entry.path, seen)
        elif entry.is_file():
            yield Source(entry.path, entry.stat().st_size, in_folder=True)
        elif not os.path.exists(entry):  # A broken link is reported when it is opened.
            yield Source(entry.path, 0, in_folder=True)


def _read_source(
    source: Source, decoder: Decoder, settings: Settings, count: Callable[[int], None]
) -> Iterator[list[Item]]:
    origin = Origin(source.name, None if source.size is None else _printable(os.path.abspath(source.path)), decoder)
    line = 0
    try:
        if not source.in_folder:
            yield []  # Lets go of what was gathered, as opening a pipe may block.
        with nullcontext(sys.stdin.buffer) if source.path == "-" else open(source.path, "rb") as stream:
            for items in _read_content(read_chunks(cast(BufferedIOBase, stream), count), source, origin, settings):
                line = items[-1].line if items else line
                yield items
    except (BadRecord, OSError) as error:
        cause = error if isinstance(error, BadRecord) else BadRecord("undecodable", error.strerror or str(error))
        if not line and not source.in_folder:
            raise StreamTfidfError(f"cannot read {source.name}: {cause}") from None
        yield [origin.refused(cause, line + 1)]


def _read_content(chunks: Iterator[bytes], source: Source, origin: Origin, settings: Settings) -> Iterator[list[Item]]:
    format = FORMAT_OF_SUFFIX.get(source.suffix, "auto") if settings.format == "auto" else settings.format
    if source.in_folder and format in ("auto", "text"):
        return _read_whole_text(chunks, origin, settings)
    if format == "auto":
        head, chunks = peek(chunks, FORMAT_IS_CLEAR.match)
        format = _format_of_content(head, source, origin.decoder)
    if format in DELIMITERS:
        return read_table(chunks, origin, DELIMITERS[format])
    if format == "text":
        return _read_text_lines(chunks, origin, settings)
    return read_json(chunks, origin, by_line=format == "jsonl")


def _format_of_content(head: bytes, source: Source, decoder: Decoder) -> str:
    """For a name that does not say. Spreadsheets save tab-separated tables as .txt."""
    if STARTS_AS_JSON.match(head):
        return "json"
    header = find_header(head.lstrip().splitlines()[:1], DELIMITERS["csv"], decoder)
    if header and header.recognised > 1:
        return "csv"
    return "text" if source.suffix in TEXT_SUFFIXES else "json"


def _read_text_lines(chunks: Iterator[bytes], origin: Origin, settings: Settings) -> Iterator[list[Item]]:
    first = 1
    for lines in read_lines(chunks):
        yield [_text_item(line, n, n, origin, settings) for n, line in enumerate(lines, first) if line.strip()]
        first += len(lines)


def _read_whole_text(chunks: Iterator[bytes], origin: Origin, settings: Settings) -> Iterator[list[Item]]:
    content = b""
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_RECORD_BYTES:
            raise too_large()
    yield [_text_item(content, 1, "", origin, settings)]


def _text_item(data: bytes, line: int, place: int | str, origin: Origin, settings: Settings) -> Item:
    """A worker takes bare text only under `--format text`. Otherwise the text travels as JSON."""
    try:
        return origin.item(data if settings.format == "text" else origin.decoder.text_record(data), line, place)
    except BadRecord as error:
        return origin.refused(error, line, data)


def _printable(path: str) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")
