"""The queries that a corpus in memory and a replica of one in Redis both answer."""

import math
import threading
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from streamtfidf.corpus import queries
from streamtfidf.corpus.engine import MAX_K, Engine
from streamtfidf.errors import BadQuery, UnknownDocument
from streamtfidf.library.events import Match, parse_matches
from streamtfidf.library.results import heaviest_first
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import Batch, refusal
from streamtfidf.text.spelling import best_weights
from streamtfidf.text.weighting import WEIGHTINGS, Weight, idf

Id = str | int


class SharedTerm(NamedTuple):
    term: str
    contribution: float  # to the similarity: the product of the next two
    weight: float  # in each document, scaled to unit length
    other_weight: float


class Explanation(NamedTuple):
    similarity: float
    terms: list[SharedTerm]  # those that add most come first


class Questions(ABC):
    """Queries use the IDF of the moment and never change the corpus. Any thread may ask.

    Each is about a `text` with an optional `title`, or about the live document with an `id`. It sees only documents
    of its `scope`, which for an id is that document's own.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self._analyzer = Analyzer(settings)

    @abstractmethod
    def current(self) -> Engine:
        """The engine to ask. The lock is held."""

    def similar(
        self, text: str | None = None, k: int = 10, *, id: Id | None = None, title: str = "", scope: Id | None = None
    ) -> list[Match]:
        """The k most similar documents that share a weighted term with it, best first; ties to the first arrived."""
        checked_k(k)
        if self.settings.scope and scope in (None, "") and id is None:
            raise BadQuery(f"this corpus is divided by {self.settings.scope}, so a query needs a scope")
        with self.lock:
            engine = self.current()
            return parse_matches(queries.nearest(engine, self._subject(engine, text, id, title, scope), k))

    def search(self, query: str, k: int = 10, *, scope: Id | None = None) -> list[Match]:
        """Documents ranked by their cosine with a few words."""
        return self.similar(query, k, scope=scope)

    def vector(
        self, text: str | None = None, *, id: Id | None = None, title: str = "", scope: Id | None = None
    ) -> dict[str, float]:
        """Term to weight, heaviest first. A term that no document has is weighted with df 0, where that is defined."""
        with self.lock:
            engine = self.current()
            return _vector(engine, self._subject(engine, text, id, title, scope))

    def keywords(
        self, text: str | None = None, k: int = 5, *, id: Id | None = None, title: str = "", scope: Id | None = None
    ) -> dict[str, float]:
        """The k heaviest terms, with their weights."""
        return dict(list(self.vector(text, id=id, title=title, scope=scope).items())[: checked_k(k)])

    def explain(
        self, id: Id, other_id: Id | None = None, *, text: str | None = None, title: str = "", scope: Id | None = None
    ) -> Explanation:
        """Why a live document is like another one, or like a text, term by term."""
        with self.lock:
            engine = self.current()
            pair = self._subject(engine, None, id, "", scope), self._subject(engine, text, other_id, title, scope)
            if other_id is not None and pair[0].scope != pair[1].scope:
                raise BadQuery("the two are not in the same scope")
            ours, theirs = (_unit(_vector(engine, subject)) for subject in pair)
            counts = [dict(zip(queries.terms_of(s), s.postings["count"].tolist(), strict=True)) for s in pair]
        terms = [SharedTerm(term, w * theirs[term], w, theirs[term]) for term, w in ours.items() if term in theirs]
        terms.sort(key=lambda shared: -shared.contribution)
        equal = counts[0] and counts[0] == counts[1]
        return Explanation(1.0 if equal else round(math.fsum(shared.contribution for shared in terms), 9), terms)

    def weights(self, *terms: str) -> dict[str, Weight]:
        """Each term's df and IDF. One that no document has is looked up folded and stemmed."""
        with self.lock:
            engine, weighting = self.current(), WEIGHTINGS[self.settings.weighting]

            def look_up(spellings: list[str]) -> list[Weight]:
                return [Weight(df, idf(weighting, engine.documents, df)) for df in queries.dfs(engine.store, spellings)]

            return best_weights(terms, self.settings, look_up)

    def __len__(self) -> int:
        with self.lock:
            return self.current().documents

    def __contains__(self, id: Id) -> bool:
        with self.lock:
            return queries.live_subject(self.current().store, str(id), None) is not None

    def _subject(
        self, engine: Engine, text: str | None, id: Id | None, title: str, scope: Id | None
    ) -> queries.Subject:
        if (id is None) == (text is None and not title):
            raise BadQuery("give either a text or an id")
        if id is None:
            batch = analyzed(self._analyzer, text or "", title)
            return queries.text_subject(engine.store, batch, "" if scope is None else str(scope))
        subject = queries.live_subject(engine.store, str(id), None if scope is None else str(scope))
        if subject is None:
            raise UnknownDocument(f"no live document has the id {str(id)[:200]!r}")
        return subject


def analyzed(analyzer: Analyzer, text: str, title: str) -> Batch:
    if not isinstance(text, str) or not isinstance(title, str):
        raise BadQuery("the text and the title must be strings")
    batch = analyzer.analyze([Document("", title, text)])
    if batch.rows["fault"][0]:
        raise BadQuery(refusal(batch.rows["fault"][0]).detail)
    return batch


def check_scope(settings: Settings, scope: Id | None) -> None:
    """For a corpus made from records. Without this it would find nothing, as if nothing were similar."""
    if scope not in (None, "") and not settings.scope:
        raise BadQuery("this corpus has no scopes, as it was made without --scope")


def checked_k(k: int) -> int:
    if not isinstance(k, int | np.integer) or isinstance(k, bool) or not 1 <= k <= MAX_K:
        raise BadQuery(f"k must be a whole number from 1 to {MAX_K}")
    return k


def _vector(engine: Engine, subject: queries.Subject) -> dict[str, float]:
    return heaviest_first(np.array(queries.terms_of(subject), object), queries.weights_of(engine, subject))


def _unit(vector: dict[str, float]) -> dict[str, float]:
    length = math.hypot(*vector.values())
    return {term: weight / length for term, weight in vector.items()}
