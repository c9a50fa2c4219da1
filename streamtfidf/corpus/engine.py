"""The corpus and its indexes behind one door. `scan`, the worker, the library and HTTP all go through here."""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import PADDING, Array, fields, grown
from streamtfidf.compiled.strings import Strings, intern_each, take
from streamtfidf.corpus.alerts import index
from streamtfidf.corpus.alerts.search import new_search
from streamtfidf.corpus.answers import (
    ANSWER,
    INDEX_FULL,
    PROGRESS,
    TEXT_FULL,
    TOP_TERMS,
    Answers,
    Workspace,
    answer_rows,
    relate_row,
)
from streamtfidf.corpus.arena import enlarged
from streamtfidf.corpus.live.plan import Tally, plan_expiry, plan_rows, tally_rows
from streamtfidf.corpus.live.reclaim import is_wasteful, reclaimed
from streamtfidf.corpus.live.store import apply_rows, new_store, with_room_for
from streamtfidf.corpus.nearest import search as ranking
from streamtfidf.corpus.scoring import HIT, new_query
from streamtfidf.records.document import MAX_DISTINCT_TERMS
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, NO_TIME, Batch
from streamtfidf.text.weighting import WEIGHTINGS

MAX_K = 1000


class Counts(NamedTuple):
    """The counts that a plan leads to."""

    changed: Strings  # the terms whose df it changes
    dfs: Array
    documents: int
    terms_before: int
    terms: int
    seq: int


class Engine:
    """Serves one thread at a time. Times are milliseconds since 1970, and come from the caller."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = new_store(WEIGHTINGS[settings.weighting])
        within = math.ceil(settings.match_within * 1000)
        progress = fields(PROGRESS, max_matches=settings.max_matches, within=within, relates=settings.related > 0)
        scratch = np.zeros(MAX_K + 1, HIT), np.empty(MAX_DISTINCT_TERMS), np.empty(TOP_TERMS, int)
        self.work = Workspace(progress, new_query(), *scratch)
        self._index = index.new_index()
        self._ranking: ranking.Ranking | None = None
        self._search = new_search(settings.threshold)
        self._deltas = np.zeros(0, np.int32)
        self._text = np.zeros(1 << 16, np.uint8)

    @property
    def seq(self) -> int:
        return int(self.store.state.seq)

    @property
    def documents(self) -> int:
        return int(self.store.state.live)

    @property
    def terms(self) -> int:
        return int(self.store.state.terms)

    def process(self, batch: Batch, now: int) -> Answers:
        """Expires, plans and answers at once, for a corpus that has no journal."""
        self.expire(now)
        return self._answer(batch, self._plan(batch, now))

    def expire(self, now: int) -> None:
        while expiry := self.plan_expiry(now):
            self.apply(expiry)

    def plan_expiry(self, now: int) -> Batch | None:
        """Some of what must leave before anything arrives at `now`, or None."""
        cutoff = now - round(self.settings.max_age * 1000) if self.settings.max_age else NO_TIME
        return plan_expiry(self.store, self.settings.window, cutoff)

    def plan(self, batch: Batch, now: int, budget: int) -> tuple[Batch, Counts]:
        """Plans the first rows of a batch, at least one, stopping once they change the df of `budget` terms."""
        return self._tally(batch, self._plan(batch, now), budget)

    def tally(self, expiry: Batch, budget: int) -> tuple[Batch, Counts]:
        """Like `plan`, for what `plan_expiry` gave."""
        return self._tally(expiry, self._numbers(expiry), budget)

    def apply(self, batch: Batch) -> None:
        """Makes planned changes without answering. Rows at or below the current `seq` are passed over."""
        numbers = self._numbers(batch)
        apply_rows(self.store, batch, numbers)

    def answer(self, batch: Batch) -> Answers:
        """Makes planned changes one by one, weighing and searching after each."""
        return self._answer(batch, self._numbers(batch))

    def advance(self, seq: int) -> None:
        """Passes numbers that no change took."""
        self.store.state.seq = max(seq, self.seq)

    def prepare(self) -> None:
        """Brings the indexes that `answer` uses up to date, so that the next call is quick."""
        self._index = index.caught_up(self._index, self.store)
        if self.settings.related:
            self.ranking()

    def ranking(self) -> ranking.Ranking:
        self._ranking = ranking.caught_up(self._ranking or ranking.new_ranking(), self.store)
        return self._ranking

    def live_seqs(self) -> Array:
        documents = self.store.documents[: self.store.state.slots]
        return np.asarray(documents["seq"][documents["live"]])

    def _numbers(self, batch: Batch) -> Array:
        """Makes room for a batch, and numbers its terms. The numbers hold until the next call."""
        if is_wasteful(self.store):
            self._index, self._ranking = index.emptied(self._index), None
            self.store = reclaimed(self.store)
        self.store = with_room_for(self.store, batch)
        numbers = np.empty(len(batch.terms.offsets) - 1, np.int32)
        intern_each(self.store.vocabulary, batch.terms, numbers)
        return numbers

    def _plan(self, batch: Batch, now: int) -> Array:
        numbers = self._numbers(batch)
        plan_rows(self.store, batch, self.settings.window, now)
        return numbers

    def _tally(self, batch: Batch, numbers: Array, budget: int) -> tuple[Batch, Counts]:
        store = self.store
        self._deltas = grown(self._deltas, 0, len(store.terms))
        tally = Tally(self._deltas, np.empty(budget + 2 * MAX_DISTINCT_TERMS + 1, np.int64))
        taken, count = tally_rows(store, batch, numbers, budget, tally)
        touched, rows = tally.touched[:count], batch.rows[:taken]
        deltas = tally.deltas[touched] >> 1
        tally.deltas[touched] = 0
        touched, deltas = touched[deltas != 0], deltas[deltas != 0]
        before = store.terms["df"][touched]
        after = before + deltas
        return batch.with_rows(rows), Counts(
            take(store.vocabulary, touched),
            after,
            self.documents + int(np.count_nonzero(rows["effect"] == ADDED) - np.count_nonzero(rows["removes"])),
            self.terms,
            self.terms + int(np.count_nonzero(after) - np.count_nonzero(before)),
            int(rows["seq"].max(initial=self.seq + 1)),
        )

    def _answer(self, batch: Batch, numbers: Array) -> Answers:
        rows, weights = np.zeros(len(batch.rows), ANSWER), np.empty(len(batch.postings))
        self._index = index.fitted(self._index, self.store)
        work, related = self.work, self.settings.related
        work.progress.row = work.progress.text = 0
        answers = Answers(batch, rows, weights, self._text)
        while pause := answer_rows(self.store, self._index, self._search, work, numbers, answers):
            if pause == INDEX_FULL:
                self._index = self._index._replace(arena=enlarged(self._index.arena))
            elif pause == TEXT_FULL:
                answers = self._with_more_text(answers)
            else:  # ranking is a kernel of its own, so that only those who use it wait for it to compile
                while relate_row(self.store, self.ranking(), work, numbers, answers, related):
                    answers = self._with_more_text(answers)
        return Answers(batch, rows, weights, self._text[: work.progress.text + PADDING].copy())

    def _with_more_text(self, answers: Answers) -> Answers:
        self._text = grown(self._text, self.work.progress.text, len(self._text) + 1)
        return answers._replace(text=self._text)
