"""What a new worker checks before it joins the group or writes to Redis. One that is refused has changed nothing."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace

from streamtfidf.broker.interface import Broker
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state.census import Census
from streamtfidf.state.journal import Journal
from streamtfidf.state.replica import Replica
from streamtfidf.state.shrinking import expire_oldest
from streamtfidf.worker.positions import check_topic, missing_offsets, topic_of

PATIENCE_SECONDS = 20.0  # A killed worker stays in its group for its session timeout, which is 12 s by default.
SHRINK_SHARE = 0.1  # of the corpus, which a start may expire without --shrink
log = logging.getLogger(__name__)


class Admission:
    """Each check raises `SetupError` to refuse the worker, and `Unavailable` if it cannot tell yet."""

    def __init__(self, settings: Settings, broker: Broker, journal: Journal, now: Callable[[], float]) -> None:
        self._settings, self._broker, self._journal, self._now = settings, broker, journal, now
        self._strangers_since: float | None = None

    def check_group(self) -> None:
        """The group's workers must use this Redis, and what it has counted must fit the input topic."""
        settings, members, group = self._settings, self._broker.group_members(), self._broker.group_offsets()
        snapshot, counted = self._journal.check(), dict[int, int]()
        if snapshot:
            topic, counted, _ = self._journal.progress(group.first)
            check_topic(settings, topic, topic_of(settings, self._broker))
        if snapshot and snapshot.format == 1:  # Its workers write no heartbeats, but their Redis is never behind.
            known = all(offset <= counted.get(partition, 0) for partition, offset in group.committed.items())
        else:
            heartbeats = snapshot.heartbeats if snapshot else []
            known = any(self._now() - each.time < settings.liveness_timeout for each in heartbeats)
        if members and not known:
            raise self._strangers()
        self._strangers_since = None
        missing_offsets(settings, counted, group)

    def check_size(self, follow: Callable[[Replica], None]) -> None:
        """Refuses limits that would expire much of the corpus, or with `shrink` cuts it down before it is replayed.

        `follow` brings a replica to the head. An age limit that the corpus already has is never refused, however long
        the workers were away.
        """
        settings, snapshot = self._settings, self._journal.check()
        if snapshot is None:
            return
        if settings.max_age >= (snapshot.stored["max_age"] or math.inf):
            settings = replace(settings, max_age=0)
        if not (settings.max_age or 0 < settings.window < snapshot.stats.documents):
            return
        census, now = Census(settings, self._journal), self._now()
        follow(census)
        surplus, documents = len(census.surplus(now)), len(census.live())
        if settings.shrink and surplus:
            log.warning("expiring the oldest %d of %d documents (--shrink)", surplus, documents)
            self._journal.open()
            while len(seqs := census.surplus(now)):
                expire_oldest(census, seqs)
                self._journal.take_turn()
                follow(census)
        elif surplus > SHRINK_SHARE * documents:
            limit = "--window" if surplus == documents - settings.window else "--max-age"
            raise SetupError(
                f"this {limit} would expire {surplus:,} of the {documents:,} documents of corpus {settings.corpus} "
                "for good, for all its workers; add --shrink if that is meant"
            )

    def _strangers(self) -> Exception:
        settings, now = self._settings, self._now()
        found = (
            f"the group {settings.consumer_group} has workers, "
            f"but none of them uses Redis at {self._journal.connection.address}"
        )
        if self._strangers_since is None:
            self._strangers_since = now
        if now - self._strangers_since < PATIENCE_SECONDS:
            return Unavailable(f"{found}, unless one has just been killed")
        return SetupError(f"{found}. Give this worker their --redis-url, or give a second deployment its own --corpus")
