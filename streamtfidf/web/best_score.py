"""The score that a threshold is compared with: a document's similarity to the closest one that it may match."""

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.corpus.answers import Workspace
from streamtfidf.corpus.engine import Engine
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.queries import Subject
from streamtfidf.corpus.scoring import close_query, limit_time, open_query


def best_score(engine: Engine, subject: Subject) -> float:
    """For a live document. Unlike `similar`, it looks only at earlier ones, and respects `match_within`."""
    return _best_score(engine.store, engine.ranking(), engine.work, subject, np.empty(len(subject.postings)))


@kernel
def _best_score(store: Store, ranking: Ranking, work: Workspace, subject: Subject, weights: Array) -> float:
    state, document = work.query.facts, store.documents[subject.slot]
    open_query(store, work.query, subject.postings, subject.numbers, weights)
    state.born, state.slot, state.scope = document.born, subject.slot, subject.scope
    limit_time(state, document.time, work.progress.within)
    found = find_best(ranking, store, work.query, work.hits[:1])
    close_query(store, work.query)
    return float(work.hits[0].similarity) if found else 0.0
