"""Entries and frames of text, without Redis."""

import random

import msgspec
import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest as checksum

from streamtfidf.corpus.engine import Engine
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.state import entries, texts
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import KEPT, KEY, TITLE

SETTINGS = Settings()


def planned(*documents):
    return Engine(SETTINGS).plan(Analyzer(SETTINGS).analyze(documents), 5, 1 << 20)[0]


def test_a_reader_skips_columns_that_it_does_not_know_and_takes_zeros_for_missing_ones():
    batch = planned(Document("a", "Fog", "on the quay", 7, kept={"n": 1}, key="k"))
    stored = msgspec.msgpack.decode(zstandard.decompress(entries.encode_entry(batch)[8:]))
    stored["fields"] = [["later" if name == "time" else name, kind] for name, kind in stored["fields"]]
    stored["label_names"] = ["later" if name == "key" else name for name in stored["label_names"]]
    body = zstandard.compress(msgspec.msgpack.encode(stored | {"later": b"anything"}))
    read = entries.decode_entries([checksum(body, 2).to_bytes(8, "little") + body], SETTINGS)
    assert (read.counts(0), read.rows["ingested"][0], read.rows["time"][0]) == (batch.counts(0), 5, 0)
    assert [read.label(0, which) for which in (TITLE, KEY, KEPT)] == [b"Fog", b"", b', "n":1']


def test_frames_hold_only_live_texts_and_grow_to_a_useful_size():
    rng = random.Random(0)
    documents = [Document(str(n), f"é{n}", "wörd " * rng.choice([0, 5, 300])) for n in range(1500)]
    batch = planned(*documents)
    frames = [frame.data for n in range(0, 1500, 30) for frame in texts.frames_of(batch.with_rows(batch.rows[n:][:30]))]
    live = np.array(sorted(rng.sample(range(1, 1501), 1000)))
    compacted = texts.compacted(frames, live)
    expected = [(d.title, d.text) if seq in live else None for seq, d in enumerate(documents, 1)]
    assert texts.texts_in([frame.data for frame in compacted], range(1, 1501)) == expected
    assert [frame.last for frame in compacted] == [texts.seqs_in(frame.data)[-1] for frame in compacted]
    assert len(compacted) < len(frames) / 4
    assert texts.compacted([frame.data for frame in compacted], live)[:-1] == compacted[:-1]
