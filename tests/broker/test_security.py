"""Secured listeners, and the least ACLs."""

import logging
import os
import time

import pytest

from servers import Certificates, SecuredKafkaServer
from streamtfidf.broker.group import delete_group_offsets, group_lag, group_members
from streamtfidf.broker.sender import send_messages
from streamtfidf.errors import SettingError, SetupError, Unavailable
from tests.broker.driving import await_output, events, feed, read, recover, start


@pytest.fixture(scope="module")
def server():
    with SecuredKafkaServer() as server:
        yield server


def prepare(server, settings, user, without=None, limit=None):
    """Create the topics, and grant the least that a worker needs."""
    for topic in (settings.input_topic, settings.output_topic, settings.dlq_topic):
        server.create_topic(topic, configs=limit and {"max.message.bytes": str(limit)})
    least = {
        "input": ("topic", settings.input_topic, "read"),
        "output": ("topic", settings.output_topic, "write"),
        "dlq": ("topic", settings.dlq_topic, "write"),
        "group": ("group", settings.consumer_group, "read"),
        "transactions": ("transactional_id", settings.consumer_group + "-", "write"),
    }
    for name, rule in least.items():
        if name != without:
            server.grant(user, *rule, prefixed=name == "transactions")


@pytest.mark.parametrize("login", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate"])
def test_a_worker_runs_under_the_least_acls(server, unique_settings, make_broker, login, caplog):
    caplog.set_level(logging.DEBUG)
    files = server.certificates
    if login == "certificate":
        locked = {"ssl_keyfile": files.locked_client_key, "ssl_password": files.key_password}
        user, settings = "client", unique_settings(**server.mtls_settings() | locked)
    else:
        user, settings = "worker", unique_settings(**server.sasl_settings(mechanism=login))
    trusted = unique_settings(bootstrap_server=server.address)
    broker = make_broker(settings)
    with caplog.at_level(logging.INFO):
        prepare(server, settings, user)
    assignment = start(broker)
    feed(trusted, [b"confidential"])
    broker.publish(events(settings, read(broker, 1)[0].value), {0: 1}, assignment)
    assert (broker.committed([0]), broker.bounds([0])) == ({0: 1}, {0: (0, 1)})
    assert 900_000 < broker.size_limit(settings.output_topic) < 1_000_000
    assert (group_lag(settings)[0].lag, group_members(settings)) == (0, 1)
    await_output(trusted, [b"confidential"])
    assert "secret" not in caplog.text
    assert "confidential" not in caplog.text


@pytest.mark.parametrize(
    ("without", "message"),
    [
        ("input", "-in: the Read ACL"),
        ("dlq", "-dlq: the Write ACL"),
        ("group", "ACL on the group streamtfidf-"),
        ("transactions", "transactional ids that begin streamtfidf-"),
    ],
)
def test_a_missing_acl_is_named(server, unique_settings, make_broker, without, message):
    settings = unique_settings(**server.sasl_settings())
    prepare(server, settings, "worker", without)
    server.grant("worker", "topic", settings.dlq_topic, "describe")
    with pytest.raises(SetupError, match=message):
        start(make_broker(settings))


def test_a_broker_that_skips_markers_needs_read_on_written_topics(server, unique_settings, make_broker, monkeypatch):
    monkeypatch.setattr("streamtfidf.broker.markers.SKIPS_MARKERS_SINCE", (4, 0))
    settings = unique_settings(**server.sasl_settings())
    prepare(server, settings, "worker")
    for topic in (settings.output_topic, settings.dlq_topic):
        with pytest.raises(SetupError, match=f"Read ACL on the topic {topic}; grant it"):
            make_broker(settings).restart()
        server.grant("worker", "topic", topic, "read")
    broker = make_broker(settings)
    broker.publish(events(settings, b"checked"), {0: 1}, start(broker))
    broker._publisher.free_offsets()
    await_output(settings, [b"checked"])


def test_topics_are_created_and_groups_deleted_only_with_their_acls(server, unique_settings):
    settings = unique_settings(**server.sasl_settings())
    server.grant("worker", "topic", settings.input_topic, "write")
    server.grant("worker", "group", settings.consumer_group, "read")
    with pytest.raises(SetupError, match=r"create the missing topic .*Create ACL"):
        feed(settings, [b"x"])
    with pytest.raises(SetupError, match="ACL on the group"):
        delete_group_offsets(settings)
    server.grant("worker", "topic", settings.input_topic, "create")
    server.grant("worker", "group", settings.consumer_group, "delete")
    feed(settings, [os.urandom(1_100_000)])
    assert delete_group_offsets(settings) is False


def test_a_size_limit_that_may_not_be_read_is_found_by_trying(server, unique_settings, make_broker):
    settings = unique_settings(**server.sasl_settings())
    prepare(server, settings, "worker", limit=20_000)
    server.grant("worker", "topic", settings.input_topic, "write")
    messages = [(settings.input_topic, b"key", b"x" * size, []) for size in (9000, 9000, 30_000, 9000)]
    refused = []
    assert send_messages(settings, messages, lambda *report: refused.append(report)) == 3
    assert refused == [(messages[2], None)]

    broker = make_broker(settings)
    values = [os.urandom(3000) for _ in range(40)]
    broker.publish(events(settings, *values), {0: 1}, start(broker))
    await_output(unique_settings(bootstrap_server=server.address), values)


@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_a_message_over_an_unknown_limit_fails_even_after_its_batch_is_split(
    server, unique_settings, make_broker, delivery
):
    settings = unique_settings(**server.sasl_settings(), delivery=delivery)
    prepare(server, settings, "worker", limit=20_000)
    broker = make_broker(settings)
    assignment = start(broker)
    values = [os.urandom(30_000 if number == 29 else 3000) for number in range(40)]
    with pytest.raises(Unavailable, match=r"max\.message\.bytes"):
        broker.publish(events(settings, *values), {0: 1}, assignment)
    assert recover(broker)[1] == {}


def test_wrong_credentials_fail_at_once_and_by_name(server, unique_settings, make_broker, tmp_path):
    stranger = Certificates(tmp_path)
    sasl, plain, mtls = server.sasl_settings(), server.sasl_settings(mechanism="PLAIN"), server.mtls_settings()
    cases = [
        (sasl | {"sasl_password": "hunter2"}, "login of worker was refused"),
        (plain | {"sasl_password": "hunter2"}, "login of worker was refused"),
        (sasl | {"ssl_cafile": stranger.ca}, "certificate is not trusted"),
        (mtls | {"ssl_certfile": None, "ssl_keyfile": None}, "wants a client certificate"),
        (mtls | {"ssl_certfile": stranger.client_cert, "ssl_keyfile": stranger.client_key}, "client certificate"),
        (
            sasl | {"bootstrap_server": server.address, "security_protocol": "SASL_PLAINTEXT", "ssl_cafile": None},
            "SASL",
        ),
    ]
    for given, message in cases:
        began = time.monotonic()
        with pytest.raises(SetupError, match=message) as caught:
            make_broker(unique_settings(**given, kafka_option="bootstrap_timeout_ms=30000")).restart()
        assert time.monotonic() - began < 10
        assert "hunter2" not in str(caught.value)


def test_the_wrong_protocol_for_a_listener_points_to_the_setting(server, unique_settings, make_broker):
    for address, protocol in (
        (server.sasl_address, "PLAINTEXT"),
        (server.address, "SSL"),
        (server.sasl_address, "SSL"),
    ):
        given = {"ssl_cafile": server.certificates.ca} if protocol == "SSL" else {}
        given |= {"bootstrap_server": address, "security_protocol": protocol}
        with pytest.raises((SetupError, Unavailable), match="--security-protocol"):
            make_broker(unique_settings(**given, kafka_option="bootstrap_timeout_ms=700")).restart()


def test_a_locked_key_without_its_password_is_refused_and_not_asked_for(server, unique_settings, make_broker):
    with pytest.raises(SettingError, match="--ssl-password"):
        make_broker(unique_settings(**server.mtls_settings() | {"ssl_keyfile": server.certificates.locked_client_key}))
