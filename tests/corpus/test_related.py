"""`related` and `prefix`. The events' `related` is also held to the reference in test_exactness.py."""

import random

import msgspec
import pytest

from streamtfidf import Corpus
from streamtfidf.corpus.live import reclaim
from streamtfidf.settings import Settings
from tests.corpus.streams import Pipeline, stream
from tests.reference import TF, Reference, assert_same_events

DESK = [
    {"id": "keyboard", "title": "Keyboard covers the field", "text": "The keyboard hides what I type."},
    {"id": "key", "title": "Key expired", "text": "My licence key is refused."},
    {"id": "printer", "title": "Printer jams", "text": "It stops while running a long job."},
    {"id": "theme", "title": "Dark theme", "text": "Please add one."},
]


def corpus_of(records, **settings):
    corpus = Corpus(**settings)
    corpus.add_many(records)
    return corpus


def reference_of(records, settings, monkeypatch):
    reference = Reference(settings)
    with monkeypatch.context() as patch:
        patch.setattr(Reference, "_events", lambda *_: [])
        for record in records:
            reference.take(record)
    return reference


def ids(matches):
    return [match.id for match in matches]


@pytest.mark.parametrize("rank", ["likely", "cosine"])
@pytest.mark.parametrize("weighting", TF)
def test_queries_equal_the_reference_and_explain_gives_their_scores(weighting, rank, monkeypatch):
    rng = random.Random(weighting)
    given = {"weighting": weighting, "rank": rank, "scope": "scope", "keep": "odd"}
    records = [record | {"odd": rng.randrange(2)} for record in stream(rng, 250, scoped=True)]
    corpus, reference = corpus_of(records, **given), reference_of(records, Settings.of(given), monkeypatch)
    checked = 0
    for live in rng.sample(list(reference.live.values()), 12):
        (title, text, scope, _), k = live.content, rng.choice([1, 5, 50])
        where = rng.choice([{}, {"odd": 1}])
        as_text = {"text": text + " unheard", "title": title}
        for asked, sought in (({"id": live.id}, live), (as_text, reference.unsent(title, as_text["text"], scope))):
            found = corpus.related(**asked, k=k, scope=scope, where=where)
            wanted = reference.related(sought, k, bool, lambda other, w=where: w.items() <= other.content[3].items())
            assert_same_events(msgspec.to_builtins(found), wanted)
            for match in found[:3]:
                pair = (live.id, match.id) if sought is live else (match.id,)
                explanation = corpus.explain(*pair, scope=scope, **({} if sought is live else as_text))
                assert explanation.score == pytest.approx(match.score, abs=1.1e-6)
                assert sum(explanation.score_parts.values()) == pytest.approx(match.score, abs=1.1e-6)
                checked += 1
    assert checked > 20


def long_stream(rng, length):
    """Lists and texts pass every limit of the rule. Some documents are edited often, and one scope is small."""
    records = []
    for number in range(length):
        words = [f"w{int(400 ** rng.random())}" for _ in range(rng.choice([30, 30, 30, 600]))]
        id = rng.choice([number] * 6 + [rng.randrange(number + 1), rng.randrange(3)])
        title = " ".join(f"t{rng.randrange(9)}é{'x' * rng.choice([0, 40])}" for _ in range(rng.choice([0, 3])))
        record = {"id": id, "title": title, "text": " ".join(words)}
        record["title"] = record["title"] if number % 50 else " ".join(words[:90])
        records.append(record | {"scope": "small" if id % 40 == 0 else "large", "deleted": rng.random() < 0.03})
    return records


def test_long_lists_are_cut_off_as_in_the_reference(monkeypatch):
    settings, records = Settings(related=40, scope="scope", match="cosine"), long_stream(random.Random(1), 1500)
    records += [{**record, "id": id} for record, id in zip(records[:4], (1, 700, 80, "new"), strict=True)]
    pipeline, reference = Pipeline(settings), reference_of(records[:-10], settings, monkeypatch)
    pipeline.events(records[:-10])
    wanted = [event for record in records[-10:] for event in reference.take(record)]
    assert_same_events(pipeline.events(records[-10:]), wanted)
    assert sum(len(event.get("related", ())) == 40 for event in wanted) > 3


def test_results_depend_on_the_live_documents_alone(monkeypatch):
    """One engine has met every removed document, one reclaims often, and one has only replayed what is live."""
    settings, records = Settings(related=3, scope="scope", window=900), long_stream(random.Random(2), 1600)
    whole, reclaiming, successor = Pipeline(settings), Pipeline(settings), Pipeline(settings)
    whole.events(records[:1500])
    for batch in whole.engine.batches():
        successor.engine.apply(batch)
    successor.engine.advance(whole.engine.seq)
    wanted = whole.events(records[1500:])
    assert successor.events(records[1500:], batch_size=1) == wanted
    monkeypatch.setattr(reclaim, "SMALL", 0)
    reclaiming.events(records[:1500], batch_size=100)
    assert reclaiming.events(records[1500:], batch_size=7) == wanted


def test_a_large_scope_neither_hides_nor_ages_a_small_one():
    records = [{"id": "old", "text": "disk full", "tenant": "small"}]
    records += [{"id": n, "text": "disk full", "tenant": "large"} for n in range(4000)]
    corpus = corpus_of(records, scope="tenant")
    assert ids(corpus.related("disk full", scope="small")) == ["old"]
    assert corpus.explain("old", text="disk full", scope="small").score_parts["age"] == 0


def test_where_reaches_past_the_latest_documents():
    records = [{"id": n, "text": "disk full", "status": "closed" if n else "open"} for n in range(1000)]
    assert ids(corpus_of(records, keep="status").related("disk full", where={"status": "open"})) == ["0"]


def test_a_like_title_and_a_recent_arrival_outrank_a_higher_cosine():
    steps = "Open the app, sign in with any account and wait for the home screen."
    records = [{"id": "form", "title": "Wrong currency", "text": steps}]
    records += [{"id": n, "text": f"filler{n}"} for n in range(50)]
    records += [{"id": "same", "title": "Keyboards overlap textfields", "text": "It happens on the home screen."}]
    asked = {"title": "Keyboard overlaps textfield", "text": steps}
    likely, by_cosine = corpus_of(records).related(**asked), corpus_of(records, rank="cosine").related(**asked)
    assert (ids(likely), ids(by_cosine)) == (["same", "form"], ["form", "same"])
    assert likely[0].similarity == by_cosine[1].similarity == by_cosine[1].score
    assert ids(corpus_of(records).related(**asked, k=1, min_similarity=by_cosine[0].similarity)) == ["form"]


@pytest.mark.parametrize("method", ["search", "related"])
@pytest.mark.parametrize(
    ("settings", "typed", "found"),
    [
        ({}, "KEYB", {"keyboard"}),
        ({}, "keyb ", set()),
        ({}, "key", {"key", "keyboard"}),
        ({}, "jams zzz", {"printer"}),
        ({}, "", set()),
        ({"ngrams": 2}, "dark th", {"theme", "keyboard"}),
        ({"stop_words": "english"}, "the", {"theme"}),
        ({"stem": "english"}, "keyb", {"keyboard"}),
        ({"stem": "english"}, "runni", {"printer"}),
        ({"stem": "english"}, "jammed", {"printer"}),
    ],
)
def test_prefix_completes_the_last_word(method, settings, typed, found):
    assert set(ids(getattr(corpus_of(DESK, **settings), method)(typed, prefix=True))) == found


def test_a_completed_query_gives_what_the_whole_word_gives():
    corpus = corpus_of(DESK)
    assert corpus.search("keyb") == []
    assert corpus.search("the printer and keyb", prefix=True) == corpus.search("the printer and keyboard")
    assert corpus.related(title="Long keyb", prefix=True) == corpus.related(title="Long keyboard") != []
    assert corpus.related("a lice", title="Keyb", prefix=True) == corpus.related("a licence", title="Keyb") != []


def test_prefix_takes_the_commonest_completions_and_always_the_word_itself():
    words = ["car", *["cargo", "carton", "cart", "carrot", "carpet", "carbon"] * 2, "carton"]
    found = corpus_of([{"id": n, "text": word} for n, word in enumerate(words)]).search("car", 50, prefix=True)
    assert {words[int(id)] for id in ids(found)} == set(words) - {"cart"}


def test_prefix_completes_from_the_scope_alone():
    records = [{"id": n, "text": f"merger{n % 9}", "tenant": "other"} for n in range(200)]
    records += [{"id": "ours", "text": "mercury", "tenant": "acme"}, {"id": "gone", "text": "merit", "tenant": "acme"}]
    corpus = corpus_of(records, scope="tenant")
    assert len(corpus.search("mer", scope="acme", prefix=True)) == 2
    corpus.remove("gone", scope="acme")
    assert [match.shared_terms for match in corpus.search("mer", scope="acme", prefix=True)] == [["mercury"]]
    assert corpus.related("merg", scope="acme", prefix=True) == corpus.related("mer", scope="new", prefix=True) == []
