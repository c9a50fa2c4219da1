"""A bounded sample of documents' best scores, to choose a threshold by."""

import time

import numpy as np

from streamtfidf.corpus.queries import live_subject
from streamtfidf.library.queries import Queries
from streamtfidf.web.best_score import best_score

SAMPLE = 1000
BINS = 50
HANDOVER_SECONDS = 0.0001  # the lock is not fair: taken again at once, it would pass over a waiting query
MIX = np.uint64(0x9E3779B97F4A7C15)


class Scores:
    def __init__(self, corpus: Queries) -> None:
        self._corpus = corpus
        self._by_seq: dict[int, float] = {}
        self._complete_at = -1

    def extend(self, among: int, seconds: float) -> None:
        """Scores some of the latest `among` documents, until the sample is full or the time is up.

        Only the thread that changes the corpus may call this, so slots hold still while the lock is let go.
        """
        engine, deadline = self._corpus.current(), time.monotonic() + seconds
        if self._complete_at == engine.seq:
            return
        store, end = engine.store, int(engine.store.state.slots)
        start = max(end - among, 0)
        slots = start + np.flatnonzero(store.documents["live"][start:end])
        # Choosing by a hash keeps the same documents from call to call, and any prefix of them is unbiased.
        slots = slots[np.argsort(store.documents["seq"][slots].astype(np.uint64) * MIX)[:SAMPLE]]
        wanted = dict(zip(store.documents["seq"][slots].tolist(), slots.tolist(), strict=True))
        scores = dict(self._by_seq)
        for seq in (seq for seq in wanted if seq not in scores):
            with self._corpus.lock:
                scores[seq] = best_score(engine, live_subject(store, wanted[seq]))
            time.sleep(HANDOVER_SECONDS)
            if time.monotonic() > deadline:
                break
        else:
            self._complete_at = engine.seq
        # A fast stream outruns the sampling, so older scores stay until there are enough new ones.
        spare = 0 if self._complete_at == engine.seq else max(SAMPLE - len(scores.keys() & wanted.keys()), 0)
        for seq in sorted(scores.keys() - wanted.keys(), reverse=True)[spare:]:
            del scores[seq]
        self._by_seq = scores

    def histogram(self) -> tuple[list[int], int]:
        """Counts in equal bins from 0 to 1, and how many scores reach the threshold."""
        scores = np.array(list(self._by_seq.values()))
        bins = np.minimum((scores * BINS + 1e-9).astype(int), BINS - 1)
        reaching = int(np.count_nonzero(scores >= self._corpus.settings.threshold))
        return np.bincount(bins, minlength=BINS).tolist(), reaching
