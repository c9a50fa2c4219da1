"""Finds the documents that have one headline, or one opening. It trails the store, and catches up.

A headline is the longest part of a title between separators, so "RE: Printer jams" and "Printer jams | Gazette" have
the same one. An opening is the first terms of a text. Each document has a link for either, which leads to the previous
document of its scope with the same digest. A hash table holds the latest link of every such chain.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout, prefetch
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import mixed
from streamtfidf.compiled.utf8 import read_point
from streamtfidf.corpus.live.store import Store

HEADLINE, OPENING, KINDS = range(3)
SEPARATORS = tuple(map(ord, ":|-(]\u2013\u2014\uff1a\uff5c"))  # also two dashes, and a wide colon and bar
BLANK = 32
AHEAD = 16  # links; how long before it is needed a place in the hash table is fetched
STATE = layout(digested="i8", linked="i8")  # how many slots


class Chains(NamedTuple):
    """A link's number is `KINDS * (slot + 1) + kind`, so that 0 means none."""

    state: Fields
    digests: Array  # by link; 0 for one that is in no chain
    previous: Array  # by link
    latest: Array  # the hash table, which is never more than two thirds full


def new_chains(slots: int = 0) -> Chains:
    links = KINDS * (slots + 1)
    return Chains(
        fields(STATE), np.zeros(links, np.uint64), np.zeros(links, np.int32), np.zeros(links * 3 // 2, np.int32)
    )


def fitted_chains(chains: Chains, store: Store) -> Chains:
    """With room for all that the store has room for. The store grows rarely, so larger chains simply start again."""
    return chains if len(chains.digests) > KINDS * len(store.documents) else new_chains(len(store.documents))


@kernel
def catch_up_chains(chains: Chains, store: Store) -> None:
    link_documents(chains, store)


@step
def digest_documents(chains: Chains, store: Store) -> None:
    """The first half of `link_documents`. Done early, it gives the hash table's places time to load."""
    for slot in range(chains.state.digested, store.state.slots):
        document = store.documents[slot]
        for kind in range(KINDS if document.live else 0):
            digest = _headline(store, slot) if kind == HEADLINE else document.opening
            if digest:
                digest = mixed(mixed(digest, np.uint64(kind)), np.uint64(document.scope))
                chains.digests[first_link(slot) + kind] = digest
                prefetch(chains.latest, _home(chains, digest))
    chains.state.digested = store.state.slots


@step
def link_documents(chains: Chains, store: Store) -> None:
    digest_documents(chains, store)
    end = first_link(store.state.slots)
    for link in range(first_link(chains.state.linked), end):
        prefetch(chains.latest, _home(chains, chains.digests[min(link + AHEAD, end - 1)]))
        if chains.digests[link]:
            _link(chains, link)
    chains.state.linked = store.state.slots


@inlined
def first_link(slot: int) -> int:
    return KINDS * (slot + 1)


@inlined
def slot_of_link(link: int) -> int:
    return link // KINDS - 1


@inlined
def previous_live(chains: Chains, store: Store, link: int) -> int:
    """The link of the previous live document in the chain, or 0. Removed documents are unlinked on the way."""
    previous = np.int64(chains.previous[link])
    while previous and not store.documents[slot_of_link(int(previous))].live:
        previous = np.int64(chains.previous[previous])
    chains.previous[link] = previous
    return int(previous)


@inlined
def _home(chains: Chains, digest: np.uint64) -> int:
    return int(np.int64((digest >> np.uint64(32)) * np.uint64(len(chains.latest)) >> np.uint64(32)))


@inlined
def _link(chains: Chains, link: int) -> None:
    digest = chains.digests[link]
    place = _home(chains, digest)
    while chains.latest[place] and chains.digests[chains.latest[place]] != digest:
        place = place + 1 if place + 1 < len(chains.latest) else 0
    chains.previous[link], chains.latest[place] = chains.latest[place], link


@inlined
def _headline(store: Store, slot: int) -> np.uint64:
    """A digest of the title's longest part, or 0. Spaces are left out, and of equal lengths the last is taken."""
    at, end = store.labels.offsets[2 * slot], store.labels.offsets[2 * slot + 1]
    digest, length, best, longest = np.uint64(0), 0, np.uint64(0), 1
    while at < end:
        point, at = read_point(store.labels.data, at)
        if point in SEPARATORS:
            digest, length = np.uint64(0), 0
        elif point > BLANK:
            digest, length = mixed(digest, np.uint64(point)), length + 1
            if length >= longest:
                best, longest = digest, length
    return best
