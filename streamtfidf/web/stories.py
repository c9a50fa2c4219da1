"""The latest alerts, grouped by the document that they lead back to."""

from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

import msgspec
import numpy as np

from streamtfidf.compiled.strings import ABSENT, find_all, pack, string_at
from streamtfidf.corpus.answers import Answers
from streamtfidf.corpus.live.store import Store
from streamtfidf.library.queries import Queries
from streamtfidf.records.match import Match
from streamtfidf.text.batch import ID, NO_TIME

ALERTS_KEPT = 1000
DUPLICATES_LISTED = 20
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Duplicate(msgspec.Struct):
    id: str
    title: str
    timestamp: datetime | None
    duplicate_of: str
    duplicate_of_title: str
    similarity: float  # when it arrived
    shared_terms: list[str]


class Story(msgspec.Struct):
    id: str
    title: str
    timestamp: datetime | None
    scope: str | None
    duplicate_count: int
    duplicates: list[Duplicate]  # latest first


class Alert:
    """Parsed only if someone looks before it is pushed out."""

    def __init__(self, id: str, seq: int, matches: Callable[[], list[Match]]) -> None:
        self.id, self.seq, self._build = id, seq, matches

    @cached_property
    def matches(self) -> list[Match]:
        return self._build()


class Version(NamedTuple):
    seq: int
    born: int


Link = tuple[Alert, Match]


class Stories:
    """An alert shows only while both documents are live and unchanged, so no removed title or word is ever listed."""

    def __init__(self, corpus: Queries) -> None:
        self._corpus = corpus
        self._alerts: deque[Alert] = deque(maxlen=ALERTS_KEPT)

    def record(self, answers: Answers) -> None:
        rows = np.flatnonzero(answers.rows["match_count"])[-ALERTS_KEPT:]
        columns = rows, answers.batch.rows["seq"][rows], answers.rows["matches"][rows], answers.rows["related"][rows]
        alerts = [
            Alert(answers.batch.label(row, ID).decode(), seq, partial(answers.matches.built, start, end))
            for row, seq, start, end in zip(*(column.tolist() for column in columns), strict=True)
        ]
        with self._corpus.lock:
            self._alerts.extend(alerts)

    def latest(self, k: int, scope: str | None) -> list[Story]:
        """The k stories with the latest duplicates. A match never crosses scopes, so neither does a story."""
        with self._corpus.lock:
            alerts = list(self._alerts)
        alerts = [alert for alert in alerts if scope is None or (alert.matches[0].scope or "") == scope]
        ids = list({id for alert in alerts for id in (alert.id, *(match.id for match in alert.matches))})
        with self._corpus.lock:
            versions = _versions(self._corpus.current().store, ids)
        groups = list(_grouped(alerts, versions).items())[:k]
        with self._corpus.lock:
            stories = [_story(self._corpus.current().store, root, links, versions) for root, links in groups]
        return [story for story in stories if story]


def _slots(store: Store, ids: Sequence[str]) -> list[int]:
    """Negative for an id that is not live."""
    names = find_all(store.names.table, pack([id.encode() for id in ids]))
    slots, held = np.full(len(ids), -1), store.names.holders[names[names != ABSENT]]
    slots[names != ABSENT] = np.where(held["id_count"] == 1, held["id_slots"], -1)
    return list(slots.tolist())


def _versions(store: Store, ids: Sequence[str]) -> dict[str, Version]:
    live = {id: slot for id, slot in zip(ids, _slots(store, ids), strict=True) if slot >= 0}
    documents = store.documents[list(live.values())]
    return dict(zip(live, map(Version, documents["seq"].tolist(), documents["born"].tolist()), strict=True))


def _grouped(alerts: Sequence[Alert], versions: dict[str, Version]) -> dict[str, list[Link]]:
    """By each story's first document. Stories, and the links in each, are latest first."""
    roots: dict[str, str] = {}
    links = []
    for alert in alerts:
        # A match that is older than the alert, and live now, is still the version that matched.
        standing = [match for match in alert.matches if match.id in versions and versions[match.id].seq < alert.seq]
        if standing and alert.id in versions and versions[alert.id].seq == alert.seq:
            first = min(standing, key=lambda match: versions[match.id].born)
            roots[alert.id] = roots.get(first.id, first.id)
            links.append((alert, first))
    groups: dict[str, list[Link]] = {}
    for alert, match in reversed(links):
        groups.setdefault(roots[alert.id], []).append((alert, match))
    return groups


def _story(store: Store, root: str, links: list[Link], versions: dict[str, Version]) -> Story | None:
    """Leaves out what has changed since `versions` was read."""
    listed = links[:DUPLICATES_LISTED]
    ids = list({root, *(id for alert, match in listed for id in (alert.id, match.id))})
    labels = {
        id: _labels(store, slot)
        for id, slot in zip(ids, _slots(store, ids), strict=True)
        if slot >= 0 and store.documents["seq"][slot] == versions[id].seq
    }
    duplicates = [
        Duplicate(alert.id, *labels[alert.id], match.id, match.title, match.similarity, match.shared_terms)
        for alert, match in listed
        if alert.id in labels and match.id in labels
    ]
    if root not in labels or not duplicates:
        return None
    return Story(root, *labels[root], links[0][1].scope, len(links), duplicates)


def _labels(store: Store, slot: int) -> tuple[str, datetime | None]:
    time = int(store.documents["time"][slot])
    return string_at(store.labels, 2 * slot).decode(), None if time == NO_TIME else EPOCH + timedelta(milliseconds=time)
