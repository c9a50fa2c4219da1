"""Growing lists that share one array. Space that one list outgrows goes to the next list of that size."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, grown
from streamtfidf.compiled.jit import kernel, step

# Room in 8-byte words, by size class. Class 0 is a list with no space yet.
SIZES = np.array([0, *np.unique(np.ceil(2 * 1.35 ** np.arange(70)))], np.int64)
LIST = {"start": "i8", "size": "i4", "room": "i4", "size_class": "u1"}  # start, size and room are in items
PAGE = 1024  # words; a new or repacked arena is a whole number of pages, so it can be read in aligned groups
TOP = 0  # class 0 has no free list, so its place holds the first word never used


class Arena(NamedTuple):
    words: Array
    items: Array  # the same memory, in the lists' own type
    free: Array  # by size class, the first free block; its first word leads to the next


def new_arena(item: type[np.generic]) -> Arena:
    words, free = np.zeros(PAGE, np.int64), np.zeros(len(SIZES), np.int64)
    free[TOP] = 1
    return Arena(words, words.view(item), free)


def enlarged(arena: Arena) -> Arena:
    words = grown(arena.words, arena.free[TOP], len(arena.words) + 1)
    return Arena(words, words.view(arena.items.dtype), arena.free)


def repacked(arena: Arena, lists: Array, least_words: int) -> Arena:
    """Returns a new arena with the lists side by side and room for half as much again, and points the lists into it.

    Lists that grow in step, as in a storm, leave space behind that no other list takes. This gives it back.
    """
    per_word, used = 8 // arena.items.itemsize, np.flatnonzero(lists["room"])
    sizes = SIZES[lists["size_class"][used]]
    bounds = np.cumsum(np.concatenate(([1], sizes)))
    length = max(bounds[-1] * 3 // 2 + sizes.max(initial=0), least_words)
    words = np.zeros((length // PAGE + 1) * PAGE, np.int64)
    _copy_lists(arena.words, lists["start"][used] // per_word, words, bounds)
    lists["start"][used] = bounds[:-1] * per_word
    free = np.zeros_like(arena.free)
    free[TOP] = bounds[-1]
    return Arena(words, words.view(arena.items.dtype), free)


@kernel
def _copy_lists(source: Array, starts: Array, target: Array, bounds: Array) -> None:
    for i, start in enumerate(starts):
        old, new = source[start:], target[bounds[i] : bounds[i + 1]]
        for j in range(len(new)):
            new[j] = old[j]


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


@step
def clear(arena: Arena) -> None:
    """Takes back the space of every list, and keeps the memory."""
    for size_class in range(len(arena.free)):
        arena.free[size_class] = size_class == TOP
