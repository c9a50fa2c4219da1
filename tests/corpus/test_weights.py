"""Small cases with known answers."""

import math

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from streamtfidf.settings import Settings
from tests.corpus.streams import Pipeline
from tests.reference import TF

CLINIC = "patient billing paid on time", "billing delayed patient follow-up", "patient insurance claims"


def events(*texts, batch_size=100, **settings):
    records = [{"id": f"d{i}", "text": text} for i, text in enumerate(texts)]
    return Pipeline(Settings(**settings)).events(records, batch_size=batch_size)


@pytest.mark.parametrize("weighting", TF)
def test_the_first_two_documents_can_be_duplicates(weighting):
    _, vector, alert = events("lift stuck", "lift stuck", weighting=weighting)
    assert (alert["duplicate_of"], alert["matches"][0]["similarity"]) == ("d0", 1)
    assert all(map(math.isfinite, vector["vector"].values()))


@pytest.mark.parametrize("batch_size", [1, 2, 3])
def test_each_vector_has_the_idf_of_its_own_moment(batch_size):
    _, b, c, _ = events("dam opens", "dam leaks", "dam leaks", batch_size=batch_size)
    assert b["vector"] == pytest.approx({"dam": 0.5797, "leaks": 0.8148}, abs=5e-5)
    assert c["vector"] == pytest.approx({"dam": 0.6134, "leaks": 0.7898}, abs=5e-5)


def test_the_earlier_document_is_weighed_again():
    alert = events("tram strike ends", "tram strike begins", threshold=0.5)[-1]
    assert alert["matches"][0]["similarity"] == pytest.approx(0.5031, abs=5e-5)


def test_log2_leaves_out_a_zero_weight():
    texts = [f"filler{i} {'the' * (i > 0)} {'messi' * (i < 2)}" for i in range(63)]
    vectors = [e for e in events(*texts, "the " * 1000 + "messi " * 5, weighting="log2") if e["type"] == "vector"]
    assert vectors[-1]["vector"] == {"messi": 20}


def test_classic_divides_by_the_number_of_terms():
    first, _, third = events(*CLINIC, weighting="classic")
    assert first["vector"] == {}
    assert third["vector"] == pytest.approx({"insurance": 0.366204, "claims": 0.366204}, abs=5e-7)


def test_the_sklearn_settings_give_its_last_row():
    vectorizer = TfidfVectorizer()
    row = vectorizer.fit_transform(CLINIC).toarray()[-1]
    expected = {term: weight for term, weight in zip(vectorizer.get_feature_names_out(), row, strict=True) if weight}
    assert events(*CLINIC, weighting="sklearn", tokenizer="sklearn")[-1]["vector"] == pytest.approx(expected, rel=6e-7)


def test_documents_without_terms_match_nothing():
    assert [(e["vector"], e["duplicate_of"]) for e in events("?!", "...")] == [({}, None)] * 2


def test_one_digit_makes_a_difference():
    assert events("gate 3 shut", "gate 7 shut", threshold=0.1)[-1]["matches"][0]["similarity"] < 1


def test_an_edit_never_makes_an_original_a_duplicate_of_its_copy():
    records = [
        {"id": id, "text": text} for id, text in [("a", "bridge shut"), ("b", "bridge shut"), ("a", "Bridge shut")]
    ]
    assert Pipeline(Settings()).events(records)[-1]["duplicate_of"] is None
