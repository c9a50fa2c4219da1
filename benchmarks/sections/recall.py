"""Recall of labelled duplicates. Peers rank the same earlier documents for the same queries as `evaluate` does."""

import bm25s
import numpy as np
import Stemmer

from benchmarks import peers
from benchmarks.inputs import text_of
from benchmarks.results import Result, Table, Target
from streamtfidf import Corpus

RANKS = (1, 10)
RECIPE = {"stem": "english", "stop_words": "english"}  # the one that docs/tuning.md gives for tickets
DEFAULTS, TICKETS, COSINE = "Defaults", "Ticket recipe", "`--rank cosine`"
PLAIN, BM25 = "`TfidfVectorizer()`", "bm25s, stemmed"


def recall(inputs):
    columns, targets = {}, []
    for name, documents in inputs.labelled():
        texts, queries = list(map(text_of, documents)), _queries(documents)
        if not queries:
            raise ValueError("a labelled file needs at least two documents of one group")
        recalls = {
            DEFAULTS: _ours(documents, queries),
            TICKETS: _ours(documents, queries, **RECIPE),
            COSINE: _ours(documents, queries, rank="cosine"),
            PLAIN: _recall(queries, _tfidf(texts)),
            BM25: _recall(queries, _bm25(texts)),
        }
        columns[f"{name} ({len(queries):,} queries)"] = recalls
        for ours, peer, margin in ((DEFAULTS, COSINE, 0.04), (TICKETS, PLAIN, 0.08), (TICKETS, BM25, 0)):
            lead = recalls[ours][-1] - recalls[peer][-1]
            targets.append(Target(f"Recall@10 of {ours.lower()}, less that of {peer} ({name})", lead, "", margin))
    rows = [
        [who, *(", ".join(f"{share:.3f}" for share in recalls[who]) for recalls in columns.values())]
        for who in (DEFAULTS, TICKETS, COSINE, PLAIN, BM25)
    ]
    return Result([Table("", ["Recall@1, @10", *columns], rows)], targets)


def _queries(documents):
    """For the position of each document that has earlier ones of its group, their positions."""
    groups, queries = {}, {}
    for position, document in enumerate(documents):
        if document.get("group") not in (None, ""):
            earlier = groups.setdefault(str(document["group"]), [])
            if earlier:
                queries[position] = list(earlier)
            earlier.append(position)
    return queries


def _ours(documents, queries, **settings):
    """`evaluate` gives the same figures, but also tries every threshold."""
    corpus, hits = Corpus(related=max(RANKS), **settings), np.zeros(len(RANKS))
    results = corpus.add_many({**document, "id": position} for position, document in enumerate(documents))
    for position, wanted in queries.items():
        ranked = [int(match.id) for match in results[position].related]
        hits += [np.isin(ranked[:k], wanted).any() for k in RANKS]
    return (hits / len(queries)).tolist()


def _recall(queries, scores_of):
    """Ties go to the first arrived, and a document that shares no term is never found."""
    hits = np.zeros(len(RANKS))
    for position, wanted in queries.items():
        scores = scores_of(position)[:position]
        ranked = np.argsort(-scores, kind="stable")[: min(max(RANKS), np.count_nonzero(scores))]
        hits += [np.isin(ranked[:k], wanted).any() for k in RANKS]
    return (hits / len(queries)).tolist()


def _tfidf(texts):
    matrix = peers.scikit_learn(texts)
    by_term = matrix.T.tocsr()
    return lambda position: (matrix[position] @ by_term).toarray()[0]


def _bm25(texts):
    tokens = bm25s.tokenize(texts, stemmer=Stemmer.Stemmer("english"), return_ids=False, show_progress=False)
    index = bm25s.BM25()
    index.index(tokens, show_progress=False)
    return lambda position: index.get_scores(tokens[position]) if tokens[position] else np.zeros(len(texts))
