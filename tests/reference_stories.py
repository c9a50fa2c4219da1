"""Stories and surges in plain Python, from the live documents alone. It shares no code with the product."""

import math
from collections import Counter
from dataclasses import dataclass

from tests.reference import Reference, assert_same_events

HOUR = 3_600_000
POSTINGS_READ = 128


@dataclass(eq=False)
class Member:
    id: str
    scope: str | None
    title: str
    terms: set
    sketch: dict
    headline: dict  # the part of the sketch that is in the title
    joined: int  # milliseconds
    counted: bool
    story: tuple | None = None  # what its id is a digest of
    in_surge: bool = False


def support(weights, terms, power):
    total = sum(weight**power for weight in weights.values())
    return sum(weight**power for term, weight in weights.items() if term in terms) / (total or 1)


class StoryReference(Reference):
    """Adds `story`, `story_size` and surges to the events, if the settings have stories.

    A record with `backfill` never replaces a live document, counts towards no surge and has no events. A story's id is
    opaque, so `story` is what the id is a digest of; compare with `assert_same_stories`.
    """

    def __init__(self, settings):
        super().__init__(settings)
        self.members = {}  # by identity, oldest first

    def take(self, record, now=0):
        self.expire(now)
        identity = self.identity(str(record["id"]), record.get("scope"))
        if record.get("backfill") and identity in self.live:
            return []
        old = self.members.get(identity)
        events = super().take(record, now)
        if self.settings.stories and events and not record.get("deleted"):
            events = self._with_story(identity, old, record, events)
        return [] if record.get("backfill") else events

    def _remove(self, identity):
        super()._remove(identity)
        self.members.pop(identity, None)

    def _with_story(self, identity, old, record, events):
        live = self.live[identity]
        title, text, scope = live.content[:3]
        sketch, title_terms = self._sketch(live.counts), self.counts(title, "")
        headline = {term: weight for term, weight in sketch.items() if title_terms[term]}
        time = round(1000 * (live.ingested if live.time is None else live.time))
        new = Member(live.id, scope, title[:200], set(live.counts), sketch, headline, time, not record.get("backfill"))
        old = old if old and old.scope == scope else None
        if old and self._same_subject(new, old):
            new.story = old.story
        else:
            new.story = self._elected(new) or (scope, live.id, title[:200], text)
        stays = old is not None and old.story == new.story
        if stays:
            new.joined, new.counted, new.in_surge = old.joined, old.counted, old.in_surge
        self._enter(identity, new)
        story = self._members_of(new.story)
        surge = [] if stays else self._surge(new, story)
        return [event | {"story": new.story, "story_size": len(story)} for event in events + surge]

    def _enter(self, identity, member):
        self.members[identity] = member

    def _members_of(self, story):
        return [member for member in self.members.values() if member.story == story]

    def _sketch(self, counts):
        def weight(term):
            documents = len(self.live) + (50 if len(term.encode()) > 4 else 2)
            return 1 + int(256 * (1 + math.log(counts[term])) * math.log(documents / (self.df[term] + 1)))

        weights = {term: weight(term) for term in counts if counts[term]}
        heaviest = set(sorted(weights, key=weights.get, reverse=True)[:32])
        scale = 63 / (math.sqrt(sum(weights[term] ** 2 for term in heaviest)) or 1)
        sketch = {term: int(weight * scale + 0.5) for term, weight in weights.items() if term in heaviest}
        return {term: weight for term, weight in sketch.items() if weight >= 5}

    def _same_subject(self, new, old):
        shared = max(support(new.sketch, old.terms, 2), support(old.sketch, new.terms, 2))
        return shared >= 0.3 or not (new.terms or old.terms)

    def _scores(self, new):
        """By member, latest first."""
        scores, read = Counter(), Counter()
        for other in reversed(self.members.values()):
            for term in other.sketch.keys() & new.sketch.keys() if other.scope == new.scope else ():
                read[term] += 1
                scores[other] += other.sketch[term] * new.sketch[term] * (read[term] <= POSTINGS_READ)
        return scores

    def _neighbours(self, new):
        """(closeness, similarity, member), closest first."""
        found = []
        for other, score in self._scores(new).items():
            similarity, hours = score / 63**2, abs(new.joined - other.joined) // HOUR
            if similarity >= 0.05:
                fading = 0.2 + 0.8 / (1 + hours / 168)
                found.append((similarity * (10 if similarity >= 0.65 else 1) * fading, similarity, other))
        return sorted(found, key=lambda neighbour: -neighbour[0])[:20]

    def _elected(self, new):
        by_story, threshold = {}, self.settings.story_threshold
        for neighbour in self._neighbours(new):
            by_story.setdefault(neighbour[2].story, []).append(neighbour)
        votes = {}
        for story, neighbours in by_story.items():
            vote = 0.0
            for closeness, _, _ in neighbours:  # `sum` would round differently in each version of Python
                vote += closeness
            vote /= min(len(self._members_of(story)), 100) ** 0.4
            terms = set().union(*(member.terms for _, _, member in neighbours))
            titles = max(support(new.headline, terms, 4), support(neighbours[0][2].headline, new.terms, 4))
            if min(vote, max(n[1] for n in neighbours)) >= threshold and (titles >= 0.2 or not new.headline):
                votes[story] = vote
        return max(votes, key=votes.get, default=None)

    def _surge(self, new, story):
        least, span = self.settings.surge, 1000 * self.settings.surge_within
        near = [member for member in story if member.counted and abs(member.joined - new.joined) <= span]
        if not (new.counted and 0 < least <= len(near)):
            return []
        begun = any(member.in_surge for member in near)
        starts = {member.joined for member in near if member.joined <= new.joined}
        new.in_surge = any(sum(start <= m.joined <= start + span for m in near) >= least for start in starts)
        if begun or not new.in_surge:
            return []
        latest, total = near[::-1][:20], Counter()
        for member in latest:
            total.update(member.sketch)
        titled = [member for member in reversed(latest) if member.title]
        typical = max(titled, key=lambda m: sum(w * total[term] for term, w in m.sketch.items()), default=None)
        surge = {"type": "surge", "id": new.id, "count": len(near), "ids": [member.id for member in latest]}
        return [surge | {"title": typical.title if typical else "", "keywords": total}]


def assert_same_stories(actual, expected, ids=None):
    """Like `assert_same_events`, where each of the reference's stories must have one id of its own.

    `ids` carries what has been paired from one call to the next.
    """
    ids = {} if ids is None else ids
    for ours, theirs in zip(actual, expected, strict=False):
        if "story" in theirs and ours["id"] == theirs["id"]:
            ids.setdefault(theirs["story"], ours.get("story"))
    assert_same_events(actual, [e | {"story": ids.get(e["story"])} if "story" in e else e for e in expected])
    assert len(set(ids.values())) == len(ids), "two stories have one id"
