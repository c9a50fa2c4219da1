"""Puts documents into Redis without Kafka, for sections that need a corpus there or entries of a chosen size."""

import time
from contextlib import closing, contextmanager
from itertools import islice

from streamtfidf.records.decoder import Decoder
from streamtfidf.state.entries import encode_entry
from streamtfidf.state.journal import Header, Journal, Progress, new_token
from streamtfidf.state.replica import Replica
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.worker.worker import TERM_BUDGET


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
                entry = encode_entry(planned)
                header = Header.of(new_token(), counts.seq, planned.rows, entry)
                if not replica.journal.append(replica.token, header, entry, counts, Progress("", {}, [])):
                    raise RuntimeError("something else is writing to this corpus")
                replica.apply(planned, header)
                batch = batch.with_rows(batch.rows[len(planned.rows) :])
