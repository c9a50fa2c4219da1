"""Kafka 4.3 skips a transaction's marker in a partition without a leader, and the workers supply it."""

import time

import pytest
from kafka import TopicPartition

from servers import KafkaServer, wait_until
from servers.programs import KAFKA_VERSIONS
from streamtfidf.broker import markers, publisher
from streamtfidf.broker.internals.producer import Producer
from streamtfidf.errors import Unavailable
from streamtfidf.settings import Settings
from tests.broker.driving import await_output, events, join, output, recover, relay, start

OFFSETS = "__consumer_offsets"


@pytest.fixture(scope="module")
def cluster():
    """Node 1 coordinates transactions and groups, and node 2 is there to be stopped."""
    with KafkaServer(version=KAFKA_VERSIONS[-1], heap="512m") as first:
        first.create_coordinators()
        with first.second_broker() as second:
            yield first, second


def settings_on(first, name):
    """Settings whose output topic is on node 2, and whose other topics are on node 1."""
    topics = {"input_topic": f"{name}-in", "output_topic": f"{name}-out", "dlq_topic": f"{name}-dlq"}
    with first.admin() as admin:
        placed = {topic: {"assignments": {0: [2 if topic.endswith("out") else 1]}} for topic in topics.values()}
        admin.create_topics(placed, wait_for_metadata=True)
    patient = {"transaction_timeout_ms": 600_000, "metadata_max_age_ms": 500}
    return Settings(bootstrap_server=first.address, corpus=name, kafka_option=patient, **topics)


def leave_open(broker, settings):
    """Write a whole transaction, and return the producer that is yet to end it."""
    (assignment, _), inside = recover(broker), broker._publisher
    offsets, producer = broker._member.as_commit({0: 1}, 0), inside._producer
    inside._markers.begin(producer.epoch, [settings.output_topic], list(offsets))
    producer.write_transaction(
        events(settings, b"first"), offsets, assignment.membership.metadata, time.monotonic() + 30
    )
    return producer


def await_end(first, broker):
    name = broker.transactional_id
    with first.admin() as admin:
        wait_until(lambda: admin.describe_transactions([name])[name].state.value.startswith("Complete"))


def test_a_transaction_that_ends_while_its_partition_has_no_leader_keeps_its_outcome(cluster, make_broker, caplog):
    first, second = cluster
    cases = [(commit, dies) for commit in (True, False) for dies in (False, True)]
    settings = {case: settings_on(first, "case-{}-{}".format(*case)) for case in cases}
    brokers = {case: make_broker(settings[case]) for case in cases}
    producers = {case: leave_open(brokers[case], settings[case]) for case in cases}

    second.stop()
    wait_until(lambda: all(first.leaders(each.output_topic) == [-1] for each in settings.values()), 120, "no leaders")
    for (commit, dies), producer in producers.items():
        if commit:
            brokers[commit, dies]._publisher._markers.committing()
        (producer._client.commit_transaction if commit else producer._client.abort_transaction)()
        await_end(first, brokers[commit, dies])
    second.start()

    for (commit, dies), broker in brokers.items():
        own = settings[commit, dies]
        if dies:
            broker.close()
            broker = make_broker(own)
        assignment, committed = recover(broker)
        assert committed == ({0: 1} if commit else {})
        # Unless the skipped marker has been supplied, the opposite one now decides both transactions.
        if commit:
            with pytest.raises(Unavailable, match="after writing"), pytest.MonkeyPatch.context() as patch:
                patch.setattr(Producer, "write_transaction", write_and_fail)
                broker._publisher.transact(events(own, b"second"), broker._member.as_commit({0: 2}, 0), None)
            assignment, _ = recover(broker)
        relay(broker, assignment, events(own, b"last"), 2)
        assert output_up_to_last(broker, own) == ([b"first", b"last"] if commit else [b"last"])
    assert caplog.text.count("Kafka skipped the commit marker") == 2
    assert caplog.text.count("Kafka skipped the abort marker") == 2


def output_up_to_last(broker, settings):
    """A worker looks after the transactions of dead ones while it polls."""

    def attempt():
        try:
            broker.poll(0.1, 1)
        except Unavailable:  # A broker that has just started may not know every topic yet.
            recover(broker)
        return b"last" in (values := output(settings)) and values

    return wait_until(attempt, 120, f"the last event of {settings.corpus}")


def write_and_fail(producer, messages, offsets, group_metadata, deadline):
    producer._client.begin_transaction()
    producer.deliver(messages, deadline)
    raise Unavailable("the worker failed after writing")


def test_a_successor_frees_the_offsets_whose_marker_was_skipped(cluster, make_broker):
    first, second = cluster
    with first.admin() as admin:
        admin.alter_partition_reassignments({TopicPartition(OFFSETS, 0): [2]})
    wait_until(lambda: first.leaders(OFFSETS) == [2], 120, "the offsets to move")
    settings = settings_on(first, "offsets")
    dying = make_broker(settings)
    producer = leave_open(dying, settings)
    dying._member.close()

    second.stop()
    wait_until(lambda: first.leaders(OFFSETS) == [-1], 120, "no leader")
    producer._client.commit_transaction()
    await_end(first, dying)
    dying.close()
    second.start()

    successor = make_broker(settings)
    assert recover(successor)[1] == {0: 1}
    await_output(settings, [b"first"])


def test_a_created_topic_is_on_every_broker_of_a_small_cluster(cluster, unique_settings, make_broker):
    settings = unique_settings(bootstrap_server=cluster[0].address)
    make_broker(settings).restart()
    with cluster[0].admin() as admin:
        topics = admin.describe_topics([settings.input_topic, settings.output_topic, settings.dlq_topic])
    assert {len(each["replica_nodes"]) for topic in topics for each in topic["partitions"]} == {2}


def test_a_running_worker_notices_that_the_brokers_were_upgraded(kafka_settings, make_broker, monkeypatch):
    settings = kafka_settings()
    broker = make_broker(settings)
    start(broker)
    assert not broker.transactional_id.endswith(markers.ID_ENDING)
    monkeypatch.setattr(markers, "SKIPS_MARKERS_SINCE", (4, 0))
    monkeypatch.setattr(publisher, "UPGRADE_PERIOD_SECONDS", 0)
    with pytest.raises(Unavailable, match=r"now 4\.3 or later"):
        broker.poll(0, 1)
    broker.restart()
    assert broker.transactional_id.endswith(markers.ID_ENDING)
    broker.publish(events(settings, b"checked"), {0: 1}, join(broker))
    assert output(settings) == [b"checked"]
