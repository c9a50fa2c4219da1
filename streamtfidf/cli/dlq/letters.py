"""Reads dead letters back into the records that they were made from."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from streamtfidf.broker.interface import Headers
from streamtfidf.broker.reader import Reader, TopicRecord
from streamtfidf.cli.reading import counted
from streamtfidf.settings import Settings
from streamtfidf.worker.outgoing import HEADER_PREFIX

log = logging.getLogger(__name__)


class SourceOffset(NamedTuple):
    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return ":".join(map(str, self))


class DeadLetter(NamedTuple):
    source: SourceOffset
    timestamp: int  # of its refusal
    reason: str
    error: str
    omitted: bool  # the record was too large to copy, so the key, value and headers are not its own
    key: bytes | None
    value: bytes | None
    headers: Headers


def read_letters(settings: Settings) -> Iterator[DeadLetter]:
    """Up to the present end of the dead-letter topic."""
    foreign = 0
    with Reader(settings, [settings.dlq_topic]) as reader:
        for record in reader:
            try:
                letter = _letter(record)
            except (KeyError, ValueError):
                foreign += 1
            else:
                yield letter
    if foreign:
        log.warning("left out %s of %s that no worker wrote", counted(foreign, "record"), settings.dlq_topic)


def _letter(record: TopicRecord) -> DeadLetter:
    # A worker's headers come last and begin with this one. The record may have brought an earlier set with it.
    start = max(i for i, (name, _) in enumerate(record.headers) if name == HEADER_PREFIX + "topic")
    own, added = record.headers[:start], record.headers[start:]
    facts = {name.removeprefix(HEADER_PREFIX): (text or b"").decode(errors="replace") for name, text in added}
    source = SourceOffset(facts["topic"], int(facts["partition"]), int(facts["offset"]))
    return DeadLetter(
        source,
        record.timestamp or 0,
        facts["reason"],
        facts["error"],
        "omitted" in facts,
        record.key,
        record.value,
        own,
    )
