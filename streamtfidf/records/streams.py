"""A file's bytes in chunks or whole lines, unzipped and as UTF-8, never waiting for more than the next read."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from itertools import chain
from typing import Any, cast

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_RECORD_BYTES

CHUNK_BYTES = 1 << 20
MAX_WHOLE_BYTES = 64 << 20  # of a saved response, a feed or a mail, each of which is parsed at once
USUAL_TAGS = 100_000
GZIP_MAGIC = b"\x1f\x8b"
USUAL_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
FIRST_OTHER_LINE = re.compile(rb"[\x80-\xff][^\r\n]{0,999}+[\x80-\xbf]{0,3}")


def read_chunks(stream: BufferedIOBase, count: Callable[[int], None]) -> Iterator[bytes]:
    """Read a stream, and tell `count` the size of each read. Raises BadRecord where it breaks off."""
    while True:
        try:
            chunk = stream.read1(CHUNK_BYTES)
        except OSError as error:
            raise BadRecord("undecodable", f"reading failed: {error.strerror or error}") from None
        if not chunk:
            return
        count(len(chunk))
        yield chunk


def peek(chunks: Iterator[bytes], enough: Callable[[bytes], object]) -> tuple[bytes, Iterator[bytes]]:
    """The start of a stream, read until it is `enough` or a chunk long, and the whole stream again."""
    head = b""
    for chunk in chunks:
        head += chunk
        if enough(head) or len(head) >= CHUNK_BYTES:
            break
    return head, chain([head], chunks)


def read_whole(chunks: Iterator[bytes], limit: int = MAX_WHOLE_BYTES) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise BadRecord("over_limit", f"it is over the size limit of {limit >> 20} MiB")
    return bytes(content)


def check_expansion(size: int, stored: int, times: int) -> None:
    """Refuse content of `size` bytes that came from a file of `stored` bytes, if it is both large and out of scale."""
    if size > max(MAX_RECORD_BYTES, times * stored):
        raise BadRecord("over_limit", f"it expands to over the limit of {times:,} times its size; save it as plain CSV")


def check_elements(count: int, stored: int) -> None:
    """Refuse XML of `count` tags from a file of `stored` bytes. Each tag costs far more than its bytes to parse."""
    if count > max(USUAL_TAGS, 10 * stored):
        raise BadRecord("over_limit", "it expands to over the limit of 10 XML tags for each of its bytes")


def read_lines(
    chunks: Iterator[bytes], keep_ends: bool = False, limit: int = MAX_RECORD_BYTES
) -> Iterator[list[bytes]]:
    """The lines that each chunk completes. Of one over the limit, only enough is kept to show that."""
    unfinished = bytearray()
    after_return = False
    for chunk in chunks:
        if after_return and chunk.startswith(b"\n"):  # the second half of a CRLF
            chunk, after_return = chunk[1:], False
        if not chunk:
            continue
        after_return = chunk.endswith(b"\r")
        lines = chunk.splitlines(keep_ends)
        rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
            yield lines
        if len(unfinished) <= limit:
            unfinished += rest
    if unfinished:
        yield [bytes(unfinished)]


def as_utf8(chunks: Iterator[bytes], encoding: str, found: Callable[[str], None]) -> Iterator[bytes]:
    """Recode text, without its byte-order mark. Bytes that do not fit the encoding stay invalid in UTF-8.

    Without an `encoding`, ASCII passes as it is, and the first line that has anything else decides for the rest.
    `found` gets the encoding's name once it is known.
    """
    at_start = True
    while not encoding:
        if (chunk := next(chunks, None)) is None:
            return
        if chunk.isascii():
            at_start = at_start and not chunk
            yield chunk
            continue
        head, chunks = peek(chain([chunk], chunks), lambda head: len(head) > 3 and _has_whole_sample(head))
        line = cast(re.Match[bytes], FIRST_OTHER_LINE.search(head))
        encoding = _encoding_of(line[0] if at_start and not line.start() else b" " + line[0])  # No mark comes later.
    if at_start:
        head, chunks = peek(chunks, lambda head: not codecs.BOM_UTF8.startswith(head))
        encoding = "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else encoding
    encoding = codecs.lookup(encoding).name
    found(encoding)
    if encoding in ("utf-8", "utf-8-sig"):
        yield next(chunks, b"").removeprefix(codecs.BOM_UTF8 if at_start else b"")
        yield from chunks
        return
    try:
        for text in codecs.iterdecode(chunks, encoding, "surrogateescape"):
            yield text.removeprefix("\ufeff" if at_start else "").encode("utf-8", "surrogateescape")
            at_start = False
    except UnicodeError:
        raise BadRecord("undecodable", f"the text is not {encoding}, or is cut short; see --encoding") from None


def _has_whole_sample(head: bytes) -> bool:
    return cast(re.Match[bytes], FIRST_OTHER_LINE.search(head)).end() < len(head)


def _encoding_of(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # The padding completes a UTF-16 character that the line's end has cut. No threshold judges the words themselves.
    padded = sample + b" " * (len(sample) % 2)
    matches = from_bytes(padded, cp_isolation=USUAL_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=USUAL_ENCODINGS.index, default="utf_8")


class _Arrived:
    """Chunks as a file whose `read` gives what has arrived, where a pipe's would wait for all that was asked."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.unread = memoryview(b"")

    def read(self, size: int) -> bytes:
        needed = size if size < 16 else 1  # gzip expects each field of a header in one read.
        while len(self.unread) < needed and (chunk := next(self._chunks, None)) is not None:
            self.unread = memoryview(bytes(self.unread) + chunk)
        data, self.unread = self.unread[:size], self.unread[size:]
        return bytes(data)


def unzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    source, content, cause = _Arrived(chunks), bytearray(), ""
    try:
        with gzip.GzipFile(fileobj=cast(Any, source), mode="rb") as archive:
            while part := archive.read1(CHUNK_BYTES):
                content += part
                if len(content) >= CHUNK_BYTES or not source.unread:
                    yield bytes(content)
                    content.clear()
    except EOFError:
        cause = "the gzip data is cut short; the rest is missing"
    except (gzip.BadGzipFile, zlib.error):
        cause = "the gzip data is damaged; the rest is not read"
    if content:
        yield bytes(content)
    if cause:
        raise BadRecord("undecodable", cause)
