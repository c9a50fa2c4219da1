"""What the tokenizers know about each character, taken from Python's Unicode database."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array

# A character's traits: its kind, three flags, its combining class, and where its replacement starts.
SPACE, WORD, BIGRAMS, TRIGRAMS, MARK = range(5)
KIND, DIGIT, REPLACED, COMPOSES = 0b111, 1 << 3, 1 << 4, 1 << 5
CLASS_SHIFT, REPLACEMENT_SHIFT = 8, 16
MAX_GROWTH = 11  # U+FDFA, of 3 bytes, folds to 33

# Scripts that put no spaces between words.
UNSPACED = {
    BIGRAMS: "\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff"
    "\U0001b000-\U0001b16f\U00020000-\U0003ffff",
    TRIGRAMS: "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaa7f",
}
# Invisible, like the format characters: the grapheme joiner, Khmer's inherent vowels and the variation selectors.
INVISIBLE_MARKS = re.compile("[\u034f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)


class Characters(NamedTuple):
    traits: Array  # by code point
    replacements: Array  # a length, then that many code points: case-folded and fully decomposed
    pairs: Array  # sorted; first << 42 | second << 21 | what they compose to


def _plane(start: int, end: int) -> str:
    return np.arange(start, end, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def _word_traits(everything: str) -> Array:
    traits = np.zeros(0x110000, np.uint32)
    for run in re.finditer(r"\w+", everything):
        traits[run.start() : run.end()] = WORD
    return traits


@cache
def sklearn_characters() -> Characters:
    r"""Python's `\w`, and nothing replaced."""
    return Characters(_word_traits(_plane(0, 0x40000)), np.zeros(1, np.uint32), np.zeros(1, np.int64))


@cache
def unicode_characters() -> Characters:
    everything = _plane(0, 0x40000)
    traits = _word_traits(everything)
    for kind, ranges in UNSPACED.items():
        for run in re.finditer(f"[{ranges}]+", everything):
            traits[run.start() : run.end()] *= kind
    for run in re.finditer(r"\d+", everything):
        traits[run.start() : run.end()] = WORD | DIGIT

    replaced: dict[str, str] = {}
    for character in filter(str.isprintable, re.sub(r"\w+", "", everything[:0x20000])):
        if unicodedata.category(character)[0] == "M":
            traits[ord(character)] = MARK | unicodedata.combining(character) << CLASS_SHIFT
    for start in range(0x80, 0x30000, 32):
        block = everything[start : start + 32]
        if start not in HANGUL_SYLLABLES and _folded(block) != block:  # syllables would only be composed again
            replaced.update((c, folded) for c in block if (folded := _folded(c)) != c)
    pairs = _compositions(list(replaced))
    others = re.sub(r"\w+", "", everything[:0x20000]) + _plane(0xE0000, 0xE0200)
    replaced.update((c, "") for c in others if unicodedata.category(c) == "Cf")
    replaced.update((c, "") for c in INVISIBLE_MARKS.findall(others))

    replacements, starts = [0], []
    for folded in replaced.values():
        starts.append(len(replacements))
        replacements += len(folded), *map(ord, folded)
    traits[list(map(ord, replaced))] |= REPLACED | np.array(starts, np.uint32) << REPLACEMENT_SHIFT
    traits[pairs >> 21 & 0x1FFFFF] |= COMPOSES
    traits[0x1161:0x1176] |= COMPOSES  # Hangul vowels
    traits[0x11A8:0x11C3] |= COMPOSES  # and final consonants
    return Characters(traits, np.array(replacements, np.uint32), pairs)


def _compositions(decomposable: list[str]) -> Array:
    pairs = []
    for character in decomposable:
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", character):
            pairs.append(int(parts[0], 16) << 42 | int(parts[1], 16) << 21 | ord(character))
    return np.array(sorted(pairs), np.int64)
