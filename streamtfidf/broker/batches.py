"""Kafka's record batches. They are read in memory that does not depend on how far a batch expands."""

import gzip
import io
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import lz4.frame  # type: ignore[import-untyped]
import msgspec
import snappy  # type: ignore[import-untyped]
import zstandard
from crc32c import crc32c
from kafka.errors import CorruptRecordError, UnsupportedCodecError
from kafka.record import MemoryRecords

from streamtfidf.broker.config import MIB
from streamtfidf.broker.interface import OMITTED_HEADER, Headers, Message
from streamtfidf.records.document import MAX_RECORD_BYTES

LARGEST_RECORD = MAX_RECORD_BYTES + MIB  # A document, with room for its key and headers.
MOST_HEADERS = 10_000  # An empty header takes two bytes in a batch, and sixty in memory.
PIECE_BYTES = 256 * 1024
PREFIX_BYTES = 32  # Enough for a record's length, attributes, timestamp and offset.
BATCH_HEADER = struct.Struct(">qiibIhiqqqhii")
LENGTH_END, MAGIC_AT, CHECKED_FROM = 12, 16, 21  # Places in a batch's header.
CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20  # Bits of a batch's attributes.
SNAPPY_BLOCKS = b"\x82SNAPPY\0"


class TopicRecord(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: Headers


class _BatchHeader(NamedTuple):
    base_offset: int
    length: int
    leader_epoch: int
    magic: int
    crc: int
    attributes: int
    last_offset_delta: int
    base_timestamp: int
    max_timestamp: int
    producer_id: int
    producer_epoch: int
    base_sequence: int
    records: int


def split_batches(fetched: bytes) -> list[memoryview]:
    """Return the whole batches of a fetch, whose last one the broker may have cut short."""
    view, batches, start = memoryview(fetched), [], 0
    while start + LENGTH_END <= len(view):
        end = start + LENGTH_END + int.from_bytes(view[start + 8 : start + LENGTH_END], "big")
        if end > len(view):
            break
        batches.append(view[start:end])
        start = end
    return batches


def batch_end(batch: memoryview) -> tuple[int, int]:
    """Return the offset after a batch, and the epoch of the leader that wrote it, or -1."""
    if batch[MAGIC_AT] < 2:
        return int.from_bytes(batch[:8], "big") + 1, -1
    header = _BatchHeader(*BATCH_HEADER.unpack_from(batch))
    return header.base_offset + header.last_offset_delta + 1, header.leader_epoch


def read_records(
    partition: Any, batches: Sequence[memoryview], start: int, aborted: Iterable[tuple[int, int]]
) -> Iterator[TopicRecord]:
    """Yield the committed records from the offset `start` on.

    `aborted` gives the first offset and the producer id of each aborted transaction in the batches, in order.
    """
    ahead, aborting = deque(aborted), set()
    for batch in batches:
        if batch[MAGIC_AT] < 2:
            yield from (record for record in _legacy_records(partition, batch) if record.offset >= start)
            continue
        header = _BatchHeader(*BATCH_HEADER.unpack_from(batch))
        where = f"the batch at offset {header.base_offset} of {partition.topic}[{partition.partition}]"
        if crc32c(batch[CHECKED_FROM:]) != header.crc:
            raise CorruptRecordError(f"{where} fails its crc check")
        while ahead and ahead[0][0] <= header.base_offset + header.last_offset_delta:
            aborting.add(ahead.popleft()[1])
        if header.attributes & CONTROL:  # A marker, which ends its producer's transaction.
            aborting.discard(header.producer_id)
        elif not (header.attributes & TRANSACTIONAL and header.producer_id in aborting):
            try:
                yield from _records(partition, header, batch[BATCH_HEADER.size :], start)
            except IndexError:
                raise CorruptRecordError(f"{where} ends within a record") from None


def _legacy_records(partition: Any, batch: memoryview) -> Iterator[TopicRecord]:
    """The formats from before Kafka 0.11 have no headers or transactions, and are left to the client."""
    topic, number = partition
    for record in MemoryRecords(bytes(batch)).next_batch():
        yield TopicRecord(topic, number, record.offset, record.timestamp, record.key, record.value, [])


def _records(partition: Any, header: _BatchHeader, body: memoryview, start: int) -> Iterator[TopicRecord]:
    topic, number = partition
    pieces = _expanded(header.attributes & CODEC, body)
    appended = header.max_timestamp if header.attributes & LOG_APPEND_TIME else None
    data, at = b"", 0
    for _ in range(header.records):
        if len(data) - at < PREFIX_BYTES:
            data, at = _at_least(PREFIX_BYTES, data[at:], pieces), 0
        length, at = _varint(data, at)
        if length <= LARGEST_RECORD and len(data) - at < length:
            data, at = _at_least(length, data[at:], pieces), 0
        end = at + length
        time_delta, at = _varint(data, at + 1)
        offset_delta, at = _varint(data, at)
        offset, timestamp = header.base_offset + offset_delta, appended or header.base_timestamp + time_delta
        content = _content(data, at) if length <= LARGEST_RECORD and offset >= start else None
        while end > len(data):  # Passes over a record that is too large, one piece at a time.
            if not (piece := next(pieces, b"")):
                raise IndexError
            data, end = piece, end - len(data)
        at = end
        if content:
            yield TopicRecord(topic, number, offset, timestamp, *content)
        elif offset >= start:
            reason = f"the record takes {length:,} bytes, and is over {LARGEST_RECORD:,} or {MOST_HEADERS:,} headers"
            yield TopicRecord(topic, number, offset, timestamp, None, b"", [(OMITTED_HEADER, reason.encode())])


def _content(data: bytes, at: int) -> tuple[bytes | None, bytes | None, Headers] | None:
    """Return a record's key, value and headers, or None if it has too many headers."""
    key, at = _field(data, at)
    value, at = _field(data, at)
    count, at = _varint(data, at)
    if count > MOST_HEADERS:
        return None
    headers = []
    for _ in range(count):
        name, at = _field(data, at)
        text, at = _field(data, at)
        headers.append(((name or b"").decode(errors="replace"), text))
    return key, value, headers


def _field(data: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = _varint(data, at)
    return (None, at) if length < 0 else (data[at : at + length], at + length)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the zigzag-coded number at `at`, and the place after it."""
    if (byte := data[at]) < 128:
        return (byte >> 1) ^ -(byte & 1), at + 1
    if (second := data[at + 1]) < 128:
        return (second << 6 | (byte & 127) >> 1) ^ -(byte & 1), at + 2
    value = shift = 0
    while (byte := data[at]) > 127:
        value |= (byte & 127) << shift
        shift += 7
        at += 1
    value |= byte << shift
    return (value >> 1) ^ -(value & 1), at + 1


def write_records(messages: deque[Message], place: int, batch: bytearray, limit: int) -> int:
    """Move messages to the end of a batch while it stays within `limit` bytes, and return how many.

    They take the timestamp of the batch's first record. `place` is the number of records that it has.
    """
    first, headers, ending = place, None, b""
    while messages:
        _, key, value, own_headers = messages[0]
        if own_headers is not headers:  # Events of one type share their headers.
            headers = own_headers
            ending = _coded(len(headers)) + b"".join(_sized(name.encode()) + _sized(text) for name, text in headers)
        record = b"\0\0" + _coded(place) + _sized(key) + _sized(value) + ending
        length = _coded(len(record))
        if len(batch) + len(length) + len(record) > limit:
            break
        batch += length
        batch += record
        messages.popleft()
        place += 1
    return place - first


def _sized(field: bytes | None) -> bytes:
    return _coded(-1) if field is None else _coded(len(field)) + field


@lru_cache(1 << 14)
def _coded(number: int) -> bytes:
    """The reverse of `_varint`."""
    coded, rest = bytearray(), number << 1 ^ number >> 63
    while rest > 127:
        coded.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*coded, rest])


def _at_least(size: int, rest: bytes, pieces: Iterator[bytes]) -> bytes:
    """Return `rest` and as many more pieces as make up `size` bytes, or all that there are."""
    parts, size = [rest], size - len(rest)
    while size > 0 and (piece := next(pieces, b"")):
        parts.append(piece)
        size -= len(piece)
    return b"".join(parts)


def _expanded(codec: int, body: memoryview) -> Iterator[bytes]:
    stream: Any
    match codec:
        case 0:
            return iter([bytes(body)])
        case 1:
            stream = gzip.open(io.BytesIO(body))  # noqa: SIM115
        case 2:
            return _snappy_blocks(body)
        case 3:
            stream = lz4.frame.open(io.BytesIO(body))
        case 4:
            stream = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True)
        case _:
            raise UnsupportedCodecError(f"codec {codec}")
    return iter(lambda: stream.read(PIECE_BYTES), b"")


def _snappy_blocks(body: memoryview) -> Iterator[bytes]:
    """Java's clients write blocks of 32 kB, and others a single block. A block expands at most 22-fold."""
    if body[: len(SNAPPY_BLOCKS)] != SNAPPY_BLOCKS:
        yield snappy.decompress(bytes(body))
        return
    start = 16
    while start < len(body):
        end = start + 4 + int.from_bytes(body[start : start + 4], "big")
        yield snappy.decompress(bytes(body[start + 4 : end]))
        start = end
