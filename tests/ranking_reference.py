"""The rule of `--rank likely` in plain Python, as docs/matching.md gives it. It shares no code with the product."""

import math
from collections import defaultdict


def title_of(document):
    return (document.parts.title or list(document.counts)[:10])[:30]


def trigrams(document):
    padded = [f" {term[:30]} " for term in title_of(document)]
    points = [map(ord, term[i : i + 3]) for term in padded for i in range(len(term) - 2)]
    return {(37**2 * a + 37 * b + c) % 2**16 for a, b, c in points}


def candidates(sought, weights, idf, others, may_match, k):
    """`others` are the scope's other live documents, least recently changed first."""
    lists = defaultdict(list)
    for other in others:
        for term in list(other.counts)[:128]:
            lists[term].append(other)
    title = title_of(sought)
    ballots = {t: 1 + round(1000 * weights[t] * idf[t] * (2 if t in title else 1)) for t in list(sought.counts)[:128]}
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
    voted.sort(key=lambda other: (-votes[other.seq] * (1 / math.sqrt(min(len(other.counts), 128) + 10)), other.born))
    return voted[: max(k, 32)]


def score(sought, weights, other, similarity, scope):
    """`scope` has all the live documents of theirs."""
    ours, theirs = trigrams(sought), trigrams(other)
    title = len(ours & theirs) / math.sqrt(len(ours) * len(theirs))
    masses = {term: weights[term] ** 2 for term in title_of(sought)}
    share = sum(mass for term, mass in masses.items() if term in other.counts) / (sum(masses.values()) or 1)
    low, high = sorted((sought.born, other.seq))
    between = sum(low < document.seq < high for document in scope)
    return round(2.7 * math.log(1 + 50 * similarity) + 6 * title + 1.8 * share - 0.5 * math.log(1 + between / 10), 6)
