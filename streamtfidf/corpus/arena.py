"""Growing lists that share one array. Space that one list outgrows goes to the next list of that size."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, grown
from streamtfidf.compiled.jit import step

# Room in 8-byte words, by size class. Class 0 is a list with no space yet.
SIZES = np.array([0, *np.unique(np.ceil(2 * 1.35 ** np.arange(70)))], np.int64)
LIST = {"start": "i8", "size": "i4", "room": "i4", "size_class": "u1"}  # start, size and room are in items
TOP = 0  # class 0 has no free list, so its place holds the first word never used


class Arena(NamedTuple):
    words: Array
    items: Array  # the same memory, in the lists' own type
    free: Array  # by size class, the first free block; its first word leads to the next


def new_arena(item: type[np.generic]) -> Arena:
    words, free = np.zeros(1024, np.int64), np.zeros(len(SIZES), np.int64)
    free[TOP] = 1
    return Arena(words, words.view(item), free)


def enlarged(arena: Arena) -> Arena:
    words = grown(arena.words, arena.free[TOP], len(arena.words) + 1)
    return Arena(words, words.view(arena.items.dtype), arena.free)


@step
def make_room(arena: Arena, growing: Fields) -> bool:
    """Moves a list to the next size class. False if the arena is full."""
    words, free, per_word = arena.words, arena.free, 8 // arena.items.itemsize
    old, size_class = growing.start // per_word, np.int64(growing.size_class) + 1
    new = free[size_class]
    if new:
        free[size_class] = words[new]
    elif free[TOP] + SIZES[size_class] <= len(words):
        new = free[TOP]
        free[TOP] += SIZES[size_class]
    else:
        return False
    if old:
        source, target = words[old:], words[new:]
        for i in range(SIZES[size_class - 1]):
            target[i] = source[i]
        words[old], free[size_class - 1] = free[size_class - 1], old
    growing.start, growing.room, growing.size_class = new * per_word, SIZES[size_class] * per_word, size_class
    return True
