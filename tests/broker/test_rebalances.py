"""Several workers in one group."""

import pytest
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

from servers import wait_until
from streamtfidf.errors import Unavailable
from tests.broker.driving import QUICK, await_output, events, feed, join, read, share, start


def test_workers_share_partitions_and_take_over_from_one_that_leaves(kafka_settings, make_broker):
    settings = kafka_settings(kafka_option=QUICK)
    feed(settings, [b"x"] * 30)
    first, second = make_broker(settings), make_broker(settings)
    assert first.transactional_id != second.transactional_id
    alone = start(first)
    read(first, 5, limit=5)
    second.restart()
    share([first, second], 3)
    with pytest.raises(Unavailable, match="rebalanced"):
        first.publish(events(settings, b"stale"), {0: 1}, alone)

    second.close()
    [again] = share([first], 3)
    assert again != alone
    assert first.poll(0.2, 100) == (again, [])
    first.seek(dict.fromkeys(range(3), 0))
    assert len(read(first, 30)) == 30


def test_a_standby_has_an_assignment_of_no_partitions(kafka_settings, make_broker):
    brokers = [make_broker(kafka_settings(partitions=1, kafka_option=QUICK)) for _ in range(2)]
    for broker in brokers:
        broker.restart()
    assignments = share(brokers, 1)
    standby = brokers[[each.partitions for each in assignments].index(frozenset())]
    assert (standby.committed([]), standby.bounds([]), standby.seek({})) == ({}, {}, None)
    assert standby.poll(0.1, 10)[0] in assignments


def test_added_partitions_are_taken_up_without_wedging_the_leader(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(kafka_option=QUICK)
    brokers = [make_broker(settings) for _ in range(2)]
    for broker in brokers:
        broker.restart()
    share(brokers, 3)
    for count in (4, 6):
        with kafka_server.admin() as admin:
            admin.create_partitions({settings.input_topic: count})
        share(brokers, count)


@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_an_evicted_worker_cannot_commit(kafka_settings, make_broker, delivery):
    settings = kafka_settings(delivery=delivery, kafka_option=QUICK | {"max_poll_interval_ms": 500})
    zombie = make_broker(settings)
    stale = start(zombie)
    # From here on, the client's own account of its membership would get a commit past the broker.
    wait_until(lambda: zombie._member._client.group_metadata().generation_id < 0, what="the eviction")
    with pytest.raises(Unavailable, match="rebalanced"):
        zombie.publish(events(settings, b"stale"), {0: 9}, stale)

    zombie.restart()
    fresh = join(zombie, other_than=stale)
    zombie.publish(events(settings, b"fresh"), {1: 1}, fresh)
    assert zombie.committed([0, 1]) == {1: 1}
    await_output(settings, [b"fresh"] if delivery == "exactly-once" else [b"stale", b"fresh"])


def test_committed_offsets_wait_for_a_dead_workers_transaction(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings()
    broker = make_broker(settings)
    assignment = start(broker)
    broker.publish([], {0: 3}, assignment)
    options = {"transactional_id": settings.corpus, "transaction_timeout_ms": 1500}
    with KafkaProducer(bootstrap_servers=kafka_server.address, **options) as dead, kafka_server.admin() as admin:
        dead.init_transactions()
        dead.begin_transaction()
        pending = {TopicPartition(settings.input_topic, 0): OffsetAndMetadata(8, "", -1)}
        dead.send_offsets_to_transaction(pending, settings.consumer_group)
        assert broker.committed([0]) == {0: 3}
        assert "Abort" in admin.describe_transactions([settings.corpus])[settings.corpus].state.value
