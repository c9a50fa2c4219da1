"""Reading the committed records of some topics, outside any group."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Protocol, Self

from kafka import KafkaConsumer, TopicPartition, errors

from streamtfidf.broker.admin import retrying
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint, translate, translated
from streamtfidf.broker.fetching import Fetching
from streamtfidf.broker.interface import Record
from streamtfidf.broker.network import Network
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


class TopicRecord(Record, Protocol):
    @property
    def topic(self) -> str: ...


class Reader:
    """A context manager that commits nothing. Its start and end are fixed when it is created.

    It starts at the beginning, or with `from_end` after the last record. It stops at the present end, and a missing
    topic is then a `SetupError`; or with `follow` it never stops, and takes up topics and partitions as they appear.
    """

    def __init__(self, settings: Settings, topics: Iterable[str], from_end: bool = False, follow: bool = False) -> None:
        self._config = config = ClientConfig(settings)
        self._topics = list(dict.fromkeys(topics))
        self._action = f"read {', '.join(self._topics)}"
        self._follow = follow
        self._broken = ""
        self._ends: dict[Any, int] = {}
        self._unfinished: set[Any] = set()
        self._network = Network(config, KafkaConsumer, config.reader())
        self._client = self._network.client
        self._fetching = Fetching(self._network)
        try:
            with translated(settings, self._action):
                self._start(from_end)
        except BaseException:
            self.close()
            raise

    @property
    def finished(self) -> bool:
        """Whether every record up to the end has been returned. Never true when following."""
        return not (self._follow or self._unfinished or self._fetching.holding)

    def poll(self, wait: float = 0.25, limit: int = 5000) -> list[TopicRecord]:
        """The next records, waiting up to `wait` seconds. After `Unavailable`, polling again goes on where it was."""
        if self._broken:
            raise SetupError(self._broken)
        try:
            if self._follow:
                self._assign()
                return self._fetching.take(wait, limit)
            return [] if self.finished else self._take_to_end(wait, limit)
        except Unavailable:
            raise
        except Exception as error:
            # A fetch retries whatever can pass, so this is a refusal or a record that cannot be decoded.
            self._broken = str(translate(error, self._config.settings, self._action))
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
        self._network.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, from_end: bool) -> None:
        cluster = self._network.cluster
        cluster.set_topics(self._topics)
        retrying(self._config, self._refresh_metadata)
        self._assign()
        for name in self._topics:
            if cluster.partitions_for_topic(name) is None:
                if not self._follow:
                    raise SetupError(complaint(self._config.settings, f"read {name}", "there is no such topic"))
                log.warning("Waiting for the topic %s, which does not exist yet", name)
        partitions = list(self._client.assignment())
        self._ends = self._client.end_offsets(partitions)
        starts = self._ends if from_end else self._client.beginning_offsets(partitions)
        for each in partitions:
            self._client.seek(each, starts[each])
        self._unfinished = {each for each in partitions if starts[each] < self._ends[each]}

    def _refresh_metadata(self) -> None:
        with suppress(errors.UnknownTopicOrPartitionError):
            self._network.loop.run(self._network.cluster.request_update)

    def _assign(self) -> None:
        """Take up new partitions, which are read from their beginning."""
        cluster = self._network.cluster
        if cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(", ".join(cluster.unauthorized_topics))
        known = {TopicPartition(name, n) for name in self._topics for n in cluster.partitions_for_topic(name) or ()}
        if not known <= (assigned := self._client.assignment()):
            self._client.assign(list(known | assigned))

    def _take_to_end(self, wait: float, limit: int) -> list[TopicRecord]:
        records = self._fetching.take(min(wait, 0.05), limit)
        # By position, because the last offsets may be transaction markers or aborted records.
        for each in list(self._unfinished):
            if self._network.cluster.partitions_for_topic(each.topic) is None:
                raise errors.UnknownTopicOrPartitionError(each.topic)
            if (self._client.position(each, timeout_ms=0) or 0) >= self._ends[each]:
                self._client.pause(each)
                self._unfinished.remove(each)
        return [record for record in records if record.offset < self._ends[record.topic, record.partition]]
