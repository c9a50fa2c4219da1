"""A replica that other threads query while it follows the journal."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from streamtfidf.corpus.engine import Engine, Text
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.state.replica import Replica
from streamtfidf.text.batch import Batch, selected
from streamtfidf.web.served import HANDOVER_SECONDS, SLICE_SECONDS, Served

FEWEST_ROWS, MOST_ROWS = 8, 2048


class SharedReplica(Replica):
    """Once `replayed` is set, it holds the corpus's lock for a millisecond or two at a time, and never over Redis."""

    def __init__(self, settings: Settings, journal: Journal, beat: Callable[[], None]) -> None:
        self._beat, self._rows = beat, 64
        super().__init__(settings, journal)

    def forget(self) -> None:
        self.replayed = False
        super().forget()
        self.corpus = Served(self.engine, partial(self._texts_for, self.engine))

    def _texts_for(self, engine: Engine, seqs: Sequence[int]) -> list[Text | None]:
        """A request can outlast its engine, and after a new replay its seqs may mean other documents."""
        texts = self.texts(seqs)
        return texts if engine is self.engine else [None] * len(seqs)

    def take(self, batch: Batch) -> None:
        if not self.replayed:
            self.engine.apply(batch)
            self.corpus.survey.record(batch)
            return
        start = 0
        while start < len(batch.rows):
            # The engine looks up every term that it is given, so a slice has only its own.
            part = selected(batch, batch.rows[start : start + self._rows])
            self._take_slice(part)
            start += len(part.rows)

    def _take_slice(self, part: Batch) -> None:
        with self.corpus.lock:
            began = time.thread_time()
            self.engine.apply(part)
            self.corpus.prepare()
            self.corpus.survey.record(part, time.time_ns() // 1_000_000)
            spent = time.thread_time() - began
        time.sleep(HANDOVER_SECONDS)
        fitting = int(len(part.rows) * SLICE_SECONDS / max(spent, 1e-6))
        if len(part.rows) == self._rows or spent > SLICE_SECONDS:
            self._rows = min(max(fitting, self._rows // 2, FEWEST_ROWS), 2 * self._rows, MOST_ROWS)
        self._beat()
