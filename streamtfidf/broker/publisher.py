"""Writes a worker's events together with its offsets."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from streamtfidf.broker.admin import Admin, admin_network
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import NO_TRANSACTIONS, complaint, translated
from streamtfidf.broker.interface import Message
from streamtfidf.broker.internals.producer import Producer
from streamtfidf.broker.markers import ID_ENDING, Markers, require_read, skips_markers
from streamtfidf.broker.topics import Topic
from streamtfidf.errors import SetupError, Unavailable

# The least version of each request. Version 3 of TxnOffsetCommit (Kafka 2.5) is the first that fences a member.
TRANSACTION_REQUESTS = {
    "InitProducerId": 0,
    "AddPartitionsToTxn": 0,
    "AddOffsetsToTxn": 0,
    "EndTxn": 0,
    "TxnOffsetCommit": 3,
}
SETTLE_PERIOD_SECONDS = 2.0
UPGRADE_PERIOD_SECONDS = 30.0


def check_transactions(admin: Admin, config: ClientConfig) -> None:
    """Raise `SetupError` unless the brokers offer transactions."""
    if not all(admin.offers(request, least) for request, least in TRANSACTION_REQUESTS.items()):
        reason = f"it does not offer those of Kafka 2.5 or later; {NO_TRANSACTIONS}"
        raise SetupError(complaint(config.settings, "use transactions", reason))


class Publisher:
    """Methods raise `Unavailable` or `SetupError`, and `start` must then come next."""

    def __init__(self, config: ClientConfig) -> None:
        self._config = config
        # Workers are fenced by their group generation. The id only lets a producer settle its forerunner's transaction.
        self.transactional_id = f"{config.settings.consumer_group}-{uuid.uuid4().hex[:16]}"
        self._producer: Producer | None = None
        self._admin: Admin | None = None
        self._markers: Markers | None = None  # Only where the brokers skip markers.
        self._tended_at = time.monotonic()

    def start(self, topics: Sequence[Topic]) -> None:
        """Replace the producer, after ending the transaction of the last one."""
        self.close()
        config, limits = self._config, [topic.batch_limit for topic in topics]
        if not config.transactional:
            # A broker without transactions may well lack idempotent producers too.
            self._producer = Producer(config, limits, idempotent=False)
            return
        with self._closing_on_error("start transactions"):
            self._admin = admin = Admin(config)
            check_transactions(admin, config)
            names = [topic.name for topic in topics]
            if not self._markers and skips_markers(admin):
                require_read(admin, config, names)
                self.transactional_id += ID_ENDING
                self._markers = Markers(config, self.transactional_id, names)
            if self._markers:
                self._markers.settle_own(admin)
            else:
                admin.close()
                self._admin = None
            self._producer = Producer(config, limits, idempotent=True, transactional_id=self.transactional_id)
            self._producer.new_epoch()

    def deliver(self, messages: Sequence[Message]) -> None:
        """Write the messages outside any transaction."""
        with self._closing_on_error("publish"):
            self._started().deliver(messages, time.monotonic() + self._config.seconds("delivery_timeout_ms"))

    def transact(self, messages: Sequence[Message], offsets: Mapping[Any, Any], group_metadata: Any) -> None:
        """Write the messages and commit the offsets, all or nothing."""
        deadline = time.monotonic() + self._config.seconds("transaction_timeout_ms")
        with self._closing_on_error("publish"):
            producer, markers = self._started(), self._markers
            if markers:
                markers.begin(producer.epoch, {message[0] for message in messages}, list(offsets))
            producer.write_transaction(messages, offsets, group_metadata, deadline)
            if markers:
                markers.committing()
            producer.commit(deadline)
            if markers and self._admin:
                markers.settle_own(self._admin)
                producer.new_epoch()

    def free_offsets(self) -> None:
        """See that no skipped marker is what keeps a transaction on the group's offsets open."""
        if self._markers and self._admin:
            with self._closing_on_error("settle another worker's transaction"):
                self._markers.settle_others(self._admin, offsets=True)

    def tend(self) -> None:
        """Now and then, supply markers for workers that have died, or notice that the brokers have begun to need it."""
        period = SETTLE_PERIOD_SECONDS if self._markers else UPGRADE_PERIOD_SECONDS
        if not self._config.transactional or time.monotonic() - self._tended_at < period:
            return
        self._tended_at = time.monotonic()
        if self._markers and self._admin:
            with self._closing_on_error("settle another worker's transaction"):
                self._markers.settle_others(self._admin)
        elif not self._markers and self._was_upgraded():
            raise Unavailable(f"Kafka at {self._config.address} is now 4.3 or later, so markers must be checked")

    def close(self) -> None:
        """Drop whatever is unsent. Never raises."""
        for part in (self._producer, self._admin):
            if part:
                part.close()
        self._producer = self._admin = None

    def _was_upgraded(self) -> bool:
        """A client keeps the release that it met first, so this takes a new one."""
        with suppress(Unavailable), admin_network(self._config, "connect") as admin:
            return skips_markers(admin)
        return False

    def _started(self) -> Producer:
        if self._producer is None:
            raise Unavailable(f"Kafka at {self._config.address}: not connected")
        return self._producer

    @contextmanager
    def _closing_on_error(self, action: str) -> Iterator[None]:
        try:
            with translated(self._config.settings, action):
                yield
        except BaseException:
            self.close()
            raise
