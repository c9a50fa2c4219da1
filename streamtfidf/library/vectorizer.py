"""A scikit-learn transformer that can go on learning."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np
from scipy import sparse

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import unpack
from streamtfidf.corpus.engine import hashed_index, weigh
from streamtfidf.errors import SettingError
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import Batch
from streamtfidf.text.weighting import WEIGHTINGS, idf

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError("StreamingTfidfVectorizer needs scikit-learn: install the `sklearn` extra") from error

BATCH_CHARACTERS = 2_000_000
Counted = tuple[Array, Array, Array]  # for a batch: each posting's term number and count, and each document's size


class StreamingTfidfVectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Texts to a CSR matrix of TF-IDF weights. `sklearn=True` gives what `TfidfVectorizer()` gives.

    Columns are the terms in alphabetical order, so they shift as `partial_fit` meets new ones. For a model that also
    learns bit by bit, `n_features` hashes terms into that many fixed columns. Other parameters are the settings of the
    same names, and None is a setting's default. Terms that were never fitted are ignored.
    """

    def __init__(
        self,
        *,
        sklearn: bool = False,
        tokenizer: str | None = None,
        weighting: str | None = None,
        keep_urls: bool = False,
        stop_words: str | Sequence[str] | None = None,
        stem: str | None = None,
        ngrams: int = 1,
        ignore_pattern: str | Sequence[str] | None = None,
        n_features: int | None = None,
    ) -> None:
        self.sklearn = sklearn
        self.tokenizer = tokenizer
        self.weighting = weighting
        self.keep_urls = keep_urls
        self.stop_words = stop_words
        self.stem = stem
        self.ngrams = ngrams
        self.ignore_pattern = ignore_pattern
        self.n_features = n_features

    def fit(self, raw_documents: Iterable[str], y: Any = None) -> Self:
        """Forgets what it has learnt, and counts the texts in `raw_documents`. `y` is ignored."""
        self._start()
        return self.partial_fit(raw_documents)

    def partial_fit(self, raw_documents: Iterable[str], y: Any = None) -> Self:
        """Counts the texts in `raw_documents` on top of those that it has seen. `y` is ignored."""
        if not hasattr(self, "n_documents_"):
            self._start()
        for batch in self._batches(raw_documents):
            self._learn(batch)
        return self

    def fit_transform(self, raw_documents: Iterable[str], y: Any = None) -> sparse.csr_matrix:
        """Does `fit` and `transform` in one pass over `raw_documents`. `y` is ignored."""
        self._start()
        return self._matrix([self._learn(batch) for batch in self._batches(raw_documents)])

    def transform(self, raw_documents: Iterable[str]) -> sparse.csr_matrix:
        """Returns a row of weights for each text in `raw_documents`, and learns nothing from them."""
        check_is_fitted(self, "n_documents_")
        counted = []
        for batch in self._batches(raw_documents):
            numbers = np.fromiter(map(self._numbers.get, unpack(batch.terms), repeat(-1)), np.int32)
            counted.append(_counted(batch, numbers))
        return self._matrix(counted)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Returns each column's term, or its number under `n_features`. `input_features` is ignored."""
        check_is_fitted(self, "n_documents_")
        names = map(str, range(self.n_features)) if self.n_features else map(bytes.decode, sorted(self._numbers))
        return np.array(list(names), object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Term to column."""
        return dict(zip(map(bytes.decode, self._numbers), self._layout()[0].tolist(), strict=False))

    @property
    def idf_(self) -> Array:
        """By term, in alphabetical order."""
        return np.asarray(self._layout()[1][[self._numbers[term] for term in sorted(self._numbers)]])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _start(self) -> None:
        given = self.get_params()
        if (width := given.pop("n_features")) is not None and not (isinstance(width, int | np.integer) and width > 0):
            raise SettingError(f"n_features must be a whole number above 0 (got {width!r})")
        self._settings = Settings.of(given)
        self._numbers: dict[bytes, int] = {}  # in order of arrival
        self._dfs = np.zeros(0, np.int64)
        self._cached: tuple[Array, Array] | None = None
        self.n_documents_ = 0

    def _batches(self, texts: Iterable[str]) -> Iterator[Batch]:
        if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
            raise ValueError("expected a list or one column of texts")
        analyzer, documents, size = Analyzer(self._settings), [], 0
        for position, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(f"document {position} is {type(text).__name__}, not text")
            documents.append(Document("", "", text))
            size += len(text) + 100
            if size > BATCH_CHARACTERS:
                yield analyzer.analyze(documents)
                documents, size = [], 0
        yield analyzer.analyze(documents)

    def _learn(self, batch: Batch) -> Counted:
        dfs, known = np.bincount(batch.postings["term"], minlength=len(batch.terms.offsets) - 1), self._numbers
        # The batch also lists the stems of stop words, which no document counts.
        found = zip(unpack(batch.terms), dfs.tolist(), strict=True)
        numbers = np.array([known.setdefault(term, len(known)) if df else -1 for term, df in found], np.int32)
        if len(known) > len(self._dfs):
            self._dfs = np.pad(self._dfs, (0, 2 * len(known) - len(self._dfs)))
        self._dfs[numbers[dfs > 0]] += dfs[dfs > 0]
        self.n_documents_ += len(batch.rows)
        self._cached = None
        return _counted(batch, numbers)

    def _layout(self) -> tuple[Array, Array]:
        """Each term's column and IDF, and then column 0 and IDF 0 for terms that were never fitted."""
        if self._cached is None:
            columns = np.zeros(len(self._numbers) + 1, np.int32)
            if self.n_features:
                columns[:-1] = np.fromiter(map(hashed_index, self._numbers), np.int64) % self.n_features
            else:
                columns[[*map(self._numbers.__getitem__, sorted(self._numbers))]] = np.arange(len(self._numbers))
            dfs, places = np.unique(self._dfs[: len(self._numbers)], return_inverse=True)
            idfs = np.array([idf(WEIGHTINGS[self._settings.weighting], self.n_documents_, df) for df in dfs.tolist()])
            self._cached = columns, np.append(idfs[places], 0.0)
        return self._cached

    def _matrix(self, counted: list[Counted]) -> sparse.csr_matrix:
        columns, idfs = self._layout()
        numbers, counts, sizes = map(np.concatenate, zip(*counted, strict=True))
        offsets = np.append(0, np.cumsum(sizes))
        weights = weigh(WEIGHTINGS[self._settings.weighting], counts, idfs[numbers], offsets)
        shape = len(sizes), self.n_features or len(self._numbers)
        matrix = sparse.csr_matrix((weights, columns[numbers], offsets), shape)
        matrix.eliminate_zeros()
        if self.n_features:
            matrix.sum_duplicates()
        return matrix


def _counted(batch: Batch, numbers: Array) -> Counted:
    return numbers[batch.postings["term"]], batch.postings["count"].copy(), batch.rows["end"] - batch.rows["start"]
