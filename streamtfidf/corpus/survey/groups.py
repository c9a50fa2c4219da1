"""Orders and pages groups of duplicates. A group is an original and every duplicate whose witnesses lead back to it."""

from typing import Literal, NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.survey.links import Links

Order = Literal["time", "size", "growth"]
GROWTH_DOCUMENTS = 1000  # A group's growth is its number of duplicates among this many of the latest documents.


class GroupedSlots(NamedTuple):
    """The duplicates of a scope. All three arrays have an item for each."""

    duplicates: Array  # slots
    originals: Array  # slots
    borns: Array

    @classmethod
    def of(cls, store: Store, links: Links, scope: int) -> "GroupedSlots":
        duplicates, originals = links.groups(scope)
        return cls(duplicates, originals, store.documents["born"][duplicates])

    def page(self, order: Order, recent_slot: int, offset: int, k: int) -> tuple[Array, int]:
        """Some originals in order, and how many there are in all. Ties go to the group with the latest duplicate."""
        sizes = np.bincount(self.originals)
        originals = np.flatnonzero(sizes != 0)
        latest = np.zeros(len(sizes), np.int64)
        np.maximum.at(latest, self.originals, self.borns)
        keys = latest[originals]
        if order != "time":
            growing = self.originals[self.duplicates >= recent_slot]
            counts = sizes if order == "size" else np.bincount(growing, minlength=len(sizes))
            keys += counts[originals] * (keys.max(initial=0) + 1)
        return originals[_largest(keys, offset, k)], len(originals)

    def only(self, originals: Array) -> "GroupedSlots":
        chosen = np.isin(self.originals, originals, kind="table")
        return GroupedSlots(*(column[chosen] for column in self))

    def members(self, original: int, offset: int, k: int) -> tuple[Array, int]:
        """Some of one group's duplicates, the last to arrive first, and how many it has."""
        chosen = np.flatnonzero(self.originals == original)
        return self.duplicates[chosen[_largest(self.borns[chosen], offset, k)]], len(chosen)


def _largest(keys: Array, offset: int, k: int) -> Array:
    """The places of k keys in falling order, after the first `offset`. No two keys may be equal."""
    end = offset + k
    top = np.argpartition(-keys, end)[:end] if end < len(keys) else np.arange(len(keys))
    return top[np.argsort(-keys[top])][offset:]
