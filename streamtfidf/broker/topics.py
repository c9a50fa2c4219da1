"""Describing topics, and creating those that are missing."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from kafka import errors
from kafka.admin import ConfigResource

from streamtfidf.broker.admin import retrying
from streamtfidf.broker.batches import LARGEST_RECORD
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint
from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)

MOST_REPLICAS = 3
ASSUMED_MAX_MESSAGE_BYTES = 1_000_000  # below the default of every Kafka version
FRAMING_BYTES = 1024  # a batch's header, and the length fields of a record with up to a hundred headers
REFUSED_WISHES = (errors.PolicyViolationError, errors.InvalidConfigurationError, errors.InvalidReplicationFactorError)


class Topic(NamedTuple):
    name: str
    id: str  # empty if the broker does not say
    partitions: int
    max_message_bytes: int | None  # None where the topic's configuration may not be read

    @property
    def batch_limit(self) -> int:
        return self.max_message_bytes or ASSUMED_MAX_MESSAGE_BYTES


def written_topics(settings: Settings) -> list[str]:
    """Return the topics that a worker writes to."""
    return [name for name in (settings.output_topic, settings.alerts_topic, settings.dlq_topic) if name]


def ensure_topics(admin: Any, config: ClientConfig, needs: Mapping[str, str]) -> dict[str, Topic]:
    """Describe the topics, after creating the missing ones and checking for each its need: `READ` or `WRITE`."""
    topics = {}
    for name, need in needs.items():
        try:
            topics[name] = describe_topic(admin, config, name, need)
        except errors.UnknownTopicOrPartitionError:
            _create(admin, config, name)
            topics[name] = retrying(config, lambda: describe_topic(admin, config, name, need))  # noqa: B023
    return topics


def describe_topic(admin: Any, config: ClientConfig, name: str, need: str) -> Topic:
    """Raises the client's UnknownTopicOrPartitionError for a missing topic, and `SetupError` for a missing ACL."""
    [found] = admin.describe_topics([name])
    error = errors.for_code(found["error_code"])
    allowed = found.get("authorized_operations")  # Not every broker says.
    if error is errors.TopicAuthorizationFailedError or (allowed and not {need, "ALL"} & set(allowed)):
        raise SetupError(
            complaint(config.settings, f"use the topic {name}", f"the {need.title()} ACL on it is missing")
        )
    if error is not errors.NoError:
        raise error(name)
    # For a topic whose configuration may not be read, the answer is empty.
    described = admin.describe_configs([ConfigResource("topic", name, ["max.message.bytes"])], config_filter="all")
    limit = described.get("topic", {}).get(name, {}).get("max.message.bytes", {}).get("value")
    return Topic(name, str(found.get("topic_id") or ""), len(found["partitions"]), int(limit) if limit else None)


def _create(admin: Any, config: ClientConfig, name: str) -> None:
    partitions = config.settings.partitions
    replicated: dict[str, Any] = {"replication_factor": min(MOST_REPLICAS, len(admin.describe_cluster()["brokers"]))}
    roomy = {"configs": {"max.message.bytes": str(LARGEST_RECORD)}}
    # Hosted clusters cap the message size or fix the replication, and refuse a topic that asks for something else.
    for wishes in (replicated | roomy, replicated, roomy, {}):
        [answer] = admin.create_topics({name: {"num_partitions": partitions, **wishes}}, raise_errors=False)["topics"]
        error = errors.for_code(answer["error_code"])
        if error not in REFUSED_WISHES:
            break
    if error is errors.NoError:
        log.info("Created the topic %s with %d partition%s", name, partitions, "s" * (partitions > 1))
    elif issubclass(error, errors.RetriableError):
        raise error(name)
    elif error is not errors.TopicAlreadyExistsError:
        denied = issubclass(error, errors.AuthorizationError)
        reason = "the Create ACL is missing" if denied else answer.get("error_message") or error.__name__
        raise SetupError(complaint(config.settings, f"create the missing topic {name}", f"{reason}; create it first"))
