"""The alert index's posting lists. A posting is one 64-bit number, and a list is in order of slot.

From its highest bits to its lowest, a posting holds:

- the document's slot;
- its ratio at this term (see `index.py`), rounded down to a whole number of steps;
- its exposure to a fall of the term's IDF: a base 2 logarithm of its squared TF, rounded up, or else `FRAGILE`;
- a sketch, which is a small Bloom filter of the document's terms in the next `SKETCH_OCTAVES` octaves of the order.
"""

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, layout
from streamtfidf.compiled.jit import inlined
from streamtfidf.corpus.alerts.summaries import hash_of
from streamtfidf.corpus.arena import LIST, Arena, make_room

SKETCH_BITS, RATIO_SHIFT, SLOT_SHIFT = 25, 29, 37
RATIO_STEPS = 1 << SLOT_SHIFT - RATIO_SHIFT
FRAGILE = (1 << RATIO_SHIFT - SKETCH_BITS) - 1  # any fall is too much
SKETCH_OCTAVES = 3
BLOCK = 128  # postings; a search passes over a whole block if its least ratio is too high

POSTING_LIST = layout(
    **LIST,
    least_ratio="u1",  # of its postings, in steps
    rank="u2",  # the term's, or 0 before the index has met it
    floor="f4",  # the two IDFs of `index.py`
    reference="f4",
)


@inlined
def posting_of(slot: int, steps: int, exposure: int, sketch: int) -> int:
    return slot << SLOT_SHIFT | steps << RATIO_SHIFT | exposure << SKETCH_BITS | sketch


@inlined
def slot_in(posting: int) -> int:
    return posting >> SLOT_SHIFT


@inlined
def ratio_in(posting: int) -> int:
    return posting >> RATIO_SHIFT & RATIO_STEPS - 1


@inlined
def exposure_in(posting: int) -> int:
    return posting >> SKETCH_BITS & FRAGILE


@inlined
def sketch_bit(term: int) -> int:
    """Returns the place of the bit that stands for a term in sketches."""
    return hash_of(term) * SKETCH_BITS >> 32


@inlined
def seek(items: Array, low: int, high: int, slot: int) -> int:
    """Returns the place of the first posting from `low` to `high` whose slot is at least this one, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if slot_in(items[np.uint64(middle)]) < slot else (low, middle)
    return low


@inlined
def put_posting(arena: Arena, block_ratios: Array, postings: Fields, posting: int, is_newest: bool) -> int:
    """Puts a posting in its list, over any of the same slot. Returns how many had to move, or -1 if the arena is full.

    `is_newest` promises that the list has only lower slots, which saves reading it.
    """
    if postings.size == postings.room:
        if not make_room(arena, postings):
            return -1
        _forget_blocks(block_ratios, postings.start, postings.start + postings.room)
    items, end = arena.items, postings.start + postings.size
    postings.least_ratio = min(postings.least_ratio, ratio_in(posting)) if postings.size else ratio_in(posting)
    at = end
    if not is_newest:
        at = seek(items, postings.start, end, slot_in(posting))
        if at < end and slot_in(items[at]) == slot_in(posting):
            items[at], block_ratios[at // BLOCK] = posting, 0
            return 0
        for place in range(end, at, -1):
            items[np.uint64(place)] = items[np.uint64(place - 1)]
        _forget_blocks(block_ratios, at, end)
    items[np.uint64(at)] = posting
    postings.size += 1
    return int(end - at)


@inlined
def least_ratio_of_block(items: Array, block_ratios: Array, at: int) -> int:
    """Returns the least ratio in the block that starts at a multiple of `BLOCK` and lies within one list."""
    block = np.uint64(at // BLOCK)
    if not block_ratios[block]:
        least = RATIO_STEPS - 2
        for i in range(BLOCK):
            least = min(least, ratio_in(items[np.uint64(at + i)]))
        block_ratios[block] = least + 1
    return int(np.int64(block_ratios[block]) - 1)


@inlined
def _forget_blocks(block_ratios: Array, start: int, end: int) -> None:
    """Has the blocks that lie within or end in a range of the arena looked at again when next needed."""
    for block in range(start // BLOCK, end // BLOCK):
        block_ratios[np.uint64(block)] = 0
