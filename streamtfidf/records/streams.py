"""A file's bytes in chunks or whole lines, unzipped, never waiting for more than the next read."""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from itertools import chain

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_RECORD_BYTES

CHUNK_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"

# These only word the refusal, which would otherwise be a puzzling error on every line.
FOREIGN = {
    rb"(?:\xff\xfe|\xfe\xff)[^\n]*\0|(?:[^\0]\0){4}|(?:\0[^\0]){4}": "it is UTF-16 or UTF-32; save it as UTF-8",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "it is a spreadsheet or a zip archive; export it as CSV, or unpack it",
    rb"\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ": "it is compressed, but not with gzip; unpack it into a pipe",
    rb"PAR1\x15|Obj\x01|%PDF-": "it is Parquet, Avro or PDF; convert it to JSON Lines, CSV or text",
}


def read_chunks(stream: BufferedIOBase, count: Callable[[int], None]) -> Iterator[bytes]:
    """The content, without a byte-order mark. Raises BadRecord where it breaks off, or is no kind of text."""
    head, chunks = peek(_reads(stream, count), lambda head: head != GZIP_MAGIC[:1])
    if head.startswith(GZIP_MAGIC):
        chunks = _unzipped(chunks)
    head, chunks = peek(chunks, lambda head: not BOM_UTF8.startswith(head))
    for signature, cause in FOREIGN.items():
        if re.match(signature, head[:1000]):
            raise BadRecord("undecodable", cause)
    yield next(chunks).removeprefix(BOM_UTF8)
    yield from chunks


def peek(chunks: Iterator[bytes], enough: Callable[[bytes], object]) -> tuple[bytes, Iterator[bytes]]:
    """The start of a stream, read until it is `enough` or a chunk long, and the whole stream again."""
    head = b""
    for chunk in chunks:
        head += chunk
        if enough(head) or len(head) >= CHUNK_BYTES:
            break
    return head, chain([head], chunks)


def read_lines(chunks: Iterator[bytes], keep_ends: bool = False) -> Iterator[list[bytes]]:
    """The lines that each chunk completes. Of one over the size limit, only enough is kept to show that."""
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
        if len(unfinished) <= MAX_RECORD_BYTES:
            unfinished += rest
    if unfinished:
        yield [bytes(unfinished)]


def _reads(stream: BufferedIOBase, count: Callable[[int], None]) -> Iterator[bytes]:
    while True:
        try:
            chunk = stream.read1(CHUNK_BYTES)
        except OSError as error:
            raise BadRecord("undecodable", f"reading failed: {error.strerror or error}") from None
        if not chunk:
            return
        count(len(chunk))
        yield chunk


def _unzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """`gzip.open` would wait on a pipe until its own buffer is full."""
    member = None
    for chunk in chunks:
        full = False
        while chunk or full:
            if member is None:
                if not (chunk := chunk.lstrip(b"\0")):  # padding between or after members
                    break
                member = zlib.decompressobj(16 + zlib.MAX_WBITS)
            try:
                content = member.decompress(chunk, CHUNK_BYTES)
            except zlib.error:
                raise BadRecord("undecodable", "the gzip data is damaged; the rest is not read") from None
            yield content
            if member.eof:
                chunk, full, member = member.unused_data, False, None
            else:
                chunk, full = member.unconsumed_tail, len(content) == CHUNK_BYTES
    if member is not None:
        raise BadRecord("undecodable", "the gzip data is cut short; the rest is missing")
