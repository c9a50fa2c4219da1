"""`tail`."""

import argparse
import logging
import sys

import msgspec

from streamtfidf.broker.reader import Reader, TopicRecord
from streamtfidf.cli.report import alert_lines, surge_lines
from streamtfidf.cli.terminal import DIM, columns, print_json_lines, printable, shortened, styled, wants_json
from streamtfidf.errors import Unavailable
from streamtfidf.library.events import DuplicateEvent, SurgeEvent, VectorEvent, parse_event
from streamtfidf.library.subscriber import corpus_of, is_of_corpus
from streamtfidf.settings import Settings

ALERTS = (b"duplicate", b"surge")
log = logging.getLogger(__name__)


def tail(settings: Settings, arguments: argparse.Namespace) -> int:
    topics = [settings.alerts_topic or settings.output_topic] + [settings.output_topic] * (not arguments.alerts)
    as_json, shown = wants_json(arguments), arguments.of_corpus or Settings.corpus
    with Reader(settings, topics, arguments.from_end, follow=not arguments.no_follow) as reader:
        while not reader.finished:
            try:
                records = reader.poll()
            except Unavailable as error:
                if arguments.no_follow:
                    raise
                log.warning("%s; still trying", error)
                continue
            for record in records:
                wanted = not arguments.alerts or any(("type", kind) in record.headers for kind in ALERTS)
                if not (wanted and is_of_corpus(record, arguments.of_corpus)):
                    continue
                if not as_json and (corpus := corpus_of(record)) not in (shown, None):  # Corpora may share a topic.
                    print(printable(f"==> corpus {corpus} <=="))
                    shown = corpus
                (_as_json if as_json else _for_people)(record)
            sys.stdout.flush()
    return 0


def _as_json(record: TopicRecord) -> None:
    print_json_lines((record.value or b"null") + b"\n")


def _for_people(record: TopicRecord) -> None:
    try:
        event = parse_event(record.value or b"")
    except msgspec.DecodeError:
        log.warning("%s[%d] offset %d is not an event", record.topic, record.partition, record.offset)
        return
    if isinstance(event, DuplicateEvent):
        print(alert_lines(event.id, event.title, event.matches, event.match_count, event.truncated))
    elif isinstance(event, SurgeEvent):
        print(surge_lines(event.story or "", event.title, event.keywords, event.count))
    else:
        about = ", ".join(event.keywords) if isinstance(event, VectorEvent) else f"({event.__struct_config__.tag})"
        print(styled(shortened(f"{event.id}  {about}", columns()), DIM))
