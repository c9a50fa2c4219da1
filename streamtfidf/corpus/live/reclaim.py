"""Gives back the space of removed documents, and of the terms and names that only they had.

The large arrays are packed in place, as a copy would double the memory. So that Ctrl-C cannot leave that half done, it
takes two steps. `prepare` builds all that is new and changes nothing. `finish` is one kernel, which nothing interrupts,
and does nothing if it has run before.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel, step
from streamtfidf.compiled.strings import Strings, table_of, take
from streamtfidf.corpus.live.names import NAME, NAMES_PER_ROW, enter
from streamtfidf.corpus.live.store import COUNT_BITS, LARGE, Store, term_of

WASTE = 1 / 5  # of what is live; the cost of reclaiming is spread over that many removals
SMALL = 2000  # documents; less waste than they would make is not worth a pause


class Packing(NamedTuple):
    """A store that is good to use once `finish` has run. The old store and every index over it then become useless."""

    store: Store
    terms: Array  # by old number, the new one
    names: Array


@step
def is_wasteful(store: Store) -> bool:
    state = store.state
    return bool(
        state.slots - state.live > WASTE * state.live + SMALL
        or state.dead_entries > WASTE * (state.entries - state.dead_entries) + 200 * SMALL
        or state.dead_bytes > 5 * state.entries + 10_000 * SMALL
        # Records that change nothing still leave their terms and ids behind.
        or store.vocabulary.state.size > 2 * state.terms + 200 * SMALL
        or store.names.table.state.size > (NAMES_PER_ROW + 1) * state.live + 100 * SMALL
    )


def prepare(store: Store) -> Packing:
    documents = store.documents[: store.state.slots]
    used_terms = store.terms["df"][: store.vocabulary.state.size] > 0
    used_names = np.zeros(store.names.table.state.size, bool)
    for field in ("id", "scope", "identity", "key"):
        used_names[documents[field][documents["live"]]] = True
    table = table_of(take(store.names.table, np.flatnonzero(used_names)))
    packed = store._replace(
        vocabulary=table_of(take(store.vocabulary, np.flatnonzero(used_terms))),
        names=store.names._replace(table=table, holders=np.zeros(len(table.offsets), NAME)),
    )
    store.state.packing = True
    return Packing(packed, *((np.cumsum(used) - 1).astype(np.uint32) for used in (used_terms, used_names)))


@kernel
def finish(packing: Packing) -> None:
    store, names = packing.store, packing.names
    state, kept, size = store.state, 0, 0
    if not state.packing:
        return
    for slot in range(state.slots):
        document = store.documents[slot]
        if document.live:
            document.id, document.scope = names[document.id], names[document.scope]
            document.identity, document.key = names[document.identity], names[document.key]
            enter(store.names, document, kept)
            size = _move_entries(store, packing.terms, slot, size)
            _move_pair(store.labels, slot, kept)
            if state.holds_texts:
                _move_pair(store.texts, slot, kept)
            store.documents[kept] = document
            kept += 1
    for old in range(len(packing.terms)):
        term = store.terms[old]
        if term.df and packing.terms[old] != old:
            store.terms[packing.terms[old]] = term
            term.df = 0
    state.slots, state.entries, state.oldest, state.dead_entries, state.dead_bytes = kept, size, 0, 0, 0
    state.packing = False


@step
def _move_entries(store: Store, renumbered: Array, slot: int, start: int) -> int:
    """Moves a document's entries down to `start`, and returns their end."""
    document = store.documents[slot]
    source, target, length = store.entries[document.start :], store.entries[start:], int(np.int64(document.size))
    for i in range(document.size):
        count = source[i] & LARGE
        target[i] = renumbered[term_of(source[i])] << COUNT_BITS | count
        length += count == LARGE
    for i in range(document.size, length):
        target[i] = source[i]
    for i in range(document.size if store.state.sketched else 0):
        store.sketch[start + i] = store.sketch[document.start + i]
    document.start = start
    return start + length


@step
def _move_pair(strings: Strings, slot: int, kept: int) -> None:
    """Moves a slot's two strings down to follow those of the `kept` slots before it."""
    offsets = strings.offsets
    start, middle, end, to = offsets[2 * slot], offsets[2 * slot + 1], offsets[2 * slot + 2], offsets[2 * kept]
    source, target = strings.data[start:end], strings.data[to:]
    for i in range(len(source) if to != start else 0):
        target[i] = source[i]
    offsets[2 * kept + 1], offsets[2 * kept + 2] = to + middle - start, to + end - start
