"""A replica that other threads query while it follows the journal."""

import time
from collections.abc import Callable

import numpy as np

from streamtfidf.compiled.strings import take
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.state.replica import Replica
from streamtfidf.text.batch import Batch
from streamtfidf.web.scores import HANDOVER_SECONDS
from streamtfidf.web.watched import Watched

RECENT = 5000  # changes further than this behind the head are applied without a search
ALWAYS_SEARCHED = 256  # of each page, so that duplicates still show while the replica cannot keep up
SLICE_SECONDS = 0.0015
FEWEST_ROWS, MOST_ROWS = 8, 2048


class SharedReplica(Replica):
    """Holds the corpus's lock for a millisecond or two at a time, and never while it talks to Redis."""

    def __init__(self, settings: Settings, journal: Journal, beat: Callable[[], None]) -> None:
        self.head = 0  # the journal's, as the caller last saw it
        self._beat = beat
        self._rows = 64
        super().__init__(settings, journal)

    def forget(self) -> None:
        self.replayed = False
        super().forget()
        self.corpus = Watched(self.engine)

    def take(self, batch: Batch) -> None:
        skipped = int(np.searchsorted(batch.rows["seq"], self.head - RECENT, "right"))
        if self.replayed:
            skipped = min(skipped, max(len(batch.rows) - ALWAYS_SEARCHED, 0))
        elif skipped:  # nobody is asking yet
            self.engine.apply(batch.with_rows(batch.rows[:skipped]))
            self.corpus.history.record(batch.rows[:skipped], self.engine.documents)
        start = 0 if self.replayed else skipped
        while start < len(batch.rows):
            end = min(start + self._rows, skipped if start < skipped else len(batch.rows))
            self._take_slice(_part(batch, start, end), search=start >= skipped)
            start = end

    def _take_slice(self, part: Batch, search: bool) -> None:
        with self.corpus.lock:
            began = time.thread_time()
            if search:
                self.corpus.stories.record(self.engine.answer(part))
            else:
                self.engine.apply(part)
            if self.replayed:
                # Both indexes keep up slice by slice, or the next query or search would pay for them all at once.
                self.engine.prepare()
                self.engine.ranking()
            now = time.time_ns() // 1_000_000 if self.replayed else 0
            self.corpus.history.record(part.rows, self.engine.documents, now)
            spent = time.thread_time() - began
        time.sleep(HANDOVER_SECONDS)
        fitting = int(len(part.rows) * SLICE_SECONDS / max(spent, 1e-6))
        if len(part.rows) == self._rows or spent > SLICE_SECONDS:
            self._rows = min(max(fitting, self._rows // 2, FEWEST_ROWS), 2 * self._rows, MOST_ROWS)
        self._beat()


def _part(batch: Batch, start: int, end: int) -> Batch:
    """Some rows of a decoded batch with only their own terms, as the engine looks up every term that it is given."""
    rows = batch.rows[start:end].copy()
    first = rows["start"][0]
    postings = batch.postings[first : rows["end"][-1]].copy()
    rows["start"] -= first
    rows["end"] -= first
    present = np.zeros(len(batch.terms.offsets), bool)
    present[postings["term"]] = True
    used, renumbered = np.flatnonzero(present), np.empty(len(present), np.uint32)
    renumbered[used] = np.arange(len(used))
    postings["term"] = renumbered[postings["term"]]
    return Batch(rows, postings, take(batch.terms, used), batch.labels)
