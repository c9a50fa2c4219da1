"""Puts documents into Redis without Kafka, for sections that need a corpus there or entries of a chosen size."""

import time
from contextlib import closing, contextmanager
from itertools import islice

from streamtfidf.records.decoder import Decoder
from streamtfidf.state.journal import TERM_BUDGET, Journal, Progress, new_entry
from streamtfidf.state.replica import Replica
from streamtfidf.state.texts import frames_of
from streamtfidf.text.analyzer import Analyzer


@contextmanager
def replayed(settings):
    """A new replica that has read the whole journal."""
    journal = Journal(settings)
    with closing(journal.connection):
        journal.open()
        replica = Replica(settings, journal)
        while not replica.step("head"):
            pass
        yield replica


def batches(settings, documents, size):
    documents, read, analyzer = iter(documents), Decoder(settings).from_mapping, Analyzer(settings)
    while some := list(islice(documents, size)):
        yield analyzer.analyze(list(map(read, some)))


def write_journal(settings, documents):
    """In batches of `settings.batch_size`, split as a worker splits them."""
    with replayed(settings) as replica:
        for batch in batches(settings, documents, settings.batch_size):
            while len(batch.rows):
                planned, counts = replica.engine.plan(batch, time.time_ns() // 1_000_000, TERM_BUDGET)
                entry, header = new_entry(planned, counts.seq)
                progress, frames = Progress("", {}, []), frames_of(planned)
                if not replica.journal.append(replica.token, header, entry, counts, progress, frames):
                    raise RuntimeError("something else is writing to this corpus")
                replica.apply(planned, header)
                batch = batch.with_rows(batch.rows[len(planned.rows) :])
