"""The only way into the engine. `scan`, the worker, the library and HTTP import nothing else from this folder."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import ABSENT, pack
from streamtfidf.corpus import queries
from streamtfidf.corpus.alerts.groups import find_groups
from streamtfidf.corpus.answers import Answers, Workspace
from streamtfidf.corpus.changes import Changes, ReadTexts, guarded
from streamtfidf.corpus.differences import differences
from streamtfidf.corpus.events import TYPES, Encoder
from streamtfidf.corpus.hits import TOP_TERMS
from streamtfidf.corpus.live import lookup
from streamtfidf.corpus.live.lookup import Text, datetime_of
from streamtfidf.corpus.live.names import NONE, SEVERAL
from streamtfidf.corpus.live.plan import Counts
from streamtfidf.corpus.live.store import COPIED
from streamtfidf.corpus.nearest.completion import completions
from streamtfidf.corpus.queries import Subject
from streamtfidf.corpus.scoring import MAX_K
from streamtfidf.corpus.survey.groups import Order
from streamtfidf.corpus.survey.history import Point, SpanName
from streamtfidf.corpus.survey.rising import RisingTerm
from streamtfidf.corpus.survey.survey import Group, Survey
from streamtfidf.corpus.vectors import hashed_index, hashed_vector, weigh
from streamtfidf.errors import BadQuery, UnknownDocument
from streamtfidf.records.kept import conditions
from streamtfidf.records.match import Match, Relation, StoredDocument
from streamtfidf.records.story import Story, StoryDetail
from streamtfidf.text.batch import Batch

__all__ = [
    "COPIED",
    "MAX_K",
    "TOP_TERMS",
    "TYPES",
    "Answers",
    "Counts",
    "Encoder",
    "Engine",
    "Group",
    "Order",
    "Point",
    "ReadTexts",
    "RisingTerm",
    "SpanName",
    "Subject",
    "Survey",
    "Text",
    "checked_k",
    "datetime_of",
    "hashed_index",
    "hashed_vector",
    "weigh",
]

Where = Mapping[str, Any] | None


def checked_k(k: int) -> int:
    """A plain int, whatever kind of whole number was given."""
    if not isinstance(k, int | np.integer) or isinstance(k, bool) or not 1 <= k <= MAX_K:
        raise BadQuery(f"k must be a whole number from 1 to {MAX_K}")
    return int(k)


class Engine(Changes):
    """A corpus and its indexes. It serves one thread at a time, and does no I/O.

    Times are milliseconds since 1970, and come from the caller. With `holds_texts`, the engine keeps documents' texts
    in memory; a worker's are in Redis instead. The methods that change the corpus are in `Changes`.
    """

    def live_seqs(self) -> Array:
        documents = self.store.documents[: self.store.state.slots]
        return np.asarray(documents["seq"][documents["live"]])

    @guarded
    def has(self, id: str, scope: str | None) -> bool:
        return lookup.find_slot(self.store, id, scope) != NONE

    @guarded
    def document(self, id: str, scope: str | None) -> StoredDocument:
        """A live document, without its text. Without a scope, only one live document may have the id."""
        return lookup.described(self.store, np.array([self._slot(id, scope)]))[0]

    @guarded
    def documents_after(self, seq: int, k: int, scope: str | None, where: Where) -> list[StoredDocument]:
        """The first k live documents whose latest change came after a seq, without their texts."""
        narrowed = lookup.scope_number(self.store, scope), pack(conditions(where or {}))
        return lookup.described(
            self.store, lookup.slots_after(self.store, operator.index(seq), checked_k(k), *narrowed)
        )

    @guarded
    def has_texts(self, seqs: Sequence[int]) -> list[bool]:
        """Whether each seq is that of a live document whose text is stored, here or in Redis."""
        return list((self._slots_with_texts(seqs) != NONE).tolist())

    @guarded
    def texts(self, seqs: Sequence[int]) -> list[Text | None]:
        """The `ReadTexts` of an engine that holds texts."""
        slots = self._slots_with_texts(seqs) if self.store.state.holds_texts else np.full(len(seqs), NONE)
        texts = iter(lookup.held_texts(self.store, slots[slots != NONE]))
        return [None if slot == NONE else next(texts) for slot in slots.tolist()]

    @guarded
    def scopes(self) -> dict[str, int]:
        """The number of live documents in each scope. Those without one count under the empty string."""
        return lookup.scope_sizes(self.store)

    def batches(self, size: int = 4000) -> Iterator[Batch]:
        """Planned rows that would build the live corpus again. The corpus must not change meanwhile."""
        seq = 0
        while (batch := self._batch_after(seq, size)) is not None:
            seq = int(batch.rows["seq"][-1])
            yield batch

    @guarded
    def groups(self, progress: Callable[[int], object]) -> Array:
        """For each document in order of arrival, the place of the first one that a chain of matches connects it to.

        No document may have been removed or replaced. `progress` gets how many have been compared.
        """
        self.alert_indexes()
        return find_groups(self.store, self._index, self._search, self._copies, self.work, progress)

    @guarded
    def dfs(self, terms: Sequence[str]) -> list[int]:
        numbers = lookup.numbers_of(self.store.vocabulary, terms).tolist()
        return [0 if number == ABSENT else int(self.store.terms["df"][number]) for number in numbers]

    @guarded
    def text_subject(self, batch: Batch, scope: str) -> Subject:
        """What a query about the one row of a batch is about."""
        return queries.text_subject(self.store, batch, scope)

    @guarded
    def live_subject(self, id: str, scope: str | None) -> Subject:
        """What a query about a live document is about. It finds the document as `document` does."""
        return queries.live_subject(self.store, self._slot(id, scope))

    @guarded
    def weights(self, subject: Subject) -> Array:
        """As they would be published, under the IDF of this moment. A term that no document has counts with df 0."""
        weights = np.empty(len(subject.postings))
        queries.weigh_subject(self.store, self.work.query, subject, weights)
        return weights

    def differences(self, new: Subject, old: Subject) -> tuple[Relation, list[str], list[str]]:
        """The relation of one subject to another, and the heaviest terms that it adds and removes."""
        ours, theirs = new.counts(), old.counts()
        terms = list(ours | theirs)
        return differences(self.store, ours, theirs, dict(zip(terms, self.dfs(terms), strict=True)), TOP_TERMS)

    @guarded
    def similar(self, subject: Subject, k: int, where: Where = None) -> list[Match]:
        """The k most similar other documents of its scope, among those whose kept fields equal `where`."""
        k, weights = checked_k(k), np.empty(len(subject.postings))
        ranking = self.ranking()
        return self._found(lambda work: queries.find_similar(self.store, ranking, work, subject, k, weights), where)

    @guarded
    def related(self, subject: Subject, k: int, where: Where = None, min_similarity: float = 0.0) -> list[Match]:
        """Like `similar`, in the order of the `rank` setting."""
        asked = subject, checked_k(k), float(min_similarity), np.empty(len(subject.postings))
        self.prepare_related()
        return self._found(lambda work: queries.find_related(self.store, self._nearest, work, *asked), where)

    @guarded
    def score_parts(self, subject: Subject, live: Subject) -> dict[str, float]:
        """What adds up to the score that `related` gives a live document, under `--rank likely`."""
        return queries.explained_score(self.store, self.work.query, self._nearest.recent.trigrams, subject, live.slot)

    @guarded
    def completed(self, subject: Subject, start: str, typed: str | None, count: int, in_title: bool) -> list[Subject]:
        """A text once for each completion of its last word, `start`, which as it stands gave the term `typed`."""
        terms = completions(self.store, self.ranking, subject.scope, start, typed, bool(self.settings.stem))
        return [queries.completed(self.store, subject, typed, term, count, in_title) for term in terms]

    @guarded
    def stories(self, k: int, offset: int, sort: str, since: int | None, scope: str | None, now: int) -> list[Story]:
        """A page of the stories that have gained a document since a time."""
        return self._stories.stories(self.store, checked_k(k), offset, sort, since, scope, now)

    @guarded
    def story(self, id: str, k: int, offset: int, scope: str | None, now: int) -> StoryDetail:
        """A story with a page of its documents, without their texts."""
        return self._stories.story(self.store, id, checked_k(k), offset, scope, now)

    @guarded
    def story_sizes(self, ids: Sequence[str]) -> list[int]:
        """How many live documents each story has. Even without ids, it brings the index of stories up to date."""
        return self._stories.sizes(self.store, ids)

    def _slot(self, id: str, scope: str | None) -> int:
        slot = lookup.find_slot(self.store, id, scope)
        if slot == NONE:
            raise UnknownDocument(f"no live document has the id {id[:200]!r}")
        if slot == SEVERAL:
            raise BadQuery(f"documents of several scopes have the id {id[:200]!r}, so give the scope")
        return slot

    def _slots_with_texts(self, seqs: Sequence[int]) -> Array:
        return lookup.slots_with_texts(self.store, np.array(seqs, np.int64))

    @guarded
    def _batch_after(self, seq: int, size: int) -> Batch | None:
        slots = lookup.slots_after(self.store, seq, size)
        return lookup.as_batch(self.store, lookup.fitting(self.store, slots))[0] if len(slots) else None

    def _found(self, find: Callable[[Workspace], bool], where: Where) -> list[Match]:
        """Runs a query's kernel until its matches fit."""
        query = self.work.query._replace(where=pack(conditions(where or {})))
        while not find(self.work._replace(query=query)):
            self._enlarge_matches()
        matches = self.work.matches.emptied()
        return matches.built(0, len(matches.records))
