"""Compares titles by their character trigrams, so that `keyboard` is like `keyboards` and `softKeyboard`.

A title's trigrams are those of its terms, each with a space before and after it.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.utf8 import read_point
from streamtfidf.corpus.live.store import Store, entries_of, term_of

MOST_TERMS, MOST_CHARACTERS = 30, 30  # of a title, and of each of its terms
UNTITLED_TERMS = 10  # a document's first terms stand in for a title that it lacks
SPACE, POINT_BITS = 32, 21
PLACE_BITS = 11  # the table has more than twice as many places as a title has trigrams
PLACES = 1 << PLACE_BITS
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
STATE = layout(size="i8", comparison="i8")


class Trigrams(NamedTuple):
    """The set of one title's trigrams, in a hash table."""

    state: Fields
    keys: Array  # three code points each, or 0 in a free place
    counted: Array  # by place, the last comparison that met it
    used: Array  # the places that are taken
    spelt: Array  # work space for a title's trigrams in order


def new_trigrams() -> Trigrams:
    return Trigrams(fields(STATE), *(np.zeros(PLACES, np.int64) for _ in range(4)))


@inlined
def title_size(title_terms: int, terms: int) -> int:
    """How many of a document's first terms count as its title."""
    return min(title_terms if title_terms else UNTITLED_TERMS, terms, MOST_TERMS)


@inlined
def spell_term(trigrams: Trigrams, count: int, data: Array, start: int, end: int) -> int:
    """Appends a term's trigrams to the first `count` of `spelt`, and returns how many there are now."""
    point, at = read_point(data, start)
    key, last = SPACE << POINT_BITS | point, count + MOST_CHARACTERS - 1
    while at < end and count < last:
        point, at = read_point(data, at)
        key = _followed(key, point)
        trigrams.spelt[np.uint64(count)] = key
        count += 1
    trigrams.spelt[count] = _followed(key, SPACE)
    return count + 1


@step
def spell_title(trigrams: Trigrams, store: Store, slot: int) -> int:
    """Writes the trigrams of a document's title to `spelt`, and returns their number."""
    entries, vocabulary, count = entries_of(store, slot)[0], store.vocabulary, 0
    for entry in entries[: title_size(store.documents[slot].title_terms, len(entries))]:
        offsets = vocabulary.offsets[term_of(entry) :]
        count = spell_term(trigrams, count, vocabulary.data, offsets[0], offsets[1])
    return count


@step
def hold(trigrams: Trigrams, count: int) -> int:
    """Makes the first `count` of `spelt` the set, and returns its size."""
    for place in trigrams.used[: trigrams.state.size]:
        trigrams.keys[place] = 0
    size = 0
    for key in trigrams.spelt[:count]:
        place = _place(trigrams, key)
        trigrams.used[size] = place
        size += trigrams.keys[place] == 0
        trigrams.keys[place] = key
    trigrams.state.size = size
    return size


@inlined
def count_shared(trigrams: Trigrams, count: int) -> int:
    """How many trigrams of the set are among the first `count` of `spelt`."""
    trigrams.state.comparison += 1
    shared, comparison = 0, trigrams.state.comparison
    for key in trigrams.spelt[:count]:
        place = _place(trigrams, key)
        shared += (trigrams.keys[place] != 0) & (trigrams.counted[place] != comparison)
        trigrams.counted[place] = comparison
    return shared


@inlined
def _followed(key: int, point: int) -> int:
    """The last two characters of a key, and then this one."""
    return (key & (1 << 2 * POINT_BITS) - 1) << POINT_BITS | point


@inlined
def _place(trigrams: Trigrams, key: int) -> np.uint64:
    """The place that holds a trigram, or the free one where it belongs."""
    place = np.uint64(key) * MULTIPLIER >> np.uint64(64 - PLACE_BITS)
    # The minimum is zero in both cases. Two tests would be two branches that the processor cannot predict.
    while min(trigrams.keys[place], trigrams.keys[place] ^ key):
        place = (place + np.uint64(1)) & np.uint64(PLACES - 1)
    return np.uint64(place)
