"""What a worker tells the outside: health, metrics, and log lines that never hold a document's text."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from streamtfidf.broker.interface import Record
from streamtfidf.corpus.engine import Engine
from streamtfidf.errors import ADVICE
from streamtfidf.worker.metrics import Metrics
from streamtfidf.worker.outgoing import Outgoing

REPORT_SECONDS = 30.0
LATENCY_SAMPLES = 16  # of each batch
log = logging.getLogger(__name__)


class Monitor:
    """The worker's thread writes. Any thread may read `state`, `last_beat` and the metrics."""

    def __init__(self) -> None:
        self.state = "starting"
        self.last_beat = self._reported = time.monotonic()
        self.metrics = Metrics()
        self.metrics.ready.set_function(lambda: self.state == "ready")
        self.metrics.unpublished_age.set_function(lambda: self._appended and time.monotonic() - self._appended)
        self._appended = 0.0
        self._unpublished: list[Record] = []
        self._records = self._alerts = 0
        self._letters: Counter[str] = Counter()  # by reason, since the last report

    def beat(self) -> None:
        self.last_beat = time.monotonic()

    def unready(self, state: str) -> None:
        self.state = state

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.beat()
        self.metrics.step_seconds.labels(step).observe(self.last_beat - started)

    def appended(self, records: Sequence[Record]) -> None:
        self._unpublished += records
        self._appended = self._appended or time.monotonic()

    def published(self, outgoing: Outgoing) -> None:
        self._alerts += outgoing.events["duplicate"]
        for kind, count in outgoing.events.items():
            self.metrics.events.labels(kind).inc(count)
        for partition, letter in outgoing.letters:
            self.metrics.dead_letters.labels(letter.reason).inc()
            self._letters[letter.reason] += 1
            if self._letters[letter.reason] == 1:
                where = f"partition {partition}, offset {letter.offset}"
                log.warning("dead letter from %s: %s (%s)", where, letter.detail, ADVICE.get(letter.reason))

    def committed(self, now: float) -> None:
        """All that this worker has appended is published, or is another worker's to publish."""
        records, self._unpublished, self._appended = self._unpublished, [], 0.0
        self._records += len(records)
        self.metrics.records.inc(len(records))
        for record in records[:: len(records) // LATENCY_SAMPLES + 1]:
            if record.timestamp and record.timestamp > 0:
                self.metrics.latency.observe(max(now - record.timestamp / 1000, 0))

    def recovered(self, partitions: Collection[int], items: int) -> None:
        self.metrics.recoveries.inc()
        owned = f"reading partitions {', '.join(map(str, sorted(partitions)))}" if partitions else "standing by"
        log.info("%s%s", owned, f", after publishing {items} items from the outbox" if items else "")

    def recounting(self, partitions: Collection[int]) -> None:
        self.state = "recounting"
        log.warning("new records wait until partitions %s are counted again", ", ".join(map(str, sorted(partitions))))

    def lost(self, offsets: int) -> None:
        self.metrics.lost_offsets.inc(offsets)

    def settled(self, engine: Engine, partitions: int, lag: Mapping[int, int]) -> None:
        """After each turn that went well."""
        if self.state != "ready":
            log.info("ready: %d documents, %d terms, seq %d", engine.documents, engine.terms, engine.seq)
        self.state = "ready"
        self.metrics.show(engine.documents, engine.terms, engine.seq, partitions, lag)
        if time.monotonic() - self._reported >= REPORT_SECONDS:
            self.report(engine.documents, sum(lag.values()))

    def report(self, documents: int, lag: int) -> None:
        seconds = time.monotonic() - self._reported
        if self._records:
            figures = self._records, self._records / seconds, self._alerts, documents, lag
            log.info("%d records (%.0f/s), %d alerts; %d live documents, lag %d", *figures)
        for reason, count in self._letters.items():
            if count > 1:
                log.warning("%d dead letters (%s) in %.0f s: %s", count, reason, seconds, ADVICE.get(reason))
        self._reported, self._records, self._alerts, self._letters = time.monotonic(), 0, 0, Counter()
