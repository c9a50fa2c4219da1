"""The engine's stories and surges against the plain reference, and whatever must not change them."""

import json
import random

import pytest

from streamtfidf.corpus.engine import Encoder, Engine
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import BACKFILL
from streamtfidf.settings import Settings
from streamtfidf.state.entries import decode_entries, encode_entry
from streamtfidf.text.analyzer import Analyzer
from tests.corpus.streams import START, Pipeline, stream
from tests.reference_stories import StoryReference, assert_same_stories


def random_settings(rng):
    return Settings(
        stories=True,
        match="cosine",
        window=rng.choice([0, 0, 25, 90]),
        scope=rng.choice(["", "scope"]),
        ids=rng.choice(["scoped", "global"]),
        story_threshold=rng.choice([0.16, 0.16, 0.4]),
        surge=rng.choice([0, 2, 3, 5, 5]),
        surge_within=rng.choice(["4m", "10m", "1h"]),
    )


def story_stream(rng, length, scoped):
    """Also with documents that are long, late by weeks, or backfilled."""
    records = [dict(record) for record in stream(rng, length, scoped)]
    for record in records:
        if "text" in record and rng.random() < 0.15:
            record["text"] += "".join(f" longer{rng.randrange(80)}" for _ in range(50))
        if "text" in record and rng.random() < 0.3:
            record["title"] = " ".join(rng.choices([*record["text"].split(), "other"], k=3))
        if "timestamp" in record and rng.random() < 0.1:
            record["timestamp"] -= rng.choice([7200, 30 * 86400])
        if "text" in record and rng.random() < 0.05:
            record["backfill"] = True
    return records


def analyzed(settings, records):
    documents = list(map(Decoder(settings).from_mapping, records))
    for record, document in zip(records, documents, strict=True):
        document.action = BACKFILL if record.get("backfill") else document.action
    return Analyzer(settings).analyze(documents)


def rebuilt(engine):
    """From the live documents alone, as after compaction."""
    copy = Engine(engine.settings)
    for batch in engine.batches(50):
        copy.apply(decode_entries([encode_entry(batch)], engine.settings))
    copy.advance(engine.seq, engine.ingested)
    return copy


@pytest.mark.parametrize("seed", range(16))
def test_stories_equal_the_reference_through_plans_thrown_away_prefixes_and_rebuilds(seed):
    rng = random.Random(seed)
    settings = random_settings(rng)
    records = story_stream(rng, 200, bool(settings.scope))
    engine, reference, ids = Engine(settings), StoryReference(settings), {}
    while records:
        if rng.random() < 0.3:
            engine.plan(analyzed(settings, rng.choices(records, k=20)), 1000 * START, 10_000)
        if rng.random() < 0.1:
            engine = rebuilt(engine)
        if rng.random() < 0.1:
            engine.reclaim()
        batch = analyzed(settings, records[: rng.choice([1, 7, 60])])
        planned, _ = engine.plan(batch, 1000 * START, rng.choice([40, 10_000]))
        taken, records = records[: len(planned.rows)], records[len(planned.rows) :]
        silent = set(planned.rows["seq"][planned.rows["action"] == BACKFILL].tolist())
        answers = engine.answer(decode_entries([encode_entry(planned)], settings))
        events = [json.loads(line) for line in Encoder(settings).encode(answers).data.splitlines()]
        assert not [event for event in events if event["type"] == "surge" and event["seq"] in silent]
        expected = [event for record in taken for event in reference.take(record, START)]
        assert_same_stories([event for event in events if event["seq"] not in silent], expected, ids)
    sizes = {story.id: story.size for story in engine.stories(1000, 0, "size", None, None, 0)}
    members = [ids.get(member.story) for member in reference.members.values()]
    assert sum(sizes.values()) == len(members)
    assert all(sizes[id] == members.count(id) for id in members if id)


def test_a_search_reads_the_latest_live_documents_however_many_were_removed():
    rng, settings = random.Random(1), Settings(stories=True, match="cosine", threshold=1, surge=40)
    records = []
    for number in range(620):
        text = f"common shared {' '.join(f'word{rng.randrange(9)}' for _ in range(3))}"
        edited = number if number < 200 else rng.randrange(150, 200)
        records.append({"id": f"d{edited}", "text": text, "timestamp": START + 20 * number})
        if number > 300 and number % 3 == 0:
            records.append({"id": f"d{rng.randrange(100, 200)}", "deleted": True})
    reference = StoryReference(settings)
    reference._events = lambda new: [{"type": "vector", "id": new.id}]  # Alerts would take most of the time.
    expected = [event for record in records for event in reference.take(record)]
    assert any(event["type"] == "surge" for event in expected)
    for batch_size in (1, 45, 10_000):
        events = Pipeline(settings).events(records, batch_size=batch_size)
        assert_same_stories([event for event in events if event["type"] != "duplicate"], expected)


def test_history_keeps_its_stories_or_is_given_those_that_it_would_have_had():
    records = [
        {"id": f"d{i}", **{k: r[k] for k in r.keys() - {"id"}}} for i, r in enumerate(stream(random.Random(3), 300))
    ]
    records = [record for record in records if "text" in record]
    plain, first = Pipeline(Settings()), Pipeline(Settings(stories=True))
    plain.events(records)
    expected = {event["id"]: event["story"] for event in first.events(records)}
    assert 1 < len(set(expected.values())) < len(expected)
    for source, threshold in ((plain, 0.16), (first, 0.9)):
        engine = Engine(Settings(stories=True, story_threshold=threshold))
        for batch in source.engine.batches(70):
            history = engine.with_stories(batch)
            assert not history.rows["surge_count"].any()
            engine.apply(history)
        assert {d.id: d.story for d in engine.documents_after(0, 1000, None, None)} == expected
