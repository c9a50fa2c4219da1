"""The index behind `related`: for each scope and term, the documents that have it, in order of their latest change.

Each scope has lists of its own, so a search does the same work however large the other scopes are. The index also
counts a scope's live documents before any slot, which gives a candidate's age. It trails the store, and catches up.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout, prefetch
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.corpus.arena import LIST, Arena, enlarged, make_room, new_arena
from streamtfidf.corpus.live.store import COUNT_BITS, LARGE, Store, entries_of, term_of
from streamtfidf.corpus.nearest.search import span
from streamtfidf.corpus.nearest.titles import MOST_TRIGRAMS, Trigrams, copy_title, new_trigrams

INDEXED_TERMS = 128  # only a document's first terms are indexed
# A scope has two more lists. One holds all its documents, and the other a Fenwick tree that counts the live ones.
MEMBERS, LIVE_COUNTS = -1, -2
LISTS_PER_DOCUMENT = INDEXED_TERMS + 2
FULLEST = 0.75  # the share of the hash table that lists may take
EXCLUDED = -1.0  # in place of the votes of a document that searches pass over
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

STATE = layout(slots="i8", removed="i8", lists="i8")
SCOPED_LIST = layout(scope="i4", term="i4", **LIST)
INDEXED = layout(
    votes="f8",  # 0 between searches, or `EXCLUDED` once it is removed
    place="i4",  # among its scope's members
    terms="u1",  # how many are indexed
    live="?",
)


class Recent(NamedTuple):
    state: Fields
    lists: Array  # a hash table by scope and term, in which a list without room is a free place
    arena: Arena  # a posting is slot << 4 | count, with counts cut off at `LARGE`
    documents: Array  # by slot
    voted: Array  # work space for the slots that a search has met
    strengths: Array  # and for their votes, scaled by their lengths
    titles: Array  # the hashed trigrams of each slot's title, one title after another
    title_starts: Array
    trigrams: Trigrams


def new_recent() -> Recent:
    """The hash table starts too small for any document, so that a warm-up also compiles its growth."""
    by_slot = np.zeros(0, INDEXED), np.zeros(0, np.uint32), np.zeros(0)
    titles = np.zeros(0, np.uint16), np.zeros(1, np.int64), new_trigrams()
    return Recent(fields(STATE), np.zeros(128, SCOPED_LIST), new_arena(np.uint32), *by_slot, *titles)


def caught_up_recent(recent: Recent, store: Store) -> Recent:
    """The index, or a larger copy, with every live document and room for as many slots as the store has."""
    if len(recent.documents) < len(store.documents):
        documents = grown(recent.documents, recent.state.slots, len(store.documents))
        starts = grown(recent.title_starts, recent.state.slots + 1, len(documents) + 1)
        voted, strengths = np.zeros(len(starts), np.uint32), np.zeros(len(starts))
        recent = recent._replace(documents=documents, voted=voted, strengths=strengths, title_starts=starts)
    while not _catch_up(recent, store):
        used = recent.title_starts[recent.state.slots]
        if used + MOST_TRIGRAMS > len(recent.titles):
            recent = recent._replace(titles=grown(recent.titles, used, used + MOST_TRIGRAMS))
        elif recent.state.lists > FULLEST * len(recent.lists) - LISTS_PER_DOCUMENT:
            lists = np.zeros(2 * len(recent.lists), SCOPED_LIST)
            _rehash(recent.lists, lists)
            recent = recent._replace(lists=lists)
        else:
            recent = recent._replace(arena=enlarged(recent.arena))
    return recent


@kernel
def _catch_up(recent: Recent, store: Store) -> bool:
    return catch_up_recent(recent, store)


@kernel
def _rehash(old: Array, new: Array) -> None:
    for postings in old:
        if postings.room:
            new[_place(new, postings.scope, postings.term)] = postings


@step
def catch_up_recent(recent: Recent, store: Store) -> bool:
    """Takes in the store's removals and new documents. False if that needs `caught_up_recent` to make room."""
    state = recent.state
    for slot in store.removed[state.removed : store.state.slots - store.state.live]:
        if recent.documents[slot].live:
            _remove(recent, store.documents[slot].scope, slot)
        state.removed += 1
    for slot in range(state.slots, store.state.slots):
        recent.title_starts[slot + 1] = recent.title_starts[slot]
        if store.documents[slot].live and not _insert(recent, store, slot):
            return False
        state.slots = slot + 1
    return True


@inlined
def list_of(recent: Recent, scope: int, term: int) -> Fields:
    """A scope's list for a term, which is empty if there is none."""
    return recent.lists[_place(recent.lists, scope, term)]


@inlined
def span_of(recent: Recent, scope: int, term: int) -> slice:
    """Where that list's items are in the arena."""
    return span(list_of(recent, scope, term))


@inlined
def count_before(postings: Array, slot: int) -> int:
    """How many of a list's postings are of earlier slots."""
    low, high = 0, len(postings)
    if high > 1 and postings[high - 2] >> COUNT_BITS < slot:  # as for every new document
        low = high - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if postings[middle] >> COUNT_BITS < slot else (low, middle)
    return low


@inlined
def live_among(tree: Array, members: int) -> int:
    """How many of a scope's first members are live. `tree` has the items of its `LIVE_COUNTS`."""
    live = 0
    while members:
        live += tree[members - 1]
        members &= members - 1
    return live


@inlined
def _place(lists: Array, scope: int, term: int) -> np.uint64:
    """With one scope the first place tried is always right, and common terms lie side by side."""
    mask = np.uint64(len(lists) - 1)
    place = np.uint64(term) + (np.uint64(scope) * MULTIPLIER >> np.uint64(32))
    stride = (np.uint64(scope << 32 ^ term) * MULTIPLIER >> np.uint64(32)) | np.uint64(1)
    while True:
        postings = lists[place & mask]
        if not postings.room or (postings.term == term and postings.scope == scope):
            return np.uint64(place & mask)
        place += stride


@inlined
def _remove(recent: Recent, scope: int, slot: int) -> None:
    """Its postings stay until a search finds many such in its way."""
    document, tree = recent.documents[slot], recent.arena.items[span_of(recent, scope, LIVE_COUNTS)]
    document.live, document.votes = False, EXCLUDED
    node = document.place + 1
    while node <= len(tree):
        tree[node - 1] -= 1
        node += node & -node


@inlined
def _insert(recent: Recent, store: Store, slot: int) -> bool:
    scope, entries = store.documents[slot].scope, entries_of(store, slot)[0][:INDEXED_TERMS]
    titles = recent.titles[recent.title_starts[slot] :]
    if len(titles) < MOST_TRIGRAMS or recent.state.lists > FULLEST * len(recent.lists) - LISTS_PER_DOCUMENT:
        return False
    for i in range(LIVE_COUNTS, len(entries)):
        if not _reserve(recent, scope, i if i < 0 else term_of(entries[i])):
            return False
    for entry in entries:
        _append(recent, list_of(recent, scope, term_of(entry)), slot << COUNT_BITS | entry & LARGE)
    counts, document = list_of(recent, scope, LIVE_COUNTS), recent.documents[slot]
    tree, place = recent.arena.items[span(counts)], counts.size
    _append(recent, counts, 1 + live_among(tree, place) - live_among(tree, place & (place + 1)))
    _append(recent, list_of(recent, scope, MEMBERS), slot << COUNT_BITS)
    document.place, document.terms, document.live = place, len(entries), True
    recent.title_starts[slot + 1] += copy_title(recent.trigrams, store, slot, titles)
    return True


@inlined
def _reserve(recent: Recent, scope: int, term: int) -> bool:
    """Makes room for one more item in a list, which may be new. False if the arena is full."""
    postings = list_of(recent, scope, term)
    if postings.size == postings.room:
        new = postings.room == 0
        if not make_room(recent.arena, postings):
            return False
        postings.scope, postings.term = scope, term
        recent.state.lists += new
    prefetch(recent.arena.items, postings.start + postings.size)
    return True


@inlined
def _append(recent: Recent, postings: Fields, item: int) -> None:
    recent.arena.items[np.uint64(postings.start + postings.size)] = item
    postings.size += 1
