import itertools
from contextlib import ExitStack

import pytest

from servers import free_port
from servers.service import Service


@pytest.fixture
def names(unique_settings):
    """This test's own corpus and topics, as settings by name."""
    own = unique_settings()
    return {name: getattr(own, name) for name in ("corpus", "input_topic", "output_topic", "dlq_topic", "partitions")}


@pytest.fixture
def plain(names, kafka_server, redis_server):
    """The same, on the shared servers."""
    return names | {"bootstrap_server": kafka_server.address, "redis_url": redis_server.url}


@pytest.fixture
def start(tmp_path):
    """Starts a worker, or another service, and ends it with the test."""
    numbers = itertools.count()
    with ExitStack() as running:

        def start(settings, *arguments):
            settings = {"metrics_port": free_port(), "port": 0, **settings}
            log = tmp_path / f"{next(numbers)}.log"
            return running.enter_context(Service.of(settings, log, *(arguments or ["run"])))

        yield start
