"""One mistake by an operator costs nothing."""

import time

import pytest

from servers import RedisServer
from streamtfidf import Subscriber
from streamtfidf.corpus.engine import Engine
from streamtfidf.errors import SetupError
from streamtfidf.state.journal import Journal
from streamtfidf.state.reader import StatsReader
from streamtfidf.worker.worker import Clock
from tests.cli.driving import call
from tests.state.writing import Writer, replayed
from tests.worker.driving import counts, doc, events, outline, send, stored


def test_a_second_deployment_with_its_own_redis_is_refused(settings, start, monkeypatch):
    monkeypatch.setattr("streamtfidf.worker.admission.PATIENCE_SECONDS", 0.2)
    production = start(settings()).ready()
    with RedisServer() as other, other.client() as client:
        failure = start(settings(redis_url=other.url)).failure()
        assert isinstance(failure, SetupError) and "none of them uses Redis at" in str(failure)
        assert client.dbsize() == 0
    assert production.metric("recoveries_total") == 1
    start(settings()).ready()


@pytest.mark.parametrize(
    ("limit", "name", "left"), [({"window": 17}, "--window", 17), ({"max_age": "1h"}, "--max-age", 5)]
)
def test_a_start_that_would_expire_over_a_tenth_needs_shrink(limit, name, left, settings, start):
    age = [7200]
    worker = start(settings(partitions=1), Clock(lambda: time.time() - age[0], time.sleep))
    send(settings(partitions=1), *(doc(f"d{n}", f"all own{n}") for n in range(15)))
    worker.drained()
    age[0] = 0
    send(settings(), *(doc(f"d{n}", f"all own{n}") for n in range(15, 20)))
    worker.drained().stop()
    before = stored(settings())
    assert f"{name} would expire {20 - left} of the 20 documents" in str(start(settings(**limit)).failure())
    assert stored(settings()) == before
    start(settings(**limit, shrink=True)).ready()
    assert counts(settings()) == (left, {"all": left} | {f"own{n}": 1 for n in range(20 - left, 20)})


def test_a_small_cut_and_an_age_limit_that_the_corpus_had_need_no_consent(settings, start):
    send(settings(partitions=1), *(doc(f"d{n}", "all") for n in range(20)))
    start(settings(max_age="1h")).drained().stop()
    start(settings(max_age="1h", window=18)).until(lambda: counts(settings())[0] == 18).stop()
    later = Clock(lambda: time.time() + 7200, time.sleep)
    start(settings(max_age="1h", window=17), later).until(lambda: not counts(settings())[0])


def test_shrink_rescues_a_worker_that_died_of_its_corpus(settings, start, monkeypatch):
    def limited(method):
        def checked(engine, *arguments):
            result = method(engine, *arguments)
            if engine.documents > 100:
                raise MemoryError
            return result

        return checked

    monkeypatch.setattr("streamtfidf.state.shrinking.TERM_BUDGET", 20)
    send(settings(partitions=1), *(doc(f"d{n % 130}", f"all own{n}") for n in range(150)))
    start(settings(batch_size=40)).drained().stop()
    send(settings(), doc("last", "all own149"))
    monkeypatch.setattr(Engine, "answer", limited(Engine.answer))
    assert isinstance(start(settings()).failure(), MemoryError)  # with its batch in the outbox
    monkeypatch.setattr(Engine, "apply", limited(Engine.apply))
    assert isinstance(start(settings()).failure(), MemoryError)

    start(settings(window=10, shrink=True)).drained().stop()
    assert counts(settings()) == (10, {"all": 10, "own149": 2} | {f"own{n}": 1 for n in range(141, 149)})
    assert outline(settings())[-2:] == ["vector last", "duplicate last"]
    send(settings(), doc("next", "all"))
    start(settings(window=10)).drained()
    assert events(settings())[-1]["documents"] == replayed(settings()).engine.documents == 10


def test_neither_a_refused_worker_nor_a_canary_leaves_its_settings(settings, start):
    def in_redis():
        snapshot = StatsReader(settings()).snapshot()
        return snapshot.stored["threshold"], b"idf_c 1" in stored(settings())

    send(settings(partitions=1), doc("a", "dam"))
    first = start(settings()).drained()
    canary = {"weighting": "classic", "threshold": 0.5}
    assert "was counted from the topic" in str(
        start(settings(**canary, input_topic=f"{settings().corpus}-x")).failure()
    )
    assert in_redis() == (0.8, True)
    second = start(settings(**canary)).ready()
    first.stop()
    second.until(lambda: in_redis() == (0.5, False))
    first = start(settings()).ready()
    second.stop()
    first.until(lambda: in_redis() == (0.8, True))


def test_readers_see_whether_a_worker_is_running(settings, start):
    reader, began = StatsReader(settings()), time.time()
    send(settings(), doc("a", "dam"))
    worker = start(settings()).drained()
    worker.until(lambda: reader.snapshot().activity[:3] == (1, 1, 0)).stop()
    activity = reader.snapshot().activity
    assert activity[:3] == (0, 0, None) and began < activity.last_document < time.time()


def test_a_scope_cannot_be_added_in_place(redis_settings):
    Writer(redis_settings())
    with pytest.raises(SetupError, match='--scope is "" there and "tenant" here'):
        Journal(redis_settings(scope="tenant")).open()


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [("unicodedata.unidata_version", "99.0.0", "Unicode"), ("Stemmer.version", lambda: "99.0.0", "PyStemmer")],
)
def test_another_version_of_what_makes_terms_must_be_accepted(name, value, named, redis_settings, monkeypatch):
    Writer(settings := redis_settings(stem="english"))
    monkeypatch.setattr(name, value)
    with pytest.raises(SetupError, match=f"counted with {named} .*, and this is 99.0"):
        Journal(settings).open()
    Journal(redis_settings(stem="english", accept_versions=True)).open()
    Journal(settings).open()


def test_two_corpora_on_one_output_topic_can_be_told_apart(settings, start):
    first = settings(partitions=1)
    second = settings(partitions=1, corpus=f"{first.corpus}-2", input_topic=f"{first.corpus}-in2")
    for each in (first, second):
        send(each, doc("7", f"from {each.input_topic}"))
        start(each).drained()
    shared = {"follow": False, **first.group("kafka")}
    with Subscriber(**shared) as both, Subscriber(corpus=second.corpus, **shared) as one:
        assert [event.corpus for event in both] == [first.corpus, second.corpus]
        assert [event.corpus for event in one] == [second.corpus]
    assert [
        "in2" in e["vector"] for e in call("tail", "--no-follow", "--corpus", second.corpus, settings=first).json
    ] == [True]
    assert f"==> corpus {second.corpus} <==" in call("tail", "--no-follow", settings=first, terminal=True).out
