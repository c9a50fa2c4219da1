"""`preview`."""

import argparse
import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Any

from streamtfidf.cli.terminal import BOLD, DIM, columns, print_json, shortened, styled, wants_json
from streamtfidf.errors import ADVICE, BadRecord, SettingError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import KEEP_TEXT, MOVE, PUT, Document
from streamtfidf.records.files import read_documents
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import refusal

Read = tuple[str, Document | BadRecord | None]
log = logging.getLogger(__name__)


def preview(settings: Settings, arguments: argparse.Namespace) -> int:
    if arguments.limit < 1:
        raise SettingError("--limit must be at least 1")
    analyzer, status = Analyzer(settings), 0
    records = _from_files(settings, arguments.files) if arguments.files else _from_topic(settings)
    source = ""
    for source, read in islice(records, arguments.limit):
        described = _described(analyzer, read)
        status |= "error" in described
        if wants_json(arguments):
            print_json({"source": source, **described})
            continue
        print(styled(shortened(source, columns()), BOLD))
        if "terms" in described:
            terms = sorted(described["terms"].items(), key=lambda term: -term[1])
            described["terms"] = f"{len(terms)}: " + " ".join(f"{t}×{n}" if n > 1 else t for t, n in terms[:100])
        for name, value in described.items():
            print(
                f"  {styled(name.ljust(9), DIM)} {shortened('-' if value is None else str(value), 3 * columns() - 14)}"
            )
    if not source and not arguments.files:
        log.info("there is no record in the topic %s", settings.input_topic)
    return status


def _described(analyzer: Analyzer, read: Document | BadRecord | None) -> dict[str, Any]:
    if read is None:
        return {"skipped": "not a document"}
    if isinstance(read, BadRecord):
        return {"error": read.detail, "advice": ADVICE[read.reason]}
    if read.action not in (PUT, MOVE):
        scope = {"scope": read.scope} if read.scope else {}
        return {"id": read.id, **scope, "text_unchanged" if read.action == KEEP_TEXT else "deleted": True}
    batch = analyzer.analyze([read])
    if batch.rows["fault"][0]:
        return _described(analyzer, refusal(batch.rows["fault"][0]))
    time = None if read.timestamp is None else datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=read.timestamp)
    extras = {name: value for name, value in (("scope", read.scope), ("kept", read.kept)) if value}
    title = read.title.encode("utf-8", "replace").decode()
    return {"id": read.id, "title": title, "timestamp": time, **extras, "terms": batch.counts(0)}


def _from_files(settings: Settings, paths: Sequence[str]) -> Iterator[Read]:
    for item in chain.from_iterable(read_documents(paths, Decoder(settings))):
        yield f"{item.source}:{item.line}", item.error or item.document


def _from_topic(settings: Settings) -> Iterator[Read]:
    """Outside any group, so nothing is consumed."""
    from streamtfidf.broker.reader import Reader

    decoder = Decoder(settings)
    with Reader(settings, [settings.input_topic]) as reader:
        for record in reader:
            position = f"{record.topic}:{record.partition}:{record.offset}"
            try:
                yield position, decoder.decode(record.value, record.key, position, record.timestamp, record.headers)
            except BadRecord as error:
                yield position, error
