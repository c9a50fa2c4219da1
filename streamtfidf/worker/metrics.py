"""Every metric, in one list."""

from collections.abc import Mapping
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from streamtfidf.corpus.engine import TYPES
from streamtfidf.errors import ADVICE

PREFIX = "streamtfidf"
STEPS = ("read", "plan", "append", "answer", "publish", "clear")
SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, 3600)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(namespace=PREFIX, registry=self.registry)
        counter = partial(Counter, namespace=PREFIX, registry=self.registry)
        gauge = partial(Gauge, namespace=PREFIX, registry=self.registry)
        histogram = partial(Histogram, namespace=PREFIX, registry=self.registry, buckets=SECONDS)

        self.records = counter("records_total", "Input records counted and committed")
        self.events = counter("events_total", "Events published", ["type"])
        self.dead_letters = counter("dead_letters_total", "Records refused", ["reason"])
        self.lost_offsets = counter(
            "lost_offsets_total", "Input offsets that retention deleted before they were counted"
        )
        self.recoveries = counter("recoveries_total", "Starts, rebalances and recoveries from errors")
        self.outages = counter("outages_total", "Turns that failed because Kafka or Redis was unavailable")
        self.latency = histogram("latency_seconds", "From a record's Kafka timestamp to its commit; sampled")
        self.step_seconds = histogram("step_seconds", "Time in each step of a batch", ["step"])
        self.ready = gauge("ready", "1 when compiled, replayed and connected")
        self.unpublished_age = gauge("oldest_unpublished_seconds", "Age of the oldest batch counted but not published")
        self._lag = gauge("lag_records", "Records not yet read in each owned partition", ["partition"])
        self._partitions = gauge("partitions", "Input partitions owned")
        self._documents = gauge("corpus_documents", "Live documents")
        self._terms = gauge("corpus_terms", "Distinct terms in live documents")
        self._seq = gauge("corpus_seq", "The last change applied")
        self._lagging: set[int] = set()
        # A series that starts at 0 lets `increase` see its first rise.
        for metric, labels in ((self.events, TYPES), (self.dead_letters, ADVICE), (self.step_seconds, STEPS)):
            for label in labels:
                metric.labels(label)

    def show(self, documents: int, terms: int, seq: int, partitions: int, lag: Mapping[int, int]) -> None:
        self._documents.set(documents)
        self._terms.set(terms)
        self._seq.set(seq)
        self._partitions.set(partitions)
        for partition in self._lagging - lag.keys():
            self._lag.remove(partition)
        for partition, records in lag.items():
            self._lag.labels(partition).set(records)
        self._lagging = set(lag)
