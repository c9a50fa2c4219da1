"""Whether one document is a copy of another. docs/matching.md states the rule clause by clause.

Two documents must be alike, by their cosine or because one covers the other's text. Their titles must also show that
they are about the same thing, which those of documents that only share a footer or a cookie notice do not.

Most tests are on a share: the part of some terms of one document that another has, with each counting by its squared
IDF. The other document is given by its marks, an array that says for each term of the vocabulary where it occurs there.
"""

from typing import NamedTuple

from streamtfidf.compiled.arrays import Array, Fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.differences import smooth_idf
from streamtfidf.corpus.live.store import Store, count_of, entries_of, term_of

RULE = layout(enabled="?", threshold="f8", title_weight="i8")
IN_TITLE, IN_TEXT = 1, 2  # the bits of a mark
FULL_TITLE = 5  # a title of fewer terms may be a placeholder, such as "(no subject)"
FULL_TEXT = 15  # a text of fewer terms proves nothing by being covered, and is too short to be boilerplate
LONG_TEXT = 150  # a covered text of this many terms is more than a footer, however it starts
LONG_WORD = 4  # bytes; any text has most shorter words, and a new corpus does not know that yet
FIRST_WORDS = 6
ZERO, NINE = b"09"
ROUNDING = 1e-9


class TitleShares(NamedTuple):
    """How much of one title's words another document has. All are zero for a title without words."""

    anywhere: float
    in_title: float
    in_text: float  # leaving out the short words that the text has
    has_words: bool


@inlined
def is_copy(store: Store, rule: Fields, new: int, old: int, similar: bool, new_marks: Array, old_marks: Array) -> bool:
    """`similar` says whether the cosine reaches the threshold. `new_marks` are set, and `old_marks` are all zero."""
    ours, theirs = store.documents[new], store.documents[old]
    # The two early returns give the answer that the rest would, and spare a storm of copies most of the work.
    if similar and ours.heading == theirs.heading and _have_one_opening(ours, theirs):
        return True
    old_title = _title_shares(store, old, new_marks)
    if similar and _has_full_title(rule, theirs, old_title):
        return True
    mark(store, rule, old, old_marks)
    new_title = _title_shares(store, new, old_marks)
    full_title = _has_full_title(rule, theirs, old_title) or _has_full_title(rule, ours, new_title)
    copy = False
    if full_title or _titles_fit(rule, old_title, new_title):
        covered = _is_covered(store, rule, old, new, new_marks) or _is_covered(store, rule, new, old, old_marks)
        copy = (similar or covered) and (
            full_title
            or _starts_alike(store, rule, old, new, new_marks, covered)
            or _starts_alike(store, rule, new, old, old_marks, covered)
        )
    unmark(store, old, old_marks)
    return copy


@step
def mark(store: Store, rule: Fields, slot: int, marks: Array) -> None:
    """A term of the title is also in the text if it counts for more than one use in the title."""
    entries, spill = entries_of(store, slot)
    title_terms = store.documents[slot].title_terms
    for entry in entries[:title_terms]:
        count, spill = count_of(store.entries, entry, spill)
        marks[term_of(entry)] = IN_TITLE | IN_TEXT * (count > rule.title_weight)
    for entry in entries[title_terms:]:
        marks[term_of(entry)] = IN_TEXT


@step
def unmark(store: Store, slot: int, marks: Array) -> None:
    for entry in entries_of(store, slot)[0]:
        marks[term_of(entry)] = 0


@step
def _is_covered(store: Store, rule: Fields, slot: int, other: int, marks: Array) -> bool:
    """Whether the other document has nearly all of this one's text."""
    document = store.documents[slot]
    entries, spill = entries_of(store, slot)
    end = document.size
    if end < FULL_TEXT:
        return False
    if 2 * document.size <= store.documents[other].size:  # a teaser ends in "Read more", or in half a word
        end -= (document.size - document.title_terms) // 5
    terms, total, shared = document.size - end, 0.0, 0.0
    for place, entry in enumerate(entries[:end]):
        count, spill = count_of(store.entries, entry, spill)
        if place >= document.title_terms or count > rule.title_weight:
            weight = _weight(store, term_of(entry))
            terms, total, shared = terms + 1, total + weight, shared + weight * (marks[term_of(entry)] != 0)
    return bool(terms >= FULL_TEXT and _reaches(shared / total, (3 + rule.threshold) / 4))


@step
def _title_shares(store: Store, slot: int, marks: Array) -> TitleShares:
    total, anywhere, in_title, counted, in_text = 0.0, 0.0, 0.0, 0.0, 0.0
    for entry in entries_of(store, slot)[0][: store.documents[slot].title_terms]:
        term = term_of(entry)
        if _is_word(store, term):
            weight, where = _weight(store, term), marks[term]
            total += weight
            anywhere += weight * (where != 0)
            in_title += weight * (where & IN_TITLE != 0)
            is_long = store.vocabulary.offsets[term + 1] - store.vocabulary.offsets[term] >= LONG_WORD
            if is_long or not where & IN_TEXT:
                counted += weight
                in_text += weight * (where & IN_TEXT != 0)
    # Every weight is at least 1, so only a total of zero is replaced.
    return TitleShares(anywhere / max(total, 1), in_title / max(total, 1), in_text / max(counted, 1), total > 0)


@inlined
def _has_full_title(rule: Fields, document: Fields, shares: TitleShares) -> bool:
    """Whether the other document has most of this one's title, and not just by chance or as a placeholder."""
    agrees = _reaches(shares.anywhere, rule.threshold) and _reaches(shares.in_title, rule.threshold / 4)
    return bool(shares.has_words and agrees and document.title_terms >= FULL_TITLE)


@inlined
def _titles_fit(rule: Fields, ours: TitleShares, theirs: TitleShares) -> bool:
    """Whether the titles allow that the two are about the same thing."""
    return (
        _reaches(max(ours.anywhere, theirs.anywhere), rule.threshold)
        or _reaches(ours.in_text + theirs.in_text, 3 * rule.threshold / 4)
        or not (ours.has_words or theirs.has_words)
    )


@step
def _starts_alike(store: Store, rule: Fields, slot: int, other: int, marks: Array, covered: bool) -> bool:
    """Whether the other document has the start of this one's text. Different requests over one footer do not."""
    ours, theirs = store.documents[slot], store.documents[other]
    if _have_one_opening(ours, theirs) or (covered and ours.size - ours.title_terms >= LONG_TEXT):
        return True
    if ours.size - ours.title_terms < FULL_TEXT:
        return _has_text_terms(ours) or _has_text_terms(theirs)  # or else they are different links or images
    words, shared = 0, 0
    for entry in entries_of(store, slot)[0][ours.title_terms :]:
        if _is_word(store, term_of(entry)):
            words, shared = words + 1, shared + (marks[term_of(entry)] != 0)
            if words == FIRST_WORDS:
                break
    return not words or _reaches(shared / words, rule.threshold)


@inlined
def _have_one_opening(ours: Fields, theirs: Fields) -> bool:
    return bool(ours.body == theirs.body or (ours.opening != 0 and ours.opening == theirs.opening))


@inlined
def _has_text_terms(document: Fields) -> bool:
    """A document from format 1 has no `opening`."""
    return bool(document.opening != 0 or document.size > document.title_terms)


@inlined
def _is_word(store: Store, term: int) -> bool:
    """A word is a term without a digit. Numbers, times and ids often differ between copies."""
    digits = False
    for byte in store.vocabulary.data[store.vocabulary.offsets[term] : store.vocabulary.offsets[term + 1]]:
        digits |= ZERO <= byte <= NINE
    return not digits


@inlined
def _weight(store: Store, term: int) -> float:
    """A term that only one of the two has weighs no more than one that only both have, however small the corpus."""
    idf = smooth_idf(store, max(store.terms[term].df, 2))
    return idf * idf


@inlined
def _reaches(share: float, least: float) -> bool:
    return share >= least - ROUNDING
