"""Stories as a user of the library meets them."""

import pickle
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from streamtfidf import BadQuery, Corpus, SettingError, UnknownDocument

NOON = datetime(2026, 5, 4, 12, tzinfo=UTC)
BRIDGE = [
    ("Crane topples onto Weirfield bridge", "A crane fell across the Weirfield bridge, crushing two parked vans."),
    ("Weirfield bridge shut", "Police closed the bridge in Weirfield after a crane collapsed during repairs."),
    ("Driver rescued from fallen crane", "Firefighters freed the driver of the crane that fell at Weirfield bridge."),
    ("Crane collapse snarls Weirfield", "Buses are diverted while engineers inspect the bridge under the crane."),
    ("Inquiry opens into crane accident", "Inspectors will ask why the crane on Weirfield bridge toppled."),
    ("Weirfield traders count the cost", "Shops near the bridge have been empty since the crane came down."),
]
CHOIR = ("Youth choir wins national prize", "Forty singers from Oakmere took first place with a Welsh lullaby.")


def minutes(count):
    return NOON + timedelta(minutes=count)


def reports(times, prefix="r", **fields):
    return [
        {"id": f"{prefix}{n}", "title": BRIDGE[n % 6][0], "text": BRIDGE[n % 6][1], "timestamp": minutes(at), **fields}
        for n, at in enumerate(times)
    ]


def surges(results):
    return [(result.id, result.surge.count) for result in results if result.surge]


@pytest.fixture
def corpus():
    corpus = Corpus(stories=True)
    corpus.add("choir", CHOIR[1], title=CHOIR[0], timestamp=minutes(-300))
    return corpus


def test_reports_in_other_words_gather_and_surge_once(corpus):
    results = corpus.add_many(reports(range(0, 60, 10)))
    assert not results.duplicates
    assert len({result.story for result in results} | {corpus.document("choir").story}) == 2
    assert [result.story_size for result in results] == [1, 2, 3, 4, 5, 6]
    assert surges(results) == [("r4", 5)]
    surge = results[4].surge
    assert surge.ids == ["r4", "r3", "r2", "r1", "r0"]
    assert set(surge.keywords[:3]) == {"crane", "weirfield", "bridge"} and surge.title in dict(BRIDGE)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0, 15, 30, 45, 60], [("r4", 5)]),
        ([0, 15, 30, 45, 61], []),
        ([70, 30, 80, 40, 55], [("r4", 5)]),  # out of order, and across the hour
        ([0, 10, 100, 110, 55], []),  # all within an hour of the last, but not of each other
        (range(0, 400, 10), [("r4", 5)]),
        ([0, 1, 2, 3, 4, 300, 301, 302, 303, 304], [("r4", 5), ("r9", 5)]),
        ([0, 1, 10**7, 2, -(10**7), 3, 4], [("r6", 5)]),  # a wrong clock disturbs nothing
    ],
)
def test_a_surge_goes_by_the_documents_times(corpus, times, expected):
    same = [report | {"title": BRIDGE[0][0], "text": BRIDGE[0][1]} for report in reports(times)]
    assert surges(corpus.add_many(same)) == expected


def test_edits_are_no_growth(corpus):
    corpus.add_many(reports(range(0, 1200, 200)))
    edits = [report | {"text": report["text"] + " Updated."} for report in reports([2000] * 6)]
    results = corpus.add_many(edits)
    assert ({result.story_size for result in results}, surges(results)) == ({6}, [])


def test_an_id_outlasts_its_first_document_an_edit_and_a_save(corpus):
    story = corpus.add_many(reports(range(3)))[0].story
    corpus.remove("r0")
    corpus = pickle.loads(pickle.dumps(corpus))
    assert corpus.add("r1", BRIDGE[1][1] + " Nobody was hurt.", title="Town centre closed").story == story
    assert corpus.add("late", BRIDGE[2][1], title=BRIDGE[2][0], timestamp=minutes(9)).story == story
    assert corpus.add("r2", CHOIR[1], title=CHOIR[0], timestamp=minutes(9)).story == corpus.document("choir").story
    assert [document.id for document in corpus.story(story).documents] == ["late", "r1"]


def test_an_id_outlasts_the_window():
    results = Corpus(stories=True, window=3).add_many(reports([n], f"x{n}")[0] for n in range(9))
    assert len({result.story for result in results}) == 1 and results[-1].story_size == 3


def test_a_saved_corpus_can_be_given_stories(tmp_path):
    plain, first = Corpus(), Corpus(stories=True)
    for each in (plain, first):
        each.add_many([{"id": "choir", "title": CHOIR[0], "text": CHOIR[1]}, *reports(range(4))])
    assert plain.document("r0").story is None
    with pytest.raises(BadQuery, match="no stories"):
        plain.stories()
    plain.save(tmp_path / "saved")
    loaded = Corpus.load(tmp_path / "saved", stories=True)
    assert list(loaded) == list(first)
    assert loaded.add_many(reports(range(5)))[0].story_size == 5


def test_a_small_scope_is_neither_mixed_with_a_large_one_nor_starved():
    corpus = Corpus(stories=True, scope="desk")
    [first] = corpus.add_many(reports([0], desk="small"))
    crowd = corpus.add_many([report | {"id": n, "desk": "large"} for n in range(400) for report in reports([1])])
    [again] = corpus.add_many(reports([2], "again", desk="small"))
    assert (again.story, again.story_size) == (first.story, 2) and crowd[-1].story != first.story
    assert [(story.scope, story.size) for story in corpus.stories()] == [("large", 400), ("small", 2)]
    assert [story.id for story in corpus.stories(scope="small")] == [first.story]
    assert corpus.stories(scope="none") == []
    with pytest.raises(UnknownDocument):
        corpus.story(first.story, scope="large")


def test_notices_of_one_kind_about_different_firms_stay_apart():
    rng, corpus = random.Random(1), Corpus(stories=True)
    words = ["".join(rng.choices("aeioubdklmnrst", k=7)) for _ in range(3000)]
    corpus.add_many({"id": n, "text": " ".join(rng.sample(words[100:], 30))} for n in range(500))
    corpus.add_many({"id": f"old{n}", "text": f"{words[50 + n]} raises its dividend"} for n in range(40))
    text = "Quarterly dividend of {} cents a share, payable in April to holders of record on the last day of March."
    notices = [{"id": name, "title": f"{name} <{name[:4]}> dividend", "text": text.format(9)} for name in words[:30]]
    assert len({result.story for result in corpus.add_many(notices)}) == 30
    untitled = [{"id": n["id"] + "!", "text": f"Other {n['id'][::-1]} {n['text']}"} for n in notices]
    assert len({result.story for result in corpus.add_many(untitled)}) < 10


def test_lists_equal_a_count_of_the_documents():
    rng, corpus = random.Random(2), Corpus(stories=True)
    for _ in range(300):
        text = f"topic{int(40 ** rng.random())}"
        corpus.add(rng.randrange(200), text, timestamp=minutes(rng.randrange(600)))
        corpus.remove(rng.randrange(900))
    members = {}
    for document in corpus:
        members.setdefault(document.story, []).append(document)
    now = max(document.timestamp for document in corpus)
    ranks = {
        "size": len,
        "time": lambda documents: max(d.timestamp for d in documents),
        "growth": lambda documents: sum(now - d.timestamp < timedelta(hours=1) for d in documents),
    }
    for sort, rank in ranks.items():
        expected = sorted(members, key=lambda id: (rank(members[id]), members[id][-1].seq), reverse=True)
        pages = [story for offset in range(0, 70, 7) for story in corpus.stories(7, offset=offset, sort=sort)]
        assert [story.id for story in pages] == expected and len(expected) > 20
    for story in pages:
        documents = sorted(members[story.id], key=lambda d: d.timestamp)
        assert (story.size, story.recent) == (len(documents), ranks["growth"](documents))
        assert (story.first_id, story.started) == (documents[0].id, documents[0].timestamp)
        detail = corpus.story(story.id, 3, offset=1)
        assert (detail.earliest, detail.documents) == (documents[0], documents[::-1][1:4])
        starts = [period.start for period in detail.arrivals]
        counted = Counter(max(start for start in starts if start <= d.timestamp) for d in documents)
        assert {period.start: period.count for period in detail.arrivals if period.count} == counted
    late = {id for id, documents in members.items() if ranks["time"](documents) >= minutes(550)}
    assert {story.id for story in corpus.stories(100, since=minutes(550))} == late < members.keys()


def test_a_story_stops_surging_when_nothing_more_arrives(corpus, monkeypatch):
    corpus.add_many(reports(range(6)))
    assert [(story.recent, story.surging) for story in corpus.stories()] == [(6, True), (0, False)]
    later = time.time_ns() + 2 * 3600 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert [(story.recent, story.surging) for story in corpus.stories()] == [(0, False), (0, False)]


@pytest.mark.parametrize("wrong", [{"k": 0}, {"offset": -1}, {"offset": 1.5}, {"sort": "big"}, {"since": "soon"}])
def test_a_bad_argument_is_named(corpus, wrong):
    with pytest.raises(BadQuery, match=next(iter(wrong))):
        corpus.stories(**wrong)


@pytest.mark.parametrize("id", ["", "choir", "0" * 16, "f" * 16, 7])
def test_an_unknown_story_is_refused(corpus, id):
    with pytest.raises(UnknownDocument):
        corpus.story(id)


def test_a_field_named_story_can_be_kept_only_without_stories():
    assert Corpus(keep="story").add("a", "text", kept={"story": 3}).kept == {"story": 3}
    with pytest.raises(SettingError, match="--stories"):
        Corpus(keep="story", stories=True)
