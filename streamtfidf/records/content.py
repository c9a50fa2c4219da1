"""One file to items: finds its format and encoding, and hands it to the reader of that format."""

import logging
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, cast

from streamtfidf.errors import BadRecord, StreamTfidfError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import MAX_RECORD_BYTES
from streamtfidf.records.formats import DELIMITERS, HEAD_BYTES, TEXT_SUFFIXES, format_of, refuse_markup
from streamtfidf.records.items import Item, Origin
from streamtfidf.records.json_files import read_json
from streamtfidf.records.streams import (
    CHUNK_BYTES,
    GZIP_MAGIC,
    USUAL_TAGS,
    as_utf8,
    check_elements,
    check_expansion,
    peek,
    read_chunks,
    read_lines,
    read_whole,
    unzipped,
)
from streamtfidf.records.tables import find_header, read_table
from streamtfidf.records.timestamps import DateOrder

log = logging.getLogger(__name__)

STARTS_AS_JSON = re.compile(rb'\s*(?:\{\s*(?:"|$)|\[\s*(?:[{\]]|$))')
HAS_JSON_LINE = re.compile(rb'^\{ *"', re.MULTILINE)
FORMAT_IS_CLEAR = re.compile(rb'\s*+(?:\{"|\[\{|[^\r\n]++[\r\n])')


class InputFile(NamedTuple):
    path: str
    size: int | None  # None for a pipe
    in_folder: bool = False

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == "-" else printable_path(self.path)

    @property
    def suffix(self) -> str:
        return Path(self.path.lower().removesuffix(".gz")).suffix


def read_source(source: InputFile, origin: Origin, count: Callable[[int], None]) -> Iterator[list[Item]]:
    dates = origin.decoder.dates = DateOrder(origin.decoder.settings.date_order, learn=True)
    if source.size is not None:
        dates.look_ahead = partial(_read_dates, source, origin.decoder)
    line, is_empty = 0, True
    try:
        if not source.in_folder:
            yield []  # Lets go of what was gathered, as opening a pipe may block.
        for items in _read_file(source, origin, count):
            if items:
                line, is_empty = items[-1].line, is_empty and not any(item.record or item.error for item in items)
                yield items
    except (BadRecord, OSError) as error:
        cause = error if isinstance(error, BadRecord) else BadRecord("undecodable", error.strerror or str(error))
        if is_empty and not source.in_folder:
            raise StreamTfidfError(f"cannot read {source.name}: {cause}") from None
        yield [origin.refused(cause, line + 1)]
    else:
        if is_empty:
            log.warning("there is no record in %s", source.name)


def _read_dates(source: InputFile, decoder: Decoder) -> None:
    """Read the whole file once more, only so that its dates can show whether the day or the month comes first."""
    scout = Decoder(decoder.settings, quiet=True)
    scout.dates = decoder.dates
    with suppress(BadRecord, OSError):
        deque(_read_file(source, Origin("", "/", scout), lambda _: None), 0)


def _read_file(source: InputFile, origin: Origin, count: Callable[[int], None]) -> Iterator[list[Item]]:
    with nullcontext(sys.stdin.buffer) if source.path == "-" else open(source.path, "rb") as stream:
        head, chunks = peek(read_chunks(cast(BufferedIOBase, stream), count), _shows_format)
        if is_zipped := head.startswith(GZIP_MAGIC):
            head, chunks = peek(unzipped(chunks), _shows_format)
        if not head:
            return
        format = format_of(head, source.suffix, origin.decoder.settings.format)
        if origin.saved:
            origin.saved.format = format
        if format in ("excel", "parquet", "mbox"):
            with _on_disk(source, chunks, is_zipped) as path:
                yield from _read_by_seeking(format, path, origin, (lambda _: None) if is_zipped else count)
        elif format == "eml":
            from streamtfidf.records.mail import mail_item

            yield [mail_item(read_whole(chunks), 1, "", origin)]
        elif format == "rss":
            from streamtfidf.records.syndication import read_feed

            content = read_whole(chunks)
            check_elements(content.count(b"<"), source.size or USUAL_TAGS)
            yield read_feed(content, origin)
        else:
            yield from _read_text(format, chunks, source, origin)


def _shows_format(head: bytes) -> bool:
    """JSON and gzip show at once and a table by its first line, so a pipe is not kept waiting for more."""
    if re.match(rb"\s*+<|PK\x03|From |[\w-]+: ", head):
        return len(head) >= HEAD_BYTES
    return head.startswith(GZIP_MAGIC) or FORMAT_IS_CLEAR.match(head) is not None


@contextmanager
def _on_disk(source: InputFile, chunks: Iterator[bytes], is_zipped: bool) -> Iterator[str]:
    """Give the path of a plain file with the content, for the libraries that need to seek."""
    if source.size is not None and not is_zipped:
        yield source.path
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        with open(os.path.join(folder, "content"), "wb") as copy:
            for chunk in chunks:
                copy.write(chunk)
                check_expansion(copy.tell(), source.size or copy.tell(), 100)
        yield copy.name


def _read_by_seeking(format: str, path: str, origin: Origin, count: Callable[[int], None]) -> Iterator[list[Item]]:
    if format == "mbox":
        from streamtfidf.records.mail import read_mbox

        yield from read_mbox(path, origin)
        return
    if format == "excel":
        from streamtfidf.records.workbooks import read_workbook as read
    else:
        from streamtfidf.records.parquet import read_parquet as read
    with open(path, "rb") as file:
        counted = CHUNK_BYTES  # The first chunk was counted when the format was judged.
        for items in _with_one_plan(read(file, os.path.getsize(path), origin), "unread_field", "no_text_field"):
            count(max(file.tell() - counted, 0))
            counted = max(counted, file.tell())
            yield items


def _with_one_plan(batches: Iterator[list[Item]], *reasons: str) -> Iterator[list[Item]]:
    """A table's rows share their columns, so a text that goes unread in one of them condemns the others too."""
    for items in batches:
        for item in items:
            if item.error and item.error.reason in reasons:
                raise item.error
        yield items


def _read_text(format: str, chunks: Iterator[bytes], source: InputFile, origin: Origin) -> Iterator[list[Item]]:
    settings = origin.decoder.settings

    def found(encoding: str) -> None:
        if origin.saved:
            origin.saved.encoding = encoding
        if encoding == "cp1252" and not settings.encoding and not origin.decoder.quiet:
            log.info("%s is not UTF-8, so it is read as Windows-1252; --encoding names another", source.name)

    head, chunks = peek(as_utf8(chunks, settings.encoding, found), FORMAT_IS_CLEAR.match)
    if re.match(rb"(?:[^\0]\0){3}|(?:\0[^\0]){3}", head):
        raise BadRecord("undecodable", f"it seems to be UTF-16; pass --encoding utf-16-{'le' if head[0] else 'be'}")
    if head.count(b"\0", 0, HEAD_BYTES) > 8 and not STARTS_AS_JSON.match(head):
        raise BadRecord("undecodable", "it is a binary file of an unknown kind; for unusual text, see --encoding")
    if source.in_folder and format in ("auto", "text"):
        return iter([[_text_item(read_whole(chunks, MAX_RECORD_BYTES), 1, "", origin)]])
    if settings.format == "auto" and source.suffix not in TEXT_SUFFIXES:
        refuse_markup(head)
    if format == "auto":
        format, chunks = _format_of_text(head, chunks, source, origin.decoder)
    if origin.saved:
        origin.saved.format = format
    if format in DELIMITERS:
        return _with_one_plan(read_table(chunks, origin, DELIMITERS[format]), "unread_field")
    if format == "text":
        return _read_text_lines(chunks, origin)
    return read_json(chunks, origin, by_line=format == "jsonl")


def _format_of_text(
    head: bytes, chunks: Iterator[bytes], source: InputFile, decoder: Decoder
) -> tuple[str, Iterator[bytes]]:
    """For a name that does not say. Spreadsheets save tab-separated tables as .txt."""
    if STARTS_AS_JSON.match(head) or not head.strip():
        return "json", chunks
    header = find_header(head.lstrip().splitlines()[:1], DELIMITERS["csv"], decoder)
    if header and header.recognised > 1:
        return "csv", chunks
    if source.suffix in TEXT_SUFFIXES:
        return "text", chunks
    head, chunks = peek(chunks, HAS_JSON_LINE.search)  # The first lines of a pipe may be damaged.
    if HAS_JSON_LINE.search(head):
        return "json", chunks
    kind = f"its format ({source.suffix}) is not one that is read" if source.suffix else "it is not JSON"
    raise BadRecord("undecodable", f"{kind}; pass --format csv for a table, or --format text for a document a line")


def _read_text_lines(chunks: Iterator[bytes], origin: Origin) -> Iterator[list[Item]]:
    first = 1
    for lines in read_lines(chunks):
        yield [_text_item(line, n, n, origin) for n, line in enumerate(lines, first) if line.strip()]
        first += len(lines)


def _text_item(data: bytes, line: int, place: int | str, origin: Origin) -> Item:
    """A worker takes bare text only under `--format text`. Otherwise the text travels as JSON."""
    try:
        is_bare = origin.decoder.settings.format == "text"
        return origin.item(data if is_bare else origin.decoder.text_record(data), line, place)
    except BadRecord as error:
        return origin.refused(error, line, data)


def printable_path(path: str) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")
