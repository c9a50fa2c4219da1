"""`feed`."""

import argparse
import logging
import shlex
import sys
from collections.abc import Iterator

from streamtfidf.broker.interface import Message
from streamtfidf.broker.sender import send_messages
from streamtfidf.cli.reading import Reading, counted
from streamtfidf.errors import BadRecord
from streamtfidf.records.document import kafka_key
from streamtfidf.records.items import Item
from streamtfidf.settings import Settings, flag

log = logging.getLogger(__name__)


def feed(settings: Settings, arguments: argparse.Namespace) -> int:
    reading = Reading(arguments.files, settings)

    def messages() -> Iterator[Message]:
        for items in reading:
            for item in items:
                yield message_of(settings, item)
            reading.progress.show(reading.documents)

    return send_documents(settings, reading, messages())


def send_documents(settings: Settings, reading: Reading, messages: Iterator[Message]) -> int:
    """Send what was read in its order, report the outcome, and return the exit status."""

    def too_large(message: Message, limit: int | None) -> None:
        size = f"of {limit:,} bytes " if limit else ""
        detail = f"the record is over the limit {size}of the topic {settings.input_topic} (max.message.bytes)"
        reading.refuse(f"id {(message[1] or b'').decode()}", BadRecord("over_limit", detail))

    sent = send_messages(settings, messages, too_large, in_order=True)
    skipped = f"; skipped {reading.skipped:,} that held no document" if reading.skipped else ""
    print(f"Sent {counted(sent, 'record')} to {settings.input_topic}{skipped}")
    if sent and (flags := _reading_flags(settings)):
        sys.stdout.flush()
        log.info("records are sent as they are, so `run` needs the same options to read them: %s", shlex.join(flags))
    return reading.status()


def message_of(settings: Settings, item: Item) -> Message:
    """Key a document's record by its identity, so that its versions stay in order."""
    assert item.document is not None
    key = kafka_key(item.document.id, "" if settings.ids == "global" else item.document.scope)
    return settings.input_topic, key, item.payload(), []


def _reading_flags(settings: Settings) -> list[str]:
    """Those in force that change how a worker would read the records. Tables travel as JSON."""
    given = {"format": "text" if settings.format == "text" else "", "feed": settings.feed}
    for name in ("id_field", "title_field", "text_field", "timestamp_field"):
        given[name] = ",".join(getattr(settings, name))
    given["scope"] = settings.scope
    return [word for name, value in given.items() if value for word in (flag(name), value)]
