"""`feed`."""

import argparse
from collections.abc import Iterator

from streamtfidf.broker.interface import Message
from streamtfidf.broker.sender import send_messages
from streamtfidf.cli.reading import Reading, counted
from streamtfidf.errors import BadRecord
from streamtfidf.settings import Settings


def feed(settings: Settings, arguments: argparse.Namespace) -> int:
    reading = Reading(arguments.files, settings)

    def messages() -> Iterator[Message]:
        """Keyed by id, so that a document's versions stay in order."""
        for items in reading:
            for item in items:
                assert item.document is not None
                yield settings.input_topic, item.document.id.encode(), item.payload(), []
            reading.progress.show(reading.documents)

    def too_large(message: Message, limit: int | None) -> None:
        size = f"of {limit:,} bytes " if limit else ""
        detail = f"the record is over the limit {size}of the topic {settings.input_topic} (max.message.bytes)"
        reading.refuse(f"id {(message[1] or b'').decode()}", BadRecord("over_limit", detail))

    sent = send_messages(settings, messages(), too_large)
    skipped = f"; skipped {reading.skipped:,} that held no document" if reading.skipped else ""
    print(f"Sent {counted(sent, 'record')} to {settings.input_topic}{skipped}")
    return reading.status()
