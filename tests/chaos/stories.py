"""The plain reference for stories, with two indexes so that it can follow a long stream."""

from collections import Counter, defaultdict
from itertools import islice

from tests.reference_stories import POSTINGS_READ, StoryReference, assert_same_stories


class IndexedReference(StoryReference):
    """For a stream without scopes. Vectors and alerts are left to the checker."""

    def __init__(self, settings):
        super().__init__(settings)
        self._postings, self._stories = defaultdict(dict), defaultdict(dict)  # Members by id, oldest first.
        self._places = {}

    def _events(self, new):
        return [{"type": "vector", "id": new.id}]

    def _enter(self, identity, member):
        super()._enter(identity, member)
        self._places[identity] = self.seq
        for members in self._lists_of(member):
            members[identity] = member

    def _remove(self, identity):
        for members in self._lists_of(self.members[identity]):
            del members[identity]
        super()._remove(identity)

    def _lists_of(self, member):
        return [self._stories[member.story], *(self._postings[term] for term in member.sketch)]

    def _members_of(self, story):
        return list(self._stories[story].values())

    def _scores(self, new):
        scores = Counter()
        for term, weight in new.sketch.items():
            for other in islice(reversed(self._postings[term].values()), POSTINGS_READ):
                scores[other] += weight * other.sketch[term]
        return dict(sorted(scores.items(), key=lambda scored: -self._places[scored[0].id]))


def check_stories(settings, records, events):
    """`records` are those that changed the corpus, in the order of their `seq`. Returns a summary, or raises."""
    reference = IndexedReference(settings)
    expected = [event for record in records for event in reference.take(record)]
    actual = sorted((e for e in events if e["type"] != "duplicate"), key=lambda e: (e["seq"], e["type"] == "surge"))
    assert_same_stories(actual, expected)
    stories = {event["seq"]: event["story"] for event in events if event["type"] == "vector"}
    assert all(e["story"] == stories[e["seq"]] for e in events if e["type"] == "duplicate"), "an alert's story differs"
    surges = sum(event["type"] == "surge" for event in events)
    return f"{len(set(stories.values())):,} stories and {surges:,} surges as the reference has them"
