"""Two brokers and Redis behind proxies, three workers, and the ways to hurt them."""

import signal
from contextlib import ExitStack
from itertools import count

from kafka.protocol.api_key import ApiKey

from servers import KafkaServer, Proxy, RedisServer, wait_until
from streamtfidf.broker.group import group_members
from streamtfidf.settings import Settings
from tests.worker.processes import WorkerProcess

WORKERS = 3
KAFKA_OPTIONS = {
    "session_timeout_ms": 3000,
    "heartbeat_interval_ms": 200,
    "transaction_timeout_ms": 5000,
    "request_timeout_ms": 4000,
}
PARTITIONS = 6
# How often each comes up. Those that start a broker or a worker take longest, and are the rarer ones.
FAULTS = {
    "kill": 2,
    "freeze": 2,
    "leave_and_join": 1,
    "restart_kafka": 1,
    "kill_kafka": 1,
    "lose_leaders": 3,
    "restart_redis": 3,
    "drop_connections": 5,
    "lose_replies": 5,
    "delay_request": 7,
}
# A request that is held back, and the later one that it arrives just before.
LATE_REQUESTS = (
    (ApiKey.EndTxn, ApiKey.TxnOffsetCommit),
    (ApiKey.EndTxn, ApiKey.TxnOffsetCommit),
    (ApiKey.TxnOffsetCommit, ApiKey.EndTxn),
    (ApiKey.AddPartitionsToTxn, ApiKey.EndTxn),
)


class Deployment(ExitStack):
    """Each fault leaves three workers running. `direct` are the workers' settings without the proxies."""

    def __init__(self, logs, random):
        super().__init__()
        self._logs, self._random, self._numbers = logs, random, count()
        self.workers = []

    def start(self, kafka_version, batch_size):
        self.kafka_proxy, self._second_proxy = self.enter_context(Proxy()), self.enter_context(Proxy())
        self.kafka = KafkaServer(proxy=self.kafka_proxy, heap="512m", version=kafka_version, native=True)
        self.kafka.java_options = ["-XX:TieredStopAtLevel=1"]  # Brokers are restarted too often to gain by more.
        self.enter_context(self.kafka).create_coordinators()
        self._second = self.enter_context(self.kafka.second_broker(self._second_proxy))
        # A Redis that loses writes may repeat a seq, which the checker would rightly refuse.
        self.redis = self.enter_context(RedisServer(append_only=True, config=["appendfsync always"]))
        self._redis_proxy = self.enter_context(Proxy(self.redis.port))
        shared = {"partitions": PARTITIONS, "tokenizer": "sklearn", "match": "cosine", "stories": True, "surge": 3}
        self.direct = Settings(bootstrap_server=self.kafka.address, redis_url=self.redis.url, **shared)
        self._settings = Settings(
            bootstrap_server=self.kafka_proxy.address,
            redis_url=f"redis://{self._redis_proxy.address}",
            kafka_option=[f"{name}={value}" for name, value in KAFKA_OPTIONS.items()],
            batch_size=batch_size,
            compaction_period=3,
            startup_timeout=300,
            **shared,
        )
        with self.kafka.admin() as admin:  # With one replica, half of the partitions go when either broker does.
            spread = {"assignments": {number: [1 + number % 2] for number in range(PARTITIONS)}}
            topics = (self.direct.input_topic, self.direct.output_topic, self.direct.dlq_topic)
            admin.create_topics(dict.fromkeys(topics, spread), wait_for_metadata=True)
        self._join().wait_for("ready")  # alone, so that it alone compiles
        while len(self.workers) < WORKERS:
            self._join()
        self.await_workers()

    def await_workers(self):
        for worker in self.workers:
            worker.wait_for("ready")

    def check_alive(self):
        for worker in self.workers:
            assert worker.alive(), f"a worker gave up:\n{worker.output[-3000:]}"

    def kill(self):
        self._victim().remove()
        self._join()

    def freeze(self):
        """Until the group has given up on it. It then wakes with whatever it had in hand."""
        worker = self._random.choice(self.workers)
        worker.signal(signal.SIGSTOP)
        wait_until(lambda: group_members(self.direct) < WORKERS, 120, "the frozen worker's eviction", 0.5)
        worker.signal(signal.SIGCONT)

    def leave_and_join(self):
        worker = self._victim()
        self._join()
        assert worker.terminate() == 0, worker.output[-3000:]

    def restart_kafka(self):
        """Clients stay connected, so transactions end while the broker gives up its partitions."""
        self.kafka.restart()

    def kill_kafka(self):
        self.kafka.kill()
        self.kafka.start()

    def lose_leaders(self):
        """Stops the second broker while a commit is on its way, if one comes. Kafka 4.3 then skips its markers."""
        with self.kafka_proxy.stalling(ApiKey.EndTxn) as committing:
            committing.wait(2)
            self._second.signal(signal.SIGTERM)
            wait_until(lambda: -1 in self.kafka.leaders(self.direct.output_topic), 120, "a partition without a leader")
        self._second.stop()
        if self._random.random() < 0.5:  # Another worker must then supply them.
            self.kill()
        self._second.start()

    def delay_request(self):
        self.kafka_proxy.delay(*self._random.choice(LATE_REQUESTS))

    def restart_redis(self):
        self.redis.kill()
        self.redis.start()

    def drop_connections(self):
        self.kafka_proxy.drop()
        self._second_proxy.drop()
        self._redis_proxy.drop()

    def lose_replies(self):
        """To the next append, and the next write of events."""
        self._redis_proxy.lose_reply(b'"previous"')
        self.kafka_proxy.lose_reply(b'{"type":"vector"')

    def _join(self):
        worker = WorkerProcess(self._settings, self._logs / f"worker-{next(self._numbers)}.log")
        self.workers.append(self.enter_context(worker))
        return worker

    def _victim(self):
        return self.workers.pop(self._random.randrange(len(self.workers)))
