"""The connections under one kafka-python client, with a deadline on every call that waits for them.

Left to itself, the client waits without limit in several calls, reports a wrong password as a timeout, and leaves a
thread behind when its constructor fails. Its `kafka_client` setting lets us supply parts that do none of that.
"""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from kafka.errors import KafkaTimeoutError, TopicAuthorizationFailedError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.api_key import ApiKey

from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import is_permanent, translate
from streamtfidf.errors import Unavailable

CLOSE_SECONDS = 2.0
GRACE_SECONDS = 0.5  # lets the client's own timeout, which says more, come before ours


class Call:
    """A call that runs on a client's loop, and that another thread can wait for."""

    def __init__(self, loop: Any, coroutine: Any, *arguments: Any) -> None:
        self._done = done = threading.Event()
        self.future = loop.call_soon_with_future(coroutine, *arguments)
        self.future.add_both(lambda _: done.set())

    def wait(self, seconds: float) -> bool:
        return self._done.wait(seconds)

    def result(self) -> Any:
        if self.future.failed():
            raise self.future.exception
        return self.future.value


class _Loop(NetworkSelector):  # type: ignore[misc]
    """Every blocking call of a consumer or an admin client goes through `run`."""

    patience = 0.0
    threaded = False

    def start(self) -> None:
        self.threaded = True
        super().start()

    def stop(self, timeout_ms: float | None = None) -> None:
        super().stop(timeout_ms or CLOSE_SECONDS * 1000)

    def run(self, coroutine: Any, *arguments: Any) -> Any:
        call = Call(self, coroutine, *arguments)
        if not self.threaded:  # A producer bootstraps before it has a thread.
            self.poll(timeout_ms=self.patience * 1000, future=call.future)
        # In slices, so that a process that was frozen meanwhile does not take the lost time for a timeout.
        slices = [self.patience / 10] * 10 if self.threaded else [0]
        if not any(map(call.wait, slices)):
            raise KafkaTimeoutError(f"no answer in {self.patience:g} s")
        return call.result()


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Gives up the bootstrap if trying again cannot help.

    The client reports every failure there as a timeout, so a worker would retry a wrong password for ever.
    """

    failure: BaseException | None = None

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
        if self.bootstrapped:
            return super().get_connection(node_id, timeout_ms, **options)
        if self.failure and is_permanent(self.failure):
            raise self.failure
        if timeout_ms and len(self.cluster.bootstrap_brokers()) > 1:
            timeout_ms /= 2  # An address that never answers must leave time for the others.
        connection = super().get_connection(node_id, timeout_ms, **options)
        connection.close_future.add_errback(self._remember)
        return connection

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        transport = await super()._build_transport(node, timeout_at)
        receive = transport._sock_recv

        # A broker refuses a login and hangs up at once, and the client drops bytes that arrive with the end of a
        # connection. A refusal would then pass for an outage. The next read finds that end again.
        def bytes_before_errors() -> tuple[bytes, Any]:
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = bytes_before_errors
        return transport

    def _remember(self, error: BaseException) -> None:
        # An attempt that the deadline cut short says less than the one before it.
        if not (self.failure and "timed out" in str(error).lower()):
            self.failure = error


class Network:
    """Creates `client`, a `kind` with these `options`, and connects it. Raises `Unavailable` or `SetupError`."""

    def __init__(self, config: ClientConfig, kind: Any, options: dict[str, Any]) -> None:
        _keep_secrets_out_of_logs()
        self._config = config
        self._parts: Any = None
        self._refreshes = self._refreshes_seen = 0
        self._silence = 0.0
        try:
            self.client = kind(**options, kafka_client=self._build)
        except BaseException as error:
            cause = self._parts and self.connections.failure
            self.close()
            if not isinstance(error, Exception):
                raise
            raise translate(cause or error, config.settings, "connect") from None
        self.loop.patience = config.seconds("request_timeout_ms") + GRACE_SECONDS

    def _build(self, **options: Any) -> Any:
        self.loop = _Loop(**options)
        self.loop.patience = self._config.seconds("bootstrap_timeout_ms") + GRACE_SECONDS
        self.connections = _Connections(self.loop, **options)
        self._cluster = self.connections.cluster
        # The client's metadata does not get this setting, and would ask the broker to create topics.
        self._cluster.config["allow_auto_create_topics"] = False
        self._cluster.add_listener(self._refreshed)
        self._parts = KafkaNetClient(net=self.loop, manager=self.connections)
        return self._parts

    @property
    def release(self) -> tuple[int, ...]:
        """The Kafka release that the first broker's requests suggest. The client has no public way to ask."""
        return tuple(self.connections.broker_version_data.broker_version)

    def offers(self, request: str, version: int) -> bool:
        """Return whether the broker takes this version of a request, or a later one."""
        return bool(self.connections.broker_version_data.api_versions.get(ApiKey[request], (0, -1))[1] >= version)

    def refresh_metadata(self, topics: Sequence[str]) -> None:
        """Wait for the partitions of these topics. The client's public method can only fetch every topic's.

        The client takes the answer to a request that was already under way, and that may not have named the topics.
        The request after that one does.
        """
        self._cluster.set_topics(topics)
        self.loop.run(self._cluster.request_update)
        if any(self._cluster.partitions_for_topic(topic) is None for topic in topics):
            self.loop.run(self._cluster.request_update)

    def partitions(self, topic: str) -> set[int] | None:
        """Return a topic's partitions as last seen, or None if it is missing. The client's own method would block."""
        self._check_authorized(topic)
        return cast(set[int] | None, self._cluster.partitions_for_topic(topic))

    def topic_id(self, topic: str) -> str:
        self._check_authorized(topic)
        return str(self._cluster.topic_id(topic) or "")

    def forget_coordinators(self) -> None:
        """The admin client would go on asking a coordinator that has moved."""
        self._cluster._coordinators.clear()

    def _check_authorized(self, topic: str) -> None:
        if topic in self._cluster.unauthorized_topics:
            raise TopicAuthorizationFailedError(topic)

    def _refreshed(self, _cluster: Any) -> None:
        self._refreshes += 1

    def expect_life(self, waited: float) -> None:
        """Note time spent waiting in vain, and raise `Unavailable` once the cluster has been silent for too long.

        A consumer of a dead cluster just returns no records. Only time spent waiting counts, so that a process that
        was busy or frozen does not blame the broker.
        """
        if self._refreshes != self._refreshes_seen:
            self._refreshes_seen, self._silence = self._refreshes, 0.0
            return
        self._silence += waited
        if self._silence > (limit := self._config.seconds("metadata_max_age_ms", "request_timeout_ms")):
            self._silence = 0.0
            raise Unavailable(f"Kafka at {self._config.address}: no answer for {limit:g} s")

    def close(self) -> None:
        """Stop the loop's thread, if it has one, and close every socket. Never raises."""
        if self._parts:
            # Stopped first, so that the connections are not closed under a running loop.
            for step in (self.loop.stop, self.connections.close, self.loop.close):
                with suppress(Exception):
                    step()


def _keep_secrets_out_of_logs() -> None:
    """The client's debug lines hold passwords and documents, so it never inherits that level from the root logger."""
    logger = logging.getLogger("kafka")
    if logger.level == logging.NOTSET and logger.isEnabledFor(logging.DEBUG):
        logger.setLevel(logging.INFO)
