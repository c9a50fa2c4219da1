"""Documents to a batch of term counts, under the text settings."""

import re
import struct
import unicodedata
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest as digest

from streamtfidf.compiled.arrays import BYTE, INT32, INT64, Array, fields, grown, layout, zero_records
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import (
    PAD,
    Strings,
    contents,
    mixed_string,
    new_table,
    pack,
    string_at,
    with_room,
)
from streamtfidf.records.document import MAX_DISTINCT_TERMS, MAX_TERM_BYTES, Document
from streamtfidf.records.kept import kept_bytes
from streamtfidf.settings import Settings
from streamtfidf.text.batch import (
    LABELS,
    NO_SKETCH,
    NO_STRINGS,
    NO_TIME,
    POSTING,
    ROW,
    TERM_TOO_LONG,
    TITLE_CHARACTERS,
    TOO_MANY_TERMS,
    Batch,
)
from streamtfidf.text.characters import sklearn_characters, unicode_characters
from streamtfidf.text.folding import new_scratch
from streamtfidf.text.markup import may_have_markup, without_markup
from streamtfidf.text.rewriting import Rewriter
from streamtfidf.text.tokens import RULES, SPAN, SPANS, TOKENS_PER_BYTE, Tokenizer, Tokens, tokenize

USUAL_FIELD_BYTES = 1 << 18
USUAL_TERMS = 1 << 14
USUAL_TOKENS = 1 << 23
OPENING_TERMS = 12
NO_SCOPE = digest(b"")
# What Python works out for each document. The last seven are the sizes of its title and text, and of its labels.
FACTS = layout(
    heading="u8",
    body="u8",
    **dict.fromkeys(("time", "action", "title", "text", "id", "scope", "shown", "key", "kept"), "i8"),
)
pack_facts = struct.Struct("2Q9q").pack


class Analyzer:
    """Reuses its work space, so it serves one thread at a time."""

    def __init__(self, settings: Settings) -> None:
        self._sklearn = settings.tokenizer == "sklearn"
        rules = fields(RULES, sklearn=self._sklearn, drop_urls=not settings.keep_urls)
        characters = sklearn_characters() if self._sklearn else unicode_characters()
        self._tokenizer = Tokenizer(rules, characters, new_scratch(USUAL_FIELD_BYTES), np.empty(SPANS, SPAN))
        self._table = new_table(USUAL_TERMS, 8 * USUAL_TERMS)
        self._numbers = np.empty(USUAL_TOKENS, np.int32)
        self._scratch = np.empty(USUAL_TOKENS, np.uint8)  # for text without its markup, and then for postings
        self._title_weight = settings.title_weight
        self._stores_texts = settings.store_text != "none"
        self._has_sketch = settings.stories
        self._ignored: list[re.Pattern[str]] = []
        self._rewriter = None
        if settings.stop_words or settings.stem or settings.ngrams > 1:
            stop_words, _ = self._tokens(self._encoded(settings.stop_words))
            self._rewriter = Rewriter(stop_words, settings.stem, settings.ngrams)
        self._ignored = [re.compile(pattern, re.MULTILINE) for pattern in settings.ignore_pattern]

    def analyze(self, documents: Sequence[Document]) -> Batch:
        """One row for each document. A row past a limit has its `fault` set."""
        texts, labels, facts = bytearray(), bytearray(), bytearray()
        for document in documents:
            title, text = document.title.encode("utf-8", "replace"), document.text.encode("utf-8", "replace")
            id, scope, time = document.id.encode(), document.scope.encode(), document.timestamp
            shown = title if len(title) <= TITLE_CHARACTERS else title.decode()[:TITLE_CHARACTERS].encode()
            key = document.key.encode() if document.key and document.key != document.id else b""
            kept = kept_bytes(document.kept) if document.kept else b""
            texts += title + text
            labels += id + scope + shown + key + kept
            facts += pack_facts(
                digest(title, digest(scope + kept) if scope or kept else NO_SCOPE),
                digest(text),
                NO_TIME if time is None else time,
                document.action,
                len(title),
                len(text),
                len(id),
                len(scope),
                len(shown),
                len(key),
                len(kept),
            )
        rows = zero_records(len(documents), ROW)
        whole, named = _with_padding(texts, 2 * len(rows)), _with_padding(labels, LABELS * len(rows))
        _lay_out(np.ndarray(len(rows), FACTS, facts), self._stores_texts, rows, whole, named)
        packed = whole
        if self._ignored or self._sklearn:
            packed = self._encoded([field for document in documents for field in (document.title, document.text)])

        terms, tokens = self._tokens(packed)
        if self._rewriter:
            terms, tokens = self._rewriter.rewrite(terms, tokens)
        # The postings are counted where there is room for every token, and then copied out.
        most = tokens.offsets.item(-1) + 1
        room, places = grown(self._scratch, 0, POSTING.itemsize * most), np.zeros(len(terms.offsets), INT32)
        size = _count(tokens, terms, self._title_weight, places, rows, np.ndarray(most, POSTING, room))
        postings = np.ndarray(size, POSTING, room[: size * POSTING.itemsize].copy())
        sketch = np.zeros(size, BYTE) if self._has_sketch else NO_SKETCH  # for the plan to fill
        return Batch(rows, postings, terms, named, whole if self._stores_texts else NO_STRINGS, sketch)

    def unfinished_word(self, text: str) -> str:
        """The token at the very end of a text, before stop words and stemming. Empty if it ends in anything else."""
        if not text or not (text[-1] == "_" or unicodedata.category(text[-1])[0] in "LMN"):
            return ""
        words, tokens = self._tokens(self._encoded([text.rsplit(None, 1)[-1]]))
        return string_at(words, tokens.numbers[tokens.offsets[1] - 1]).decode() if tokens.offsets[1] else ""

    def _encoded(self, texts: Sequence[str]) -> Strings:
        for pattern in self._ignored:
            texts = [pattern.sub(" ", text) for text in texts]
        if self._sklearn:  # `lower` looks at a sigma's neighbours, so a table cannot stand in for it
            texts = [text if text.isascii() else text.lower() for text in texts]
        return pack([text.encode("utf-8", "replace") for text in texts])

    def _tokens(self, packed: Strings) -> tuple[Strings, Tokens]:
        tokenizer, table = self._tokenizer, self._table
        if not self._sklearn and may_have_markup(packed.data):
            packed = without_markup(packed, self._scratch)
        if len(packed.data) > USUAL_FIELD_BYTES and (longest := np.diff(packed.offsets).max()) > USUAL_FIELD_BYTES:
            tokenizer = tokenizer._replace(scratch=new_scratch(longest))
        most = TOKENS_PER_BYTE * len(packed.data)
        tokens = Tokens(self._numbers if most <= USUAL_TOKENS else np.empty(most, np.int32), packed.offsets.copy())
        done = 0
        while (done := tokenize(tokenizer, packed, done, table, tokens)) < len(packed.offsets) - 1:
            table = with_room(table, len(table.offsets), len(table.data))
        if len(table.offsets) <= 16 * USUAL_TERMS and len(table.data) <= 1024 * USUAL_TERMS:
            self._table = table
        return contents(table), tokens


def _with_padding(data: bytearray, count: int) -> Strings:
    """So many strings end to end, whose offsets are still to be filled in."""
    data += PAD
    return Strings(np.ndarray(len(data), BYTE, data), np.zeros(count + 1, INT64))


@kernel
def _lay_out(facts: Array, has_texts: bool, rows: Array, texts: Strings, labels: Strings) -> None:
    """Fills in what the rows say apart from terms, and the offsets of their texts and labels."""
    for i, known in enumerate(facts):
        row = rows[i]
        row.heading, row.body = known.heading >> np.uint64(1), known.body >> np.uint64(1)
        row.time, row.action, row.label, row.has_text = known.time, known.action, LABELS * i, has_texts
        texts.offsets[2 * i + 1] = texts.offsets[2 * i] + known.title
        texts.offsets[2 * i + 2] = texts.offsets[2 * i + 1] + known.text
        for which, size in enumerate((known.id, known.scope, known.shown, known.key, known.kept)):
            labels.offsets[row.label + which + 1] = labels.offsets[row.label + which] + size


@kernel
def _count(tokens: Tokens, terms: Strings, title_weight: int, places: Array, rows: Array, postings: Array) -> int:
    """Fills in rows and postings, and returns how many postings. `places` has the position after a term's latest."""
    offsets, size = terms.offsets, np.uint64(0)
    for i, row in enumerate(rows):
        start = size
        for field in range(2 * i + (title_weight == 0), 2 * i + 2):
            row.title_terms = size - start  # the text's turn comes last, and finds the title's terms before it
            weight = 1 if field & 1 else title_weight
            for term in tokens.numbers[tokens.offsets[field] : tokens.offsets[field + 1]]:
                # No branches here: whether a word is a repeat cannot be predicted.
                known = np.uint64(places[np.uint32(term)])
                postings[size].count = 0
                size += np.uint64(known <= start)
                place = size if known <= start else known
                places[np.uint32(term)] = place
                posting = postings[place - np.uint64(1)]
                posting.term = term
                posting.count += weight
        row.start, row.end = start, size
        for term in tokens.numbers[tokens.offsets[2 * i + 1] : tokens.offsets[2 * i + 2]][:OPENING_TERMS]:
            row.opening = mixed_string(row.opening, terms, term)
        total, longest = 0, 0
        for posting in postings[row.start : row.end]:
            length = offsets[posting.term + 1] - offsets[posting.term]
            total, longest = total + length, max(longest, length)
        row.term_bytes = total
        if longest > MAX_TERM_BYTES:
            row.fault = TERM_TOO_LONG
        elif row.end - row.start > MAX_DISTINCT_TERMS:
            row.fault = TOO_MANY_TERMS
    return int(np.int64(size))
