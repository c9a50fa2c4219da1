"""Feeds a second engine with one scope's documents alone, so that its N, df and weights owe nothing to the others."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.corpus.live.lookup import as_batch, fitting
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.survey.links import Links
from streamtfidf.text.batch import EXPIRED, NO_STRINGS, POSTING, ROW, Batch

if TYPE_CHECKING:
    from streamtfidf.corpus.engine import Engine

ROWS = 500


class ScopeChanges(NamedTuple):
    """What a copy lacks. It points into neither engine."""

    left: Array  # the seqs of its documents that are no longer live
    added: Batch | None  # the next documents of its scope
    complete: bool  # whether those are the last

    def apply_to(self, copy: "Engine") -> None:
        """Documents keep their seqs, by which their texts are found. So the seqs that removals take are given back."""
        if len(self.left):
            seq, rows = copy.seq, np.zeros(len(self.left), ROW)
            rows["effect"], rows["removes"], rows["seq"] = EXPIRED, self.left, seq + 1 + np.arange(len(rows))
            copy.apply(Batch(rows, np.zeros(0, POSTING), NO_STRINGS, NO_STRINGS))
            copy.store.state.seq = seq
        if self.added:
            copy.apply(self.added)


def changes_for(copy: "Engine", store: Store, links: Links, scope: int) -> ScopeChanges:
    known = int(np.searchsorted(links.seqs, copy.seq, "right"))
    staying, left = links.in_scope(scope, slice(known)), np.zeros(0, np.int64)
    if np.count_nonzero(staying) < copy.documents:
        seqs = copy.live_seqs()
        left = seqs[links.slots_of(seqs) < 0]
    waiting = known + np.flatnonzero(links.in_scope(scope, slice(known, None)))
    if not len(waiting):
        return ScopeChanges(left, None, True)
    slots = fitting(store, waiting[:ROWS])
    return ScopeChanges(left, as_batch(store, slots)[0], len(slots) == len(waiting))
