import random
import time
from datetime import UTC, datetime

import msgspec
import pytest

from streamtfidf import BadQuery, BadRecord, Corpus, SettingError, UnknownDocument
from streamtfidf.corpus.live import reclaim
from streamtfidf.settings import Settings
from tests.corpus.streams import stream
from tests.reference import IDF, TF, Reference, as_matches, assert_same_events, best


def plain(matches):
    return msgspec.to_builtins(matches)


@pytest.mark.parametrize("weighting", TF)
@pytest.mark.parametrize("seed", range(6))
def test_queries_equal_brute_force_while_the_corpus_moves(weighting, seed, monkeypatch):
    rng = random.Random(f"{weighting}{seed}")
    monkeypatch.setattr(reclaim, "SMALL", rng.choice([0, 2000]))
    given = {"weighting": weighting, "window": rng.choice([0, 80]), "scope": rng.choice(["", "scope"])}
    corpus, reference = Corpus(**given), Reference(Settings(**given))
    monkeypatch.setattr(Reference, "_events", lambda *_: [])
    records = stream(rng, 300, scoped=bool(given["scope"]))
    records += [{"id": record["id"], "deleted": True} for record in rng.sample(records, 150)]
    for start in range(0, len(records), 10):
        corpus.add_many(records[start : start + 10])
        for record in records[start : start + 10]:
            reference.take(record)
        assert len(corpus) == len(reference.live)
        subject, k = rng.choice(list(reference.live.values())), rng.choice([1, 4, 1000])
        scope = subject.content[2]
        candidates = [other for other in reference.live.values() if other.content[2] == scope]

        hits = best(reference.scored(subject.counts, [other for other in candidates if other is not subject]), k)
        assert_same_events(plain(corpus.similar(id=subject.id, k=k, scope=scope)), as_matches(hits))
        assert corpus.vector(id=subject.id, scope=scope) == pytest.approx(reference.vector(subject.counts), rel=1e-9)
        for other, similarity, products in hits[:1]:
            explained = corpus.explain(subject.id, other.id, scope=scope)
            assert explained.similarity == pytest.approx(similarity, abs=2e-9)
            assert {term.term for term in explained.terms} == products.keys()

        text = rng.choice(records[:300]).get("text", "w1") + rng.choice(["", " unheard"])
        counts = reference.counts("", text)
        assert_same_events(
            plain(corpus.search(text, k, scope=scope)), as_matches(best(reference.scored(counts, candidates), k))
        )
        heaviest = sorted(reference.vector(counts).values(), reverse=True)[:3]
        assert list(corpus.keywords(text, 3).values()) == pytest.approx(heaviest, rel=1e-9)
        if df := reference.df["w1"]:
            assert corpus.weights("W1")["W1"] == pytest.approx((df, IDF[weighting](len(reference.live), df)))


def test_results_equal_the_reference_one_at_a_time_or_together():
    records, given = stream(random.Random(3), 150), {"related": 2, "threshold": 0.6}
    reference, corpus = Reference(Settings(**given)), Corpus(**given)
    expected = [events for record in records if (events := reference.take(record)) and "vector" in events[0]]
    singly = [
        corpus.remove(record["id"]) and None if "deleted" in record else corpus.add(**record) for record in records
    ]
    for results in (Corpus(**given).add_many(iter(records)), list(filter(None, singly))):
        assert len(results) == len(expected)
        for result, events in zip(results, expected, strict=True):
            seen = [{name: plain(getattr(result, name)) for name in event.keys() - {"type"}} for event in events]
            seen = [fields | {"type": event["type"]} for fields, event in zip(seen, events, strict=True)]
            assert_same_events(seen, events)


def test_a_bad_document_is_named_and_nothing_is_added():
    corpus = Corpus()
    for bad in ({"id": "b", "colour": "red"}, {"id": "b", "text": "x" * 40_000}, {"text": "no id"}):
        with pytest.raises(BadRecord, match="document 5000: "):
            corpus.add_many([*({"id": n, "text": "fog"} for n in range(5000)), bad])
    assert len(corpus) == 0


def test_a_generator_may_refill_one_dict():
    def records(record):
        for number in range(3):
            record.update(id=number, text=f"word{number}")
            yield record

    assert [result.keywords for result in Corpus().add_many(records({}))] == [["word0"], ["word1"], ["word2"]]


def test_one_large_call_makes_no_more_room_than_the_window_needs():
    corpus = Corpus(window=1000)
    corpus.add_many({"id": number, "text": f"word{number}"} for number in range(40_000))
    assert len(corpus) == 1000
    assert len(corpus.current().store.documents) < 20_000


def test_ids_are_text_and_times_may_be_datetimes():
    corpus = Corpus()
    corpus.add(7, "fog", timestamp=datetime(2026, 1, 2, tzinfo=UTC))
    assert corpus.add("7", "fog") is None
    assert corpus.add(8, "fog").matches[0].timestamp == datetime(2026, 1, 2, tzinfo=UTC)
    assert (7 in corpus, corpus.remove("7"), corpus.remove(7), "7" in corpus) == (True, True, False, False)


def test_nothing_crosses_a_scope():
    corpus = Corpus(scope="tenant", related=3)
    corpus.add_many([{"id": "a", "text": "vpn down", "tenant": 1}])
    result = corpus.add("b", "vpn down", scope=2)
    assert (result.matches, result.related, corpus.similar(id="b")) == ([], [], [])
    assert [match.id for match in corpus.search("vpn", scope=1)] == ["a"]
    assert corpus.search("vpn", scope="nobody") == []
    with pytest.raises(UnknownDocument):
        corpus.keywords(id="a", scope=2)
    with pytest.raises(BadQuery, match="same scope"):
        corpus.explain("a", "b")
    assert corpus.explain("a", text="vpn down").similarity == 1
    with pytest.raises(BadQuery, match="needs a scope"):
        corpus.search("vpn", scope="")
    with pytest.raises(BadQuery, match="needs a scope"):
        corpus.search("vpn")
    with pytest.raises(BadRecord):
        corpus.add("c", "vpn down")


def test_old_documents_expire_without_new_ones(monkeypatch):
    corpus, later = Corpus(max_age="1h"), time.time_ns() + 2 * 3600 * 10**9
    corpus.add("a", "quay flooded")
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert (len(corpus), corpus.search("quay"), corpus.weights("quay")["quay"].df) == (0, [], 0)


def test_an_update_without_its_text_keeps_the_stored_text():
    corpus = Corpus(feed="debezium")

    def update(title, text="__debezium_unavailable_value"):
        return {"op": "u", "after": {"id": 1, "title": title, "body": text}}

    assert len(corpus.add_many([update("Disk", "volume full"), update("Disk"), update("Drive")])) == 2
    assert len(corpus.add_many([update("Storage")])) == 1
    assert (corpus.document(1).text, corpus.vector(id=1).keys()) == ("volume full", {"storage", "volume", "full"})


def test_an_update_without_its_text_never_replaces_a_text_that_is_not_stored(caplog):
    corpus = Corpus(feed="debezium", store_text="none")

    def update(title, text):
        return corpus.add_many([{"op": "u", "after": {"id": 1, "title": title, "body": text}}])

    update("Disk", "volume full")
    assert len(update("Disk", "__debezium_unavailable_value")) == 0
    assert not caplog.text
    assert len(update("Other title", "__debezium_unavailable_value")) == 0
    assert "left out the text" in caplog.text
    assert corpus.vector(id=1).keys() == {"disk", "volume", "full"}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Corpus(treshold=0.5), SettingError, "did you mean 'threshold'"),
        (lambda: Corpus().similar(), BadQuery, "either a text or an id"),
        (lambda: Corpus().search("fog", k=0), BadQuery, "k must be"),
        (lambda: Corpus().similar(id="gone"), UnknownDocument, "gone"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_empty_corpus_answers():
    assert (Corpus().search("fog"), Corpus().keywords("fog"), len(Corpus().add_many([]))) == ([], {"fog": 1}, 0)
