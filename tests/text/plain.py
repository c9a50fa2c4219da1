"""The `unicode` tokenizer in plain Python, for text without markup."""

import re
import unicodedata
from itertools import groupby

from streamtfidf.text.characters import BIGRAMS, INVISIBLE_MARKS, TRIGRAMS, UNSPACED

SCRIPTS = {"2": re.compile(f"[{UNSPACED[BIGRAMS]}]"), "3": re.compile(f"[{UNSPACED[TRIGRAMS]}]")}


def folded(text):
    visible = (c for c in text if unicodedata.category(c) != "Cf" and not INVISIBLE_MARKS.match(c))
    decomposed = "".join(unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", c).casefold()) for c in visible)
    kept, marks = [], 0
    for character in decomposed:
        marks = marks + 1 if unicodedata.combining(character) else 0
        if marks <= 30 and not (character == "\u0307" and kept[-1:] == ["i"]):
            kept.append(character)
    return unicodedata.normalize("NFC", "".join(kept))


def kinds(text):
    """One letter a character: a space, `w` for a word, or the length of its script's n-grams."""
    found = [" "]
    for character in text:
        if unicodedata.category(character)[0] == "M":
            found.append(found[-1])
        elif character.isalnum() or character == "_":
            sizes = (size for size, script in SCRIPTS.items() if script.match(character) and not character.isdecimal())
            found.append(next(sizes, "w"))
        else:
            found.append(" ")
    return found[1:]


def tokens(text):
    """URLs are kept."""
    text = folded(text)
    found, result = kinds(text), []
    for separator in re.finditer(r"(?<=\d)[.,](?=\d)", text):
        found[separator.start()] = "w"
    for kind, pairs in groupby(zip(found, text, strict=True), key=lambda pair: pair[0]):
        run = "".join(character for _, character in pairs)
        if kind == "w":
            result.append(run)
        elif kind != " ":
            result += [run[i : i + int(kind)] for i in range(max(len(run) - int(kind), 0) + 1)]
    return result
