"""Whatever arrives gives a well-formed document, a skip or a refusal. FUZZ_SEEDS sets how many rounds run."""

import json
import os
import random

import msgspec
import pytest

from streamtfidf.errors import ADVICE, BadRecord, StreamTfidfError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import MAX_ID_BYTES, MAX_TIMESTAMP, MIN_TIMESTAMP
from streamtfidf.records.feeds import presets
from streamtfidf.records.files import read_documents
from streamtfidf.settings import Settings

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", "3")))
NAMES = [
    *["id", "ID", "key", "url", "title", "text", "body", "summary", "description", "content", "timestamp", "created"],
    *["deleted", "__deleted", "schema", "payload", "before", "after", "op", "issue", "fields", "detail", "action"],
    *[
        "type",
        "attrs",
        "data",
        "items",
        "node",
        "ticket_id",
        "x_id",
        "raw",
        "scale",
        "value",
        "a",
        "0",
        "",
        "\ud83d",
        "\0",
    ],
]
SCALARS = [
    *[None, True, False, 0, -1, 7.0, 0.5, 2**63, -(10**18), 10**700, 1e308, float("nan"), float("inf")],
    *[
        "",
        " ",
        "x",
        "d",
        "text",
        "true",
        "deleted",
        "it jams on every page",
        "\ud83d",
        "\0",
        "é" * 3000,
        "__debezium_unavailable_value",
    ],
    *["2026-05-20T14:20:00.000+0000", "0001-01-01T00:00+23:59", "31/Dec/9999 23:59 -99:99", "1/2/2024", "٣" * 10],
]
NOISE = [b'"', b"\\", b"{", b"}", b"[", b"]", b",", b"\n", b"\r", b"\t", b"\0", b"\xff", b"\\ud83d", b"9", b"-", b" "]
OPTIONS = [
    *[{}, {"match_within": "1h"}, {"scope": "a", "keep": "text,a.0,after.a"}, {"keep": "a,body"}, {"format": "text"}],
    {"id_field": "a.id,key", "title_field": "a.0,title", "text_field": "a.a.text,body", "timestamp_field": "a.a"},
]


def value(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.6:
        return rng.choice(SCALARS)
    return record(rng, depth - 1) if kind < 0.85 else [value(rng, depth - 1) for _ in range(rng.randrange(3))]


def record(rng, depth=3):
    return {rng.choice(NAMES): value(rng, depth) for _ in range(rng.randrange(7))}


def damaged(rng, data):
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice([*NOISE, rng.randbytes(2), b""]) + data[at + rng.randrange(3) :]
    return data


def encoded(rng, content):
    return damaged(rng, rng.choice([b""] * 9 + [b"\0\0\0\0\x01"]) + json.dumps(content).encode())


def check_refusal(error):
    assert error.reason in ADVICE and error.detail.isprintable() and len(error.detail) < 600


@pytest.mark.parametrize("seed", SEEDS)
def test_records(seed):
    rng = random.Random(seed)
    decoders = [Decoder(Settings(feed=feed, **options)) for feed in presets() for options in OPTIONS]
    documents = 0
    for _ in range(3000):
        content = None if rng.random() < 0.05 else encoded(rng, record(rng))
        key = rng.choice([None, None, rng.randbytes(8), encoded(rng, value(rng, 2))])
        try:
            document = rng.choice(decoders).decode(content, key, "here", rng.choice([None, -1, 5, 2**62]))
        except BadRecord as error:
            check_refusal(error)
            continue
        if document:
            documents += 1
            assert 0 < len(document.id.encode()) <= MAX_ID_BYTES and len(document.scope.encode()) <= MAX_ID_BYTES
            assert type(document.title) is type(document.text) is str
            assert document.timestamp is None or MIN_TIMESTAMP <= document.timestamp <= MAX_TIMESTAMP
            msgspec.json.encode(document.kept)
    assert documents > 300


@pytest.mark.parametrize("seed", SEEDS)
def test_files(seed, tmp_path):
    rng = random.Random(seed)
    settings = Settings()
    decoder = Decoder(settings)
    for _ in range(200):
        records = [record(rng, 2) for _ in range(4)]
        name, content = rng.choice(
            [
                ("a.json", json.dumps(rng.choice([records, {"data": records}]), indent=rng.choice([None, 1])).encode()),
                ("a.jsonl", "\n".join(map(json.dumps, records)).encode()),
                (rng.choice(["a.csv", "a.txt"]), b"id,text,text\n" + b"".join(rng.choices([*NOISE, b"1,a\n"], k=30))),
            ]
        )
        (tmp_path / name).write_bytes(damaged(rng, content))
        try:
            items = [item for batch in read_documents([str(tmp_path / name)], decoder) for item in batch]
        except StreamTfidfError as error:
            assert str(error).startswith("cannot read")
            continue
        for item in items:
            if item.error:
                check_refusal(item.error)
            elif item.document:
                sent = Decoder(settings).decode(item.payload(), item.document.id.encode())
                assert msgspec.structs.replace(sent, key="") == item.document
