"""The rule of `--match copy` in plain Python, as docs/matching.md gives it. It shares no code with the product."""

import math
import re
from collections import Counter
from functools import cached_property


class Parts:
    """What the rule knows of a document. Its lists of terms are distinct, in order of first appearance."""

    def __init__(self, title, text, title_weight):
        title_tokens = re.findall(r"\w\w+", title.lower()) if title_weight else []
        tokens = re.findall(r"\w\w+", text.lower())
        self.raw_title, self.raw_text, self.opening = title, text, tokens[:12]
        self.title = list(dict.fromkeys(title_tokens))
        self.rest = [term for term in dict.fromkeys(tokens) if term not in self.title]
        self.text = set(tokens) | {term for term, count in Counter(title_tokens).items() if count > 1}
        self.terms = {*self.title, *self.rest}

    @cached_property
    def headline(self):
        parts = re.split("[]:|(\u2013\u2014\uff1a\uff5c-]", re.sub("[\0- ]", "", self.raw_title[:200]))
        return max(reversed(parts), key=len)


def words(terms):
    return [term for term in terms if not re.search("[0-9]", term)]


class CopyRule:
    def __init__(self, threshold, documents, df):
        self.threshold, self.documents, self.df = threshold, documents, df

    def idf(self, term):
        return math.log((1 + self.documents) / (1 + self.df[term])) + 1

    def has(self, share, terms, others):
        """Whether `others` holds this share of `terms`."""
        masses = {term: self.idf(term) ** 2 for term in terms}
        return sum(mass for term, mass in masses.items() if term in others) >= (share - 1e-9) * sum(masses.values())

    def is_copy(self, a, b, similarity):
        covered = self.is_covered(a, b) or self.is_covered(b, a)
        alike = covered or similarity >= self.threshold
        return alike and (self.is_supported(a, b, covered) or self.is_supported(b, a, covered))

    def is_covered(self, a, b):
        ending = a.rest[len(a.rest) - len(a.rest) // 5 :] if len(b.terms) >= 2 * len(a.terms) else []
        return len(a.text) >= 15 and self.has((3 + self.threshold) / 4, a.text - set(ending), b.terms)

    def is_supported(self, a, b, covered):
        title = words(a.title)
        if title and self.has(self.threshold / 2, title, b.text):
            return True
        agree = self.has(self.threshold, title, b.terms) if title else not words(b.title)
        return agree and (len(a.title) >= 5 or (covered and len(a.rest) >= 150) or self.starts_alike(a, b))

    def starts_alike(self, a, b):
        if not a.opening and not b.opening:
            return a.raw_text == b.raw_text
        first = words(a.rest)[:6]
        shared = sum(word in b.terms for word in first)
        return a.opening == b.opening or len(a.rest) < 15 or shared >= (self.threshold - 1e-9) * len(first)

    def differences(self, new, old, tf):
        """For two documents' term counts. The lists of terms are given as the weights to rank."""

        def surplus(ours, theirs):
            terms = ours.keys() - theirs.keys() if new.keys() != old.keys() else ours - theirs
            return {t: (tf(ours[t], 1) - (tf(theirs[t], 1) if t in theirs else 0)) * self.idf(t) for t in terms}

        added, removed = surplus(new, old), surplus(old, new)
        relation = "changed" if bool(added) == bool(removed) else "contains" if added else "contained"
        if list(new.items()) == list(old.items()):
            relation = "identical"
        return {"relation": relation, "added_terms": added, "removed_terms": removed}
