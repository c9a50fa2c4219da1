import pickle
import random
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from streamtfidf import Corpus, StreamingTfidfVectorizer
from streamtfidf.library import vectorizer as module
from tests.corpus.streams import stream
from tests.reference import TF


def texts_of(seed):
    return [record.get("text", "Ünïcode ΟΔΟΣ 雨停 x") for record in stream(random.Random(seed), 200)]


@pytest.mark.parametrize("seed", range(4))
def test_it_equals_scikit_learn_however_the_data_was_split(seed, monkeypatch):
    monkeypatch.setattr(module, "BATCH_CHARACTERS", 3000)
    texts, unseen, ours, theirs = (
        texts_of(seed),
        texts_of(seed + 9),
        StreamingTfidfVectorizer(sklearn=True),
        TfidfVectorizer(),
    )
    cuts = [0, *sorted(random.Random(seed).choices(range(200), k=5)), 200]
    for start, end in pairwise(cuts):
        ours = pickle.loads(pickle.dumps(ours.partial_fit(iter(texts[start:end]))))
        ours.transform(["in between"])
    expected = theirs.fit_transform(texts)
    for actual, wanted in [
        (ours.transform(unseen), theirs.transform(unseen)),
        (clone(ours).fit_transform(texts), expected),
    ]:
        assert isinstance(actual, sparse.csr_matrix)
        assert actual.nnz == wanted.nnz
        assert abs(actual - wanted).max() < 1e-12
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert ours.vocabulary_ == theirs.vocabulary_
    np.testing.assert_allclose(ours.idf_, theirs.idf_, rtol=1e-12)


@pytest.mark.parametrize("weighting", TF)
def test_it_agrees_with_the_corpus(weighting):
    texts, given = texts_of(1), {"weighting": weighting, "stop_words": ["w1"], "ngrams": 2}
    corpus, vectorizer = Corpus(**given), StreamingTfidfVectorizer(**given)
    corpus.add_many({"id": i, "text": text} for i, text in enumerate(texts))
    matrix, names = vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()
    assert "w1" not in names
    for i, row in enumerate(matrix):
        assert dict(zip(names[row.indices], row.data, strict=True)) == pytest.approx(corpus.vector(id=i), rel=1e-9)


def test_it_works_in_a_pipeline():
    pipeline = make_pipeline(StreamingTfidfVectorizer(stem="english"), LogisticRegression())
    pipeline = clone(pipeline).fit(
        ["refund my invoice", "invoice wrong", "app crashes", "crash at start"], list("bbcc")
    )
    assert pickle.loads(pickle.dumps(pipeline)).predict(["invoices", "crashing"]).tolist() == ["b", "c"]


def test_hashed_columns_stay_put():
    vectorizer = StreamingTfidfVectorizer(n_features=1024).partial_fit(["tram"])
    before = vectorizer.transform(["tram"])
    assert (vectorizer.partial_fit(["a bus"]).transform(["tram"]) != before).nnz == 0
    assert (before.shape, before.nnz) == ((1, 1024), 1)


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        StreamingTfidfVectorizer().transform(["fog"])
    with pytest.raises(ValueError, match="a list"):
        StreamingTfidfVectorizer().fit("fog")
    with pytest.raises(ValueError, match="document 1 is float"):
        StreamingTfidfVectorizer().fit(["fog", np.nan])
