"""A producer whose every send is checked, and whose every wait has a limit."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaConnectionError, KafkaTimeoutError, UnknownError
from kafka.producer.transaction_manager import FindCoordinatorHandler, InitProducerIdHandler, TransactionState

from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import NO_TRANSACTIONS, complaint, translated
from streamtfidf.broker.interface import Message
from streamtfidf.broker.internals.network import CLOSE_SECONDS, Network
from streamtfidf.broker.internals.riders import ride_along
from streamtfidf.broker.partitioning import partition_of
from streamtfidf.errors import Unavailable

REQUEST_BYTES = 1_000_000  # Azure Event Hubs closes the connection on a request of over 1,046,528 bytes.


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
        # The client has one limit for a record and for a request of many. Its sender's copy governs only the second.
        sending = self._client._sender.config
        sending["max_request_size"] = min(
            sending["max_request_size"], max(REQUEST_BYTES, self._client.config["batch_size"])
        )
        self._transactions = self._client._transaction_manager
        if transactional_id:
            _send_each_request_once(self._transactions)

    @property
    def epoch(self) -> tuple[int, int]:
        """The producer id and epoch, which the client does not tell."""
        current = self._transactions.producer_id_and_epoch
        return current.producer_id, current.epoch

    def new_epoch(self) -> None:
        """Fence all earlier requests under this transactional id, and wait until its last transaction has ended.

        The client's public method does this only once in a producer's life.
        """
        with translated(self._config.settings, "start transactions"):
            self._transactions._transition_to(TransactionState.UNINITIALIZED)
            deadline = time.monotonic() + self._config.seconds("max_block_ms")
            try:
                self._await(self._transactions.initialize_transactions(), deadline)
            except KafkaTimeoutError:
                reason = (
                    "no transaction coordinator answered; a cluster of under three brokers needs a lower "
                    f"transaction.state.log.replication.factor and min.isr; {NO_TRANSACTIONS}"
                )
                raise Unavailable(complaint(self._config.settings, "start transactions", reason)) from None

    def write_transaction(
        self, messages: Sequence[Message], offsets: Mapping[Any, Any], group_metadata: Any, deadline: float
    ) -> None:
        """Begin a transaction, and return once the broker has all of it."""
        self._client.begin_transaction()
        # The client would go on to commit the offsets after losing records, or report a commit that it never sent.
        self.deliver(messages, deadline)
        # Its public methods for this step and the commit wait for ever, and closing it does not release them.
        self._await(self._transactions.send_offsets_to_transaction(offsets, group_metadata), deadline)

    def commit(self, deadline: float) -> None:
        self._await(self._transactions.begin_commit(), deadline)

    def deliver(self, messages: Sequence[Message], deadline: float) -> None:
        """Return only when the broker has every message. Those for one partition stay in order."""
        now, futures = int(time.time() * 1000), list[Any]()
        widths = {topic: self.partitions(topic) for topic in {message[0] for message in messages}}
        queues = defaultdict[tuple[str, int], deque[Message]](deque)
        for message in map(_writable, messages):
            topic, key, _, _ = message
            queues[topic, now % widths[topic] if key is None else partition_of(key, widths[topic])].append(message)
        while waiting := [(partition, queue) for (_, partition), queue in queues.items() if queue]:
            # Each partition's first record goes first, so that one request adds them all to the transaction.
            leaders = [self.send(queue.popleft(), partition, now) for partition, queue in waiting]
            futures += leaders
            for (_, queue), leader in zip(waiting, leaders, strict=True):
                ride_along(self._client, leader, queue, futures)
        self.flush(futures, deadline)
        for future in futures:
            if future.exception is not None:
                raise future.exception

    def partitions(self, topic: str) -> int:
        return len(self._client.partitions_for(topic))

    def send(self, message: Message, chosen: int | None, now: int) -> Any:
        """Queue a message for the partition of its key, unless one is `chosen`, and return its future.

        `now` is its timestamp.
        """
        topic, key, value, headers = _writable(message)
        if chosen is None:
            partition = None if key is None else partition_of(key, self.partitions(topic))
        else:
            partition = chosen % self.partitions(topic)
        return self._client.send(topic, value, key, headers, partition, now)

    def flush(self, futures: list[Any], deadline: float) -> None:
        """Return when each of the futures has succeeded or failed.

        Committing without a flush would also switch off the client's batching for good.
        """
        while not all(future.is_done for future in futures):
            if (left := deadline - time.monotonic()) <= 0:
                raise KafkaTimeoutError("the broker did not acknowledge every record in time")
            # The client's flush gives up on a batch that was too large and has been split. Its timeout names no cause.
            with suppress(UnknownError, KafkaTimeoutError):
                self._client.flush(left)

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


def _writable(message: Message) -> Message:
    """The client can write neither a null header value nor a record with no key and no value: both become empty."""
    topic, key, value, headers = message
    for _, text in headers:
        if text is None:
            return _writable((topic, key, value, [(name, text or b"") for name, text in headers]))
    return (topic, key, b"", headers) if key is None and value is None else message


def _send_each_request_once(transactions: Any) -> None:
    """Make a lost connection fatal to a transaction.

    The client would send the request again in the same epoch. The first copy can still be on its way, and reach the
    broker during the next transaction: a late EndTxn then commits that one's records without its offsets (KIP-890).
    The producer that replaces this one takes a new epoch, in which the broker refuses the late copy.
    """
    next_request = transactions.next_request_handler

    def next_request_to_send_once(*arguments: Any) -> Any:
        request = next_request(*arguments)
        if request and not isinstance(request, FindCoordinatorHandler | InitProducerIdHandler):

            def on_complete(correlation_id: int, reply: Any) -> None:
                if isinstance(reply, KafkaConnectionError):
                    transactions.clear_in_flight_transactional_request_correlation_id()
                    request.fatal_error(reply)
                else:
                    type(request).on_complete(request, correlation_id, reply)

            request.on_complete = on_complete
        return request

    transactions.next_request_handler = next_request_to_send_once
