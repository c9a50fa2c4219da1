"""Sending a stream of messages to a topic, outside any transaction."""

import itertools
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from kafka.errors import MessageSizeTooLargeError, RecordListTooLargeError

from streamtfidf.broker.admin import admin_network
from streamtfidf.broker.config import MIB, ClientConfig
from streamtfidf.broker.failures import translate, translated
from streamtfidf.broker.interface import ORDER_HEADER, Message
from streamtfidf.broker.internals.producer import Producer
from streamtfidf.broker.topics import FRAMING_BYTES, Topic, ensure_topics
from streamtfidf.settings import Settings

WINDOW_BYTES = 8 * MIB
BOOKKEEPING_BYTES = 1000  # what a message in flight costs besides its content

TooLarge = Callable[[Message, int | None], None]


def send_messages(
    settings: Settings,
    messages: Iterable[Message],
    too_large: TooLarge,
    topic: str = "",
    partition: Callable[[Message], int] | None = None,
    in_order: bool = False,
) -> int:
    """Send messages, all for `topic` (by default the input topic), and return how many the broker acknowledged.

    Creates the topic if it is missing. Each message leaves within a moment even if the next is slow to come, and about
    `WINDOW_BYTES` are in flight at most. One that the topic cannot take goes to `too_large`, with the topic's limit in
    bytes; where the limit may not be read, that call comes later and with None.

    With `in_order`, messages for a topic of several partitions get a header by which a worker restores their order.

    Raises `Unavailable` or `SetupError` for any other failure. If `messages` raises, what it gave is delivered first.
    """
    config = ClientConfig(settings)
    name = topic or settings.input_topic
    with admin_network(config, f"check the topic {name}") as network:
        described = ensure_topics(network.client, config, {name: "WRITE"})[name]
    with closing(_Window(config, described, too_large, in_order)) as window:
        try:
            for message in messages:
                window.add(message, partition(message) if partition else None)
        except Exception:
            window.settle()
            raise
        window.settle()
        return window.acknowledged


class _Window:
    """The messages in flight. The client's own buffer has no bound."""

    def __init__(self, config: ClientConfig, topic: Topic, too_large: TooLarge, in_order: bool) -> None:
        self.acknowledged = 0
        self._config = config
        self._name = topic.name
        self._action = f"send to {topic.name}"
        self._too_large = too_large
        # An unknown limit is left to the broker to apply, and its refusal would be fatal to an idempotent producer.
        self._limit = min(topic.max_message_bytes or config.max_request_size, config.max_request_size) - FRAMING_BYTES
        idempotent = config.transactional and topic.max_message_bytes is not None
        self._producer = Producer(config, [topic.batch_limit], idempotent)
        self._messages: list[Message] = []
        self._futures: list[Any] = []
        self._bytes = 0
        self._numbers = itertools.count() if in_order and topic.partitions > 1 else None
        self._timestamp = 0

    def add(self, message: Message, partition: int | None) -> None:
        topic, key, value, headers = message
        if topic != self._name:
            raise ValueError(f"a message for {topic} among those for {self._name}")
        if self._numbers:
            headers = [*headers, (ORDER_HEADER, b"%012d" % next(self._numbers))]
        size = len(key or b"") + len(value or b"")
        for name, text in headers:
            size += len(name.encode()) + len(text or b"")
        if size > self._limit:
            self._too_large(message, self._limit)
            return
        self._timestamp = max(self._timestamp, int(time.time() * 1000))  # The clock may be set back.
        try:
            self._futures.append(self._producer.send((topic, key, value, headers), partition, self._timestamp))
        except Exception as error:
            raise translate(error, self._config.settings, self._action) from None
        self._messages.append(message)
        self._bytes += size + BOOKKEEPING_BYTES
        # On a slow stream the oldest send has long been answered, and a failure must not wait for a full window.
        if self._bytes > WINDOW_BYTES or self._futures[0].failed():
            self.settle()

    def settle(self) -> None:
        messages, futures = self._messages, self._futures
        self._messages, self._futures, self._bytes = [], [], 0
        with translated(self._config.settings, self._action):
            self._producer.flush(futures, time.monotonic() + self._config.seconds("delivery_timeout_ms"))
        for message, future in zip(messages, futures, strict=True):
            if future.exception is None:
                self.acknowledged += 1
            elif isinstance(future.exception, MessageSizeTooLargeError | RecordListTooLargeError):
                self._too_large(message, None)
            else:
                raise translate(future.exception, self._config.settings, self._action)

    def close(self) -> None:
        self._producer.close()
