"""Whether Kafka will let a worker do its job."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from kafka import errors
from kafka.admin import ConfigResource

from streamtfidf.broker.admin import Admin, admin_network
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import translated
from streamtfidf.broker.group import group_members
from streamtfidf.broker.internals.producer import Producer
from streamtfidf.broker.markers import require_read, skips_markers
from streamtfidf.broker.publisher import check_transactions
from streamtfidf.broker.topics import ASSUMED_MAX_MESSAGE_BYTES, Topic, describe_topic
from streamtfidf.cli.doctor.findings import Finding, guarded
from streamtfidf.cli.reading import counted
from streamtfidf.settings import Settings

UNREACHED = "check --bootstrap-server, the security settings, and the addresses that the brokers advertise"
ACLS = "a worker needs Read on the input topic, and Write on the others"
UNCOMPACT = "set cleanup.policy=delete"


class KafkaChecks:
    def __init__(self, settings: Settings) -> None:
        self.topic_ids: dict[str, str] = {}  # filled by `run`
        self._settings = settings
        self._config = ClientConfig(settings)
        self._topics: dict[str, Topic] = {}  # by role

    def run(self) -> Iterator[Finding]:
        return guarded("kafka", self._connected(), UNREACHED)

    def _connected(self) -> Iterator[Finding]:
        settings = self._settings
        names = {"input": settings.input_topic, "output": settings.output_topic}
        names |= {"alerts": settings.alerts_topic, "dead-letter": settings.dlq_topic}
        with admin_network(self._config, "describe the cluster") as network:
            brokers = counted(len(network.client.describe_cluster()["brokers"]), "broker")
            yield Finding("kafka", "ok", f"{brokers} behind {self._config.address}, over {settings.security_protocol}")
            for role, name in names.items():
                if name:
                    yield from guarded(f"{role} topic", self._topic(network.client, role, name), ACLS)
            yield from self._size_limits()
            yield from guarded("group", self._group())
            yield from guarded("transactions", self._transactions(network))

    def _topic(self, admin: Any, role: str, name: str) -> Iterator[Finding]:
        check = f"{role} topic"
        with translated(self._settings, f"describe the topic {name}"):
            try:
                topic = describe_topic(admin, self._config, name, "READ" if role == "input" else "WRITE")
            except errors.UnknownTopicOrPartitionError:
                yield self._missing(admin, check, name)
                return
            described = admin.describe_configs([ConfigResource("topic", name, ["cleanup.policy"])], config_filter="all")
        self._topics[role], self.topic_ids[name] = topic, topic.id
        policy = described.get("topic", {}).get(name, {}).get("cleanup.policy", {}).get("value") or ""
        if "compact" in policy and role == "dead-letter":
            yield Finding(check, "fail", f"{name} is compacted, and would refuse a dead letter with no key", UNCOMPACT)
        elif "compact" in policy and role == "output" and not self._settings.alerts_topic:
            detail = f"{name} is compacted, so alerts and vectors of one id replace each other"
            yield Finding(check, "warn", detail, f"use --alerts-topic, or {UNCOMPACT}")
        else:
            yield Finding(check, "ok", f"{name} has {counted(topic.partitions, 'partition')}")

    def _missing(self, admin: Any, check: str, name: str) -> Finding:
        request = {name: {"num_partitions": self._settings.partitions}}
        [answer] = admin.create_topics(request, validate_only=True, raise_errors=False)["topics"]
        if answer["error_code"]:
            refusal = answer.get("error_message") or errors.for_code(answer["error_code"]).__name__
            detail = f"{name} does not exist, and a worker could not create it: {refusal}"
            return Finding(check, "fail", detail, "create it, or grant the Create ACL on it")
        partitions = counted(self._settings.partitions, "partition")
        detail = f"{name} does not exist; a worker will create it with {partitions}"
        return Finding(check, "warn", detail, "check the name, or create it to choose its retention")

    def _size_limits(self) -> Iterator[Finding]:
        limits = {role: topic.batch_limit for role, topic in self._topics.items()}
        if unknown := [topic.name for topic in self._topics.values() if topic.max_message_bytes is None]:
            detail = f"cannot be read for {', '.join(unknown)}; a worker assumes {ASSUMED_MAX_MESSAGE_BYTES:,} bytes"
            yield Finding("size limits", "warn", detail, "grant DescribeConfigs if the real limits differ")
        elif low := [self._topics[role].name for role, limit in limits.items() if limit < limits.get("input", 0)]:
            detail = f"the input takes larger records than {', '.join(low)}: their events or dead letters may not fit"
            yield Finding("size limits", "warn", detail, f"raise max.message.bytes there to {limits['input']}")
        elif limits:
            yield Finding("size limits", "ok", f"every topic takes at least {min(limits.values()):,} bytes")

    def _group(self) -> Iterator[Finding]:
        group, members = self._settings.consumer_group, group_members(self._settings)
        detail = f"{group} has {counted(members, 'worker')}"
        if "input" in self._topics and members > self._topics["input"].partitions:
            yield Finding("group", "warn", f"{detail}, more than there are partitions", "add input partitions")
        else:
            yield Finding("group", "ok", detail)

    def _transactions(self, admin: Admin) -> Iterator[Finding]:
        if not self._config.transactional:
            detail = "not used, so events can be repeated after a crash"
            yield Finding("transactions", "warn", detail, "use --delivery exactly-once if the brokers allow")
            return
        check_transactions(admin, self._config)
        if skips_markers(admin):
            require_read(admin, self._config, [topic.name for role, topic in self._topics.items() if role != "input"])
        # Only registering an id shows that the coordinator and the ACL work. No worker has this one.
        probe = f"{self._settings.consumer_group}-doctor"
        with closing(Producer(self._config, [], idempotent=True, transactional_id=probe)) as producer:
            producer.new_epoch()
        yield Finding("transactions", "ok", "the coordinator accepts a worker's transactional id")
