"""A corpus in memory that is a pure function of the journal. There is no snapshot: recovery is replay."""

import logging
from collections import deque
from collections.abc import Sequence

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.corpus.engine import Answers, Engine, Text
from streamtfidf.errors import Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state.entries import decode_entries
from streamtfidf.state.journal import Goal, Header, Journal, Page, Position
from streamtfidf.text.batch import ADDED, EXPIRED, NOTHING, Batch

PAGE_BYTES = 2 << 20
log = logging.getLogger(__name__)


class Replica:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self.settings = settings
        self.journal = journal
        self.replays = 0
        self.forget()

    def forget(self) -> None:
        """Starts again from nothing."""
        self.engine = Engine(self.settings)
        self._position = Position("", 0, "")
        self.replays += 1
        self._announcing = True  # until this replay has reached a goal
        self._mark, self._mark_token, self._floor = 0, "", 0
        self._removals: deque[tuple[Array, Array]] = deque()  # after the mark: at which seqs, and of which

    @property
    def seq(self) -> int:
        return self._position.seq

    @property
    def token(self) -> str:
        return self._position.token

    def texts(self, seqs: Sequence[int]) -> list[Text | None]:
        """Fetches documents' titles and texts from Redis. None where there is none. Any thread may call this."""
        return self.journal.texts(seqs, self._position)

    def step(self, goal: Goal, budget: int = 0) -> bool:
        """Applies the next entries, and says whether the goal is reached. Starts again if it cannot go on."""
        page = self.journal.read(self.seq, goal, budget or PAGE_BYTES)
        if not self._continues(page):
            log.warning("the journal was rolled back, flushed or compacted past seq %d; replaying it", self.seq)
            self.forget()
            return False
        self._position = self._position._replace(epoch=page.epoch)
        self._mark, self._mark_token, self._floor = page.mark, page.mark_token, page.floor
        while self._removals and self._removals[0][0][-1] <= page.mark:
            self._removals.popleft()
        if page.headers:
            batch = decode_entries(page.entries, self.settings)
            # The documents up to the floor may not fit in memory. Leaving them out does what compaction will do.
            rows = batch.rows
            cut = (rows["effect"] == ADDED) & (rows["seq"] <= page.floor)
            rows["effect"][cut] = np.where(rows["removes"][cut], EXPIRED, NOTHING)
            self.take(batch)
            self._passed(batch, page.headers[-1])
        reached = self.seq >= page.goal or not page.headers
        self._announcing = self._announcing and not reached and self.journal.announce_replay()
        return reached

    def peek(self) -> tuple[Batch, Header]:
        """The next entry, as it was appended."""
        page = self.journal.read(self.seq, "head", 1)
        if not (self._continues(page) and page.headers and page.mark <= self.seq):
            raise Unavailable("the journal changed during recovery")
        return decode_entries(page.entries, self.settings), page.headers[0]

    def take(self, batch: Batch) -> None:
        """Applies what was read. A reader that shares the engine between threads overrides this."""
        self.engine.apply(batch)

    def apply(self, batch: Batch, header: Header) -> None:
        """For the entry that comes next, which the caller already has."""
        self.engine.apply(batch)
        self._passed(batch, header)

    def answer(self, batch: Batch, header: Header) -> Answers:
        answers = self.engine.answer(batch)
        self._passed(batch, header)
        return answers

    def live_at(self, mark: int, mark_token: str) -> Array | None:
        """The sorted seqs of the documents that were live at the mark. None until this replica has passed that mark."""
        if mark_token != self._mark_token or self.seq < mark:
            return None
        removed = (removes[seqs > mark] for seqs, removes in self._removals)
        live = np.concatenate([self.engine.live_seqs(), *removed])
        return np.sort(live[live <= mark])

    def _continues(self, page: Page) -> bool:
        if page.token != self.token or page.floor < self._floor:
            return False
        # Behind the mark, documents and their removals are dropped. That adds up only within one pass.
        return not self.seq or page.mark_token == self._mark_token or self._mark <= page.mark <= self.seq

    def _passed(self, batch: Batch, header: Header) -> None:
        self._position = self._position._replace(seq=header.seq, token=header.token)
        self.engine.advance(header.seq)
        removing = batch.rows[(batch.rows["removes"] > 0) & (batch.rows["seq"] > self._mark)]
        if len(removing):
            self._removals.append((removing["seq"].copy(), removing["removes"].copy()))
