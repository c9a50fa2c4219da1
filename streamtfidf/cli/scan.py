"""`scan`."""

import argparse
import logging
import sys
import time
from collections.abc import Iterator

import numpy as np

from streamtfidf.cli.reading import Reading, counted
from streamtfidf.cli.report import alert_lines, print_stories, surge_lines
from streamtfidf.cli.scanning import scanned
from streamtfidf.cli.terminal import print_json_lines, wants_json
from streamtfidf.corpus.engine import Answers, Encoder, Engine
from streamtfidf.library.results import Results
from streamtfidf.records.document import Document
from streamtfidf.records.feeds import preset
from streamtfidf.records.story import story_id
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, DELETED

LARGEST_STORIES = 5
Batches = Iterator[tuple[list[Document], Answers]]
log = logging.getLogger(__name__)


def scan(settings: Settings, arguments: argparse.Namespace) -> int:
    reading = Reading(arguments.files, settings)
    # Only the dashboard shows texts, and only a preset's update can ask for a text that came earlier.
    needs_texts = arguments.serve or preset(settings.feed).unchanged
    engine = Engine(settings, holds_texts=bool(needs_texts) and settings.store_text != "none")
    engine.expect_answers()
    write = _write_events if wants_json(arguments) and not arguments.report else _write_report

    def written(batches: Batches) -> int:
        write(reading, engine, batches)
        return reading.status()

    if arguments.serve:
        from streamtfidf.cli.serve import serve_scan  # only here, as the web stack is slow to load

        return serve_scan(engine, scanned(reading, engine), written)
    return written(scanned(reading, engine))


def _write_events(reading: Reading, engine: Engine, batches: Batches) -> None:
    encoder = Encoder(engine.settings)
    encoder.warm_up()  # now, while a first run has the engine compiled elsewhere
    for _, answers in batches:
        reading.progress.hide()
        print_json_lines(encoder.encode(answers).data)
        sys.stdout.buffer.flush()
    if reading.skipped:
        log.info("skipped %s that held no document", counted(reading.skipped, "record"))


def _write_report(reading: Reading, engine: Engine, batches: Batches) -> None:
    if engine.settings.related:
        log.warning("the report lists only duplicates; --related shows on the events, with --json")
    added = replaced = deleted = duplicates = 0
    for _, answers in batches:
        effects = answers.batch.rows["effect"]
        added, deleted = (
            added + int(np.count_nonzero(effects == ADDED)),
            deleted + int(np.count_nonzero(effects == DELETED)),
        )
        replaced += int(
            np.count_nonzero((effects == ADDED) & (answers.batch.rows["born"] != answers.batch.rows["seq"]))
        )
        for result in Results([answers], engine.settings).duplicates:
            reading.progress.hide()
            print(alert_lines(result.id, result.title, result.matches, result.match_count, result.truncated))
            duplicates += 1
        for row in np.flatnonzero(answers.batch.rows["surge_count"]).tolist():
            if surge := answers.surge(row):
                reading.progress.hide()
                story = story_id(int(answers.batch.rows["story"][row])) or ""
                print(surge_lines(story, surge.title, surge.keywords, surge.count))
        sys.stdout.flush()
    if engine.settings.stories:
        _write_largest_stories(engine)
    others = {"replaced": replaced, "deleted": deleted, "unchanged": reading.documents - added - deleted}
    others |= {"skipped": reading.skipped, "refused": reading.refused.total()}
    notes = ", ".join(f"{count:,} {what}" for what, count in others.items() if count)
    found = f"{counted(duplicates, 'duplicate')} at threshold {engine.settings.threshold:g}"
    among = counted(added - replaced, "document") + (f" ({notes})" if notes else "")
    print(f"{found} among {among}, in {time.monotonic() - reading.progress.started:.1f} s")


def _write_largest_stories(engine: Engine) -> None:
    largest = engine.stories(LARGEST_STORIES, 0, "size", None, None, time.time_ns() // 1_000_000)
    if gathered := [story for story in largest if story.size > 1]:
        print_stories(gathered)
        print()
