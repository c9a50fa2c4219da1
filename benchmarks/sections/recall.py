"""Recall of labelled duplicates. Peers rank the same earlier documents for the same queries as `evaluate` does."""

import json
import tempfile
from pathlib import Path

import bm25s
import numpy as np
import Stemmer

from benchmarks import peers
from benchmarks.inputs import text_of, write
from benchmarks.results import Result, Table, Target
from benchmarks.timing import STREAMTFIDF, call
from streamtfidf.library.evaluation import RANKS

RECIPE = ("--stem", "english", "--stop-words", "english")  # the one that docs/tuning.md gives for tickets
OURS, PLAIN, BM25 = f"streamtfidf `{' '.join(RECIPE)}`", "`TfidfVectorizer()`", "BM25"


def recall(inputs):
    tables, targets = [], []
    for name, documents in inputs.labelled():
        texts, queries = list(map(text_of, documents)), _queries(documents)
        recalls = {
            "streamtfidf, defaults": _evaluate(documents, queries),
            OURS: _evaluate(documents, queries, *RECIPE),
            PLAIN: _recall(queries, _tfidf(texts)),
            BM25: _recall(queries, _bm25(texts)),
            "BM25, stemmed": _recall(queries, _bm25(texts, Stemmer.Stemmer("english"))),
        }
        caption = f"{name}: {len(documents):,} documents, {len(queries):,} with an earlier duplicate"
        rows = [[who, *shares] for who, shares in recalls.items()]
        tables.append(Table(caption, ["", *(f"Recall@{k}" for k in RANKS)], rows))
        for peer, margin in ((PLAIN, 0.08), (BM25, 0)):
            lead = recalls[OURS][-1] - recalls[peer][-1]
            targets.append(Target(f"Recall@10 with the ticket recipe, less that of {peer} ({name})", lead, "", margin))
    return Result(tables, targets)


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


def _evaluate(documents, queries, *options):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out:
        call(*STREAMTFIDF, "evaluate", write(Path(folder, "labelled.jsonl"), documents), *options, stdout=out)
        out.seek(0)
        report = json.load(out)
    if report["queries"] != len(queries) or not queries:
        raise ValueError("a labelled file needs distinct ids, and at least two documents of one group")
    return [report["recall"][str(k)] for k in RANKS]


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


def _bm25(texts, stemmer=None):
    tokens = bm25s.tokenize(texts, stemmer=stemmer, return_ids=False, show_progress=False)
    index = bm25s.BM25()
    index.index(tokens, show_progress=False)
    return lambda position: index.get_scores(tokens[position]) if tokens[position] else np.zeros(len(texts))
