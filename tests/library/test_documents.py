"""Stored texts and kept fields, and the library's odd arguments."""

import pydoc
import sys
import zlib
from datetime import UTC, datetime

import numpy as np
import pytest

import streamtfidf
from streamtfidf import BadQuery, BadRecord, Corpus, UnknownDocument
from streamtfidf.corpus.live import reclaim

TICKETS = [
    {"id": 1, "title": "VPN drops", "text": "<p>vpn drops hourly</p>", "status": "open", "priority": 1},
    {"id": 2, "title": "VPN drops", "text": "vpn drops hourly", "status": "closed", "priority": 12},
    {"id": 3, "text": "vpn", "status": {"status": "open"}, "priority": "1"},
    {"id": 4, "text": "vpn slow", "status": 'x, "status":"open"'},
]


@pytest.fixture
def desk():
    corpus = Corpus(keep=["status", "priority"])
    corpus.add_many(TICKETS)
    return corpus


def ids(found):
    return "".join(sorted(each.id for each in found))


def test_a_document_comes_back_as_it_was_given():
    corpus, title = Corpus(keep="url", sklearn=True, ignore_pattern="Sent from.*"), "É" * 300
    corpus.add("a", "<b>Ä</b>\x00\nSent from", title=title, timestamp="2026-01-02", scope="s", kept={"url": "/a"})
    document = corpus.document("a")
    assert (document.title, document.text, document.kept) == (title, "<b>Ä</b>\x00\nSent from", {"url": "/a"})
    assert (document.timestamp, document.scope) == (datetime(2026, 1, 2, tzinfo=UTC), "s")
    assert (list(corpus), corpus.scopes()) == ([document], {"s": 1})
    with pytest.raises(UnknownDocument):
        corpus.document("b")
    with pytest.raises(BadRecord, match="'link'"):
        corpus.add("b", kept={"link": "/b"})


def test_texts_need_not_be_stored():
    corpus = Corpus(store_text="none")
    corpus.add("a", "fog", title="Weather")
    assert [(document.title, document.text) for document in corpus] == [("Weather", None)]


def test_texts_and_kept_fields_follow_their_documents_through_reclaiming(monkeypatch):
    monkeypatch.setattr(reclaim, "SMALL", 0)
    corpus, expected = Corpus(keep="n"), {}
    for n in range(300):
        id = str(n * n % 37)
        corpus.add(id, f"text {n} " * (n % 5), title=f"t{n}", kept={"n": n})
        expected.pop(id, None)
        expected[id] = f"t{n}", f"text {n} " * (n % 5), {"n": n}
    assert [(d.id, (d.title, d.text, d.kept)) for d in corpus] == list(expected.items())


def test_iteration_ends_although_each_document_is_replaced_meanwhile():
    corpus = Corpus()
    corpus.add_many({"id": n, "text": f"w{n}"} for n in range(2500))
    assert [corpus.add(document.id, document.text + " edited").id for document in corpus] == [*map(str, range(2500))]


def test_where_compares_whole_values_of_top_level_fields(desk):
    assert ids(desk.search("vpn", where={"status": "open"})) == ids(desk.documents(where={"status": "open"})) == "1"
    for one in (1, "1", np.int64(1)):
        assert ids(desk.search("vpn", where={"priority": one})) == "13"
    assert ids(desk.search("vpn", where={"priority": 12, "status": "open"})) == ""
    assert ids(desk.search("vpn", k=1, where={"priority": 12, "status": "closed"})) == "2"
    with pytest.raises(BadQuery, match="'state', which is not among the kept fields"):
        desk.search("vpn", where={"state": "open"})


def test_min_similarity_drops_the_weaker_results(desk):
    found = desk.similar(id=1)
    assert (ids(found), ids(desk.similar(id=1, min_similarity=found[1].similarity))) == ("234", "23")
    with pytest.raises(BadQuery, match="min_similarity"):
        desk.search("vpn", min_similarity=80)


def test_a_change_to_a_kept_field_alone_is_a_change(desk):
    assert len(desk.add_many(TICKETS)) == 0
    [result] = desk.add_many([TICKETS[0] | {"status": "solved"}])
    assert result.kept == desk.document(1).kept == desk.similar(id=2)[0].kept == {"status": "solved", "priority": 1}


def test_an_id_of_several_scopes_needs_its_scope():
    corpus = Corpus(scope="tenant")
    corpus.add_many([{"id": 1, "text": tenant, "tenant": tenant} for tenant in ("acme", "globex")])
    assert corpus.document(1, scope="globex").text == "globex"
    with pytest.raises(BadQuery, match="give the scope"):
        corpus.similar(id=1)
    with pytest.raises(BadRecord, match="several live documents"):
        corpus.remove(1)
    assert (corpus.remove(1, scope="acme"), corpus.remove(1, scope="acme"), corpus.scopes()) == (
        True,
        False,
        {"globex": 1},
    )


def test_any_kind_of_whole_number_serves_as_k():
    corpus = Corpus()
    corpus.add_many({"id": n, "text": f"fog w{n}"} for n in range(300))
    assert [len(corpus.search("fog", k)) for k in (np.uint8(3), 256, np.int16(300))] == [3, 256, 300]


def test_results_follow_the_output_settings():
    def vector(**settings):
        return Corpus(**settings).add("a", "fog fog quay").vector

    assert vector(max_terms=1) == {"fog": vector()["fog"]}
    index = zlib.crc32(b"fog") % 999_999_999 + 1
    assert vector(vectors="hashed", max_terms=1) == {"indices": [index], "values": [vector()["fog"]]}
    assert vector(vectors="none") is None
    assert Corpus().vector("fog", hashed=True) == {"indices": [index], "values": [1]}


def test_no_stem_is_empty():
    assert Corpus(stem="porter").add("a", "it's").vector.keys() == {"it", "s"}


@pytest.mark.parametrize(
    ("typed", "given", "dfs"),
    [
        ("crude oil", {}, {"crude": 1, "oil": 1}),
        ("U.S.", {}, {"u": 1, "s": 1}),
        ("特朗普", {}, {"特朗": 1, "朗普": 1}),
        ("Crude Oils", {"ngrams": 2, "stem": "english"}, {"Crude Oils": 1}),
        ("OIL", {}, {"OIL": 1}),
        ("of", {"stop_words": "english"}, {"of": 0}),
    ],
)
def test_weights_are_of_the_terms_that_the_words_make(typed, given, dfs):
    corpus = Corpus(**given)
    corpus.add("a", "price of U.S. crude oil 特朗普")
    assert {term: weight.df for term, weight in corpus.weights(typed).items()} == dfs


def test_help_works_without_scikit_learn(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("sklearn")] + ["sklearn"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "streamtfidf.library.vectorizer", raising=False)
    assert "Exact streaming TF-IDF" in pydoc.render_doc(streamtfidf)
