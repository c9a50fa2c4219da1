"""Writes and compacts a journal as a worker does, without Kafka."""

import json
from itertools import count
from types import SimpleNamespace

from streamtfidf.corpus.events import Encoder
from streamtfidf.state.compaction import Compactor
from streamtfidf.state.journal import TERM_BUDGET, Journal, Progress, new_entry
from streamtfidf.state.replica import Replica
from streamtfidf.state.texts import frames_of
from streamtfidf.worker.intake import Intake


class Writer:
    def __init__(self, settings):
        self.journal = Journal(settings)
        self.journal.open()
        self.replica = replayed(settings)
        self.compactor = Compactor(self.replica)
        self.counted = self.journal.progress([0]).counted
        self.now = 1_700_000_000
        self._intake, self._offsets = (
            Intake(settings, Encoder(settings), list, lambda: self.journal.stores_texts),
            count(self.counted.get(0, 0)),
        )

    def write(self, *documents, published=True):
        """Dicts or bytes, as one batch from partition 0."""
        values = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in documents]
        fields = {"partition": 0, "timestamp": None, "key": None, "headers": [("trace", b"\xff")]}
        records = [SimpleNamespace(offset=next(self._offsets), value=value, **fields) for value in values]
        work = self._intake.read(records, 1 << 24, {})
        while work.records:
            batch, counts = self.replica.engine.plan(work.batch, int(self.now * 1000), TERM_BUDGET)
            done, work = work.split(len(batch.rows))
            entry, header = new_entry(batch, counts.seq)
            progress = Progress("documents/", self.counted, done.items(self.replica.seq, header))
            assert self.journal.append(self.replica.token, header, entry, counts, progress, frames_of(batch))
            self.counted[0] = progress.items[0].end
            self.replica.apply(batch, header)
        if published:
            self.journal.clear(self.counted)

    def compact(self, seconds):
        """Lets time pass, and does all the compaction that is then due."""
        self.now += seconds
        self.compactor.step(self.now)
        self.replica.step("head")
        while self.compactor.step(self.now):
            pass

    def headers(self):
        return self.journal.read(0, "head", 1 << 30).headers


def replayed(settings, goal="head"):
    replica = Replica(settings, Journal(settings))
    while not replica.step(goal):
        pass
    return replica
