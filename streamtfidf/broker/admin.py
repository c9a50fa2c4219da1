"""An admin client, and the questions about offsets that several parts ask of it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from kafka import KafkaAdminClient
from kafka.errors import RetriableError

from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import translated
from streamtfidf.broker.internals.network import Network

T = TypeVar("T")


class Admin(Network):
    """Creating one raises `Unavailable` or `SetupError`. Its methods raise the client's own errors."""

    def __init__(self, config: ClientConfig) -> None:
        super().__init__(config, KafkaAdminClient, config.admin())

    def offsets(self, partitions: Iterable[Any], which: int) -> dict[Any, int]:
        """Return each partition's offset for an `OffsetSpec`, or its first from a timestamp on, or -1 if none is."""
        asked = dict.fromkeys(partitions, which)
        found = self.retrying(lambda: self.client.list_partition_offsets(asked, "read_committed")) if asked else {}
        return {partition: each.offset for partition, each in found.items()}

    def group_offsets(self, group: str, partitions: Iterable[Any]) -> Any:
        """Return the committed `offset`, or -1, and `metadata` of each. Open transactions are not waited for."""
        return self.retrying(lambda: self.client.list_group_offsets({group: list(partitions)}))[group]

    def retrying(self, call: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                return call()
            except RetriableError:
                self.forget_coordinators()
                raise

        return retrying(self._config, attempt)


@contextmanager
def admin_network(config: ClientConfig, action: str) -> Iterator[Admin]:
    """Errors in the block become `Unavailable` or `SetupError`, saying that `action` could not be done."""
    with closing(Admin(config)) as admin, translated(config.settings, action):
        yield admin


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
