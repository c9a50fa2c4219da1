"""Records that are found by a whole number, their `key`, and are numbered from 0 in order of arrival."""

import secrets
from typing import Any, NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, kernel

STATE = layout(size="i8", shift="u8", multiplier="u8")


class Keyed(NamedTuple):
    state: Fields
    places: Array  # a hash table, at most half full, of records' numbers plus one
    records: Array


def new_keyed(record: np.dtype[Any], room: int = 64) -> Keyed:
    bits = (room - 1).bit_length()
    # A secret multiplier keeps crafted keys from piling up in one place. No result depends on it.
    state = fields(STATE, shift=63 - bits, multiplier=secrets.randbits(64) | 1)
    return Keyed(state, np.zeros(2 << bits, np.int32), np.zeros(1 << bits, record))


def with_more_keys(keyed: Keyed, count: int) -> Keyed:
    """The table, or a larger copy, with room for `count` more records."""
    size = keyed.state.size
    if size + count <= len(keyed.records):
        return keyed
    larger = new_keyed(keyed.records.dtype, size + count)
    larger.records[:size].view(np.uint8)[:] = keyed.records[:size].view(np.uint8)
    _place_all(larger.state, larger.places, np.array(keyed.records["key"][:size]))
    return larger


@kernel
def _place_all(state: Fields, places: Array, keys: Array) -> None:
    for number, key in enumerate(keys):
        place = _first_place(state, key)
        while places[place]:
            place = (place + 1) & (len(places) - 1)
        places[place] = number + 1
    state.size = len(keys)


@inlined
def _first_place(state: Fields, key: int) -> int:
    mixed = np.uint64(key) * state.multiplier
    return int(np.int64(((mixed ^ (mixed >> np.uint64(32))) * state.multiplier) >> state.shift))


@inlined
def _place_of(keyed: Keyed, key: int) -> int:
    """The place that holds the key, or the free one where it belongs."""
    place = _first_place(keyed.state, key)
    while keyed.places[place] and keyed.records[keyed.places[place] - 1].key != key:
        place = (place + 1) & (len(keyed.places) - 1)
    return place


@inlined
def find_key(keyed: Keyed, key: int) -> int:
    """The number of the record with this key, or -1."""
    return int(keyed.places[_place_of(keyed, key)] - 1)


@inlined
def add_key(keyed: Keyed, key: int) -> int:
    """The number of the record with this key. A new record has zeros in its other fields. There must be room."""
    place = _place_of(keyed, key)
    if not keyed.places[place]:
        keyed.records[keyed.state.size].key = key
        keyed.state.size += 1
        keyed.places[place] = keyed.state.size
    return int(keyed.places[place] - 1)
