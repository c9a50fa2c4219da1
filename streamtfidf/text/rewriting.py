"""Stop words, stems and word n-grams: from one stream of tokens to another."""

import numpy as np
import Stemmer

from streamtfidf.compiled.arrays import PADDING, Array, copy_bytes
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import (
    ABSENT,
    Strings,
    Table,
    contents,
    find_all,
    intern,
    intern_all,
    new_table,
    pack,
    table_of,
    unpack,
    with_room,
)
from streamtfidf.text.tokens import Tokens


class Rewriter:
    """Drops stop words, then stems, then adds n-grams, which never cross from one field to the next."""

    def __init__(self, stop_words: Strings, language: str, ngrams: int) -> None:
        self._stop_words = table_of(stop_words)
        self._stemmer = Stemmer.Stemmer(language, 100_000) if language else None
        self._ngrams = ngrams

    def rewrite(self, words: Strings, tokens: Tokens) -> tuple[Strings, Tokens]:
        stems = words
        if self._stemmer:  # Porter's stemmer leaves nothing of "s"
            whole = unpack(words)
            stems = pack([stem or word for stem, word in zip(self._stemmer.stemWords(whole), whole, strict=True)])
        table, renumbered = intern_all(new_table(), stems)
        renumbered[find_all(self._stop_words, words) != ABSENT] = ABSENT
        out = Tokens(np.empty(tokens.offsets[-1] * self._ngrams, np.int32), np.zeros_like(tokens.offsets))
        phrase = np.empty(self._ngrams * (np.diff(stems.offsets).max(initial=0) + 1) + PADDING, np.uint8)
        done = 0
        while (done := _rewrite(tokens, done, renumbered, self._ngrams, phrase, table, out)) < len(out.offsets) - 1:
            table = with_room(table, len(table.offsets), len(table.data))
        return contents(table), out


@kernel
def _rewrite(
    tokens: Tokens, first: int, renumbered: Array, ngrams: int, phrase: Array, table: Table, out: Tokens
) -> int:
    """Returns the number of fields done, which falls short when the table is full."""
    for field in range(first, len(tokens.offsets) - 1):
        size = out.offsets[field]
        for token in tokens.numbers[tokens.offsets[field] : tokens.offsets[field + 1]]:
            if renumbered[token] != ABSENT:
                out.numbers[size] = renumbered[token]
                size += 1
        words = out.numbers[out.offsets[field] : size]
        for i in range(len(words) if ngrams > 1 else 0):
            length = 0
            for n, word in enumerate(words[i : i + ngrams]):
                length = copy_bytes(phrase, length, table.data, table.offsets[word], table.offsets[word + 1])
                if n:
                    out.numbers[size] = intern(table, phrase, 0, length)
                    if out.numbers[size] == ABSENT:
                        return field
                    size += 1
                phrase[length] = 32
                length += 1
        out.offsets[field + 1] = size
    return len(tokens.offsets) - 1
