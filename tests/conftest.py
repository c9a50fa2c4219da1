"""Shared servers, and settings that keep tests apart on them."""

import os
import uuid

import pytest

from servers import KafkaServer, RedisServer, ServerMissing
from streamtfidf.settings import Settings


@pytest.fixture(scope="session")
def kafka_server():
    with KafkaServer() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def unique_settings():
    """Makes Settings from keyword arguments. Every call in one test has the same corpus and topics, its own."""
    name = f"t{uuid.uuid4().hex[:10]}"
    own = {"corpus": name, "input_topic": f"{name}-in", "output_topic": f"{name}-out", "dlq_topic": f"{name}-dlq"}
    return lambda **given: Settings.of({**own, "partitions": 3, **given})


@pytest.fixture
def redis_settings(unique_settings, redis_server):
    """The same on the shared Redis, without starting Kafka."""
    return lambda **given: unique_settings(**{"redis_url": redis_server.url, **given})


@pytest.fixture
def kafka_settings(unique_settings, kafka_server):
    """The same on the shared Kafka, without starting Redis."""
    return lambda **given: unique_settings(**{"bootstrap_server": kafka_server.address, **given})


@pytest.fixture
def settings(kafka_settings, redis_server):
    """The same on both."""
    return lambda **given: kafka_settings(**{"redis_url": redis_server.url, **given})


def pytest_collection_modifyitems(items):
    """The simulation takes longest, so it starts first, and the other files run beside it."""
    items.sort(key=lambda item: item.path.name != "test_simulation.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test whose server cannot be had is skipped, whether a fixture or the test itself asked for it."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(ServerMissing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 1, f"Skipped: {call.excinfo.value}")
    return report


def _skipped(config):
    return config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])


def pytest_sessionfinish(session):
    if os.environ.get("FAIL_ON_SKIP") and _skipped(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if os.environ.get("FAIL_ON_SKIP") and _skipped(config):
        terminalreporter.write_line("FAIL_ON_SKIP is set, so the skipped tests fail this run.", red=True)
