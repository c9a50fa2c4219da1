"""Servers behind proxies, three workers, and the ways to hurt them."""

import signal
from contextlib import ExitStack
from itertools import count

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
FAULTS = (
    "kill",
    "freeze",
    "leave_and_join",
    "restart_kafka",
    "kill_kafka",
    "restart_redis",
    "drop_connections",
    "lose_replies",
)


class Deployment(ExitStack):
    """Each fault leaves three workers running. `direct` are the workers' settings without the proxies."""

    def __init__(self, logs, random):
        super().__init__()
        self._logs, self._random, self._numbers = logs, random, count()
        self.workers = []

    def start(self):
        self._kafka_proxy = self.enter_context(Proxy())
        sweep = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 500}
        self.kafka = self.enter_context(KafkaServer(sweep, proxy=self._kafka_proxy))
        # A Redis that loses writes may repeat a seq, which the checker would rightly refuse.
        self.redis = self.enter_context(RedisServer(append_only=True, config=["appendfsync always"]))
        self._redis_proxy = self.enter_context(Proxy(self.redis.port))
        shared = {"partitions": 6, "tokenizer": "sklearn"}
        self.direct = Settings(bootstrap_server=self.kafka.address, redis_url=self.redis.url, **shared)
        self._settings = Settings(
            bootstrap_server=self._kafka_proxy.address,
            redis_url=f"redis://{self._redis_proxy.address}",
            kafka_option=[f"{name}={value}" for name, value in KAFKA_OPTIONS.items()],
            batch_size=100,
            compaction_period=3,
            startup_timeout=300,
            **shared,
        )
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

    def restart_redis(self):
        self.redis.kill()
        self.redis.start()

    def drop_connections(self):
        self._kafka_proxy.drop()
        self._redis_proxy.drop()

    def lose_replies(self):
        """To the next append, and the next write of events."""
        self._redis_proxy.lose_reply(b'"previous"')
        self._kafka_proxy.lose_reply(b'{"type":"vector"')

    def _join(self):
        worker = WorkerProcess(self._settings, self._logs / f"worker-{next(self._numbers)}.log")
        self.workers.append(self.enter_context(worker))
        return worker

    def _victim(self):
        return self.workers.pop(self._random.randrange(len(self.workers)))
