"""The rule of `--rank likely` in plain Python, as docs/matching.md gives it. It shares no code with the product."""

import math
from collections import defaultdict


def title_of(document):
    return (document.parts.title or list(document.counts)[:10])[:30]


def trigrams(document):
    padded = [f" {term[:30]} " for term in title_of(document)]
    points = [map(ord, term[i : i + 3]) for term in padded for i in range(len(term) - 2)]
    return {(37**2 * a + 37 * b + c) % 2**16 for a, b, c in points}


def finalists(sought, weights, idf, scope, others, may_match, k):
    """`scope` has the scope's live documents, least recently changed first, and `others` those that can get votes."""
    lists = defaultdict(list)
    for other in others:
        for term in list(other.counts)[:128]:
            lists[term].append(other)
    titled = title_of(sought)
    ballots = {t: 1 + round(1000 * weights[t] * idf[t] * (2 if t in titled else 1)) for t in list(sought.counts)[:128]}
    votes, cast = defaultdict(float), 0
    for term in sorted(ballots, key=lambda term: -ballots[term]):
        before = [other for other in reversed(lists[term]) if other.seq < sought.born][:300]
        after = [other for other in lists[term] if other.seq > sought.born][:300]
        for rank, other in [*enumerate(before), *enumerate(after)]:
            votes[other.seq] += ballots[term] * math.sqrt(min(other.counts[term], 15)) * (1 / math.sqrt(rank + 10))
        cast += len(before) + len(after)
        if cast >= 3000:
            break
    voted = [other for other in others if other.seq in votes and may_match(other)]
    strengths = {other.seq: votes[other.seq] * (1 / math.sqrt(min(len(other.counts), 128) + 10)) for other in voted}
    strongest = sorted(voted, key=lambda other: (-strengths[other.seq], other.born))[: 3 * (k + 10)]

    def rough_score(other):
        return round(2 * math.log(strengths[other.seq]) + title(sought, other) + age(sought, other, scope) / 2, 6)

    return sorted(strongest, key=lambda other: (-rough_score(other), other.born))[: k + 10]


def title(sought, other):
    ours, theirs = trigrams(sought), trigrams(other)
    return 6 * len(ours & theirs) / math.sqrt(len(ours) * len(theirs))


def age(sought, other, scope):
    low, high = sorted((sought.born, other.seq))
    return -0.5 * math.log(1 + sum(low < document.seq < high for document in scope) / 10)


def score(sought, weights, other, similarity, scope):
    masses = {term: weights[term] ** 2 for term in title_of(sought)}
    share = sum(mass for term, mass in masses.items() if term in other.counts) / (sum(masses.values()) or 1)
    parts = 2.7 * math.log(1 + 50 * similarity), title(sought, other), 1.8 * share, age(sought, other, scope)
    return round(sum(parts), 6)
