"""Reading the committed records of some topics, alone or as a member of a group."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

from kafka import OffsetAndMetadata, TopicPartition, errors

from streamtfidf.broker.admin import retrying
from streamtfidf.broker.batches import TopicRecord
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint, translate, translated
from streamtfidf.broker.fetching import Fetching
from streamtfidf.broker.internals.consumer import Consumer, Membership
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.settings import Settings

__all__ = ["GroupReader", "Reader", "TopicRecord"]
log = logging.getLogger(__name__)


class Reader:
    """A context manager that commits nothing. Its start and end are fixed when it is created.

    It starts at the beginning, or with `from_end` after the last record. It stops at the present end, and a missing
    topic is then a `SetupError`; or with `follow` it never stops, and takes up topics and partitions as they appear.
    """

    _group: str | None = None

    def __init__(self, settings: Settings, topics: Iterable[str], from_end: bool = False, follow: bool = False) -> None:
        self._config = config = ClientConfig(settings)
        self._topics = list(dict.fromkeys(topics))
        self._action = f"read {', '.join(self._topics)}"
        self._follow = follow
        self._broken = ""
        self._consumer = Consumer(config, config.reader(self._group))
        self._client = self._consumer.client
        self._fetching = Fetching(self._consumer)
        try:
            with translated(settings, self._action):
                partitions = self._find_partitions()
                self._ends: dict[Any, int] = self._client.end_offsets(partitions)
                self._starts = self._ends if from_end else self._client.beginning_offsets(partitions)
                self._unfinished = {each for each in partitions if self._starts[each] < self._ends[each]}
        except BaseException:
            self.close()
            raise

    @property
    def finished(self) -> bool:
        """Whether every record up to the end has been returned. Never true when following."""
        return not (self._follow or self._unfinished)

    def poll(self, wait: float = 0.25, limit: int = 5000) -> list[TopicRecord]:
        """The next records, waiting up to `wait` seconds. After `Unavailable`, polling again goes on where it was."""
        if self._broken:
            raise SetupError(self._broken)
        try:
            if self.finished or not self._assign(wait):
                return []
            return self._fetching.poll(wait, limit) if self._follow else self._poll_to_end(wait, limit)
        except Unavailable:
            raise
        except Exception as error:
            # A fetch retries whatever can pass, so this is a refusal or a record that cannot be decoded.
            self._broken = str(translate(error, self._config.settings, self._action, self._group))
            raise SetupError(self._broken) from None

    def __iter__(self) -> Iterator[TopicRecord]:
        """In order within each partition. When following, an outage is logged and waited out."""
        while not self.finished:
            try:
                records = self.poll()
            except Unavailable as error:
                if not self._follow:
                    raise
                log.warning("%s; still trying", error)
            else:
                yield from records

    def close(self) -> None:
        self._consumer.leave()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find_partitions(self) -> list[Any]:
        def refresh() -> None:
            with suppress(errors.UnknownTopicOrPartitionError):
                self._consumer.refresh_metadata(self._topics)

        retrying(self._config, refresh)
        for name in self._topics:
            if self._consumer.partitions(name) is None:
                if not self._follow:
                    raise SetupError(complaint(self._config.settings, f"read {name}", "there is no such topic"))
                log.warning("Waiting for the topic %s, which does not exist yet", name)
        return self._partitions()

    def _partitions(self) -> list[Any]:
        return [TopicPartition(name, n) for name in self._topics for n in self._consumer.partitions(name) or ()]

    def _assign(self, wait: float) -> bool:
        """Take up new partitions, and return whether reading can go on."""
        assigned = self._client.assignment()
        if new := set(self._partitions()) - assigned:
            self._client.assign(list(new | assigned))
            self._fetching.seek({each: self._starts.get(each, 0) for each in new})
        return True

    def _poll_to_end(self, wait: float, limit: int) -> list[TopicRecord]:
        records = self._fetching.poll(min(wait, 0.05), limit)
        # By position, because the last offsets may be transaction markers or aborted records.
        for each, position in self._fetching.positions().items():
            if self._consumer.partitions(each.topic) is None:
                raise errors.UnknownTopicOrPartitionError(each.topic)
            if position >= self._ends.get(each, 0):
                self._fetching.stop([each])
                self._unfinished.discard(each)
        return [record for record in records if record.offset < self._ends.get((record.topic, record.partition), 0)]


class GroupReader(Reader):
    """Shares the partitions with the other members of `group`, and starts each at the group's committed offset.

    `from_end` applies to a partition that has none. Without `follow`, it stops at the end of its own partitions.
    """

    def __init__(self, settings: Settings, topics: Iterable[str], group: str, from_end: bool, follow: bool) -> None:
        self._group = group
        self._membership: Membership | None = None
        self._handed_over: dict[Any, int] = {}  # By partition, the offset after the last record that was yielded.
        super().__init__(settings, topics, from_end, follow)
        self._unfinished = set(self._ends)  # Even with nothing to read it joins, so that it can commit its start.
        self._consumer.subscribe(self._topics)

    def __iter__(self) -> Iterator[TopicRecord]:
        for record in super().__iter__():
            self._handed_over[record.topic, record.partition] = record.offset + 1
            yield record

    def poll(self, wait: float = 0.25, limit: int = 5000) -> list[TopicRecord]:
        """One record at a time, so that a slow caller stays in the group and is never ahead of a rebalance."""
        return super().poll(wait, 1)

    def commit(self) -> bool:
        """Commit what iterating has yielded. Returns False if the partitions have since been given out again."""
        if self._membership is None or self._membership != self._consumer.membership:
            return False
        offsets = {TopicPartition(*each): OffsetAndMetadata(at, "", -1) for each, at in self._handed_over.items()}
        with translated(self._config.settings, "commit offsets", self._group):
            try:
                self._client.commit(offsets)
            except (errors.CommitFailedError, errors.RebalanceInProgressError):
                return False
        return True

    def _assign(self, wait: float) -> bool:
        try:
            membership = self._consumer.join(wait)
            if membership and membership != self._membership:
                self._begin({each: self._client.committed(each) for each in membership.partitions})
                self._membership = membership
        except errors.RetriableError as error:
            raise translate(error, self._config.settings, self._action, self._group) from None
        return membership is not None

    def _begin(self, committed: Mapping[Any, int | None]) -> None:
        self._handed_over = {each: self._starts.get(each, 0) if at is None else at for each, at in committed.items()}
        self._fetching.seek(self._handed_over)
        self._unfinished = set(committed)
