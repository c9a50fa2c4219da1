"""Queries about a text or a live document. None of them changes the corpus."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import Strings, decoded_terms, find_all, take
from streamtfidf.corpus.answers import Workspace
from streamtfidf.corpus.hits import describe_hits
from streamtfidf.corpus.live.lookup import as_batch, scope_number
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.scoring import Query, close_query, limit_time, open_query
from streamtfidf.text.batch import NO_TIME, Batch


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


@kernel
def weigh_subject(store: Store, query: Query, subject: Subject, weights: Array) -> None:
    open_query(store, query, subject.postings, subject.numbers, weights)
    close_query(store, query)


@kernel
def find_similar(store: Store, ranking: Ranking, work: Workspace, subject: Subject, k: int, weights: Array) -> bool:
    """Writes the k most similar other documents of its scope to `work.matches`. False if they did not fit."""
    state = work.query.facts
    open_query(store, work.query, subject.postings, subject.numbers, weights)
    state.born, state.slot, state.scope = store.state.seq + 1, subject.slot, subject.scope
    limit_time(state, NO_TIME, 0)
    describe_hits(store, work.hits[: find_best(ranking, store, work.query, work.hits[:k])], work.matches)
    close_query(store, work.query)
    return not work.matches.state.full
