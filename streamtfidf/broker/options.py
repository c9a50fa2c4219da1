"""`--kafka-option`: which of kafka-python's settings may be given, and their types."""

import pkgutil
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamtfidf.errors import SettingError
from streamtfidf.settings import flag, values

DEFAULTS: dict[str, Any] = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG

GUARANTEE = (
    *("acks", "enable_idempotence", "transactional_id", "retries", "max_in_flight_requests_per_connection"),
    *("enable_auto_commit", "auto_commit_interval_ms", "auto_offset_reset", "isolation_level"),
    *("allow_auto_create_topics", "partition_assignment_strategy", "partitioner"),
    *("key_serializer", "value_serializer", "key_deserializer", "value_deserializer"),
)
OWN_SETTING = {
    "bootstrap_servers": "bootstrap_server",
    "group_id": "corpus",
    "max_poll_records": "batch_size",
    "sasl_plain_username": "sasl_username",
    "sasl_plain_password": "sasl_password",
    **{name: name for name in ("security_protocol", "sasl_mechanism")},
    **{name: name for name in ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_password")},
}
NOT_TEXT = (
    "kafka_client",
    "selector",
    "ssl_context",
    "socket_options",
    "metric_reporters",
    "default_offset_commit_callback",
)


def parse_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Typed values by name. Dots may stand for underscores. Raises `SettingError`, which never shows a value."""
    options = {}
    for pair in pairs:
        given, _, text = pair.partition("=")
        name = given.strip().lower().replace(".", "_")
        _check_allowed(name)
        try:
            options[name] = _parser(name)(text.strip())
        except ValueError as error:
            raise SettingError(f"--kafka-option {name} {error}") from None
    return options


def _check_allowed(name: str) -> None:
    if name in GUARANTEE:
        raise SettingError(f"--kafka-option {name} is refused, as the delivery guarantee depends on it")
    if name in OWN_SETTING:
        raise SettingError(f"--kafka-option {name} is refused; use {flag(OWN_SETTING[name])}")
    if name in NOT_TEXT:
        raise SettingError(f"--kafka-option {name} is refused, as it takes a Python object")
    if not re.fullmatch(r"[a-z0-9_]{1,60}", name):
        raise SettingError("--kafka-option must be KEY=VALUE, with a key such as session_timeout_ms")
    if name not in DEFAULTS:
        close = get_close_matches(name, DEFAULTS, 1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise SettingError(f"--kafka-option {name} is not a kafka-python setting{hint}")


def _parser(name: str) -> Callable[[str], Any]:
    special: dict[str, Callable[[str], Any]] = {
        "api_version": _version,
        "compression_type": _codec,
        "client_dns_lookup": values.one_of("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
        "proxy_url": _proxy,
        "socks5_proxy": _proxy,
        "sasl_oauth_token_provider": _token_provider,
    }
    if name in special:
        return special[name]
    if isinstance(DEFAULTS[name], bool):
        return values.switch
    if isinstance(DEFAULTS[name], int | float) or name.endswith("_bytes"):
        return values.whole(0, 2**31 - 1)
    return str


def _version(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(\.\d+){1,2}", text):
        raise ValueError("must be a version such as 3.9")
    return tuple(map(int, text.split(".")))


def _codec(text: str) -> str | None:
    codec = values.one_of("none", "gzip", "snappy", "lz4", "zstd")(text)
    return None if codec == "none" else codec


def _proxy(text: str) -> str:
    # Checked here because the client's own complaint quotes the URL, password included.
    if not re.fullmatch(r"(socks5h?|http)://([^/@\[\]]+@)?([\w.-]+|\[[\da-fA-F:]+\]):\d+/?", text):
        raise ValueError("must be socks5://HOST:PORT or http://HOST:PORT")
    return text


def _token_provider(text: str) -> object:
    try:
        return pkgutil.resolve_name(text)()
    except Exception as error:
        raise ValueError(f"must be MODULE:CLASS of a token provider ({type(error).__name__})") from None
