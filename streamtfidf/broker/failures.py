"""kafka-python's errors as `SetupError` or `Unavailable`, in one line that names the cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from streamtfidf.errors import SetupError, StreamTfidfError, Unavailable
from streamtfidf.settings import Settings

NO_TRANSACTIONS = "for a broker without transactions, use --delivery at-least-once"

# Matched against an error's text, because the client often wraps the cause in a plain KafkaError.
PERMANENT = {
    "SaslAuthenticationFailed": "the login of {user} was refused; check --sasl-username and --sasl-password",
    "UnsupportedSaslMechanism": "the broker does not offer this --sasl-mechanism",
    "IllegalSaslState": "this listener does not take SASL; check --security-protocol",
    "CERTIFICATE_VERIFY_FAILED": "the broker's certificate is not trusted; check --ssl-cafile and the host name",
    r"ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA)": "the broker wants a client certificate that it trusts; see --ssl-certfile",
    "WRONG_VERSION_NUMBER|InvalidReceiveError": "this listener speaks another protocol; check --security-protocol",
    "TopicAuthorizationFailed": "an ACL on a topic is missing",
    "GroupAuthorizationFailed": "an ACL on the group {group} is missing",
    "TransactionalIdAuthorizationFailed": "the ACL to write to transactional ids that begin {group}- is missing",
    "ClusterAuthorizationFailed": "an ACL on the cluster is missing",
    "InvalidTransactionTimeout": "the broker does not allow this --kafka-option transaction_timeout_ms",
    "InvalidSessionTimeout": "the broker does not allow this --kafka-option session_timeout_ms",
    "InconsistentGroupProtocol": "another kind of application uses the group {group}",
    "FencedInstanceId": "another worker has the same --kafka-option group_instance_id",
    "InvalidRecordError": "the topic refuses a record; a compacted topic takes none without a key",
    "InvalidTopicError": "a topic's name is not allowed",
    "UnsupportedCodec|UnsupportedCompressionType": "a compression codec is not available",
    "UnsupportedVersion|IncompatibleBrokerVersion|UnrecognizedBrokerVersion": "the broker lacks a needed request",
    "KafkaConfigurationError": "check --kafka-option",
}
PASSING = {
    "CommitFailed|RebalanceInProgress": "the group has rebalanced, and this worker's partitions may have moved",
    "ProducerFenced|InvalidProducerEpoch|InvalidTxnState": "the transaction timed out",
    "OffsetOutOfRange|LogTruncation": "the log no longer has the position being read",
    "MessageSizeTooLarge|RecordListTooLarge": "a record exceeds its topic's max.message.bytes, "
    "which can be known only with the DescribeConfigs ACL",
    "Expiring|did not acknowledge": "records were not taken in time; a service that caps the size of a request, "
    "as Azure Event Hubs does at 1 MB, needs that cap in --kafka-option max_request_size",
    "socket disconnected|ConnectionReset|Handshake failed": "the connection was closed; "
    "if that goes on, check --security-protocol",
}


def is_permanent(error: BaseException) -> bool:
    return _advice(PERMANENT, error) is not None


def translate(error: BaseException, settings: Settings, action: str, group: str | None = None) -> StreamTfidfError:
    """`action` completes "cannot ...". Whatever is not known to be permanent is worth another try."""
    if isinstance(error, StreamTfidfError):
        return error
    advice = _advice(PERMANENT, error) or _advice(PASSING, error)
    reason = _text(error)[:200]
    if advice:
        reason = f"{advice.format(user=settings.sasl_username, group=group or settings.consumer_group)} ({reason})"
    kind = SetupError if is_permanent(error) else Unavailable
    return kind(complaint(settings, action, reason))


def complaint(settings: Settings, action: str, reason: str) -> str:
    return f"Kafka at {','.join(settings.bootstrap_server)}: cannot {action}: {reason}"


@contextmanager
def translated(settings: Settings, action: str, group: str | None = None) -> Iterator[None]:
    """For calls into the client, which raises RuntimeError, ValueError and others besides its own errors."""
    try:
        yield
    except StreamTfidfError:
        raise
    except Exception as error:
        raise translate(error, settings, action, group) from None


def _advice(table: dict[str, str], error: BaseException) -> str | None:
    return next((advice for pattern, advice in table.items() if re.search(pattern, _text(error))), None)


def _text(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if type(error).__name__ in text else f"{type(error).__name__}: {text}".rstrip(": ")
