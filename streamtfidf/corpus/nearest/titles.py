"""Compares titles by their character trigrams, so that `keyboard` is like `keyboards` and `softKeyboard`.

A title's trigrams are those of its terms, each with a space before and after it. A trigram is hashed to 16 bits, by a
formula under which no two trigrams of the letters a to z collide.
"""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.utf8 import read_point
from streamtfidf.corpus.live.store import Store, entries_of, term_of

MOST_TERMS, MOST_CHARACTERS = 30, 30  # of a title, and of each of its terms
MOST_TRIGRAMS = MOST_TERMS * MOST_CHARACTERS
UNTITLED_TERMS = 10  # a document's first terms stand in for a title that it lacks
SPACE, BASE, HASHES = 32, 37, 1 << 16
STATE = layout(size="i8")


class Trigrams(NamedTuple):
    """The set of one title's hashed trigrams, both as a list and as a bit for each hash."""

    state: Fields
    hashes: Array
    bits: Array


def new_trigrams() -> Trigrams:
    return Trigrams(fields(STATE), np.zeros(MOST_TRIGRAMS, np.uint16), np.zeros(HASHES // 32, np.uint32))


@inlined
def title_size(title_terms: int, terms: int) -> int:
    """How many of a document's first terms count as its title."""
    return min(title_terms if title_terms else UNTITLED_TERMS, terms, MOST_TERMS)


@step
def clear_trigrams(trigrams: Trigrams) -> None:
    for hashed in trigrams.hashes[: trigrams.state.size]:
        trigrams.bits[hashed >> 5] = 0
    trigrams.state.size = 0


@step
def add_term(trigrams: Trigrams, data: Array, start: int, end: int) -> None:
    first, (second, at) = SPACE, read_point(data, start)
    for characters in range(1, MOST_CHARACTERS + 1):
        last = at == end or characters == MOST_CHARACTERS
        third, at = (SPACE, at) if last else read_point(data, at)
        hashed = ((first * BASE + second) * BASE + third) & (HASHES - 1)
        trigrams.hashes[trigrams.state.size] = hashed
        trigrams.state.size += 1 - _has(trigrams, hashed)
        trigrams.bits[hashed >> 5] |= 1 << (hashed & 31)
        if last:
            return
        first, second = second, third


@step
def copy_title(trigrams: Trigrams, store: Store, slot: int, out: Array) -> int:
    """Makes a document's title the set, writes its hashes to `out`, and returns their number."""
    entries, vocabulary = entries_of(store, slot)[0], store.vocabulary
    clear_trigrams(trigrams)
    for entry in entries[: title_size(store.documents[slot].title_terms, len(entries))]:
        add_term(trigrams, vocabulary.data, vocabulary.offsets[term_of(entry)], vocabulary.offsets[term_of(entry) + 1])
    for i in range(trigrams.state.size):
        out[i] = trigrams.hashes[i]
    return int(trigrams.state.size)


@inlined
def title_cosine(trigrams: Trigrams, hashes: Array) -> float:
    """The cosine of the set and another title, as `copy_title` wrote it."""
    shared = 0
    for hashed in hashes:
        shared += _has(trigrams, hashed)
    return shared / math.sqrt(len(hashes) * trigrams.state.size) if shared else 0.0


@inlined
def _has(trigrams: Trigrams, hashed: int) -> int:
    return int(np.int64(trigrams.bits[np.uint64(hashed >> 5)]) >> (hashed & 31) & 1)
