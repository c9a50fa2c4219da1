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

    def idf(self, term, least=0):
        return math.log((1 + self.documents) / (1 + max(self.df[term], least))) + 1

    def share(self, terms, others):
        """How much of `terms` is in `others`, with a little to spare for rounding."""
        masses = {term: self.idf(term, 2) ** 2 for term in terms}
        return sum(mass for term, mass in masses.items() if term in others) / (sum(masses.values()) or 1) + 5e-10

    def is_copy(self, one, other, similarity):
        t, orders = self.threshold, [(one, other), (other, one)]
        covered = any(self.is_covered(a, b) for a, b in orders)
        if not covered and similarity < t:
            return False
        agreeing = [(a, b) for a, b in orders if self.share(words(a.title), b.terms) >= t]
        if any(len(a.title) >= 5 and self.share(words(a.title), b.title) >= t / 4 for a, b in agreeing):
            return True
        in_texts = sum(self.share_in_text(a, b) for a, b in orders)
        titles_fit = agreeing or in_texts >= 3 * t / 4 or not words(one.title + other.title)
        return titles_fit and any(self.starts_alike(a, b, covered) for a, b in orders)

    def share_in_text(self, a, b):
        return self.share([word for word in words(a.title) if len(word.encode()) >= 4 or word not in b.text], b.text)

    def is_covered(self, a, b):
        ending = a.rest[len(a.rest) - len(a.rest) // 5 :] if len(b.terms) >= 2 * len(a.terms) else []
        return len(a.text) >= 15 and self.share(a.text - set(ending), b.terms) >= (3 + self.threshold) / 4

    def starts_alike(self, a, b, covered):
        if not a.opening and not b.opening:
            return a.raw_text == b.raw_text
        if a.opening == b.opening or len(a.rest) < 15 or (covered and len(a.rest) >= 150):
            return True
        first = words(a.rest)[:6]
        return sum(word in b.terms for word in first) >= (self.threshold - 1e-9) * len(first)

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
