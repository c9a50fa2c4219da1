"""Files through the engine, with no servers."""

import logging
import time
from collections.abc import Iterator
from typing import cast

import numpy as np

from streamtfidf.cli.reading import Reading, counted
from streamtfidf.corpus.engine import Answers, Engine
from streamtfidf.records.document import Document
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import refusal

log = logging.getLogger(__name__)


def scanned(reading: Reading, engine: Engine) -> Iterator[tuple[list[Document], Answers]]:
    """Each batch's documents, with a row of answers for each."""
    analyzer, alerts = Analyzer(engine.settings), 0
    lacks_times = bool(engine.settings.match_within)
    for items in reading:
        documents = cast(list[Document], [item.document for item in items])
        lacks_times = lacks_times and all(document.timestamp is None for document in documents)
        batch = analyzer.analyze(engine.with_stored_texts(documents, engine.texts))
        answers = engine.process(batch, time.time_ns() // 1_000_000)
        faults = answers.batch.rows["fault"]
        for row in np.flatnonzero(faults):
            reading.refuse(f"{items[row].source}:{items[row].line}", refusal(faults[row]))
            reading.documents -= 1
        alerts += int(np.count_nonzero(answers.rows["match_count"]))
        yield documents, answers
        reading.progress.show(reading.documents, counted(alerts, "duplicate"))
    if lacks_times and reading.documents:
        log.warning("--match-within had no effect, as no document has a time; name one with --timestamp-field")
