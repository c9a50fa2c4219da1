"""A producer whose every send is checked, and whose every wait has a limit."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError, UnknownError

from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import NO_TRANSACTIONS, complaint, translated
from streamtfidf.broker.interface import Headers, Message
from streamtfidf.broker.network import CLOSE_SECONDS, Network
from streamtfidf.broker.partitioning import partition_of
from streamtfidf.errors import Unavailable


class Producer:
    """Methods raise the client's own errors. After any of them, only `close` is safe.

    That holds for transactions above all: the offsets of one that failed would be committed with the next.
    """

    def __init__(
        self, config: ClientConfig, batch_limits: Iterable[int], idempotent: bool, transactional_id: str | None = None
    ) -> None:
        self._config = config
        self._network = Network(config, KafkaProducer, config.producer(batch_limits, idempotent, transactional_id))
        self._client = self._network.client

    def start_transactions(self) -> None:
        """Fence earlier producers of this id, and wait until their transaction is settled."""
        with translated(self._config.settings, "start transactions"):
            try:
                self._client.init_transactions()
            except KafkaTimeoutError:
                reason = (
                    "no transaction coordinator answered; a cluster of under three brokers needs a lower "
                    f"transaction.state.log.replication.factor and min.isr; {NO_TRANSACTIONS}"
                )
                raise Unavailable(complaint(self._config.settings, "start transactions", reason)) from None

    def transact(self, messages: Sequence[Message], offsets: Mapping[Any, Any], group_metadata: Any) -> None:
        deadline = time.monotonic() + self._config.seconds("transaction_timeout_ms")
        self._client.begin_transaction()
        # The client would go on to commit the offsets after losing records, or report a commit that it never sent.
        self.deliver(messages, deadline)
        # Its public methods for these two steps wait for ever, and closing it does not release them.
        transaction = self._client._transaction_manager
        self._await(transaction.send_offsets_to_transaction(offsets, group_metadata), deadline)
        self._await(transaction.begin_commit(), deadline)

    def deliver(self, messages: Sequence[Message], deadline: float) -> None:
        """Return only when the broker has every message."""
        futures = self.send(messages)
        self.flush(futures, deadline)
        for future in futures:
            if future.exception is not None:
                raise future.exception

    def send(self, messages: Iterable[Message], chosen: int | None = None) -> list[Any]:
        """Queue the messages, each for the partition of its key unless one is `chosen`, and return their futures.

        The client can write neither a null header value nor a record with no key and no value: both become empty.
        """
        send, append = self._client.send, self._client._accumulator.append
        now = int(time.time() * 1000)
        widths: dict[str, int] = {}
        checked: dict[tuple[str, int | None], tuple[Any, Headers]] = {}
        futures = []
        for topic, key, value, headers in messages:
            if topic not in widths:
                widths[topic] = len(self._client.partitions_for(topic))
            if chosen is None:
                partition = None if key is None else partition_of(key, widths[topic])
            else:
                partition = chosen % widths[topic]
            target, accepted = checked.get((topic, partition), (None, None))
            if headers == accepted:
                # `send` has checked these headers and added this partition to the transaction, and callers check sizes.
                # Doing all that again for each record would take longer than queueing it.
                future, full, new, _ = append(target, now, key, value, headers)
                if full or new:
                    self._client._sender.wakeup()
            else:
                accepted = [(name, text or b"") for name, text in headers]
                future = send(topic, b"" if key is None and value is None else value, key, accepted, partition, now)
                if partition is not None and not future.is_done:
                    checked[topic, partition] = TopicPartition(topic, partition), accepted
            futures.append(future)
        return futures

    def flush(self, futures: list[Any], deadline: float) -> None:
        """Return when each of the futures has succeeded or failed.

        Committing without a flush would also switch off the client's batching for good.
        """
        while futures:
            if (left := deadline - time.monotonic()) <= 0:
                raise KafkaTimeoutError("the broker did not acknowledge every record in time")
            # The client's flush gives up like this on a batch that was too large and has been split.
            with suppress(UnknownError):
                self._client.flush(left)
            futures = [future for future in futures if not future.is_done]

    def _await(self, result: Any, deadline: float) -> None:
        self._client._sender.wakeup()
        if not result.wait(max(0.0, deadline - time.monotonic()) * 1000):
            raise KafkaTimeoutError("the transaction did not finish in time")

    def close(self) -> None:
        """Drop whatever is unsent. Never raises.

        The client's own `close` begins with a flush, and leaves its thread running if that times out.
        """
        sender = self._client._sender
        sender.force_close()
        with suppress(RuntimeError):
            # The thread may be waiting for a connection, and notices nothing else until that fails.
            self._network.loop.call_soon_threadsafe(self._network.connections.close)
        sender.join(CLOSE_SECONDS)
        with suppress(Exception):
            self._client.close(timeout=0)
