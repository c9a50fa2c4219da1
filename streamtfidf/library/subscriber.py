"""Typed events from the output topics."""

import logging
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, Self

import msgspec

from streamtfidf.broker.reader import Reader, TopicRecord
from streamtfidf.library.events import DeletedEvent, DuplicateEvent, Event, VectorEvent, parse_event
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


class Subscriber:
    """Reads committed events, in order for each id, and commits no offsets. Takes the Kafka settings as keywords.

    It starts at the first event, or with `from_end` at the next. It waits for more unless `follow` is False.
    Given a `corpus`, it leaves out the events of other corpora that share the topic.
    """

    def __init__(self, *, from_end: bool = False, follow: bool = True, **settings: Any) -> None:
        parsed = Settings.of(settings)
        self._reader = Reader(parsed, filter(None, (parsed.output_topic, parsed.alerts_topic)), from_end, follow)
        self._corpus = settings.get("corpus")
        self._window = parsed.window
        self._links: OrderedDict[str, tuple[int, str | None]] = OrderedDict()  # id to seq and duplicate_of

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
                self._remember(event.id, event.seq, getattr(event, "duplicate_of", None))
            yield event

    def original(self, id: str) -> str:
        """Follows `duplicate_of` to the story's first document, as far as the last `window` ids read can tell."""
        passed = {id}
        while (earlier := self._links.get(id, (0, None))[1]) and earlier not in passed:  # expired ids can come back
            passed.add(id := earlier)
        return id

    def close(self) -> None:
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _remember(self, id: str, seq: int, duplicate_of: str | None) -> None:
        if seq >= self._links.get(id, (0, None))[0]:  # the alerts topic may be read behind the output topic
            self._links[id] = seq, duplicate_of
            self._links.move_to_end(id)
            if len(self._links) > self._window > 0:
                self._links.popitem(last=False)


def corpus_of(record: TopicRecord) -> str | None:
    """The corpus whose worker published an event, if the record says so."""
    return next((text.decode(errors="replace") for name, text in record.headers if name == "corpus" and text), None)


def is_of_corpus(record: TopicRecord, corpus: str | None) -> bool:
    """False only if a corpus is asked for, and the record names another."""
    return corpus is None or corpus_of(record) in (corpus, None)
