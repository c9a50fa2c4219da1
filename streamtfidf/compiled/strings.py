"""Many byte strings in two arrays, and a hash table that numbers them."""

import secrets
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import PADDING, Array, Fields, copy_bytes, fields, grown, layout, load_word, prefetch
from streamtfidf.compiled.jit import inlined, kernel, step

ABSENT = -1
SLOT = layout(key="u8", number="i4", epoch="i4")
STATE = layout(size="i8", epoch="i8", shift="u8", multiplier="u8")
LONG = np.uint64(0xFF << 56)  # no UTF-8 ends in this byte, so the key of a long string is never that of a short one
MIXER = np.uint64(0x9E3779B97F4A7C15)
PAD = bytes(PADDING)
AHEAD = 12  # strings; how long before a lookup its slot is fetched


class Strings(NamedTuple):
    """String i is `data[offsets[i]:offsets[i + 1]]`."""

    data: Array
    offsets: Array


class Table(NamedTuple):
    """Strings numbered from 0 in order of arrival. A slot counts only in the current epoch, so clearing is free."""

    data: Array
    offsets: Array
    slots: Array
    state: Fields


def pack(items: Sequence[bytes]) -> Strings:
    offsets = np.array([0, *accumulate(map(len, items))], np.int64)
    return Strings(np.frombuffer(bytearray().join([*items, PAD]), np.uint8), offsets)


def unpack(strings: Strings) -> list[bytes]:
    data = bytes_of(strings)
    return [data[start:end] for start, end in pairwise(strings.offsets.tolist())]


def decoded_terms(strings: Strings) -> list[str]:
    """For strings without a newline."""
    lines = np.empty(len(strings.data) + len(strings.offsets), np.uint8)
    return str(lines[: _as_lines(strings, lines)].data, "utf-8").split("\n")[:-1]


@kernel
def _as_lines(strings: Strings, out: Array) -> int:
    at = 0
    for i in range(len(strings.offsets) - 1):
        at = copy_bytes(out, at, strings.data, strings.offsets[i], strings.offsets[i + 1]) + 1
        out[at - 1] = 10
    return at


def string_at(strings: Strings | Table, number: int) -> bytes:
    return strings.data[strings.offsets[number] : strings.offsets[number + 1]].tobytes()


def take(strings: Strings | Table, numbers: Array) -> Strings:
    """A copy of some strings. `ABSENT` gives an empty one."""
    starts, offsets = strings.offsets[np.maximum(numbers, 0)], np.zeros(len(numbers) + 1, np.int64)
    np.cumsum(strings.offsets[numbers + 1] - starts, out=offsets[1:])
    taken = Strings(np.empty(offsets[-1] + PADDING, np.uint8), offsets)
    _gather(strings.data, starts, taken)
    return taken


def from_sizes(data: bytes, sizes: Array) -> Strings:
    """From strings end to end, and their sizes."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    if offsets[-1] != len(data) or not 0 <= sizes.min(initial=0) <= sizes.max(initial=0) <= len(data):
        raise ValueError("the sizes are not those of the strings")
    return Strings(np.frombuffer(bytearray().join([data, PAD]), np.uint8), offsets)


def bytes_of(strings: Strings) -> bytes:
    """All the strings, end to end."""
    return strings.data[: strings.offsets[-1]].tobytes()


def joined(parts: Sequence[Strings]) -> Strings:
    return from_sizes(b"".join(map(bytes_of, parts)), np.concatenate([np.diff(part.offsets) for part in parts]))


def with_more_strings(strings: Strings, held: int, count: int, size: int) -> Strings:
    """The first `held` strings, in arrays with room for `count` more that take `size` bytes with their padding."""
    used = int(strings.offsets[held])
    return Strings(grown(strings.data, used, used + size), grown(strings.offsets, held + 1, held + count + 1))


@step
def append(out: Strings, place: int, source: Strings, number: int) -> None:
    """Copies a string, or an empty one for `ABSENT`, to be string `place` of `out`."""
    start, end = source.offsets[max(number, 0)], source.offsets[number + 1]
    out.offsets[place + 1] = copy_bytes(out.data, out.offsets[place], source.data, start, end)


@kernel
def _gather(data: Array, starts: Array, out: Strings) -> None:
    for i, start in enumerate(starts):
        copy_bytes(out.data, out.offsets[i], data, start, start + out.offsets[i + 1] - out.offsets[i])


def new_table(count: int = 0, size: int = 0) -> Table:
    """With room for at least `count` strings of `size` bytes in all."""
    bits = max(2 * count - 1, 64).bit_length()
    # A secret multiplier keeps crafted words from piling up in one slot. No result depends on it.
    state = fields(STATE, epoch=1, shift=64 - bits, multiplier=secrets.randbits(64) | 1)
    offsets = np.zeros((1 << bits - 1) + 1, np.int64)
    return Table(np.zeros(2 * size + 4 * PADDING, np.uint8), offsets, np.zeros(1 << bits, SLOT), state)


def table_of(strings: Strings) -> Table:
    return intern_all(new_table(len(strings.offsets), len(strings.data)), strings)[0]


@step
def clear(table: Table) -> None:
    table.state.size = 0
    table.state.epoch = table.state.epoch % (2**31 - 1) + 1
    for slot in table.slots[: len(table.slots) * (table.state.epoch == 1)]:
        slot.epoch = 0


def contents(table: Table) -> Strings:
    """A copy of the table's strings."""
    offsets = table.offsets[: table.state.size + 1].copy()
    return Strings(table.data[: offsets.item(-1) + PADDING].copy(), offsets)


def with_room(table: Table, count: int, size: int) -> Table:
    """The table, or a larger copy, with room for `count` more strings of `size` bytes in all."""
    held = table.state.size
    used = int(table.offsets[held])
    if held + count >= len(table.offsets):
        larger = new_table(held + count, used + size)
        intern_each(larger, contents(table), np.empty(held, np.int32))
        return larger
    if used + size + PADDING > len(table.data):
        return table._replace(data=grown(table.data, used, used + size + PADDING))
    return table


def intern_all(table: Table, strings: Strings) -> tuple[Table, Array]:
    """The table, grown if need be, and the number of each string."""
    numbers = np.empty(len(strings.offsets) - 1, np.int32)
    table = with_room(table, len(numbers), int(strings.offsets[-1]))
    intern_each(table, strings, numbers)
    return table, numbers


def find_all(table: Table, strings: Strings) -> Array:
    numbers = np.empty(len(strings.offsets) - 1, np.int32)
    _find_each(table, strings, numbers)
    return numbers


@kernel
def intern_each(table: Table, strings: Strings, numbers: Array) -> None:
    """The table must have room."""
    number_each(table, strings, numbers)


@inlined
def number_each(table: Table, strings: Strings, numbers: Array) -> None:
    for i in range(len(numbers)):
        fetch_slot(table, strings, min(i + AHEAD, len(numbers) - 1))
        numbers[i] = intern(table, strings.data, strings.offsets[i], strings.offsets[i + 1])


@kernel
def _find_each(table: Table, strings: Strings, numbers: Array) -> None:
    for i in range(len(numbers)):
        numbers[i] = find(table, strings.data, strings.offsets[i], strings.offsets[i + 1])


@inlined
def _first_bytes(data: Array, start: int, length: int) -> np.uint64:
    """One to eight bytes as a number."""
    spare = np.uint64(64 - 8 * length)
    return np.uint64((load_word(data, start) << spare) >> spare)


@inlined
def _key(data: Array, start: int, end: int, multiplier: np.uint64) -> np.uint64:
    """A string of up to eight bytes is its own key, unless it ends in NUL. Others get a hash marked `LONG`."""
    length = end - start
    if 0 < length <= 8 and data[np.uint64(end - 1)]:
        return _first_bytes(data, start, length)
    key = np.uint64(length)
    for at in range(start, end, 8):
        key = (key ^ _first_bytes(data, at, min(end - at, 8))) * multiplier
        key ^= key >> np.uint64(29)
    return np.uint64(key | LONG)


@inlined
def mixed(digest: np.uint64, value: np.uint64) -> np.uint64:
    """A digest that has taken in one more number. The journal stores such digests, so this must never change."""
    product = (digest ^ value) * MIXER
    return np.uint64(product ^ (product >> np.uint64(32)))


@inlined
def mixed_string(digest: np.uint64, strings: Strings, number: int) -> np.uint64:
    """A digest that has taken in one more string."""
    start, end = strings.offsets[number], strings.offsets[number + 1]
    digest = mixed(digest, np.uint64(end - start))
    for at in range(start, end, 8):
        digest = mixed(digest, _first_bytes(strings.data, at, min(end - at, 8)))
    return digest


@inlined
def _holds(table: Table, number: int, data: Array, start: int, end: int) -> bool:
    shift = table.offsets[number] - start
    if table.offsets[number + 1] != end + shift:
        return False
    difference = np.uint64(0)
    for at in range(start, end, 8):
        length = min(end - at, 8)
        difference |= _first_bytes(data, at, length) ^ _first_bytes(table.data, at + shift, length)
    return bool(difference == 0)


@inlined
def _home(table: Table, key: np.uint64) -> np.uint64:
    """The first slot to try for a key."""
    product = key * table.state.multiplier
    return np.uint64(((product ^ (product >> np.uint64(32))) * table.state.multiplier) >> table.state.shift)


@step
def fetch_slot(table: Table, strings: Strings, number: int) -> None:
    """Starts to load the slot where a lookup of a string will begin."""
    fetched_key(table, strings.data, strings.offsets[number], strings.offsets[number + 1])


@inlined
def fetched_key(table: Table, data: Array, start: int, end: int) -> np.uint64:
    """A string's key for `intern_by_key`. Its slot is loaded meanwhile, as most of a lookup's time is that wait."""
    key = _key(data, start, end, table.state.multiplier)
    prefetch(table.slots, np.int64(_home(table, key)))
    return key


@inlined
def _slot_for(table: Table, key: np.uint64, data: Array, start: int, end: int) -> Fields:
    """The slot that holds the string, or the free one where it belongs."""
    state, place = table.state, _home(table, key)
    while True:
        slot = table.slots[place]
        if slot.epoch != state.epoch:
            return slot
        if slot.key == key and (key < LONG or _holds(table, slot.number, data, start, end)):
            return slot
        place = (place + np.uint64(1)) & np.uint64(len(table.slots) - 1)


@step
def find(table: Table, data: Array, start: int, end: int) -> int:
    """The string's number, or `ABSENT`."""
    slot = _slot_for(table, _key(data, start, end, table.state.multiplier), data, start, end)
    return slot.number if slot.epoch == table.state.epoch else ABSENT


@inlined
def intern(table: Table, data: Array, start: int, end: int) -> int:
    """The string's number, which is new if the string is. `ABSENT` if the table is full."""
    return intern_by_key(table, _key(data, start, end, table.state.multiplier), data, start, end)


@inlined
def intern_by_key(table: Table, key: np.uint64, data: Array, start: int, end: int) -> int:
    slot = _slot_for(table, key, data, start, end)
    if slot.epoch != table.state.epoch:
        number = table.state.size
        used = table.offsets[number]
        if number + 1 >= len(table.offsets) or used + end - start + PADDING > len(table.data):
            return ABSENT
        table.offsets[number + 1] = copy_bytes(table.data, used, data, start, end)
        slot.key, slot.number, slot.epoch = key, number, table.state.epoch
        table.state.size = number + 1
    return int(slot.number)
