"""Questions about a text or a live document. None of them changes the corpus."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import ABSENT, Strings, decoded_terms, find_all, pack, take
from streamtfidf.corpus.answers import Workspace, put_hits
from streamtfidf.corpus.engine import Engine
from streamtfidf.corpus.live.store import NONE, Store, count_of, entries_of, term_of
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.scoring import Query, close_query, limit_time, open_query
from streamtfidf.text.batch import NO_TIME, POSTING, Batch


class Subject(NamedTuple):
    """What a question is about. It holds until the corpus next changes."""

    postings: Array
    terms: Strings
    numbers: Array  # of the terms in the vocabulary
    scope: int  # a number in `names`, or `ABSENT`
    slot: int


def _name(store: Store, text: str) -> int:
    return int(find_all(store.names, pack([text.encode("utf-8", "surrogatepass")]))[0])


def text_subject(store: Store, batch: Batch, scope: str) -> Subject:
    """For a batch of one row."""
    return Subject(batch.postings, batch.terms, find_all(store.vocabulary, batch.terms), _name(store, scope), NONE)


def live_subject(store: Store, id: str, scope: str | None) -> Subject | None:
    """None if the id is not live, or not in the scope where one is given."""
    name = _name(store, id)
    slot = NONE if name == ABSENT else int(store.by_name["slot"][name]) - 1
    if slot == NONE or (scope is not None and _name(store, scope) != store.documents["scope"][slot]):
        return None
    postings = np.empty(store.documents["size"][slot], POSTING)
    numbers = np.empty(len(postings), np.int32)
    _stored_postings(store, slot, postings, numbers)
    return Subject(postings, take(store.vocabulary, numbers), numbers, int(store.documents["scope"][slot]), slot)


def dfs(store: Store, terms: list[str]) -> list[int]:
    numbers = find_all(store.vocabulary, pack([term.encode("utf-8", "surrogatepass") for term in terms]))
    return [0 if number == ABSENT else int(store.terms["df"][number]) for number in numbers]


def terms_of(subject: Subject) -> list[str]:
    """In the order of its postings."""
    return decoded_terms(take(subject.terms, subject.postings["term"]))


def weights_of(engine: Engine, subject: Subject) -> Array:
    """As they would be published, under the IDF of this moment. A term that no document has counts with df 0."""
    weights = np.empty(len(subject.postings))
    _weigh(engine.store, engine.work.query, subject.postings, subject.numbers, weights)
    return weights


def nearest(engine: Engine, subject: Subject, k: int) -> bytes:
    """The k most similar other documents of its scope, as a JSON list of matches."""
    ranking, weights, out = engine.ranking(), np.empty(len(subject.postings)), np.empty(1 << 16, np.uint8)
    while (size := _rank(engine.store, ranking, engine.work, subject, k, weights, out)) < 0:
        out = np.empty(16 * len(out), np.uint8)
    return out[:size].tobytes()


@kernel
def _stored_postings(store: Store, slot: int, postings: Array, numbers: Array) -> None:
    entries, spill = entries_of(store, slot)
    for i, entry in enumerate(entries):
        count, spill = count_of(store.entries, entry, spill)
        postings[i].term, postings[i].count, numbers[i] = i, count, term_of(entry)


@kernel
def _weigh(store: Store, query: Query, postings: Array, numbers: Array, weights: Array) -> None:
    open_query(store, query, postings, numbers, weights)
    close_query(store, query)


@kernel
def _rank(store: Store, ranking: Ranking, work: Workspace, subject: Subject, k: int, weights: Array, out: Array) -> int:
    facts = work.query.facts
    open_query(store, work.query, subject.postings, subject.numbers, weights)
    facts.born, facts.slot, facts.scope = store.state.seq + 1, subject.slot, subject.scope
    limit_time(facts, NO_TIME, 0)
    hits = work.hits[: find_best(ranking, store, work.query, work.hits[:k])]
    size = put_hits(store, work, hits, len(subject.terms.data), out, 0)
    close_query(store, work.query)
    return size
