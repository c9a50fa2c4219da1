"""Links each live document to an earlier one that it matches, so that duplicates can be counted without a search.

A document is a duplicate for as long as its witness is live: one match that a search found for it. When the witness is
deleted or edited, the document is searched for again. Searches are the costly part, so links outlast reclaiming.
"""

from collections.abc import Callable

import numpy as np

from streamtfidf.compiled.arrays import Array, grown
from streamtfidf.corpus.live.lookup import ANY_SCOPE
from streamtfidf.corpus.live.store import Store

NO_MATCH, UNCHECKED = -1, -2  # in place of a witness
REMOVED = -3  # in place of a scope
BLOCK = 1 << 16  # Slots are looked through this many at a time.


class Links:
    """Columns by slot that trail a store: its `seqs` and `scopes`, and the slots of `witnesses` and of `firsts`.

    A document's first is the match that arrived first. It is also its witness, unless there are very many matches.
    The columns are narrow, so a pass over a million slots takes about a millisecond.
    """

    def __init__(self) -> None:
        self._columns: tuple[Array, ...] = np.zeros(0, np.int64), *(np.zeros(0, np.int32) for _ in range(3))
        self._use(0)
        self._reclaims = self._removals = 0

    def catch_up(self, store: Store, reclaims: int) -> None:
        """`reclaims` counts how often the store has been renumbered."""
        if reclaims != self._reclaims:
            self._renumber(store)
            self._reclaims, self._removals = reclaims, 0
        known, slots = len(self.seqs), int(store.state.slots)
        if known == slots and self._removals == slots - store.state.live:
            return
        self._columns = tuple(grown(column, known, slots) for column in self._columns)
        self._use(slots)
        added = store.documents[known:slots]
        self.seqs[known:], self.scopes[known:] = added["seq"], added["scope"]
        self.witnesses[known:], self.firsts[known:] = UNCHECKED, NO_MATCH
        removed = store.removed[self._removals : slots - store.state.live]
        if len(removed):
            self._removals += len(removed)
            self.scopes[removed], self.witnesses[removed] = REMOVED, NO_MATCH
            linked = np.flatnonzero(self.witnesses >= 0)
            self.witnesses[linked[self.scopes[self.witnesses[linked]] == REMOVED]] = UNCHECKED

    def in_scope(self, scope: int, slots: Array | slice = slice(None)) -> Array:
        """Whether each of some slots is live and in the scope."""
        return np.asarray(self.scopes[slots] != REMOVED if scope == ANY_SCOPE else self.scopes[slots] == scope)

    def latest(self, scope: int, count: int) -> Array:
        """The last live slots of a scope, latest first."""
        return self._last(lambda block: self.in_scope(scope, block), count)

    def unchecked(self, scope: int, count: int) -> Array:
        """The last slots of a scope that wait for a search, latest first."""
        return self._last(lambda block: (self.witnesses[block] == UNCHECKED) & self.in_scope(scope, block), count)

    def count_unchecked(self, scope: int) -> int:
        return int(np.count_nonzero((self.witnesses == UNCHECKED) & self.in_scope(scope)))

    def slots_of(self, seqs: Array) -> Array:
        """For each seq, the slot of the live document that has it, or -1."""
        slots = places(self.seqs, seqs)
        slots[slots >= 0] = np.where(self.in_scope(ANY_SCOPE, slots[slots >= 0]), slots[slots >= 0], -1)
        return slots

    def groups(self, scope: int) -> tuple[Array, Array]:
        """The slots of a scope's duplicates, and for each the original that its chain of witnesses ends at."""
        duplicates = np.flatnonzero(self.witnesses >= 0)
        duplicates = duplicates[self.in_scope(scope, duplicates)]
        ahead = self.witnesses.copy()
        while len(duplicates):
            # Each round doubles how far along its chain a duplicate points.
            further = ahead[ahead[duplicates]]
            if further.max() < 0:
                break
            ahead[duplicates[further >= 0]] = further[further >= 0]
        return duplicates, ahead[duplicates]

    def shown_matches(self, duplicates: Array) -> Array:
        """For each duplicate, the match that arrived first, or its witness if that one has left."""
        firsts = self.firsts[duplicates]
        return np.where((firsts >= 0) & (self.scopes[firsts] != REMOVED), firsts, self.witnesses[duplicates])

    def _use(self, slots: int) -> None:
        self.seqs, self.scopes, self.witnesses, self.firsts = (column[:slots] for column in self._columns)

    def _last(self, chosen: Callable[[slice], Array], count: int) -> Array:
        found = np.zeros(0, np.int64)
        for end in range(len(self.seqs), 0, -BLOCK):
            start = max(end - BLOCK, 0)
            found = np.concatenate([found, start + np.flatnonzero(chosen(slice(start, end)))[::-1]])
            if len(found) >= count:
                break
        return found[:count]

    def _renumber(self, store: Store) -> None:
        documents = store.documents[: store.state.slots]
        moved = places(np.ascontiguousarray(documents["seq"]), self.seqs)
        kept = moved >= 0
        witnesses, firsts = self.witnesses[kept], self.firsts[kept]
        linked = witnesses >= 0
        witnesses[linked] = np.where(kept[witnesses[linked]], moved[witnesses[linked]], UNCHECKED)
        firsts[firsts >= 0] = moved[firsts[firsts >= 0]]  # One that has gone becomes -1, which is `NO_MATCH`.
        self._columns = self.seqs[kept], documents["scope"][: len(witnesses)].copy(), witnesses, firsts
        self._use(len(witnesses))


def places(ordered: Array, values: Array) -> Array:
    """Where each value stands in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(values), -1)
    found = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[found] == values, found, -1)
