"""Finds the stored term for a word as someone typed it, without loading the compiled tokenizer."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

import Stemmer

from streamtfidf.settings import Settings

W = TypeVar("W", bound=tuple[int, float | None])


def spellings(word: str, settings: Settings) -> list[str]:
    """As typed, and as the tokenizer would most likely store it."""
    folded = word.lower() if settings.tokenizer == "sklearn" else unicodedata.normalize("NFKC", word).casefold()
    words = folded.replace("i\u0307", "i").split() if settings.tokenizer == "unicode" else folded.split()
    stems = Stemmer.Stemmer(settings.stem).stemWords(words) if settings.stem else words
    return [word, unicodedata.normalize("NFC", " ".join(stems))]


def best_weights(words: Sequence[str], settings: Settings, look_up: Callable[[list[str]], list[W]]) -> dict[str, W]:
    """`look_up` gives df and IDF for terms. A word is taken as typed if any document has it so."""
    found = look_up([spelling for word in words for spelling in spellings(word, settings)])
    return {
        word: typed if typed[0] else folded for word, typed, folded in zip(words, found[::2], found[1::2], strict=True)
    }
