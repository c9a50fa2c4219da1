"""The half of the engine that changes a corpus: it plans, applies and answers batches, and keeps the indexes."""

import operator
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import msgspec
import numpy as np

from streamtfidf.compiled.ahead import compile_ahead
from streamtfidf.compiled.arrays import INT32, Array, fields, grown, zero_records
from streamtfidf.compiled.strings import Strings, pack, string_at
from streamtfidf.corpus import answers as answering
from streamtfidf.corpus.alerts import index
from streamtfidf.corpus.alerts.copies import Copies, caught_up_copies, fitted_copies, new_copies
from streamtfidf.corpus.alerts.search import new_search
from streamtfidf.corpus.answers import ANSWER, NO_ANSWERS, Answers, answer_rows, new_workspace, relate_rows
from streamtfidf.corpus.hits import NO_MATCHES
from streamtfidf.corpus.live import lookup, reclaim
from streamtfidf.corpus.live.lookup import Text
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.plan import POLICY, WASTEFUL, Counts, number_terms, plan_expiry, plan_rows, tally
from streamtfidf.corpus.live.store import apply_rows, new_store, with_room_for
from streamtfidf.corpus.nearest.related import Nearest, new_nearest, ready_for_related, ready_for_similar
from streamtfidf.corpus.nearest.search import Ranking
from streamtfidf.corpus.stories.index import StoryIndex
from streamtfidf.corpus.survey.searches import AlertIndexes
from streamtfidf.errors import StreamTfidfError
from streamtfidf.records.document import BACKFILL, KEEP_TEXT, PUT, Document
from streamtfidf.settings import Settings
from streamtfidf.text.batch import DELETED, ID, NO_STRINGS, NO_TIME, SCOPE, Batch, relabelled
from streamtfidf.text.weighting import WEIGHTINGS

P = ParamSpec("P")
T = TypeVar("T")
Guarded = TypeVar("Guarded", bound="Changes")
ReadTexts = Callable[[Sequence[int]], Sequence[Text | None]]  # from seqs to texts; None where there is none


def guarded(method: Callable[Concatenate[Guarded, P], T]) -> Callable[Concatenate[Guarded, P], T]:
    """Keeps the engine whole through any exception, such as Ctrl-C.

    The store changes only inside kernels, which cannot be interrupted, so it always holds some prefix of a batch.
    Indexes and work space may be left half grown, so the next call builds them again.
    """

    @wraps(method)
    def call(engine: Guarded, /, *arguments: P.args, **keywords: P.kwargs) -> T:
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


class Changes:
    """The store, and all that is derived from it. Private methods run only under the guard."""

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

    def expect_answers(self) -> None:
        """Says that `process` or `answer` will be called. On a first run, their kernel is then compiled meanwhile."""
        kernel, given = self._answering(np.zeros(0, INT32), NO_ANSWERS)
        compile_ahead(kernel, *given)

    @guarded
    def process(self, batch: Batch, now: int) -> Answers:
        """Expires, plans and answers at once, for a corpus that has no journal."""
        self.expire(now)
        numbers = self._plan(batch, now)
        self._plan_stories(batch, numbers)
        return self._answer(batch, numbers)

    @guarded
    def reserve(self, batches: Sequence[Batch]) -> None:
        """Makes room for the next batch, and for the later ones while the window holds them, to save growing often."""
        ends = self.documents + np.cumsum([len(batch.rows) for batch in batches])
        fitting = int(np.count_nonzero(ends <= self.settings.window)) if self.settings.window else len(batches)
        self.store, self._fitted = with_room_for(self.store, batches[: max(fitting, 1)]), False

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
            elif document.action == BACKFILL and not self._seqs_of(*name):  # It replaces nothing.
                texts.setdefault(name, document.text)
            filled.append(document)
        return filled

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
        self._copies, self._fitted = new_copies(self.settings), False
        self._stories = StoryIndex(self.settings)
        self._packing = reclaim.prepare(self.store)
        self._finish_packing()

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
        self._fitted = False  # whether the indexes behind alerts have room for all that the store has room for
        self._interrupted = False

    def _finish_packing(self) -> None:
        if self._packing:
            reclaim.finish(self._packing)
            self.store, self.reclaims = self._packing.store, self.reclaims + 1
            self._packing = None

    @guarded
    def _seqs_of(self, id: str, scope: str | None) -> list[int]:
        slot = lookup.find_slot(self.store, id, scope)
        return [int(self.store.documents["seq"][slot])] if slot >= 0 else []

    def _numbers(self, batch: Batch) -> Array:
        """Makes room for a batch, and numbers its terms. The numbers hold until the next call."""
        numbers = np.empty(len(batch.terms.offsets) - 1, INT32)
        while obstacle := number_terms(self.store, batch, numbers):
            if obstacle == WASTEFUL:
                self.reclaim()
            else:
                self.reserve([batch])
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
        rows, weights = zero_records(len(batch.rows), ANSWER), np.empty(len(batch.postings))
        answers = Answers(batch, rows, weights, NO_MATCHES, NO_STRINGS)
        if not self._fitted:
            self._index = index.fitted(self._index, self.store)
            self._copies, self._fitted = fitted_copies(self._copies, self.store), True
        progress = self.work.progress
        progress.row = progress.deletes = progress.surges = 0
        while pause := self._answer_rows(numbers, answers):
            if pause == answering.INDEX_FULL:
                self._index = index.with_more_room(self._index, self.store)
            elif pause == answering.MATCHES_FULL:
                self._enlarge_matches()
        batch = Batch(batch.rows, batch.postings, batch.terms, batch.labels, NO_STRINGS, batch.sketch)
        named = self._with_deleted_names(batch) if progress.deletes else batch
        surges = self._surges(answers) if progress.surges else NO_STRINGS
        return Answers(named, rows, weights, self.work.matches.emptied(), surges)

    def _surges(self, answers: Answers) -> Strings:
        """Describes the surges that the rows just applied begin, and points their answers to them."""
        beginning = answers.batch.rows["surge_count"].nonzero()[0]
        answers.rows["surge"][beginning] = np.arange(len(beginning))
        return pack(list(map(msgspec.msgpack.encode, self._stories.surges(self.store, answers.batch.rows))))

    def _answer_rows(self, numbers: Array, answers: Answers) -> int:
        if self.settings.related:
            self.prepare_related()
        kernel, given = self._answering(numbers, answers)
        return kernel(*given)

    def _answering(self, numbers: Array, answers: Answers) -> tuple[Callable[..., int], tuple[object, ...]]:
        """The kernel that answers under these settings, and its arguments."""
        given = self.store, self._index, self._search, self._copies, self.work, numbers, answers
        return (relate_rows, (*given, self._nearest)) if self.settings.related else (answer_rows, given)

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
