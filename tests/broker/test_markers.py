"""Kafka 4.3 loses the end of a transaction on a partition without a leader. Exactly once needs a broker that waits."""

from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer

from servers import KafkaServer, wait_until
from servers.programs import use_docker
from streamtfidf.broker import kafka_broker
from streamtfidf.settings import Settings
from tests.broker.driving import await_output


def begin(stack, kafka, topic, value):
    """Each topic has a transactional id of its own, which passes from producer to producer as a worker's does."""
    producer = KafkaProducer(bootstrap_servers=kafka.address, transactional_id=topic)
    stack.enter_context(closing(producer))
    producer.init_transactions()
    producer.begin_transaction()
    producer.send(topic, value).get(30)
    return producer


def leaders(kafka, topics):
    with kafka.admin() as admin:
        return {topic["partitions"][0]["leader_id"] for topic in admin.describe_topics(topics)}


def test_a_transaction_that_ends_while_its_partition_has_no_leader_keeps_its_outcome():
    if use_docker():
        pytest.skip("a second broker needs TEST_SERVERS=native")
    topics = ["aborted", "committed"]
    with ExitStack() as stack:
        kafka = stack.enter_context(KafkaServer())
        # The coordinator's own topic is made now, so that it lands on the broker that stays up.
        with closing(KafkaProducer(bootstrap_servers=kafka.address, transactional_id="first")) as producer:
            producer.init_transactions()
        second = stack.enter_context(kafka.second_broker())
        with kafka.admin() as admin:
            admin.create_topics({topic: {"assignments": {0: [2]}} for topic in topics}, wait_for_metadata=True)
        aborted, committed = (begin(stack, kafka, topic, b"first") for topic in topics)

        second.stop()
        wait_until(lambda: leaders(kafka, topics) == {-1}, 30, "the partitions to lose their leader")
        aborted.abort_transaction()
        committed.commit_transaction()
        second.start()

        # If a marker was skipped, the opposite one now decides both transactions.
        begin(stack, kafka, "aborted", b"second").commit_transaction()
        begin(stack, kafka, "committed", b"second").abort_transaction()
        await_output(Settings(bootstrap_server=kafka.address, output_topic="aborted"), [b"second"])
        await_output(Settings(bootstrap_server=kafka.address, output_topic="committed"), [b"first"])


def test_a_broker_that_may_lose_markers_is_warned_of_once(kafka_settings, make_broker, monkeypatch, caplog):
    make_broker(kafka_settings()).restart()
    monkeypatch.setattr(kafka_broker, "LOSES_MARKERS_SINCE", (4, 0))
    make_broker(kafka_settings(delivery="at-least-once")).restart()
    assert "KAFKA-20734" not in caplog.text
    broker = make_broker(kafka_settings())
    broker.restart()
    broker.restart()
    assert caplog.text.count("KAFKA-20734") == 1
