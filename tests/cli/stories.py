"""A small corpus that a worker has counted on the shared servers, and a copy of it in memory."""

import uuid
from functools import cache

from streamtfidf import Corpus
from streamtfidf.settings import Settings
from tests.worker.driving import Running, send

ENGINE = {"stem": "english", "threshold": 0.6, "keep": "link"}
STORIES = [
    {"id": "a", "title": "Ferries halted", "text": "storm shuts quay", "link": "/a"},
    {"id": "b", "title": "Ferries halted", "text": "storm shuts quay today"},
    {"id": "c", "title": "Budget \x1b[2J passed", "text": "storm in council"},
    {"id": "d", "text": "withdrawn"},
    {"id": "d", "deleted": True},
]


@cache
def counted(kafka_server, redis_server):
    """Settings that say only where it is. Tests share it, and must not change it."""
    name = f"t{uuid.uuid4().hex[:10]}"
    where = {"bootstrap_server": kafka_server.address, "redis_url": redis_server.url, "corpus": name, "partitions": 1}
    where |= {f"{topic}_topic": f"{name}-{topic}" for topic in ("input", "output", "alerts", "dlq")}
    work(Settings.of(where | ENGINE), *STORIES)
    return Settings.of(where)


def work(settings, *records):
    """Runs a worker until it has dealt with these and all that was in the input topic."""
    send(settings, *records)
    running = Running(settings)
    try:
        running.ready().drained()
    finally:
        running.stop()


def in_memory():
    corpus = Corpus(**ENGINE)
    corpus.add_many(STORIES)
    return corpus
