"""A short-lived admin client."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from kafka import KafkaAdminClient
from kafka.errors import RetriableError

from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import translated
from streamtfidf.broker.network import Network

T = TypeVar("T")


@contextmanager
def admin_network(config: ClientConfig, action: str) -> Iterator[Network]:
    """Errors in the block become `Unavailable` or `SetupError`, saying that `action` could not be done."""
    with closing(Network(config, KafkaAdminClient, config.admin())) as network, translated(config.settings, action):
        yield network


def retrying(config: ClientConfig, call: Callable[[], T]) -> T:
    """Ride out a coordinator or a leader that is still being chosen, which the admin client does not."""
    deadline = time.monotonic() + config.seconds("request_timeout_ms")
    while True:
        try:
            return call()
        except RetriableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
