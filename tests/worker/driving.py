"""Workers on threads of the test's process, and what goes in and comes out of them."""

import json
import threading
from contextlib import closing

import zstandard
from kafka import KafkaConsumer, TopicPartition

from servers import wait_until
from streamtfidf.broker.group import group_lag
from streamtfidf.broker.kafka_broker import KafkaBroker
from streamtfidf.broker.reader import Reader
from streamtfidf.broker.sender import send_messages
from streamtfidf.compiled.strings import unpack
from streamtfidf.state.connection import Connection
from streamtfidf.state.entries import format_of
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import keys_of
from streamtfidf.state.texts import opened
from streamtfidf.worker.monitor import Monitor
from streamtfidf.worker.service import keep_turning
from streamtfidf.worker.worker import Stopping, Worker


class Running:
    """What ends the worker is kept in `error`."""

    def __init__(self, settings, clock=None):
        self.settings, self.monitor, self.error = settings, Monitor(), None
        self._broker, self._journal = KafkaBroker(settings), Journal(settings)
        self.worker = Worker(settings, self._broker, self._journal, self.monitor, clock)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        with closing(self._broker), closing(self._journal.connection):
            try:
                keep_turning(self.worker, self.monitor)
            except Stopping:
                pass
            except Exception as error:
                self.error = error

    def metric(self, name):
        return self.monitor.metrics.registry.get_sample_value(f"streamtfidf_{name}")

    def until(self, condition, what=None):
        wait_until(lambda: self.error or condition(), 120, what, 0.05)
        if self.error:
            raise self.error
        return self

    def ready(self):
        return self.until(lambda: self.monitor.state == "ready", "the worker to be ready")

    def drained(self):
        return self.until(lambda: not any(each.lag for each in group_lag(self.settings).values()), "the group's lag")

    def failure(self):
        return wait_until(lambda: self.error, 60, "the worker to give up")

    def stop(self):
        self.worker.stopping = True
        self._thread.join()


def send(settings, *records):
    """Each is a document, sent under its id, or a tuple of key, value and headers."""
    parts = [(r["id"].encode(), json.dumps(r).encode(), []) if isinstance(r, dict) else r for r in records]
    assert send_messages(settings, [(settings.input_topic, *part) for part in parts], too_large=None) == len(records)


def doc(id, text, **fields):
    return {"id": id, "text": text, **fields}


def read(settings, topic):
    """All that a `read_committed` subscriber gets, once no transaction is open."""
    clients = [
        KafkaConsumer(bootstrap_servers=list(settings.bootstrap_server), isolation_level=level)
        for level in ("read_committed", "read_uncommitted")
    ]
    with closing(clients[0]) as stable, closing(clients[1]) as written:
        partitions = [TopicPartition(topic, number) for number in written.partitions_for_topic(topic)]
        wait_until(lambda: stable.end_offsets(partitions) == written.end_offsets(partitions), 60, "transactions to end")
    with Reader(settings, [topic]) as reader:
        return list(reader)


def events(settings, topic=None):
    """In `seq` order, a vector before its alert."""
    found = [json.loads(record.value) for record in read(settings, topic or settings.output_topic)]
    return sorted(found, key=lambda event: event["seq"])


def outline(settings, topic=None):
    return [f"{event['type']} {event['id']}" for event in events(settings, topic)]


def counts(settings):
    """N and df."""
    keys = keys_of(settings.corpus)
    with closing(Connection(settings)) as connection, connection.using() as client:
        df = {term.decode(): int(count) for term, count in client.hgetall(keys.df).items()}
        return int(client.hget(keys.stats, "documents") or 0), df


def stored(settings):
    """All that the corpus holds but the heartbeats, decompressed, as one string of bytes."""
    with closing(Connection(settings)) as connection, connection.using() as client:
        return contents(client, keys_of(settings.corpus))


def contents(client, keys):
    hashes = [client.hgetall(key) for key in (keys.stats, keys.df, keys.meta, keys.outbox)]
    parts = [part for each in hashes for pair in sorted(each.items()) for part in pair]
    parts += [zstandard.decompress(e[8:]) if format_of(e) == 2 else e for e in sorted(client.hvals(keys.entries))]
    return b" ".join([*parts, *unpack(opened(client.zrange(keys.texts, 0, -1))[1])])
