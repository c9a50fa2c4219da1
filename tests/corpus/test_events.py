"""How events are written."""

import zlib

import pytest

from streamtfidf.corpus.engine import Encoder, Engine
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from tests.corpus.streams import Pipeline


def test_an_alert_and_its_vector_in_full():
    common = {"title": "Tram", "text": "strike strike", "team": "north", "url": "u"}
    records = [{"id": "a", "timestamp": "2026-05-20T14:20:00.5+02:00", **common}, {"id": 7, **common}]
    events = Pipeline(Settings(scope="team", keep="url")).events([*records, {"id": "7", "deleted": True}])
    own = {"id": "7", "seq": 2, "duplicate_of": "a", "scope": "north", "url": "u"}
    match = {"id": "a", "title": "Tram", "similarity": 1, "shared_terms": ["tram", "strike"], "scope": "north"}
    match |= {"relation": "identical", "added_terms": [], "removed_terms": []}
    assert events[1:] == [
        {
            "type": "vector",
            "documents": 2,
            "vector": {"tram": 0.7782829, "strike": 0.6279138},
            "keywords": ["tram", "strike"],
            **own,
        },
        {
            "type": "duplicate",
            "title": "Tram",
            "match_count": 1,
            "truncated": False,
            "matches": [{**match, "kept": {"url": "u"}, "timestamp": "2026-05-20T12:20:00.500Z"}],
            **own,
        },
        {"type": "deleted", "id": "7", "seq": 3, "scope": "north"},
    ]


def test_any_id_and_title_come_back_as_given():
    odd = '"\\\x00\x1b\n\x7f é😀' * 150
    events = Pipeline(Settings(max_matches=100)).events([{"id": f"{i}{odd}.", "title": odd} for i in range(40)])
    assert (events[-1]["id"], events[-1]["title"]) == (f"39{odd}.", odd[:200])
    assert [(m["id"], m["title"]) for m in events[-1]["matches"]] == [(f"{i}{odd}.", odd[:200]) for i in range(39)]


def vector(text, **settings):
    return Pipeline(Settings(**settings)).events([{"id": "a", "text": text}])[0]


def test_max_terms_keeps_the_heaviest_as_they_are():
    whole, cut = vector("aa bb bb cc cc cc"), vector("aa bb bb cc cc cc", max_terms=2)
    assert cut["vector"] == {term: whole["vector"][term] for term in ("bb", "cc")}
    assert cut["keywords"] == whole["keywords"]


def test_hashed_indices_are_sorted_and_collisions_add_up():
    text = "plumless buckeroo buckeroo tram strike ferry"  # the first two have the same CRC-32
    expected = {}
    for term, weight in vector(text)["vector"].items():
        index = zlib.crc32(term.encode()) % 999_999_999 + 1
        expected[index] = expected.get(index, 0) + weight
    hashed = vector(text, vectors="hashed")["vector"]
    assert hashed["indices"] == sorted(expected)
    assert len(expected) == 4
    assert hashed["values"] == pytest.approx([expected[index] for index in hashed["indices"]], rel=1e-6)


def test_vectors_can_be_left_out():
    assert vector("tram", vectors="none").keys() == {"type", "id", "seq", "documents", "keywords", "duplicate_of"}


@pytest.mark.parametrize("given", [{}, {"vectors": "hashed"}, {"vectors": "none"}, {"max_terms": 50}])
def test_the_size_estimate_is_safe_and_close(given):
    settings = Settings(**given)
    batch = Analyzer(settings).analyze(
        [Document("é\n" * 9, "", " ".join(f"word{i}" for i in range(5000)), 0, "s", {"u": 1})]
    )
    size = len(Encoder(settings).encode(Engine(settings).process(batch, 0)).data) + 27
    assert Encoder(settings).too_large(batch, size - 1).tolist() == [0]
    assert Encoder(settings).too_large(batch, 1.2 * size + 400).tolist() == []
