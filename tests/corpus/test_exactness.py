"""The engine against refitting from scratch."""

import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from streamtfidf.corpus.live import reclaim
from streamtfidf.settings import Settings
from tests.corpus.streams import START, Pipeline, stream
from tests.reference import TF, Reference, assert_same_events


@pytest.mark.parametrize("weighting", TF)
@pytest.mark.parametrize("seed", range(20))
def test_events_equal_the_reference(weighting, seed, monkeypatch):
    rng = random.Random(f"{weighting}{seed}")
    monkeypatch.setattr(reclaim, "SMALL", rng.choice([0, 2000]))
    settings = Settings(
        weighting=weighting,
        threshold=rng.choice([0.01, 0.3, 0.5, 0.8, 0.8, 0.95, 1]),
        window=rng.choice([0, 0, 1, 7, 60]),
        max_age=rng.choice([0, 0, 9]),
        match_within=rng.choice([0, 0, 600]),
        scope=rng.choice(["", "", "scope"]),
        max_matches=rng.choice([1, 5, 100]),
        related=rng.choice([0, 3]),
        title_weight=rng.choice([0, 1, 3]),
        rank="likely" if seed % 3 else "cosine",
    )
    records = stream(rng, 200, scoped=bool(settings.scope))
    pipeline, reference, now = Pipeline(settings), Reference(settings), 0
    while records:
        size, now = rng.choice([1, 3, 40]), now + rng.choice([0, 1, 3])
        batch, records = records[:size], records[size:]
        expected = [event for record in batch for event in reference.take(record, now)]
        assert_same_events(pipeline.events(batch, now), expected)
        assert (pipeline.engine.documents, pipeline.engine.terms) == (len(reference.live), len(reference.df))


@pytest.mark.parametrize("seed", range(3))
def test_batch_size_changes_nothing(seed):
    records, settings = stream(random.Random(seed), 600), Settings(window=250, threshold=0.6, related=2)
    whole = Pipeline(settings).events(records)
    assert any(event["type"] == "duplicate" for event in whole)
    for batch_size in (1, 2, 77):
        assert Pipeline(settings).events(records, batch_size=batch_size) == whole


def test_vectors_and_alerts_equal_scikit_learn():
    texts = [record["text"] + " Ärger" for record in stream(random.Random(5), 90) if "text" in record]
    events = Pipeline(Settings.of({"sklearn": True})).events([{"id": i, "text": t} for i, t in enumerate(texts)])
    vectors = [event for event in events if event["type"] == "vector"]
    for i, event in enumerate(vectors):
        vectorizer = TfidfVectorizer()
        matrix = vectorizer.fit_transform(texts[: i + 1]).toarray()
        expected = {term: w for term, w in zip(vectorizer.get_feature_names_out(), matrix[i], strict=True) if w}
        assert event["vector"] == pytest.approx(expected, rel=6e-7)
        matches = np.flatnonzero((matrix[:i] @ matrix[i]).round(9) >= 0.8)
        assert event["duplicate_of"] == (str(matches[0]) if len(matches) else None)
    assert len(vectors) == len(texts) < len(events)


def test_only_the_first_hundred_matches_are_considered():
    records = [{"id": i, "text": f"power cut in the north depot yard u{i % 7}"} for i in range(130)]
    records += [{"id": 0, "text": "power cut in the north depot yard"}, {"id": "last", "text": records[1]["text"]}]
    settings = Settings(threshold=0.3)
    reference, events = Reference(settings), Pipeline(settings).events(records)
    assert_same_events(events, [event for record in records for event in reference.take(record)])
    assert (events[-1]["truncated"], events[-1]["match_count"], events[-1]["duplicate_of"]) == (True, 100, "1")


@pytest.mark.parametrize(
    "given", [{"threshold": 0.6}, {"threshold": 0.72}, {}, {"threshold": 0.6, "match_within": "1h"}]
)
def test_copies_of_a_form_that_lie_far_apart_in_time(given, monkeypatch):
    """Hosts repeat often and job numbers seldom, so copies score on both sides of the threshold."""
    rng, settings = random.Random(2), Settings(**given)
    form = " ".join(f"w{n}" for n in range(60))
    jobs = [n if rng.random() < 0.9 else rng.randrange(n + 1) for n in range(820)]
    records = [{"id": n, "text": f"{form} host{int(150 ** rng.random())} job{job}"} for n, job in enumerate(jobs)]
    for n, record in enumerate(records):  # those in the middle are a day late, so a search has to step over them
        record["timestamp"] = START + (86_400 if 256 <= n < 512 else 7200 if n % 7 else 0)
    pipeline, reference = Pipeline(settings), Reference(settings)
    pipeline.events(records[:800])
    with monkeypatch.context() as patch:
        patch.setattr(Reference, "_events", lambda *_: [])
        for record in records[:800]:
            reference.take(record)
    events = pipeline.events(records[800:])
    assert_same_events(events, [event for record in records[800:] for event in reference.take(record)])
    assert any(event["type"] == "duplicate" for event in events)


@pytest.mark.parametrize("given", [{}, {"window": 40_000, "match_within": "20d", "threshold": 0.6, "related": 2}])
def test_a_large_corpus(given, monkeypatch):
    """Large enough for long lists, skipped chunks and reclaiming."""
    rng, settings = random.Random(1), Settings(**given)
    form = "the nightly backup of this host did not finish in time and will be tried again within the hour"

    def text(number):
        if number % 5 == 0:
            return f"{form} job{number if number % 1000 else rng.randrange(number + 1)}"
        return " ".join(f"w{int(3000 ** rng.random())}" for _ in range(4))

    records = [
        {"id": n if n % 11 else rng.randrange(n + 1), "text": text(n), "timestamp": START + 60 * n}
        for n in range(70_000)
    ]
    pipeline, reference = Pipeline(settings), Reference(settings)
    pipeline.events(records)
    with monkeypatch.context() as patch:
        patch.setattr(Reference, "_events", lambda *_: [])
        for record in records:
            reference.take(record)
    copied = [records[n] for n in (7, 32_771, 45_005, 65_539, 69_990)]
    probes = [{**record, "id": f"probe{i}"} for i, record in enumerate(copied)]
    probes.append({"id": "form", "text": form, "timestamp": START + 60 * 69_000})
    events = pipeline.events(probes)
    assert_same_events(events, [event for probe in probes for event in reference.take(probe)])
    assert sum(event["type"] == "duplicate" for event in events) >= 4
