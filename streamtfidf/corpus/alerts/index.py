"""The inverted index behind alerts: for each term, the slots that have it. It trails the store, and catches up.

A term's list is 16-bit numbers. Each block of slots has a header, `BLOCK_MARK | block` and a length (0 while it is the
last), and then its slots' low bits in order. `END` follows the list, so a walk needs only one comparison a step.

Copies of a template form a family. They have the same counts of the same terms, apart from private ones, which no other
document had. Only the first, the head, is in the lists, and it stands for them all. The other members all score alike
until a private term turns up in another document, which makes its owner a stray.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.corpus.arena import LIST, Arena, enlarged, make_room, new_arena
from streamtfidf.corpus.live.store import LARGE, Store, count_of, entries_of, term_of
from streamtfidf.text.batch import NO_TIME

BLOCK_BITS = 15
BLOCK = BLOCK_MARK = 1 << BLOCK_BITS
END = 0xFFFF
CHUNK_BITS = 8
FAMILY_SIZE = 4096  # bounded, so that families age and time can rule whole ones out
RECENT_BITS = 15
SIGNATURE_BYTES = 32
MIX = np.uint64(0x9E3779B97F4A7C15)

STATE = layout(slots="i8")
POSTINGS = layout(
    **LIST,
    block="u2",  # the last block, plus one
    header="i4",  # where its header is
    owner="i4",  # the member that holds this term privately; slot 0 is never a member
)
KIN = layout(head="i4", next="i4", last="i4", members="i4", next_stray="i4", stray="?", scored="i8")
CHUNK = layout(
    first="i8",  # all slots in the chunk before this one are dead, with their families
    earliest="i8",  # the times of its documents and their families
    latest="i8",
)
RECENT = layout(shape="u8", slot="i8")


class Index(NamedTuple):
    state: Fields
    lists: Array  # by term
    arena: Arena
    kin: Array  # by slot
    signatures: Array  # by slot, a bit for each term that it or its family has
    families: Array  # room for a search to note the next member of each family that it meets
    chunks: Array
    recent: Array  # a lossy table of likely heads


def new_index() -> Index:
    empty = (
        np.zeros(0, POSTINGS),
        new_arena(np.uint16),
        np.zeros(0, KIN),
        np.zeros(0, np.uint8),
        np.zeros(0, np.int32),
        np.zeros(0, CHUNK),
    )
    return Index(fields(STATE), *empty, np.zeros(1 << RECENT_BITS, RECENT))


def emptied(index: Index) -> Index:
    """Reuses the memory."""
    index.arena.free[:] = new_arena(np.uint16).free
    return new_index()._replace(arena=index.arena)


def fitted(index: Index, store: Store) -> Index:
    """With room for all that the store has room for, except in the arena."""
    if len(index.lists) >= len(store.terms) and len(index.kin) >= len(store.documents):
        return index
    lists = grown(index.lists, min(len(index.lists), store.vocabulary.state.size), len(store.terms))
    kin = grown(index.kin, index.state.slots, len(store.documents))
    chunks = grown(index.chunks, len(index.chunks), (len(kin) >> CHUNK_BITS) + 1)
    signatures = grown(index.signatures, SIGNATURE_BYTES * index.state.slots, SIGNATURE_BYTES * len(kin))
    return index._replace(
        lists=lists, kin=kin, signatures=signatures, families=np.empty(len(kin), np.int32), chunks=chunks
    )


def caught_up(index: Index, store: Store) -> Index:
    index = fitted(index, store)
    while not _catch_up(index, store):
        index = index._replace(arena=enlarged(index.arena))
    return index


@kernel
def _catch_up(index: Index, store: Store) -> bool:
    return catch_up(index, store)


@inlined
def catch_up(index: Index, store: Store) -> bool:
    """False if the arena is full."""
    for slot in range(index.state.slots, store.state.slots):
        kin, chunk = index.kin[slot], index.chunks[slot >> CHUNK_BITS]
        kin.head = kin.last = slot
        if slot & ((1 << CHUNK_BITS) - 1) == 0:
            chunk.first, chunk.earliest, chunk.latest = slot, -(NO_TIME + 1), NO_TIME
        if store.documents[slot].live and not _insert(index, store, slot):
            return False
        index.state.slots = slot + 1
    return True


@inlined
def _insert(index: Index, store: Store, slot: int) -> bool:
    document, lists = store.documents[slot], index.lists
    entries = entries_of(store, slot)[0]
    shape = np.uint64(document.scope)
    for entry in entries:
        postings = lists[term_of(entry)]
        if postings.size + 4 > postings.room and not make_room(index.arena, postings):
            return False
        if postings.owner:
            _make_stray(index, postings.owner)
        # Of a private term, only the count goes into the shape.
        private = store.terms[term_of(entry)].df == 1
        mixed = np.uint64(entry & LARGE if private else entry + LARGE + 1) * MIX
        shape = (shape ^ mixed ^ (shape >> np.uint64(23))) * MIX

    recent = index.recent[shape >> np.uint64(64 - RECENT_BITS)]
    if recent.shape == shape and _join(index, store, slot, recent.slot):
        for entry in entries:
            if store.terms[term_of(entry)].df == 1:
                lists[term_of(entry)].owner = slot
    else:
        recent.shape, recent.slot = shape, slot
        for entry in entries:
            _append(index.arena.items, lists[term_of(entry)], slot)

    signature = index.signatures[SIGNATURE_BYTES * index.kin[slot].head :]
    for entry in entries:
        byte, bit = signature_bit(term_of(entry))
        signature[byte] |= 1 << bit
    chunk = index.chunks[index.kin[slot].head >> CHUNK_BITS]
    chunk.earliest = min(chunk.earliest, document.time)
    chunk.latest = max(chunk.latest, -(NO_TIME + 1) if document.time == NO_TIME else document.time)
    return True


@inlined
def signature_bit(term: int) -> tuple[int, int]:
    """Terms are numbered as they arrive, so the commonest get bits of their own."""
    return term >> 3 & (SIGNATURE_BYTES - 1), term & 7


@inlined
def _append(items: Array, postings: Fields, slot: int) -> None:
    at, block = postings.start + postings.size, slot >> BLOCK_BITS
    if postings.block != block + 1:
        if postings.size:
            items[postings.start + postings.header + 1] = postings.size - postings.header - 2
        postings.header, postings.block = postings.size, block + 1
        items[at], items[at + 1] = BLOCK_MARK | block, 0
        at += 2
    items[np.uint64(at)], items[np.uint64(at + 1)] = slot & (BLOCK - 1), END
    postings.size = at + 1 - postings.start


@step
def _join(index: Index, store: Store, slot: int, head: int) -> bool:
    """Joins the head's family if the two differ only in terms that are private to this one."""
    document, other, family = store.documents[slot], store.documents[head], index.kin[head]
    if not other.live or family.members >= FAMILY_SIZE or (other.size, other.scope) != (document.size, document.scope):
        return False
    (entries, spill), (heads, head_spill) = entries_of(store, slot), entries_of(store, head)
    model = entries_of(store, family.last)[0]  # it differs from the head where the members' private terms are
    for i, entry in enumerate(entries):
        count, spill = count_of(store.entries, entry, spill)
        head_count, head_spill = count_of(store.entries, heads[i], head_spill)
        private = store.terms[term_of(entry)].df == 1
        if count != head_count or private == (entry == heads[i]):
            return False
        if family.members and private == (model[i] == heads[i]):
            return False
    index.kin[slot].head, index.kin[family.last].next = head, slot
    family.last = slot
    family.members += 1
    return True


@step
def _make_stray(index: Index, slot: int) -> None:
    member = index.kin[slot]
    if not member.stray:
        family = index.kin[member.head]
        member.stray, member.next_stray, family.next_stray = True, family.next_stray, slot
