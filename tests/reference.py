"""The contract in plain Python: refit TF-IDF from scratch for every document. It shares no code with the product."""

import math
import re
from collections import Counter, OrderedDict
from dataclasses import dataclass

import pytest

from tests import ranking_reference as ranking
from tests.copy_reference import CopyRule, Parts

TF = {
    "sublinear": lambda count, words: 1 + math.log(count),
    "sklearn": lambda count, words: count,
    "classic": lambda count, words: count / words,
    "log2": lambda count, words: count,
}
IDF = {
    "sublinear": lambda n, df: math.log((1 + n) / (1 + df)) + 1,
    "sklearn": lambda n, df: math.log((1 + n) / (1 + df)) + 1,
    "classic": lambda n, df: math.log(n / df) if df else 0,
    "log2": lambda n, df: max(0, math.log2(n / (1 + df))) if n else 0,
}


@dataclass
class Live:
    id: str
    content: tuple  # title, text, scope and kept fields
    counts: Counter
    born: int
    time: float | None
    ingested: float
    parts: Parts
    seq: int


class Reference:
    """Takes records with `id`, `title`, `text`, `scope`, `deleted`, and `timestamp` in seconds.

    Its tokens are scikit-learn's, which are also the default tokenizer's for plain words of two letters or more.
    """

    def __init__(self, settings):
        self.settings = settings
        self.live = OrderedDict()  # by identity, least recently changed first
        self.df = Counter()
        self.seq = 0

    def counts(self, title, text):
        words = re.findall(r"\w\w+", title.lower()) * self.settings.title_weight + re.findall(r"\w\w+", text.lower())
        return Counter(words)

    def weights(self, counts):
        tf, idf, words = TF[self.settings.weighting], IDF[self.settings.weighting], counts.total()
        weights = {term: tf(count, words) * idf(len(self.live), self.df[term]) for term, count in counts.items()}
        return {term: weight for term, weight in weights.items() if weight}

    def vector(self, counts):
        weights = self.weights(counts)
        length = math.hypot(*weights.values()) if self.settings.weighting in ("sublinear", "sklearn") else 1
        return {term: weight / length for term, weight in weights.items()}

    def scored(self, counts, others):
        """Those above zero as (document, similarity, what each term adds), in the order given."""
        ours, found = self.weights(counts), []
        for other in others:
            theirs = self.weights(other.counts)
            products = {term: ours[term] * theirs[term] for term in ours.keys() & theirs.keys()}
            lengths = math.hypot(*ours.values()) * math.hypot(*theirs.values())
            similarity = 1 if counts and counts == other.counts else round(sum(products.values()) / (lengths or 1), 9)
            if similarity:
                found.append((other, similarity, products))
        return found

    def expire(self, now):
        for document in list(self.live.values()) if self.settings.max_age else ():
            if document.ingested <= now - self.settings.max_age:
                self._remove(self.identity(document.id, document.content[2]))

    def identity(self, id, scope):
        return (scope, id) if scope and self.settings.ids == "scoped" else id

    def take(self, record, now=0):
        """The events for one record. Ranked lists of terms are given as the weights to rank."""
        self.expire(now)
        if record.get("deleted"):
            return self._delete(str(record["id"]), record.get("scope"))
        id, kept = str(record["id"]), {name: record[name] for name in self.settings.keep if name in record}
        content = record.get("title", ""), record.get("text", ""), record.get("scope"), kept
        identity = self.identity(id, content[2])
        old = self.live.get(identity)
        if old and old.content == content:
            return []
        self.seq += 1
        if old or len(self.live) == self.settings.window > 0:
            self._remove(identity if old else next(iter(self.live)))
        born = old.born if old else self.seq
        counts, parts = self.counts(*content[:2]), Parts(*content[:2], self.settings.title_weight)
        new = self.live[identity] = Live(id, content, counts, born, record.get("timestamp"), now, parts, self.seq)
        self.df.update(new.counts.keys())
        return self._events(new)

    def _delete(self, id, scope):
        if scope or not self.settings.scope:
            meant = {self.identity(id, scope)} & self.live.keys()
        else:
            meant = {identity for identity, document in self.live.items() if document.id == id}
        if len(meant) > 1:
            return []  # a dead letter
        self.seq += 1
        for identity in meant:
            self._remove(identity)
        return [{"type": "deleted", "id": id} | ({} if meant else {"was_live": False})]

    def _remove(self, identity):
        for term in self.live.pop(identity).counts:
            self.df[term] -= 1
            if not self.df[term]:
                del self.df[term]

    def _may_match(self, new, other):
        within = self.settings.match_within
        timely = not within or None in (new.time, other.time) or abs(new.time - other.time) <= within
        return other.born < new.born and other.content[2] == new.content[2] and timely

    def _copies(self, new, rule, scored, similar):
        """The matches under `--match copy`, from the first documents that are similar and the latest with one key."""
        others = [other for other in self.live.values() if other is not new and other.content[2] == new.content[2]]
        candidates = [hit[0] for hit in similar[:101]]
        for key in ("headline", "opening"):
            if ours := getattr(new.parts, key):
                candidates += [other for other in others if getattr(other.parts, key) == ours][-20:]
        chosen, hits = set(map(id, candidates)), {id(hit[0]): hit for hit in scored}
        hits = [hits.get(id(other), (other, 0, {})) for other in others if id(other) in chosen]
        return [hit for hit in hits if self._may_match(new, hit[0]) and rule.is_copy(new.parts, hit[0].parts, hit[1])]

    def related(self, sought, k, may_match, where=lambda other: True):
        """`sought` is a live document, or one made by `unsent`."""
        scope = [other for other in self.live.values() if other.content[2] == sought.content[2]]
        others = [other for other in scope if other is not sought and where(other)]
        if self.settings.rank == "cosine":
            hits = best(self.scored(sought.counts, filter(may_match, others)), k)
            return [match | {"score": match["similarity"]} for match in as_matches(hits)]
        n, tf = len(self.live), TF[self.settings.weighting]
        idf = {term: IDF[self.settings.weighting](n, self.df[term]) for term in sought.counts}
        weights = {term: tf(count, 1) * idf[term] for term, count in sought.counts.items()}
        hits = self.scored(sought.counts, ranking.finalists(sought, weights, idf, scope, others, may_match, k))
        scores = {hit[0].seq: ranking.score(sought, weights, hit[0], hit[1], scope) for hit in hits}
        hits = sorted(hits, key=lambda hit: (-scores[hit[0].seq], hit[0].born))[:k]
        return [match | {"score": scores[hit[0].seq]} for match, hit in zip(as_matches(hits), hits, strict=True)]

    def unsent(self, title, text, scope=None):
        """A text to ask about."""
        parts = Parts(title, text, self.settings.title_weight)
        return Live("", (title, text, scope, {}), self.counts(title, text), self.seq + 1, None, 0, parts, self.seq + 1)

    def _events(self, new):
        scored = self.scored(new.counts, [other for other in self.live.values() if self._may_match(new, other)])
        found = [hit for hit in scored if hit[1] >= self.settings.threshold]
        rule = CopyRule(self.settings.threshold, len(self.live), self.df)
        if self.settings.match == "copy":
            found = self._copies(new, rule, scored, found)
        first = min(found[:100], key=lambda hit: hit[0].born, default=None)
        weights = self.vector(new.counts)
        vector = {"type": "vector", "id": new.id, "documents": len(self.live), "vector": weights, "keywords": weights}
        vector["duplicate_of"] = first and first[0].id
        if self.settings.related:
            vector["related"] = self.related(new, self.settings.related, lambda other: self._may_match(new, other))
        if not first:
            return [vector]
        listed = best(found[:100], self.settings.max_matches)
        alert = {"type": "duplicate", "id": new.id, "title": new.content[0][:200], "duplicate_of": first[0].id}
        alert |= {"match_count": len(found[:100]), "truncated": len(found) > 100}
        listed += [first] * (first not in listed)
        differences = [rule.differences(new.counts, hit[0].counts, TF[self.settings.weighting]) for hit in listed]
        return [vector, alert | {"matches": list(map(dict.__or__, as_matches(listed), differences))}]


def best(hits, k):
    return sorted(hits, key=lambda hit: (-hit[1], hit[0].born))[:k]


def as_matches(hits):
    return [
        {"id": other.id, "title": other.content[0][:200], "similarity": similarity, "shared_terms": products}
        for other, similarity, products in hits
    ]


def assert_same_events(actual, expected):
    """Also for lists of matches. Fields that the reference does not give, such as `seq`, are not compared."""
    assert [(e.get("type"), e["id"]) for e in actual] == [(e.get("type"), e["id"]) for e in expected]
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.get("was_live", True) == theirs.get("was_live", True), theirs["id"]
        for name, value in theirs.items():
            where = f"{name} of {theirs['id']}"
            if name in ("matches", "related"):
                assert_same_events(ours[name], value)
            elif name in ("keywords", "shared_terms", "added_terms", "removed_terms"):
                heaviest = sorted(value.values(), reverse=True)[:5]
                assert len(set(ours[name])) == len(ours[name]), where
                assert _close([value.get(term, 0) for term in ours[name]], heaviest, 1e-9), where
            elif name == "vector":
                assert ours[name].keys() == value.keys(), where
                assert _close([ours[name][term] for term in value], value.values(), 6e-7), where
            elif name == "score":
                assert ours[name] == pytest.approx(value, abs=1.1e-6), where
            elif name == "similarity":
                assert ours[name] == pytest.approx(value, abs=1.1e-9), where
            else:
                assert ours[name] == value, where


def _close(actual, expected, tolerance):
    pairs = zip(actual, expected, strict=False)
    return len(actual) == len(expected) and all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)
