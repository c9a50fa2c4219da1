"""Typed events from the output topics."""

import logging
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, Self

import msgspec

from streamtfidf.broker.reader import GroupReader, Reader, TopicRecord
from streamtfidf.errors import SettingError
from streamtfidf.library.events import DeletedEvent, DuplicateEvent, Event, VectorEvent, parse_event
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


class Subscriber:
    """Iterates over committed events, in order for each document. Use it as a context manager.

    Args:
        group_id: A consumer group of your own. Its subscribers share the partitions, and each partition goes on from
            the group's last `commit`. Without it, every subscriber reads all events and nothing is remembered.
        from_end: Start at the next event and not at the first, wherever the group has committed nothing.
        follow: Wait for more events. If false, stop at the present end.
        **settings: The Kafka settings. Given a `corpus`, it leaves out the events of others that share the topic.
    """

    def __init__(
        self, *, group_id: str | None = None, from_end: bool = False, follow: bool = True, **settings: Any
    ) -> None:
        parsed = Settings.of(settings)
        topics = filter(None, (parsed.output_topic, parsed.alerts_topic))
        if group_id is None:
            self._reader = Reader(parsed, topics, from_end, follow)
        elif not group_id or group_id == parsed.consumer_group:
            raise SettingError(f"group_id must name a group of your own; {parsed.consumer_group} is the workers'")
        else:
            self._reader = GroupReader(parsed, topics, group_id, from_end, follow)
        self._corpus = settings.get("corpus")
        self._window = parsed.window
        # By scope and id, the seq and the `duplicate_of` of the latest event.
        self._links: OrderedDict[tuple[str, str], tuple[int, str | None]] = OrderedDict()

    def __iter__(self) -> Iterator[Event]:
        for record in self._reader:
            if not is_of_corpus(record, self._corpus):
                continue
            try:
                event = parse_event(record.value or b"", corpus_of(record))
            except msgspec.DecodeError:
                log.warning("%s[%d] offset %d is not an event", record.topic, record.partition, record.offset)
                continue
            if isinstance(event, VectorEvent | DuplicateEvent | DeletedEvent):
                scope = "" if record.key == event.id.encode() else event.scope or ""  # as under `--ids global`
                self._remember((scope, event.id), event.seq, getattr(event, "duplicate_of", None))
            yield event

    def commit(self) -> bool:
        """Record that every event yielded so far is dealt with, so that the group resumes after them.

        Returns False if the group has rebalanced meanwhile. The events since the last commit then come again.
        """
        if not isinstance(self._reader, GroupReader):
            raise SettingError("only a Subscriber with a group_id can commit")
        return self._reader.commit()

    def original(self, id: str, scope: str | None = None) -> str:
        """Follow `duplicate_of` to the first of a document's copies.

        `id` and `scope` name the document; under `--ids global` the id is enough. Only the last `window` documents
        whose events were read are remembered.
        """
        scope = scope if scope and (scope, id) in self._links else ""
        passed = {id}  # An expired id can come back, and close a circle.
        while (earlier := self._links.get((scope, id), (0, None))[1]) and earlier not in passed:
            passed.add(id := earlier)
        return id

    def close(self) -> None:
        """Close its connections to Kafka, without committing."""
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _remember(self, name: tuple[str, str], seq: int, duplicate_of: str | None) -> None:
        if seq >= self._links.get(name, (0, None))[0]:  # the alerts topic may be read behind the output topic
            self._links[name] = seq, duplicate_of
            self._links.move_to_end(name)
            if len(self._links) > self._window > 0:
                self._links.popitem(last=False)


def corpus_of(record: TopicRecord) -> str | None:
    """The corpus whose worker published an event, if the record says so."""
    return next((text.decode(errors="replace") for name, text in record.headers if name == "corpus" and text), None)


def is_of_corpus(record: TopicRecord, corpus: str | None) -> bool:
    """False only if a corpus is asked for, and the record names another."""
    return corpus is None or corpus_of(record) in (corpus, None)
