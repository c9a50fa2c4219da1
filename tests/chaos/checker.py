"""Judges a subscriber's events against the records that were sent. It shares no code with the product."""

import math
from collections import Counter, defaultdict, deque

import numpy as np
from scipy import sparse

from tests.chaos.stories import check_stories

THRESHOLD = 0.8
SEARCHES = 1500
CHANGES = ("vector", "deleted")


def check(settings, records, events, df, documents):
    """For the default weighting, `--match cosine`, and a window that is never full. Returns a summary, or raises.

    Every vector and every listed match is recomputed. A sample of searches is repeated by brute force.
    """
    changes = sorted((event for event in events if event["type"] in CHANGES), key=lambda event: event["seq"])
    alerts = {event["seq"]: event for event in events if event["type"] == "duplicate"}
    assert len({(event["seq"], event["type"] in CHANGES or event["type"]) for event in events}) == len(events), (
        "a seq was published twice"
    )
    assert alerts.keys() == {change["seq"] for change in changes if change.get("duplicate_of")}, "alerts were lost"
    taken = _records_of(records, changes)
    words = [None if each.get("deleted") else each["title"].split() * 3 + each["text"].split() for each in taken]
    corpus = _Corpus([each and Counter(each) for each in words])
    stride = len(changes) // SEARCHES + 1
    for row, change in enumerate(changes):
        where = f"{change['id']} at seq {change['seq']}"
        corpus.take(row, change["id"])
        if change["type"] == "deleted":
            continue
        vector = corpus.vector(row)
        assert change["documents"] == len(corpus.rows), f"{where} has the wrong N"
        assert change["vector"].keys() == vector.keys(), f"{where} has the wrong terms"
        assert all(math.isclose(change["vector"][t], w, rel_tol=6e-6) for t, w in vector.items()), f"{where}: weights"
        alert = alerts.get(change["seq"], {"matches": [], "match_count": 0})
        for match in alert["matches"]:
            other = corpus.vector(corpus.rows[match["id"]])
            cosine = sum(weight * other.get(term, 0) for term, weight in vector.items())
            assert abs(match["similarity"] - cosine) < 1e-8 and cosine > THRESHOLD - 1e-8, f"{where}: a false match"
        if row % stride == 0:
            found = corpus.matches(row)
            first = changes[min(found, key=corpus.born.__getitem__)]["id"] if found else None
            assert (change["duplicate_of"], alert["match_count"]) == (first, len(found)), f"{where}: wrong matches"
    assert documents == len(corpus.rows), "N in Redis is wrong"
    assert df == {term: corpus.df[n] for term, n in corpus.columns.items() if corpus.df[n]}, "df in Redis is wrong"
    summary = f"{len(changes):,} changes and {len(alerts):,} alerts, each once and right; df of {len(df):,} terms exact"
    return f"{summary}; {check_stories(settings, taken, events)}"


def _records_of(records, changes):
    """The record behind each change. An id's versions must each have one event, in the order sent."""
    versions = defaultdict(deque)
    for record in records:
        if not versions[record["id"]] or versions[record["id"]][-1] != record:
            versions[record["id"]].append(record)
    taken = []
    for change in changes:
        assert versions[change["id"]], f"{change['id']} has an event too many"
        record = versions[change["id"]].popleft()
        assert change["type"] == ("deleted" if record.get("deleted") else "vector"), f"{change['id']}: wrong type"
        taken.append(record)
    lost = [id for id, left in versions.items() if left]
    assert not lost, f"{len(lost)} ids lack an event, such as {lost[:3]}"
    return taken


class _Corpus:
    """A row is a change's place in `seq` order."""

    def __init__(self, counts):
        self.counts, self.columns, self.rows = counts, {}, {}
        terms = [self.columns.setdefault(term, len(self.columns)) for row in counts for term in row or ()]
        tfs = 1 + np.log([count for row in counts if row for count in row.values()])
        self.starts = np.cumsum([0, *(len(row or ()) for row in counts)])
        self.terms, self.tfs = np.array(terms), tfs
        self.tf = sparse.csr_array((tfs.copy(), self.terms.copy(), self.starts.copy()))
        self.squares = self.tf.power(2)
        self.df = np.zeros(len(self.columns), int)
        self.born, self.live = np.arange(len(counts)), np.zeros(len(counts), bool)

    def take(self, row, id):
        if (old := self.rows.pop(id, None)) is not None:
            self.df[self.terms[self._span(old)]] -= 1
            self.born[row], self.live[old] = self.born[old], False
        if self.counts[row] is not None:
            self.df[self.terms[self._span(row)]] += 1
            self.rows[id], self.live[row] = row, True

    def vector(self, row):
        weights = self.tfs[self._span(row)] * self._idf(self.df[self.terms[self._span(row)]])
        return dict(zip(self.counts[row], (weights / np.linalg.norm(weights)).tolist(), strict=True))

    def matches(self, row):
        idf, query, terms = self._idf(self.df), np.zeros(len(self.df)), self.terms[self._span(row)]
        query[terms] = idf[terms] * list(self.vector(row).values())
        cosines = (self.tf @ query) / np.sqrt(self.squares @ idf**2).clip(min=1e-9)
        return np.flatnonzero((cosines.round(9) >= THRESHOLD) & self.live & (self.born < self.born[row])).tolist()

    def _idf(self, df):
        return np.log((1 + len(self.rows)) / (1 + df)) + 1

    def _span(self, row):
        return slice(self.starts[row], self.starts[row + 1])
