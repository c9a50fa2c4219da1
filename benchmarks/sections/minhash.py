"""How far MinHash agrees with the exact alerts. It estimates another measure, so no setting agrees fully."""

import numpy as np

from benchmarks import peers
from benchmarks.inputs import text_of
from benchmarks.results import Result, Table
from streamtfidf import Corpus

BANDS = 32  # twice as many as in the timed runs, so that pairs down to a Jaccard similarity of 0.5 are proposed


def minhash(inputs):
    name, documents = next(inputs.corpora())
    alerted = {result.id for result in Corpus(match="cosine").add_many(documents).duplicates}
    exact, texts = np.array([d["id"] in alerted for d in documents]), list(map(text_of, documents))
    rows = []
    for peer in (peers.rensa, peers.gaoya) if alerted else ():
        best = np.fromiter(peer(texts, bands=BANDS, verify=True), float)
        rows.append([peer.__name__, *_at_best_threshold(best, exact)])
    columns = ["", "Jaccard threshold", "Share found", "Share correct"]
    return Result([Table(f"Of {len(alerted):,} cosine alerts on {name}", columns, rows)])


def _at_best_threshold(best, exact):
    def f1(threshold):
        return 2 * np.sum(exact & (best >= threshold)) / (exact.sum() + np.sum(best >= threshold))

    threshold = max((percent / 100 for percent in range(20, 101, 2)), key=f1)
    raised = best >= threshold
    agreed = int(np.sum(exact & raised))
    return threshold, agreed / int(exact.sum()), agreed / max(int(raised.sum()), 1)
