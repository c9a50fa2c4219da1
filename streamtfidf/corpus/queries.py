"""Queries about a text or a live document. None of them changes the corpus."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import inlined, kernel
from streamtfidf.compiled.strings import Strings, decoded_terms, find_all, pack, take
from streamtfidf.corpus.answers import Workspace
from streamtfidf.corpus.hits import describe_hits
from streamtfidf.corpus.live.lookup import as_batch, scope_number
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.nearest.related import Nearest, describe_related
from streamtfidf.corpus.nearest.score import PARTS, Sought, hold_title, score_parts, title_share
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.nearest.titles import MOST_TRIGRAMS, Trigrams, copy_title, title_cosine
from streamtfidf.corpus.scoring import Query, close_query, cosine, limit_time, open_query
from streamtfidf.text.batch import NO_TIME, POSTING, Batch


class Subject(NamedTuple):
    """What a query is about. It holds until the corpus next changes."""

    rows: Array  # its one row, as in a batch
    postings: Array
    terms: Strings
    numbers: Array  # of the terms in the vocabulary
    scope: int  # a number in `names`, or `ABSENT`
    slot: int  # or `NONE` for a text

    def counts(self) -> dict[str, int]:
        """In the order of its postings."""
        terms = decoded_terms(take(self.terms, self.postings["term"]))
        return dict(zip(terms, self.postings["count"].tolist(), strict=True))


def text_subject(store: Store, batch: Batch, scope: str) -> Subject:
    """For a batch of one row."""
    numbers = find_all(store.vocabulary, batch.terms)
    return Subject(batch.rows, batch.postings, batch.terms, numbers, scope_number(store, scope), NONE)


def live_subject(store: Store, slot: int) -> Subject:
    batch, numbers = as_batch(store, np.array([slot]))
    return Subject(batch.rows, batch.postings, batch.terms, numbers, int(store.documents["scope"][slot]), slot)


def completed(store: Store, subject: Subject, typed: str | None, term: str, count: int, in_title: bool) -> Subject:
    """A text whose last word, which gave `count` of the term `typed` or no term at all, gives `term` instead."""
    counts, rows = subject.counts(), subject.rows.copy()
    if typed in counts:
        counts[typed] -= count
    counts[term] = counts.get(term, 0) + count
    counts = {name: times for name, times in counts.items() if times > 0}
    if in_title:
        rows["title_terms"] = len(counts)
    terms, postings = pack([name.encode() for name in counts]), np.array(list(enumerate(counts.values())), POSTING)
    return subject._replace(rows=rows, postings=postings, terms=terms, numbers=find_all(store.vocabulary, terms))


def explained_score(store: Store, query: Query, trigrams: Trigrams, subject: Subject, slot: int) -> dict[str, float]:
    """The parts of the score that a live document gets as a candidate for a subject. This needs no index."""
    documents = store.documents[: store.state.slots]
    born = store.state.seq + 1 if subject.slot == NONE else documents["born"][subject.slot]
    low, high = sorted((born, documents["seq"][slot]))
    inside = (low < documents["seq"]) & (documents["seq"] < high) & documents["live"]
    between = int(np.count_nonzero(inside & (documents["scope"] == documents["scope"][slot])))
    work = np.empty(len(subject.postings)), np.empty(MOST_TRIGRAMS, np.uint16)
    parts = _score_parts(store, query, trigrams, subject, slot, between, *work)
    return dict(zip(PARTS, parts, strict=True))


@kernel
def weigh_subject(store: Store, query: Query, subject: Subject, weights: Array) -> None:
    open_query(store, query, subject.postings, subject.numbers, weights)
    close_query(store, query)


@kernel
def find_similar(store: Store, ranking: Ranking, work: Workspace, subject: Subject, k: int, weights: Array) -> bool:
    """Writes the k most similar other documents of its scope to `work.matches`. False if they did not fit."""
    _open(store, work.query, subject, weights)
    describe_hits(store, work.hits[: find_best(ranking, store, work.query, work.hits[:k])], work.matches)
    close_query(store, work.query)
    return not work.matches.state.full


@kernel
def find_related(
    store: Store, nearest: Nearest, work: Workspace, subject: Subject, k: int, min_similarity: float, weights: Array
) -> bool:
    """Like `find_similar`, for the k related documents."""
    _open(store, work.query, subject, weights)
    describe_related(nearest, store, work.query, _sought(store, subject, weights, min_similarity), k, work.matches)
    close_query(store, work.query)
    return not work.matches.state.full


@kernel
def _score_parts(
    store: Store,
    query: Query,
    trigrams: Trigrams,
    subject: Subject,
    slot: int,
    between: int,
    weights: Array,
    hashes: Array,
) -> tuple[float, float, float, float]:
    _open(store, query, subject, weights)
    sought, size = _sought(store, subject, weights, 0.0), copy_title(trigrams, store, slot, hashes)
    hold_title(trigrams, sought)
    similarity, title = cosine(store, query, slot), title_cosine(trigrams, hashes[:size])
    close_query(store, query)
    return score_parts(similarity, title, title_share(store, sought, slot), between)


@inlined
def _open(store: Store, query: Query, subject: Subject, weights: Array) -> None:
    """Any other live document of the subject's scope may match."""
    state = query.state
    open_query(store, query, subject.postings, subject.numbers, weights)
    state.born, state.slot, state.scope = store.state.seq + 1, subject.slot, subject.scope
    limit_time(state, NO_TIME, 0)


@inlined
def _sought(store: Store, subject: Subject, weights: Array, min_similarity: float) -> Sought:
    born = store.state.seq + 1 if subject.slot == NONE else store.documents[subject.slot].born
    title_terms = int(np.int64(subject.rows[0].title_terms))
    return Sought(subject.postings, subject.terms, subject.numbers, weights, title_terms, born, min_similarity)
