"""NFKC and case folding in one pass, which also finds where the kind of character changes."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamtfidf.compiled.arrays import HIGH_BITS, PADDING, Array, bytes_between, load_word, store_word
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.utf8 import read_point, write_point
from streamtfidf.text.characters import (
    CLASS_SHIFT,
    COMPOSES,
    KIND,
    MARK,
    MAX_GROWTH,
    REPLACED,
    REPLACEMENT_SHIFT,
    SPACE,
    WORD,
    Characters,
)

MAX_MARKS = 30  # in a row, as in Unicode's stream-safe format; sorting more would take quadratic time
DOT_ABOVE = 0x307
GATHER = np.uint64(0x0002040810204081)  # multiplying by it moves the high bits of a word's bytes into its top byte


class Scratch(NamedTuple):
    points: Array  # code points being normalised
    folded: Array  # the result, as UTF-8
    runs: Array  # for each run of one kind in `folded`: start << 2 | kind


def new_scratch(longest: int) -> Scratch:
    size = MAX_GROWTH * longest + PADDING
    return Scratch(*(np.empty(size, kind) for kind in (np.uint32, np.uint8, np.uint32)))


@step
def fold(characters: Characters, data: Array, start: int, end: int, scratch: Scratch) -> int:
    """Fills `folded` and `runs`. Returns the number of runs; one more entry marks the end of the text."""
    traits, folded, runs = characters.traits, scratch.folded, scratch.runs
    size, count, kind = 0, np.uint64(0), np.uint32(SPACE)
    while start < end:
        stop = _ascii_end(data, start, end)
        if start < stop < end:
            stop -= 1  # an accent may follow this letter
        for at in range(start, stop, 64):
            length = min(stop - at, 64)
            words = _fold_ascii(data, at, length, folded, size)
            # A bit for each byte that differs in kind from the one before.
            first = np.uint64(kind != words & np.uint64(1))
            edges = ((words ^ words << np.uint64(1)) & ~np.uint64(1) | first) & ~np.uint64(0) >> np.uint64(64 - length)
            while edges:
                offset = trailing_zeros(edges)
                kind = np.uint32(words >> offset & np.uint64(WORD))
                runs[count] = size + np.int64(offset) << 2 | kind
                count, edges = count + np.uint64(1), edges & edges - np.uint64(1)
            size += length
        if stop == end:
            break
        length, start = _normalise(characters, data, stop, end, scratch.points)
        for point in scratch.points[:length]:
            previous = kind
            if traits[point] & KIND != MARK:  # a mark belongs to whatever it sits on
                kind = np.uint32(traits[point] & KIND)
            runs[count] = size << 2 | kind
            count += np.uint64(kind != previous)
            size = write_point(folded, size, int(np.int64(point)))
    runs[count] = size << 2
    store_word(folded, size, np.uint64(0))
    return int(np.int64(count))


@inlined
def _ascii_end(data: Array, at: int, end: int) -> int:
    while at + 8 <= end and not load_word(data, at) & HIGH_BITS:
        at += 8
    while at < end and data[at] < 0x80:
        at += 1
    return at


@inlined
def _fold_ascii(data: Array, start: int, length: int, out: Array, at: int) -> np.uint64:
    """Copies up to 64 bytes in lower case, eight at a time. Returns a bit for each that is part of a word."""
    words = np.uint64(0)
    for offset in range(0, length, 8):
        word = load_word(data, start + offset)
        word |= bytes_between(word, 65, 90) >> np.uint64(2)
        store_word(out, at + offset, word)
        found = bytes_between(word, 97, 122) | bytes_between(word, 48, 57) | bytes_between(word, 95, 95)
        words |= found * GATHER >> np.uint64(56) << np.uint64(offset)
    return words


@inlined
def _combining_class(characters: Characters, point: int) -> int:
    return int(np.int64(characters.traits[point]) >> CLASS_SHIFT & 0xFF)


@step
def _normalise(characters: Characters, data: Array, at: int, end: int, points: Array) -> tuple[int, int]:
    """Takes one character and all that follow until the next ASCII one, across which nothing composes.

    Returns how many points it made, and where it stopped.
    """
    length, marks, seen = 0, 0, 0
    while True:
        point, at = read_point(data, at)
        if 65 <= point <= 90:
            point += 32
        traits = np.int64(characters.traits[point])
        first = traits >> REPLACEMENT_SHIFT
        for i in range(characters.replacements[first] if traits & REPLACED else 1):
            part = int(np.int64(characters.replacements[first + 1 + i])) if traits & REPLACED else point
            seen |= characters.traits[part]
            order, place = _combining_class(characters, part), length
            marks = marks + 1 if order else 0
            if marks > MAX_MARKS or (order and part == DOT_ABOVE and length and points[length - 1] == 105):
                continue  # the second case makes the Turkish capital I with a dot fold to a plain i
            while order and place and _combining_class(characters, points[place - 1]) > order:
                points[place] = points[place - 1]
                place -= 1
            points[place] = part
            length += 1
        if at == end or data[at] < 0x80:
            return _compose(characters, points, length) if seen & COMPOSES else length, at


@step
def _compose(characters: Characters, points: Array, length: int) -> int:
    """Canonical composition, in place. Returns the new length."""
    kept, starter, blocking = 0, -1, -1
    for i in range(length):
        point = int(np.int64(points[i]))
        order = _combining_class(characters, point)
        if starter >= 0 and blocking < order and characters.traits[point] & COMPOSES:
            composed = _composed(characters.pairs, int(np.int64(points[starter])), point)
            if composed:
                points[starter] = composed
                continue
        starter, blocking = (starter, order) if order else (kept, -1)
        points[kept] = point
        kept += 1
    return kept


@inlined
def _composed(pairs: Array, first: int, second: int) -> int:
    if 0x1100 <= first < 0x1113 and 0x1161 <= second < 0x1176:
        return 0xAC00 + ((first - 0x1100) * 21 + second - 0x1161) * 28
    if 0xAC00 <= first < 0xD7A4 and (first - 0xAC00) % 28 == 0 and 0x11A8 <= second < 0x11C3:
        return first + second - 0x11A7
    key, low, size = first << 21 | second, 0, len(pairs)
    while size > 1:
        half = size // 2
        low += half * (pairs[low + half] >> 21 <= key)
        size -= half
    return pairs[low] & 0x1FFFFF if pairs[low] >> 21 == key else 0
