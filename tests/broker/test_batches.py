"""Record batches, against those that the client's own builder makes."""

import ast
import random
import tracemalloc
from collections import deque
from pathlib import Path

import pytest
import snappy
from kafka import TopicPartition
from kafka.record import MemoryRecordsBuilder, default_records

from streamtfidf import broker
from streamtfidf.broker import batches
from streamtfidf.broker.batches import TopicRecord
from streamtfidf.broker.interface import OMITTED_HEADER

PARTITION = TopicPartition("topic", 3)
CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def batch_of(records, codec="none", magic=2):
    builder = MemoryRecordsBuilder(magic, CODECS[codec], 1 << 30)
    for record in records:
        builder.append(*record)
    builder.close()
    return bytes(builder.buffer())


def decoded(data, start=0):
    return list(batches.read_records(PARTITION, batches.split_batches(data), start, []))


@pytest.mark.parametrize("codec", [*CODECS, "snappy in one block"])
def test_records_come_back_whole_wherever_the_pieces_are_cut(codec, monkeypatch):
    if codec not in CODECS:
        codec = "snappy"
        monkeypatch.setattr(default_records, "snappy_encode", snappy.compress)
    chance = random.Random(1)

    def field():
        return chance.choice([None, b"", chance.randbytes(3) * chance.randrange(200)])

    sent = [(chance.randrange(1, 10**12), field(), field(), [("é", field())] * chance.randrange(3)) for _ in range(300)]
    data = batch_of(sent, codec)
    for size in (1, 33, 1000, 1 << 20):
        monkeypatch.setattr(batches, "PIECE_BYTES", size)
        expected = [TopicRecord("topic", 3, offset, *record) for offset, record in enumerate(sent)]
        assert decoded(data + data[:100], start=7) == expected[7:]


def test_records_are_written_as_the_client_writes_them_while_they_fit():
    chance = random.Random(2)

    def field():
        return chance.choice([None, b"", chance.randbytes(chance.choice([1, 63, 64, 8191, 8192]))])

    shared = [("type", b"vector")]
    sent = [(field(), field(), chance.choice([shared, shared, [], [("é", field())] * 2])) for _ in range(300)]
    expected = batch_of([(5, *record) for record in sent[:200]])[batches.BATCH_HEADER.size :]
    for limit, count in ((len(expected), 200), (len(expected) - 1, 199)):
        messages, written = deque(("topic", *record) for record in sent), bytearray()
        assert batches.write_records(messages, 0, written, limit) == count == len(sent) - len(messages)
        assert written == batch_of([(5, *record) for record in sent[:count]])[batches.BATCH_HEADER.size :]


def test_a_batch_from_before_headers_is_read():
    assert decoded(batch_of([(5, b"key", b"value")], magic=1)) == [TopicRecord("topic", 3, 0, 5, b"key", b"value", [])]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_record_that_expands_too_far_is_passed_in_little_memory(codec):
    huge, crowded = (2, b"key", bytes(2 * batches.LARGEST_RECORD), []), (3, None, b"", [("", b"")] * 10_001)
    data = batch_of([(1, None, b"before", []), huge, crowded, (4, None, b"after", [])], codec)
    tracemalloc.start()
    records = decoded(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(record.offset, record.value) for record in records] == list(enumerate([b"before", b"", b"", b"after"]))
    assert [[name for name, _ in record.headers] for record in records] == [[], [OMITTED_HEADER], [OMITTED_HEADER], []]
    assert peak < 3 << 20


def test_private_parts_of_the_client_are_used_only_in_internals():
    for path in Path(broker.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__"):
                assert ast.unparse(node.value) == "self", f"{path.name}:{node.lineno}"
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kafka."):
                assert node.module in ("kafka.admin", "kafka.errors", "kafka.record"), f"{path.name}:{node.lineno}"
