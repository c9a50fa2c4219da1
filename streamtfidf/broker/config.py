"""The configuration of each kind of client."""

from collections.abc import Iterable
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamtfidf.broker.options import parse_options
from streamtfidf.broker.security import security_config
from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings

MIB = 1024 * 1024

TUNING: dict[str, Any] = {
    "client_id": "streamtfidf",
    "metrics_enabled": False,
    "bootstrap_timeout_ms": 4_000,
    "request_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 1_000,
    # How soon added partitions are seen. The refreshes also show that an idle cluster is still there.
    "metadata_max_age_ms": 3_000,
    # A killed worker is replaced after the longer of its session and its open transaction. The broker looks for
    # expired transactions every ten seconds.
    "session_timeout_ms": 12_000,
    "transaction_timeout_ms": 20_000,
    # Room for a replay between two polls.
    "max_poll_interval_ms": 300_000,
    "fetch_max_bytes": 16 * MIB,
    # Merging by time holds up to two fetches of every partition.
    "max_partition_fetch_bytes": 2 * MIB,
    # One fetch per broker is in flight, so a fetch of idle partitions holds up a busy one for this long.
    "fetch_max_wait_ms": 100,
    # One batch per partition is in flight, so batches must be large. A flush does not wait for the linger.
    "batch_size": 900_000,
    "linger_ms": 20,
    "max_request_size": 64 * MIB,
}


class ClientConfig:
    """Our tuning, under the user's options, under what the guarantee needs. Raises `SettingError` on creation."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.address = ",".join(settings.bootstrap_server)
        self._options = parse_options(settings.kafka_option)
        self._values = TUNING | self._options
        values = self._values
        values.setdefault("heartbeat_interval_ms", min(1_000, values["session_timeout_ms"] // 3))
        values.setdefault("max_block_ms", values["request_timeout_ms"])
        one_attempt = values["request_timeout_ms"] + values["linger_ms"]
        values.setdefault("delivery_timeout_ms", max(values["transaction_timeout_ms"], one_attempt))
        if values["delivery_timeout_ms"] < one_attempt:
            raise SettingError("--kafka-option delivery_timeout_ms must be at least request_timeout_ms + linger_ms")
        for less, more in (
            ("heartbeat_interval_ms", "session_timeout_ms"),
            ("fetch_max_wait_ms", "request_timeout_ms"),
        ):
            if values[less] >= values[more]:
                raise SettingError(f"--kafka-option {less} ({values[less]}) must be below {more} ({values[more]})")
        self.reload_security()

    def reload_security(self) -> None:
        """Read the certificate files again, as they may have been renewed."""
        self._security = security_config(self.settings, self._options)

    @property
    def transactional(self) -> bool:
        return self.settings.delivery == "exactly-once"

    def seconds(self, *names: str) -> float:
        """The sum of some `_ms` settings."""
        return float(sum(self._values[name] for name in names)) / 1000

    @property
    def max_request_size(self) -> int:
        return int(self._values["max_request_size"])

    def admin(self) -> dict[str, Any]:
        return self._for(KafkaAdminClient)

    def reader(self, group: str | None = None) -> dict[str, Any]:
        """A consumer that is no worker, in a group of the user's or in none."""
        return self.member() | {"group_id": group, "group_instance_id": None, "auto_offset_reset": "earliest"}

    def member(self) -> dict[str, Any]:
        return self._for(KafkaConsumer) | {
            "group_id": self.settings.consumer_group,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
        }

    def producer(self, batch_limits: Iterable[int], idempotent: bool, transactional_id: str | None) -> dict[str, Any]:
        """A producer whose batches fit every one of the topics' limits."""
        # Back-to-back transactions always need a retry, and the client sleeps this long before each.
        config = {"retry_backoff_ms": 3} | self._for(KafkaProducer)
        return config | {
            "acks": "all",
            "enable_idempotence": idempotent,
            "transactional_id": transactional_id,
            # Without sequence numbers, only this keeps a retried batch in its place.
            "max_in_flight_requests_per_connection": 5 if idempotent else 1,
            "batch_size": min(config["batch_size"], self.max_request_size, *batch_limits),
        }

    def _for(self, client: Any) -> dict[str, Any]:
        fixed = {"bootstrap_servers": list(self.settings.bootstrap_server), "allow_auto_create_topics": False}
        values = self._values | self._security | fixed
        return {name: value for name, value in values.items() if name in client.DEFAULT_CONFIG}
