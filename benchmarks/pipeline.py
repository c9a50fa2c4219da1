"""Topics, a Redis and consuming processes for one measurement. Whatever consumes is watched only from outside."""

import json
import subprocess
import sys
import tempfile
import time
import uuid
import zlib
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import msgspec
import psutil
from kafka import KafkaProducer, TopicPartition
from kafka.errors import RetriableError

from benchmarks.timing import STREAMTFIDF
from servers import RedisServer, free_port, wait_until
from streamtfidf.settings import Settings, flag

PRODUCER = {"batch_size": 900_000, "linger_ms": 20, "max_request_size": 64 << 20, "retry_backoff_ms": 3}
FLUSH_EVERY = 10_000  # the client's buffer has no bound
LONGEST_WAIT_SECONDS = 3600


class Process:
    """One that listens on a loopback port."""

    def __init__(self, command, port):
        self.port = port
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  It lasts as long as the process.
        root = Path(__file__).parent.parent
        self._process = psutil.Popen(command, cwd=root, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log)

    def check(self):
        if self._process.poll() is not None:
            self._log.seek(0)
            raise RuntimeError(f"{self._process.args} ended:\n{self._log.read().decode()[-3000:]}")

    def get(self, path):
        """The body, or nothing unless the status is 200."""
        self.check()
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                return response.read().decode() if response.status == 200 else ""
        except (OSError, HTTPException):
            return ""

    def wait_until_ready(self):
        wait_until(lambda: self.get("/readyz"), LONGEST_WAIT_SECONDS, "readiness", 0.05)

    def metrics(self):
        lines = (line.rpartition(" ") for line in self.get("/metrics").splitlines() if not line.startswith("#"))
        return {name.removeprefix("streamtfidf_"): float(value) for name, _, value in lines}

    def cpu_seconds(self):
        return sum(self._process.cpu_times()[:2])

    def resident_bytes(self):
        return self._process.memory_info().rss

    def close(self):
        if self._process.poll() is None:
            self._process.terminate()
            try:
                self._process.wait(30)
            except psutil.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._log.close()


class Pipeline(ExitStack):
    """A context manager. `options` are settings for its workers."""

    def __init__(self, kafka, **options):
        super().__init__()
        name = uuid.uuid4().hex[:8]
        topics = {"input_topic": f"{name}-in", "output_topic": f"{name}-out", "dlq_topic": f"{name}-dlq"}
        self._kafka, self._topics = kafka, list(topics.values())
        self._options = {"corpus": name, "bootstrap_server": kafka.address, "partitions": 6, **topics, **options}
        self.settings = Settings.of(self._options)
        self._processes = []
        self._last_sends = {}  # by partition

    def __enter__(self):
        with ExitStack() as setting_up:
            self._admin = setting_up.enter_context(self._kafka.admin())
            for topic in self._topics:
                self._kafka.create_topic(topic, self.settings.partitions, {"max.message.bytes": str(32 << 20)})
            setting_up.callback(self._admin.delete_topics, self._topics)
            server = setting_up.enter_context(RedisServer())
            self.redis = setting_up.enter_context(server.client())
            self.settings = replace(self.settings, redis_url=server.url)
            self._options["redis_url"] = server.url
            self.push(setting_up.pop_all())
        return self

    def start(self, command, port=0):
        process = self.enter_context(closing(Process(list(map(str, command)), port)))
        self._processes.append(process)
        return process

    def stop(self, process):
        self._processes.remove(process)
        process.close()

    def start_worker(self, *more):
        port = free_port()
        flags = [flag(name) + ("" if value is True else f"={value}") for name, value in self._options.items()]
        return self.start([*STREAMTFIDF, "run", *flags, *more, "--metrics-port", port], port)

    def start_peer(self, name):
        return self.start([sys.executable, "-m", "benchmarks.consumers", name, json.dumps(self._options)])

    def start_server(self):
        """Starts `serve`, and returns it once it has the corpus."""
        port, where = free_port(), ("--redis-url", self.settings.redis_url, "--corpus", self.settings.corpus)
        server = self.start([*STREAMTFIDF, "serve", *where, "--port", port], port)
        server.wait_until_ready()
        return server

    def producer(self, **options):
        return closing(
            KafkaProducer(bootstrap_servers=self._kafka.address, metrics_enabled=False, **PRODUCER | options)
        )

    def send(self, producer, documents):
        for number, document in enumerate(documents, 1):
            key = document["id"].encode()
            partition = zlib.crc32(key) % self.settings.partitions
            value = msgspec.json.encode(document)
            self._last_sends[partition] = producer.send(self.settings.input_topic, value, key, partition=partition)
            if number % FLUSH_EVERY == 0:
                producer.flush()
        producer.flush()

    def feed(self, documents):
        with self.producer() as producer:
            self.send(producer, documents)

    def warm_up(self):
        """Returns once every partition has been consumed and committed, so start-up and the group's join are over."""
        self.feed({"id": f"warm-up/{number}", "text": f"warm up {number % 50}"} for number in range(100))
        self.wait_until_drained()

    def release(self, documents):
        """Makes a backlog appear all at once, by committing the transaction that wrote it. Returns that moment."""
        with self.producer(transactional_id=f"{self.settings.corpus}-feed", transaction_timeout_ms=600_000) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            self.send(producer, documents)
            producer.commit_transaction()
            return time.perf_counter()

    def drained(self):
        """Whether the group has committed everything that was sent."""
        for process in self._processes:
            process.check()
        topic, group = self.settings.input_topic, self.settings.consumer_group
        last = {TopicPartition(topic, partition): sent.get().offset for partition, sent in self._last_sends.items()}
        try:
            committed = self._admin.list_group_offsets({group: list(last)})[group]
        except RetriableError:  # a new broker has no group coordinator yet
            return False
        return all(each in committed and committed[each].offset > offset for each, offset in last.items())

    def wait_until_drained(self, interval=0.02):
        wait_until(self.drained, LONGEST_WAIT_SECONDS, "the backlog to be committed", interval)
        return time.perf_counter()
