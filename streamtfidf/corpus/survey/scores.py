"""A sample of documents' best scores, to choose a threshold by."""

import numpy as np

from streamtfidf.corpus.live.lookup import ANY_SCOPE
from streamtfidf.corpus.survey.links import Links

SAMPLE, BINS = 1000, 50
MIX = np.uint64(0x9E3779B97F4A7C15)


class Scores:
    """A score counts only while both its document and the closest earlier one are live and unedited."""

    def __init__(self) -> None:
        self._sample = np.zeros(0, np.int64)  # seqs
        self._closest = np.zeros(0, np.int64)  # the seq that each score depends on, or 0 if it has no score yet
        self._scores = np.zeros(0)
        self._drawn_at = self._drawn_from = 0  # the latest seq and N when it was drawn

    def missing(self, links: Links, live: int) -> list[int]:
        """The slots of the sampled documents that need a score."""
        self._draw(links, live)
        slots = links.slots_of(self._sample)
        return list(slots[(slots >= 0) & (links.slots_of(self._closest) < 0)].tolist())

    def put(self, links: Links, slot: int, score: float, closest_slot: int) -> None:
        place = self._sample == links.seqs[slot]
        self._scores[place], self._closest[place] = score, links.seqs[closest_slot]

    def histogram(self, links: Links, threshold: float) -> tuple[list[int], int]:
        """Counts in equal bins from 0 to 1, and how many scores reach the threshold."""
        scores = self._scores[(links.slots_of(self._sample) >= 0) & (links.slots_of(self._closest) >= 0)]
        bins = np.minimum((scores * BINS + 1e-9).astype(int), BINS - 1)
        return np.bincount(bins, minlength=BINS).tolist(), int(np.count_nonzero(scores >= threshold))

    def _draw(self, links: Links, live: int) -> None:
        """Draws the sample again once a hundredth of the corpus has changed.

        It is drawn by a hash of the seq, so most of it stays the same, and any first part of it is unbiased.
        """
        seq = int(links.seqs[-1]) if len(links.seqs) else 0
        if 100 * (abs(seq - self._drawn_at) + abs(live - self._drawn_from)) <= live:
            return
        self._drawn_at, self._drawn_from = seq, live
        seqs = links.seqs[links.in_scope(ANY_SCOPE)]
        hashes = seqs.view(np.uint64) * MIX
        chosen = np.argpartition(hashes, SAMPLE)[:SAMPLE] if len(seqs) > SAMPLE else np.arange(len(seqs))
        sample = seqs[chosen[np.argsort(hashes[chosen])]]
        _, new, old = np.intersect1d(sample, self._sample, return_indices=True)
        closest, scores = np.zeros(len(sample), np.int64), np.zeros(len(sample))
        closest[new], scores[new] = self._closest[old], self._scores[old]
        self._sample, self._closest, self._scores = sample, closest, scores
