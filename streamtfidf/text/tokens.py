"""Fields of text to streams of numbered tokens."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, layout, load_word
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import ABSENT, Strings, Table, clear, fetched_key, intern_by_key
from streamtfidf.compiled.utf8 import read_point, width
from streamtfidf.text.characters import BIGRAMS, DIGIT, SPACE, WORD, Characters
from streamtfidf.text.folding import Scratch, fold

RULES = layout(sklearn="?", drop_urls="?")
SPAN = layout(start="u4", end="u4", key="u8")  # a token in the folded text
SPANS = 128  # are found before any is looked up
TOKENS_PER_BYTE = 2  # at most: U+3316, of 3 bytes, folds to six katakana
HTTP, HTTPS, FTP, WWW = (
    np.uint64(int.from_bytes(start, "little")) for start in (b"http://", b"https://", b"ftp://", b"www.")
)
ENDS_URL = np.array([byte <= 32 or chr(byte) in '"<>[]{}|' for byte in range(128)])
DOT, COMMA, COLON = b".,:"


class Tokens(NamedTuple):
    """The tokens of field i are `numbers[offsets[i]:offsets[i + 1]]`."""

    numbers: Array
    offsets: Array


class Tokenizer(NamedTuple):
    rules: Fields
    characters: Characters
    scratch: Scratch
    spans: Array  # room for `SPANS`


@kernel
def tokenize(tokenizer: Tokenizer, fields: Strings, first: int, table: Table, tokens: Tokens) -> int:
    """Takes fields from `first` on, and empties the table if that is 0.

    Returns the number done, which falls short when the table is full.
    """
    if not first:
        clear(table)
    for field in range(first, len(fields.offsets) - 1):
        start, end = fields.offsets[field], fields.offsets[field + 1]
        runs = fold(tokenizer.characters, fields.data, start, end, tokenizer.scratch)
        run, count = 0, tokens.offsets[field]
        while run < runs:
            run, found = _split(tokenizer, run, runs, table)
            for span in tokenizer.spans[:found]:
                number = intern_by_key(table, span.key, tokenizer.scratch.folded, span.start, span.end)
                if number == ABSENT:
                    return field
                tokens.numbers[np.uint64(count)] = number
                count += 1
        tokens.offsets[field + 1] = count
    return len(fields.offsets) - 1


@step
def _split(tokenizer: Tokenizer, run: int, run_count: int, table: Table) -> tuple[int, int]:
    """Fills `spans` with the tokens of the folded runs from `run` on. Returns the next run, and how many it found."""
    text, runs, traits = tokenizer.scratch.folded, tokenizer.scratch.runs, tokenizer.characters.traits
    sklearn, drop_urls, count = tokenizer.rules.sklearn, tokenizer.rules.drop_urls, 0
    while run < run_count and count < SPANS:
        start, kind = _start(runs, run), runs[np.uint64(run)] & 3
        run += 1
        end = _start(runs, run)
        if kind == WORD:
            after = text[np.uint64(end)]
            if sklearn:
                if end - start == width(text[start]):
                    continue
            elif (after == DOT) | (after == COMMA) | (after == COLON):
                if drop_urls and _starts_url(text, start, end):
                    run = _run_after_url(text, runs, run, run_count)
                    continue
                while _number_goes_on(traits, text, end):
                    run += 2
                    end = _start(runs, run)
            run += runs[np.uint64(run)] & 3 == SPACE
        elif kind == SPACE:
            continue
        else:  # Every two or three characters in a row are a token, or the whole run if it is shorter.
            stop = start
            for _ in range(2 + (kind != BIGRAMS)):
                stop += width(text[stop]) if stop < end else 0
            if stop < end:  # The run comes again, without its first character.
                run -= 1
                runs[run] += width(text[start]) << 2
            end = stop
        span = tokenizer.spans[np.uint64(count)]
        span.start, span.end, span.key = start, end, fetched_key(table, text, start, end)
        count += 1
    return run, count


@inlined
def _start(runs: Array, run: int) -> int:
    return int(np.int64(runs[np.uint64(run)]) >> 2)


@inlined
def _starts_url(text: Array, start: int, end: int) -> bool:
    word = load_word(text, start)
    if word & np.uint64(0xFFFFFFFF) == WWW:
        return bool(48 <= text[end + 1] <= 57 or 97 <= text[end + 1] <= 122)
    return bool(word == HTTPS or word & np.uint64(2**56 - 1) == HTTP or word & np.uint64(2**48 - 1) == FTP)


@step
def _run_after_url(text: Array, runs: Array, run: int, run_count: int) -> int:
    """A URL takes in words and ASCII punctuation, and an unspaced script only straight after `/` or `=`."""
    while run < run_count:
        start, end, kind = _start(runs, run), _start(runs, run + 1), runs[run] & 3
        if kind == SPACE:
            for byte in text[start:end]:
                if byte >= 128 or ENDS_URL[byte]:
                    return run
        elif kind != WORD and text[start - 1] != 47 and text[start - 1] != 61:
            return run
        run += 1
    return run


@inlined
def _number_goes_on(traits: Array, text: Array, at: int) -> bool:
    """Whether `at` is a dot or a comma between two digits."""
    if (text[at] != DOT and text[at] != COMMA) or not traits[read_point(text, at + 1)[0]] & DIGIT:
        return False
    at -= 1
    while text[at] & 0xC0 == 0x80:
        at -= 1
    return bool(traits[read_point(text, at)[0]] & DIGIT)
