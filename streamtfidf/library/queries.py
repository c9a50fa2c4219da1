"""The queries that a corpus in memory and a replica of one in Redis both answer."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamtfidf.corpus.engine import MAX_K, Engine, Subject, Text, checked_k, hashed_vector
from streamtfidf.errors import BadQuery, SetupError
from streamtfidf.library.results import heaviest_first
from streamtfidf.records.document import Document
from streamtfidf.records.match import Match, Relation, StoredDocument
from streamtfidf.records.story import Story, StoryDetail
from streamtfidf.records.timestamps import milliseconds
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import Batch, refusal
from streamtfidf.text.spelling import weights_of_words
from streamtfidf.text.weighting import WEIGHTINGS, Weight, idf

Id = str | int
Where = Mapping[str, Any] | None


class SharedTerm(NamedTuple):
    term: str
    contribution: float  # to the similarity: the product of the next two
    weight: float  # in each document, scaled to unit length
    other_weight: float


class Explanation(NamedTuple):
    similarity: float
    terms: list[SharedTerm]  # those that add most come first
    relation: Relation  # of the first document to the other, as in an alert
    added_terms: list[str]  # the five heaviest that only the first has
    removed_terms: list[str]  # and that only the other has
    score: float  # that `related` gives the other for the first, or the first for a text
    score_parts: dict[str, float]  # they add up to the score


class Queries(ABC):
    """Queries use the IDF of the moment and never change the corpus. Any thread may ask.

    These arguments mean the same in every method that takes them:

    - `text`, `title`: a text to ask about, and its title.
    - `id`: a live document to ask about, in place of a text.
    - `scope`: the only scope that the query sees. An id needs it only if documents of several scopes have that id.
    - `k`: how many results to give at most, up to 1,000.
    - `where`: kept fields with the values that they must equal, such as `{"status": "open"}`.
    - `min_similarity`: results with a lower cosine are left out.
    - `prefix`: the last word is still being typed. The query is tried with its commonest completions in the scope,
      and each document gets its best result. A word that a space or a punctuation mark follows is complete.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self._analyzer = Analyzer(settings)

    @abstractmethod
    def current(self) -> Engine:
        """The engine to ask. The lock is held."""

    def read_texts(self, seqs: Sequence[int]) -> Sequence[Text | None]:
        """The whole title and text of the documents with these seqs, or None where there is none."""
        with self.lock:
            return self.current().texts(seqs)

    def refresh(self) -> None:  # noqa: B027
        """Catches up with changes made elsewhere. A corpus in memory has none."""

    def document(self, id: Id, *, scope: Id | None = None) -> StoredDocument:
        """The live document with this `id` in `scope`, with its text. Raises `UnknownDocument` if there is none."""
        with self.lock:
            found = self.current().document(str(id), self._scope(scope))
        return self.with_texts([found])[0]

    def documents(self, *, scope: Id | None = None, where: Where = None) -> Iterator[StoredDocument]:
        """The live documents with their texts, least recently changed first. Iterating over the corpus does the same.

        `scope` and `where` narrow them, as for `similar`.
        The corpus may change meanwhile. A document that is removed or replaced before its turn is left out.
        """
        with self.lock:
            seq, end = 0, self.current().seq
        while seq < end:
            with self.lock:
                page = self.current().documents_after(seq, MAX_K, self._scope(scope), self._where(where))
                stored = self.current().has_texts([document.seq for document in page])
            page = self.with_texts(page)
            if any(has_text and document.text is None for document, has_text in zip(page, stored, strict=True)):
                end = self._caught_up(end)  # Redis has dropped the text of a version that this replica still has
                continue
            yield from (document for document in page if document.seq <= end)
            seq = page[-1].seq if page else end

    def with_texts(self, documents: Sequence[StoredDocument]) -> list[StoredDocument]:
        """Documents as the engine gives them, with their whole titles and texts where those are stored."""
        texts = self.read_texts([document.seq for document in documents])
        return [
            msgspec.structs.replace(document, title=text[0], text=text[1]) if text else document
            for document, text in zip(documents, texts, strict=True)
        ]

    def scopes(self) -> dict[str, int]:
        """The number of live documents in each scope."""
        with self.lock:
            return {scope: size for scope, size in self.current().scopes().items() if scope}

    def similar(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        id: Id | None = None,
        title: str = "",
        scope: Id | None = None,
        where: Where = None,
        min_similarity: float = 0.0,
    ) -> list[Match]:
        """The k most similar documents that share a weighted term with it, best first; ties to the first arrived.

        Give a `text` with an optional `title`, or a live document's `id`. Only documents of the `scope`, with the kept
        values in `where` and a cosine of at least `min_similarity`, are listed.
        """
        self._check(id, scope, min_similarity)
        with self.lock:
            engine = self.current()
            matches = engine.similar(self._subject(engine, text, id, title, scope), k, self._where(where))
        return _best_of([matches], k, min_similarity)

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        scope: Id | None = None,
        where: Where = None,
        min_similarity: float = 0.0,
        prefix: bool = False,
    ) -> list[Match]:
        """Documents ranked by their cosine with the words of `query`, as `similar` ranks them.

        With `prefix`, the last word may be unfinished. The other arguments are those of `similar`.
        """
        self._check(None, scope, min_similarity)
        with self.lock:
            engine = self.current()
            subject = self._subject(engine, query, None, "", scope)
            subjects = self._completed(engine, subject, query, "") if prefix else [subject]
            return _best_of([engine.similar(each, k, self._where(where)) for each in subjects], k, min_similarity)

    def related(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        id: Id | None = None,
        title: str = "",
        scope: Id | None = None,
        where: Where = None,
        min_similarity: float = 0.0,
        prefix: bool = False,
    ) -> list[Match]:
        """The k documents most likely to report the same thing, by falling `score`. The `rank` setting applies.

        With `prefix`, the word being typed is the text's last, or the title's while there is no text. The other
        arguments are those of `similar`.
        """
        self._check(id, scope, min_similarity)
        with self.lock:
            engine = self.current()
            subject = self._subject(engine, text, id, title, scope)
            subjects = self._completed(engine, subject, text, title) if prefix else [subject]
            lists = [engine.related(each, k, self._where(where), min_similarity) for each in subjects]
        return _best_of(lists, k, min_similarity)

    def vector(
        self,
        text: str | None = None,
        *,
        id: Id | None = None,
        title: str = "",
        scope: Id | None = None,
        hashed: bool = False,
    ) -> dict[str, Any]:
        """Term to weight, heaviest first. A term that no document has is weighted with df 0, where that is defined.

        `text`, `title`, `id` and `scope` name the subject, as for `similar`.
        With `hashed`, it is `indices` and `values`, to search a store that holds the vectors of `--vectors hashed`.
        """
        with self.lock:
            engine = self.current()
            vector = _vector(engine, self._subject(engine, text, id, title, scope))
        return hashed_vector(vector) if hashed else vector

    def keywords(
        self, text: str | None = None, k: int = 5, *, id: Id | None = None, title: str = "", scope: Id | None = None
    ) -> dict[str, float]:
        """The k heaviest terms, with their weights. The other arguments name the subject, as for `similar`."""
        return dict(list(self.vector(text, id=id, title=title, scope=scope).items())[: checked_k(k)])

    def explain(
        self, id: Id, other_id: Id | None = None, *, text: str | None = None, title: str = "", scope: Id | None = None
    ) -> Explanation:
        """Why the live document `id` is like another, term by term, and how it differs.

        The other is the live document `other_id`, or a `text` with an optional `title`. Both are in `scope`.
        """
        with self.lock:
            engine = self.current()
            pair = self._subject(engine, None, id, "", scope), self._subject(engine, text, other_id, title, scope)
            if other_id is not None and pair[0].scope != pair[1].scope:
                raise BadQuery("the two are not in the same scope")
            ours, theirs = (_unit(_vector(engine, subject)) for subject in pair)
            differences = engine.differences(*pair)
            parts = engine.score_parts(*(pair[::-1] if other_id is None else pair))
        terms = [SharedTerm(term, w * theirs[term], w, theirs[term]) for term, w in ours.items() if term in theirs]
        terms.sort(key=lambda shared: -shared.contribution)
        equal = pair[0].counts() == pair[1].counts() != {}
        similarity = 1.0 if equal else round(math.fsum(shared.contribution for shared in terms), 9)
        if self.settings.rank == "cosine":
            return Explanation(similarity, terms, *differences, similarity, {"similarity": similarity})
        return Explanation(similarity, terms, *differences, round(sum(parts.values()), 6), parts)

    def stories(
        self,
        k: int = 10,
        *,
        offset: int = 0,
        sort: str = "size",
        since: datetime | str | float | None = None,
        scope: Id | None = None,
    ) -> list[Story]:
        """The k stories after the first `offset`, those of one document included.

        `sort` is "size", "growth" (most documents in the last `surge_within`) or "time" (latest document first).
        With `since`, only stories that have a document from that time on are listed, and with `scope` only its own.
        """
        try:
            start = None if since is None else milliseconds(since)
        except ValueError as error:
            raise BadQuery(f"since {error}") from None
        with self.lock:
            return self.current().stories(k, offset, sort, start, self._scope(scope), time.time_ns() // 1_000_000)

    def story(self, id: str, k: int = 10, *, offset: int = 0, scope: Id | None = None) -> StoryDetail:
        """The story with this `id` in `scope`, and its k newest documents after the first `offset`.

        Raises `UnknownDocument` if it has no live document.
        """
        with self.lock:
            story = self.current().story(str(id), k, offset, self._scope(scope), time.time_ns() // 1_000_000)
        *documents, earliest = self.with_texts([*story.documents, story.earliest])
        return msgspec.structs.replace(story, documents=documents, earliest=earliest)

    def weights(self, *terms: str) -> dict[str, Weight]:
        """Each term's df and IDF. Words that no document has as typed give the terms that they are tokenised to."""
        with self.lock:
            engine, weighting = self.current(), WEIGHTINGS[self.settings.weighting]

            def look_up(stored: Sequence[str]) -> list[Weight]:
                return [Weight(df, idf(weighting, engine.documents, df)) for df in engine.dfs(stored)]

            return weights_of_words(terms, self.settings, look_up)

    def __len__(self) -> int:
        with self.lock:
            return self.current().documents

    def __contains__(self, id: Id) -> bool:
        with self.lock:
            return self.current().has(str(id), None)

    def __iter__(self) -> Iterator[StoredDocument]:
        return self.documents()

    def _caught_up(self, end: int) -> int:
        self.refresh()
        with self.lock:
            if self.current().seq == end:
                raise SetupError("the text of a live document is missing from Redis; restore a backup")
            return self.current().seq

    def _scope(self, scope: Id | None) -> str | None:
        return None if scope is None else str(scope)

    def _where(self, where: Where) -> Where:
        """Refuses a field that is not kept. It would find nothing, as if no document had the value."""
        for name in where if isinstance(where, Mapping) else ():
            if name not in self.settings.keep:
                kept = ", ".join(self.settings.keep) or "none"
                raise BadQuery(f"`where` names {str(name)[:200]!r}, which is not among the kept fields ({kept})")
        return where

    def _check(self, id: Id | None, scope: Id | None, min_similarity: float) -> None:
        if not isinstance(min_similarity, int | float | np.number) or not 0 <= min_similarity <= 1:
            raise BadQuery("min_similarity must be a number from 0 to 1")
        if self.settings.scope and scope in (None, "") and id is None:
            raise BadQuery(f"this corpus is divided by {self.settings.scope}, so a query needs a scope")

    def _completed(self, engine: Engine, subject: Subject, text: str | None, title: str) -> list[Subject]:
        """The subject once for each completion of its last word, or just as it is where there is none."""
        count = 1 if text else self.settings.title_weight
        if not count or not (start := self._analyzer.unfinished_word(text or title)):
            return [subject]
        typed = next(iter(analyzed(self._analyzer, start, "").counts(0)), None)
        return engine.completed(subject, start, typed, count, in_title=not text) or [subject]

    def _subject(self, engine: Engine, text: str | None, id: Id | None, title: str, scope: Id | None) -> Subject:
        if (id is None) == (text is None and not title):
            raise BadQuery("give either a text or an id")
        if id is None:
            return engine.text_subject(analyzed(self._analyzer, text or "", title), self._scope(scope) or "")
        return engine.live_subject(str(id), self._scope(scope))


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


def _best_of(lists: Sequence[list[Match]], k: int, min_similarity: float) -> list[Match]:
    """Merges ranked lists, in which each document keeps its best place."""
    best: dict[str, Match] = {}
    for match in sorted(chain(*lists), key=lambda match: -(match.similarity if match.score is None else match.score)):
        if match.similarity >= min_similarity:
            best.setdefault(match.id, match)
    return list(best.values())[:k]


def _vector(engine: Engine, subject: Subject) -> dict[str, float]:
    return heaviest_first(np.array(list(subject.counts()), object), engine.weights(subject))


def _unit(vector: dict[str, float]) -> dict[str, float]:
    length = math.hypot(*vector.values())
    return {term: weight / length for term, weight in vector.items()}
