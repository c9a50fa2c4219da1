"""The only way into the engine. `scan`, the worker, the library and HTTP import nothing else from this folder."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array, fields, grown
from streamtfidf.compiled.strings import ABSENT, Strings, intern_each, pack, string_at
from streamtfidf.corpus import answers as answering
from streamtfidf.corpus import queries
from streamtfidf.corpus.alerts import index
from streamtfidf.corpus.alerts.copies import Copies, caught_up_copies, fitted_copies, new_copies
from streamtfidf.corpus.alerts.groups import find_groups
from streamtfidf.corpus.alerts.search import new_search
from streamtfidf.corpus.answers import ANSWER, Answers, Workspace, answer_rows, new_workspace, relate_rows
from streamtfidf.corpus.differences import differences
from streamtfidf.corpus.events import TYPES, Encoder
from streamtfidf.corpus.hits import NO_MATCHES, TOP_TERMS
from streamtfidf.corpus.live import lookup, reclaim
from streamtfidf.corpus.live.lookup import Text, datetime_of
from streamtfidf.corpus.live.names import NONE, SEVERAL
from streamtfidf.corpus.live.plan import POLICY, Counts, plan_expiry, plan_rows, tally
from streamtfidf.corpus.live.store import COPIED, apply_rows, new_store, with_room_for
from streamtfidf.corpus.nearest.completion import completions
from streamtfidf.corpus.nearest.related import Nearest, new_nearest, ready_for_related, ready_for_similar
from streamtfidf.corpus.nearest.search import Ranking
from streamtfidf.corpus.queries import Subject
from streamtfidf.corpus.scoring import MAX_K
from streamtfidf.corpus.stories.index import StoryIndex
from streamtfidf.corpus.survey.groups import Order
from streamtfidf.corpus.survey.history import Point, SpanName
from streamtfidf.corpus.survey.rising import RisingTerm
from streamtfidf.corpus.survey.searches import AlertIndexes
from streamtfidf.corpus.survey.survey import Group, Survey
from streamtfidf.corpus.vectors import hashed_index, hashed_vector, weigh
from streamtfidf.errors import BadQuery, StreamTfidfError, UnknownDocument
from streamtfidf.records.document import KEEP_TEXT, PUT, Document
from streamtfidf.records.kept import conditions
from streamtfidf.records.match import Match, Relation, StoredDocument
from streamtfidf.records.story import Story, StoryDetail
from streamtfidf.settings import Settings
from streamtfidf.text.batch import DELETED, ID, NO_STRINGS, NO_TIME, SCOPE, Batch, relabelled
from streamtfidf.text.weighting import WEIGHTINGS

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

P = ParamSpec("P")
T = TypeVar("T")
ReadTexts = Callable[[Sequence[int]], Sequence[Text | None]]  # from seqs to texts; None where there is none
Where = Mapping[str, Any] | None


def guarded(method: Callable[Concatenate["Engine", P], T]) -> Callable[Concatenate["Engine", P], T]:
    """Keeps the engine whole through any exception, such as Ctrl-C.

    The store changes only inside kernels, which cannot be interrupted, so it always holds some prefix of a batch.
    Indexes and work space may be left half grown, so the next call builds them again.
    """

    @wraps(method)
    def call(engine: "Engine", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            if engine._interrupted:
                engine._recover()
            return method(engine, *arguments, **keywords)
        except StreamTfidfError:  # a refusal, which is only ever raised with everything in order
            raise
        except BaseException:
            engine._interrupted = True
            raise

    return call


def checked_k(k: int) -> int:
    """A plain int, whatever kind of whole number was given."""
    if not isinstance(k, int | np.integer) or isinstance(k, bool) or not 1 <= k <= MAX_K:
        raise BadQuery(f"k must be a whole number from 1 to {MAX_K}")
    return int(k)


class Engine:
    """A corpus and its indexes. It serves one thread at a time, and does no I/O.

    Times are milliseconds since 1970, and come from the caller. With `holds_texts`, the engine keeps documents' texts
    in memory; a worker's are in Redis instead.
    """

    _index: index.Index
    _copies: Copies
    _stories: StoryIndex
    _nearest: Nearest

    def __init__(self, settings: Settings, holds_texts: bool = False) -> None:
        self.settings = settings
        self.store = new_store(WEIGHTINGS[settings.weighting], holds_texts)
        self._policy = fields(POLICY, window=settings.window, global_ids=settings.ids == "global")
        self._packing: reclaim.Packing | None = None
        self.reclaims = 0  # how often slots have been renumbered
        self._recover()

    @property
    def seq(self) -> int:
        return int(self.store.state.seq)

    @property
    def documents(self) -> int:
        return int(self.store.state.live)

    @property
    def terms(self) -> int:
        return int(self.store.state.terms)

    @property
    def ingested(self) -> int:
        """The latest time at which a document was added."""
        return int(self.store.state.ingested)

    # Changes

    @guarded
    def process(self, batch: Batch, now: int) -> Answers:
        """Expires, plans and answers at once, for a corpus that has no journal."""
        self.expire(now)
        numbers = self._plan(batch, now)
        self._plan_stories(batch, numbers)
        return self._answer(batch, numbers)

    def expire(self, now: int) -> None:
        while expiry := self.plan_expiry(now):
            self.apply(expiry)

    def plan_expiry(self, now: int) -> Batch | None:
        """Some of what must leave before anything arrives at `now`, or None."""
        cutoff = now - round(self.settings.max_age * 1000) if self.settings.max_age else NO_TIME
        return plan_expiry(self.store, self.settings.window, cutoff)

    @guarded
    def plan(self, batch: Batch, now: int, budget: int) -> tuple[Batch, Counts]:
        """Plans the first rows of a batch, at least one, stopping once they change the df of `budget` terms."""
        numbers = self._plan(batch, now)
        planned, counts = self._tally(batch, numbers, budget)
        self._plan_stories(planned, numbers)
        return planned, counts

    @guarded
    def with_stories(self, history: Batch) -> Batch:
        """For the next rows of a corpus that is being built again, which only add: the same rows with new sketches.

        A row keeps its story, or is given one if it has none. No surge begins.
        """
        history = history._replace(sketch=np.zeros(len(history.postings), np.uint8))
        numbers = self._numbers(history)
        self._stories.plan(self.store, history, numbers, history=True)
        return history

    @guarded
    def tally(self, expiry: Batch, budget: int) -> tuple[Batch, Counts]:
        """Like `plan`, for what `plan_expiry` gave."""
        return self._tally(expiry, self._numbers(expiry), budget)

    @guarded
    def apply(self, batch: Batch) -> None:
        """Makes planned changes without answering. Rows at or below the current `seq` are passed over."""
        numbers = self._numbers(batch)
        apply_rows(self.store, batch, numbers)

    @guarded
    def answer(self, batch: Batch) -> Answers:
        """Makes planned changes one by one, weighing and searching after each."""
        return self._answer(batch, self._numbers(batch))

    @guarded
    def load(self, batch: Batch) -> None:
        """Plans and makes changes without answering, for a corpus that has no journal and no `max_age`."""
        numbers = self._plan(batch, 0)
        apply_rows(self.store, batch, numbers)

    def advance(self, seq: int, ingested: int = 0) -> None:
        """Passes numbers that no change took, and a time of ingest that no live document has."""
        self.store.state.seq = max(seq, self.seq)
        self.store.state.ingested = max(ingested, self.ingested)

    def with_stored_texts(self, documents: Sequence[Document], read_texts: ReadTexts) -> Sequence[Document]:
        """Gives each document whose source left out an unchanged text that text, from an earlier one or the corpus."""
        if all(document.action != KEEP_TEXT for document in documents):
            return documents
        filled, texts = [], dict[tuple[str, str | None], str]()
        for document in documents:
            name = document.id, None if self._policy.global_ids else document.scope
            if document.action == KEEP_TEXT:
                if name not in texts:
                    stored = read_texts(self._seqs_of(*name))
                    texts[name] = stored[0][1] if stored and stored[0] else ""
                document = msgspec.structs.replace(document, text=texts[name])  # the plan checks its digest
            elif document.action == PUT:
                texts[name] = document.text
            filled.append(document)
        return filled

    # Upkeep

    @guarded
    def prepare(self) -> None:
        """Brings the indexes that `plan` and `answer` use up to date, so that the next call is quick."""
        self.alert_indexes()
        if self.settings.related:
            self.prepare_related()
        if self.settings.stories:
            self._stories.prepare(self.store)

    @guarded
    def prepare_related(self) -> None:
        """Brings the index behind `related` up to date. Its first use builds it."""
        self._nearest = ready_for_related(self._nearest, self.store)

    @guarded
    def alert_indexes(self) -> AlertIndexes:
        """The indexes that alerts use, brought up to date."""
        self._index = index.caught_up(self._index, self.store)
        self._copies = caught_up_copies(self._copies, self.store)
        return AlertIndexes(self._index, self._search, self._copies)

    @guarded
    def ranking(self) -> Ranking:
        """The index behind `similar`, brought up to date."""
        self._nearest = ready_for_similar(self._nearest, self.store)
        return self._nearest.ranking

    @guarded
    def reclaim(self) -> None:
        """Gives back the space of removed documents now. The engine also does so by itself."""
        self._index, self._nearest = index.new_index(self.settings.threshold), new_nearest(self.settings.rank)
        self._copies = new_copies(self.settings)
        self._stories = StoryIndex(self.settings)
        self._packing = reclaim.prepare(self.store)
        self._finish_packing()

    # Reading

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

    # Queries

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

    # The rest is private, and runs only under the guard.

    def _recover(self) -> None:
        """Finishes packing the store, if that was begun, and starts again with all that is derived from it."""
        self._finish_packing()
        terms = self.store.terms[: self.store.vocabulary.state.size]
        terms["query"], terms["query_count"] = 0, 0
        self.work = new_workspace(self.settings)
        self._index, self._search = index.new_index(self.settings.threshold), new_search(self.settings.threshold)
        self._copies = new_copies(self.settings)
        self._nearest = new_nearest(self.settings.rank)
        self._stories = StoryIndex(self.settings)
        self._deltas = np.zeros(0, np.int32)
        self._interrupted = False

    def _finish_packing(self) -> None:
        if self._packing:
            reclaim.finish(self._packing)
            self.store, self.reclaims = self._packing.store, self.reclaims + 1
            self._packing = None

    def _slot(self, id: str, scope: str | None) -> int:
        slot = lookup.find_slot(self.store, id, scope)
        if slot == NONE:
            raise UnknownDocument(f"no live document has the id {id[:200]!r}")
        if slot == SEVERAL:
            raise BadQuery(f"documents of several scopes have the id {id[:200]!r}, so give the scope")
        return slot

    @guarded
    def _seqs_of(self, id: str, scope: str | None) -> list[int]:
        slot = lookup.find_slot(self.store, id, scope)
        return [int(self.store.documents["seq"][slot])] if slot >= 0 else []

    def _slots_with_texts(self, seqs: Sequence[int]) -> Array:
        return lookup.slots_with_texts(self.store, np.array(seqs, np.int64))

    @guarded
    def _batch_after(self, seq: int, size: int) -> Batch | None:
        slots = lookup.slots_after(self.store, seq, size)
        return lookup.as_batch(self.store, lookup.fitting(self.store, slots))[0] if len(slots) else None

    def _numbers(self, batch: Batch) -> Array:
        """Makes room for a batch, and numbers its terms. The numbers hold until the next call."""
        if reclaim.is_wasteful(self.store):
            self.reclaim()
        self.store = with_room_for(self.store, batch)
        numbers = np.empty(len(batch.terms.offsets) - 1, np.int32)
        intern_each(self.store.vocabulary, batch.terms, numbers)
        return numbers

    def _plan(self, batch: Batch, now: int) -> Array:
        numbers = self._numbers(batch)
        plan_rows(self.store, batch, self._policy, operator.index(now))
        return numbers

    def _plan_stories(self, planned: Batch, numbers: Array) -> None:
        if self.settings.stories:
            self._stories.plan(self.store, planned, numbers)

    def _tally(self, batch: Batch, numbers: Array, budget: int) -> tuple[Batch, Counts]:
        self._deltas = grown(self._deltas, 0, len(self.store.terms))
        return tally(self.store, batch, numbers, operator.index(budget), self._deltas)

    def _answer(self, batch: Batch, numbers: Array) -> Answers:
        answers = Answers(batch, np.zeros(len(batch.rows), ANSWER), np.empty(len(batch.postings)), NO_MATCHES)
        self._index = index.fitted(self._index, self.store)
        self._copies = fitted_copies(self._copies, self.store)
        progress = self.work.progress
        progress.row = progress.deletes = 0
        while pause := self._answer_rows(numbers, answers):
            if pause == answering.INDEX_FULL:
                self._index = index.with_more_room(self._index, self.store)
            elif pause == answering.MATCHES_FULL:
                self._enlarge_matches()
        batch = Batch(batch.rows, batch.postings, batch.terms, batch.labels, NO_STRINGS, batch.sketch)
        named = self._with_deleted_names(batch) if progress.deletes else batch
        return Answers(named, answers.rows, answers.weights, self.work.matches.emptied(), self._surges(answers))

    def _surges(self, answers: Answers) -> Strings:
        """Describes the surges that the rows just applied begin, and points their answers to them."""
        beginning = answers.batch.rows["surge_count"].nonzero()[0]
        if not len(beginning):
            return NO_STRINGS
        answers.rows["surge"][beginning] = np.arange(len(beginning))
        return pack(list(map(msgspec.msgpack.encode, self._stories.surges(self.store, answers.batch.rows))))

    def _answer_rows(self, numbers: Array, answers: Answers) -> int:
        if self.settings.related:
            self.prepare_related()
        given = self.store, self._index, self._search, self._copies, self.work, numbers, answers
        return relate_rows(*given, self._nearest) if self.settings.related else answer_rows(*given)

    def _found(self, find: Callable[[Workspace], bool], where: Where) -> list[Match]:
        """Runs a query's kernel until its matches fit."""
        query = self.work.query._replace(where=pack(conditions(where or {})))
        while not find(self.work._replace(query=query)):
            self._enlarge_matches()
        matches = self.work.matches.emptied()
        return matches.built(0, len(matches.records))

    def _enlarge_matches(self) -> None:
        self.work = self.work._replace(matches=self.work.matches.enlarged())

    def _with_deleted_names(self, batch: Batch) -> Batch:
        """A delete may give only a key, or no scope. Its event must name the document that it removed."""
        rows = np.flatnonzero((batch.rows["effect"] == DELETED) & (batch.rows["removed_slot"] != NONE))
        removed = self.store.documents[batch.rows["removed_slot"][rows]][["id", "scope"]].tolist()
        names = self.store.names.table
        changes = {
            row: {ID: string_at(names, id), SCOPE: string_at(names, scope)}
            for row, (id, scope) in zip(rows.tolist(), removed, strict=True)
        }
        return relabelled(batch, changes)
