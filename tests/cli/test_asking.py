"""`weights`, `stats`, `similar`, `search`, `keywords` and `explain`."""

import math
from functools import partial

import pytest

from streamtfidf.records.document import Document
from tests.cli.driving import call
from tests.cli.stories import counted, in_memory
from tests.web.serving import STRIKE, Writer


@pytest.fixture
def ask(kafka_server, redis_server):
    return partial(call, settings=counted(kafka_server, redis_server))


def test_weights_finds_a_word_as_typed(ask):
    assert ask("weights", "Ferries", "withdrawn").json == [
        {
            "Ferries": {"df": 2, "idf": pytest.approx(math.log(4 / 3) + 1)},
            "withdrawn": {"df": 0, "idf": pytest.approx(math.log(4) + 1)},
        }
    ]
    assert ask("weights", "storm", terminal=True).out == "term   df     idf\nstorm   3  1.0000\n"


def test_stats_gives_the_figures_and_the_lag(ask):
    [figures] = ask("stats").json
    assert (figures["documents"], figures["terms"]) == (3, 10)
    assert figures["partitions"] == [{"partition": 0, "committed": 5, "end": 5, "lag": 0}]
    assert ask("stats", "--no-lag", terminal=True).out.split()[5:7] == ["3", "10"]


def test_similar_and_search_answer_as_a_corpus_in_memory_does(ask):
    corpus = in_memory()
    for ran, found, ids in [
        (ask("similar", "--id", "b"), corpus.similar(id="b"), "ac"),
        (ask("similar", "-", "--title", "Budget", stdin=b"ferry"), corpus.similar("ferry", title="Budget"), "cab"),
        (ask("similar", "--title", "Budget"), corpus.similar(title="Budget"), "c"),
        (ask("search", "storm", "-k", 2, "today"), corpus.search("storm today", 2), "ba"),
    ]:
        assert [(m["similarity"], m["shared_terms"]) for m in ran.json] == [
            (m.similarity, m.shared_terms) for m in found
        ]
        assert [match["id"] for match in ran.json] == list(ids)


def test_a_query_can_be_narrowed_and_shows_kept_fields(ask):
    assert [(m["id"], m["kept"]) for m in ask("search", "storm", "--where", "link=/a").json] == [("a", {"link": "/a"})]
    assert [match["id"] for match in ask("similar", "--id", "b", "--min-similarity", 0.5).json] == ["a"]
    assert "not among the kept fields (link)" in ask("search", "storm", "--where", "url=/a").err
    assert "each field once" in ask("search", "storm", "--where", "link=/a", "--where", "link=/b").err


def test_related_is_scored_and_can_complete_a_word(ask):
    wanted = [(match.id, match.score) for match in in_memory().related(id="b")]
    assert [(match["id"], match["score"]) for match in ask("related", "--id", "b").json] == wanted != []
    assert ask("explain", "b", wanted[0][0]).json[0]["score"] == wanted[0][1]
    for command in ("related", "search"):
        assert ask(command, "counc").json == []
        assert ask(command, "--prefix", "counc").json == ask(command, "council").json != []
    assert ask("related", "storm", terminal=True).out.split()[:3] == ["score", "similarity", "id"]


def test_search_on_a_terminal(ask):
    assert r"c   Budget \x1b[2J passed  council" in ask("search", "council", terminal=True).out
    assert ask("search", "withdrawn", terminal=True).out == "No live document shares a term with that.\n"


def test_matches_fit_the_terminal_and_long_ids_stay_distinct(redis_settings):
    settings, site = redis_settings(), "https://news.example/" + "transport/" * 8
    Writer(settings).send(*(Document(f"{site}{name}", STRIKE) for name in ("first", "second")))
    shown = call("search", STRIKE, settings=settings, terminal=True).out.splitlines()
    assert max(map(len, shown)) <= 100
    assert [line.split()[1].rpartition("/")[2] for line in shown[1:]] == ["first", "second"]


def test_keywords_of_a_text_and_of_an_id(ask):
    [found] = ask("keywords", "-k", 2, stdin=b"storm ferries council").json
    assert list(found) == ["council", "ferri"]
    assert found == pytest.approx(in_memory().keywords("storm ferries council", 2))
    assert ask("keywords", "--id", "b").json == [pytest.approx(in_memory().keywords(id="b"))]


def test_explain_adds_up_to_the_similarity(ask):
    [why] = ask("explain", "b", "a").json
    assert why["similarity"] == in_memory().similar(id="b")[0].similarity
    assert sum(term["contribution"] for term in why["terms"]) == pytest.approx(why["similarity"])
    assert ask("explain", "b", "--json", "a").json == [why]
    shown = ask("explain", "a", "--text", "quay", terminal=True).out.splitlines()
    assert ", contains: +" in shown[0] and "+quay" not in shown[0]
    assert shown[1].startswith("Score ") and ", title terms +" in shown[1]
    assert shown[3].endswith("in the text") and shown[4].startswith("quay")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["similar", "--id", "d"], "no live document has the id 'd'"),
        (["similar", "--id", "a", "fog"], "give either a text or an id"),
        (["keywords", "--id", "a", "--title", "fog"], "give either a text or an id"),
        (["explain", "a"], "give a second id, or --text"),
        (["search"], "give a text, or pipe one in"),
        (["search", "fog", "-k", 0], "k must be a whole number"),
        (["search", "storm", "--scope", "acme"], "this corpus has no scopes"),
        (["stats", "--corpus", "absent"], "has no corpus named absent"),
    ],
)
def test_a_mistake_is_named(ask, words, message):
    ran = ask(*words)
    assert (ran.status, ran.out) == (1, "") and message in ran.err
