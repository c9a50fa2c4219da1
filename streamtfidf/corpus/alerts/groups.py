"""Sorts a whole corpus into groups of copies: the documents that a chain of matches connects.

Every document is weighed under the IDF of the whole corpus. A search stops at the limit on matches, so a document in a
flood of copies may not find all of its own. A match that was missed joins two groups, of which at most one is the
largest flood. So all other documents search again, with their own flood hidden, until no more groups join.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel, step
from streamtfidf.corpus.alerts.copies import Copies, apply_rule
from streamtfidf.corpus.alerts.index import Index
from streamtfidf.corpus.alerts.search import MATCH_LIMIT, Search, find_matches
from streamtfidf.corpus.answers import Workspace
from streamtfidf.corpus.live.lookup import as_batch
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.scoring import close_query, limit_time, open_query
from streamtfidf.text.batch import Batch

SLOTS_AT_ONCE = 1000
LAST = np.iinfo(np.int64).max  # A query born at this seq sees every document, except those that are born then too.


class Linking(NamedTuple):
    """Some documents that search for their matches, and the groups that those join."""

    batch: Batch  # a row for each of `slots`
    numbers: Array  # of its terms in the vocabulary
    weights: Array  # work space, by posting
    slots: Array
    sees_later: bool
    parents: Array  # by slot, an earlier slot of its group, or itself
    flooded: Array  # by slot, whether a search that found mostly matches has stopped at the limit


def find_groups(
    store: Store, index: Index, search: Search, copies: Copies, work: Workspace, progress: Callable[[int], object]
) -> Array:
    """Return for each slot the first slot of its group. Every slot must be live, and the indexes caught up.

    `progress` gets the number of documents that have had their first search.
    """
    count = int(store.state.slots)
    parents, flooded, born = np.arange(count), np.zeros(count, bool), store.documents["born"]

    def link(slots: Array, sees_later: bool) -> None:
        for start in range(0, len(slots), SLOTS_AT_ONCE):
            part = slots[start : start + SLOTS_AT_ONCE]
            batch, numbers = as_batch(store, part)
            linking = Linking(batch, numbers, np.empty(len(batch.postings)), part, sees_later, parents, flooded)
            _link(store, index, search, copies, work, linking)
            progress(count if sees_later else start + len(part))

    link(np.arange(count), False)
    groups = _roots(parents)
    while flooded.any():
        by_group = np.argsort(groups, kind="stable")
        floods, sizes = np.unique(groups[flooded], return_counts=True)
        link(np.flatnonzero(~np.isin(groups, floods)), True)
        others = np.delete(floods, sizes.argmax())
        starts, ends = (np.searchsorted(groups[by_group], others, side) for side in ("left", "right"))
        for start, end in zip(starts, ends, strict=True):
            members = by_group[start:end]
            kept, born[members] = born[members], LAST
            try:
                link(members, True)
            finally:
                born[members] = kept
        groups, before = _roots(parents), groups
        if np.array_equal(groups, before):
            break
    return groups


def _roots(parents: Array) -> Array:
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return np.array(parents)


@kernel
def _link(store: Store, index: Index, search: Search, copies: Copies, work: Workspace, linking: Linking) -> None:
    """Joins the group of each searching document with those of its matches."""
    batch, parents, query, state = linking.batch, linking.parents, work.query, work.query.state
    for i, row in enumerate(batch.rows):
        slot = linking.slots[i]
        open_query(store, query, batch.postings[row.start : row.end], linking.numbers, linking.weights)
        state.slot, state.scope = slot, store.documents[slot].scope
        state.born = LAST if linking.sees_later else row.born
        limit_time(state, row.time, work.progress.within)
        similar = find_matches(search, index, store, query)
        found = apply_rule(copies, store, query, search.found[:similar])
        close_query(store, query)
        linking.flooded[slot] |= similar > MATCH_LIMIT and 2 * found > MATCH_LIMIT
        for hit in copies.hits[:found]:
            ours, theirs = _root(parents, slot), _root(parents, hit.slot)
            parents[max(ours, theirs)] = min(ours, theirs)


@step
def _root(parents: Array, slot: int) -> int:
    while parents[slot] != slot:
        parents[slot] = parents[parents[slot]]
        slot = parents[slot]
    return slot
