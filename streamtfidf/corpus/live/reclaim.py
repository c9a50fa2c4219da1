"""Gives back the space of removed documents, and of the terms and ids that only they had."""

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import table_of, take
from streamtfidf.corpus.live.store import COUNT_BITS, LARGE, NAME, Store, term_of

WASTE = 1 / 5  # of what is live; the cost of reclaiming is spread over that many removals
SMALL = 2000


def is_wasteful(store: Store) -> bool:
    state = store.state
    return bool(
        state.slots - state.live > WASTE * state.live + SMALL
        or state.dead_entries > WASTE * (state.entries - state.dead_entries) + 200 * SMALL
        # Records that change nothing still leave their terms and ids behind.
        or store.vocabulary.state.size > 2 * state.terms + 200 * SMALL
        or store.names.state.size > 3 * state.live + 100 * SMALL
    )


def reclaimed(store: Store) -> Store:
    """Renumbers slots, terms and names. The old store and every index over it become useless."""
    state = store.state
    slots = np.flatnonzero(store.documents["live"][: state.slots])
    used_terms = store.terms["df"][: store.vocabulary.state.size] > 0
    _move_down(store, (np.cumsum(used_terms) - 1).astype(np.uint32))
    documents = store.documents[: len(slots)]

    used_names = np.zeros(store.names.state.size, bool)
    used_names[documents["id"]] = used_names[documents["scope"]] = True
    renumbered = np.cumsum(used_names) - 1
    documents["id"], documents["scope"] = renumbered[documents["id"]], renumbered[documents["scope"]]
    names = table_of(take(store.names, np.flatnonzero(used_names)))
    by_name = np.zeros(len(names.offsets), NAME)
    by_name["slot"][documents["id"]] = np.arange(1, len(slots) + 1)

    titles = take(store.titles, slots)
    store.titles.data[: titles.offsets[-1]] = titles.data[: titles.offsets[-1]]
    store.titles.offsets[: len(slots) + 1] = titles.offsets
    terms = store.terms[: len(used_terms)][used_terms]
    store.terms[: len(terms)] = terms
    store.terms[len(terms) : len(used_terms)] = 0
    vocabulary = table_of(take(store.vocabulary, np.flatnonzero(used_terms)))
    return store._replace(vocabulary=vocabulary, names=names, by_name=by_name)


@kernel
def _move_down(store: Store, renumbered: Array) -> None:
    """In place, as the entries are most of the memory."""
    entries, kept, size = store.entries, 0, 0
    for slot in range(store.state.slots):
        document = store.documents[slot]
        if document.live:
            source, target, length = entries[document.start :], entries[size:], int(np.int64(document.size))
            for i in range(document.size):
                count = source[i] & LARGE
                target[i] = renumbered[term_of(source[i])] << COUNT_BITS | count
                length += count == LARGE
            for i in range(document.size, length):
                target[i] = source[i]
            document.start = size
            store.documents[kept] = document
            kept, size = kept + 1, size + length
    store.state.slots, store.state.entries, store.state.oldest, store.state.dead_entries = kept, size, 0, 0
