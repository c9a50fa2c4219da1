"""The order of records across partitions, and across workers."""

import os
import time
from types import SimpleNamespace

from kafka import KafkaProducer

from streamtfidf.broker.interface import ORDER_HEADER
from streamtfidf.broker.reader import Reader
from tests.broker.driving import feed, read, share, start

SMALL_FETCHES = {"max_partition_fetch_bytes": 20_000, "fetch_max_bytes": 40_000, "batch_size": 5000}


def produce(server, settings, partitions, count):
    """Record `n` has the value and the timestamp `n`, give or take a constant, and goes to the partitions in turn."""
    server.create_topic(settings.input_topic, max(partitions) + 1)
    began = int(time.time() * 1000) - 10 * count
    with KafkaProducer(bootstrap_servers=server.address, linger_ms=20, batch_size=5000) as producer:
        for n in range(count):
            where = partitions[n % len(partitions)]
            producer.send(settings.input_topic, b"%0200d" % n, partition=where, timestamp_ms=began + n)


def test_a_backlog_is_read_in_the_order_of_its_timestamps(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(kafka_option=SMALL_FETCHES)
    produce(kafka_server, settings, [0, 5, 0, 1, 0, 3, 3], 2000)  # Partitions 2 and 4 stay empty.
    broker = make_broker(settings)
    start(broker)
    assert [int(record.value) for record in read(broker, 2000, limit=300)] == list(range(2000))


def test_the_lag_counts_every_partition_from_the_first_poll(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(kafka_option=SMALL_FETCHES)
    produce(kafka_server, settings, range(6), 1200)
    broker = make_broker(settings)
    start(broker)
    taken = len(read(broker, 1, limit=10))
    assert sum(broker.lag().values()) == 1200 - taken


def test_the_order_of_a_feed_survives_within_each_millisecond(kafka_settings, make_broker):
    settings = kafka_settings(partitions=6)
    values = [os.urandom(20) for _ in range(3000)]
    feed(settings, values, in_order=True)
    broker = make_broker(settings)
    start(broker)
    records = read(broker, len(values))
    assert [record.value for record in records] == values
    assert len({record.timestamp for record in records}) < len(values)


def test_a_part_of_a_feed_that_arrives_a_moment_late_keeps_its_place(
    kafka_server, kafka_settings, make_broker, monkeypatch
):
    settings = kafka_settings(partitions=2)
    broker = make_broker(settings)
    start(broker)
    with KafkaProducer(bootstrap_servers=kafka_server.address) as producer:
        now = int(time.time() * 1000)

        def arrive(numbers):
            for n in numbers:
                headers = [(ORDER_HEADER, b"%d" % n)]
                producer.send(settings.input_topic, b"%d" % n, None, headers, n % 2, now).get(10)

        late = [[0, 2, 5], [4]]
        arrive([1, 3])
        # Each time that the worker waits, more records arrive.
        clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: late and arrive(late.pop(0)))
        monkeypatch.setattr("streamtfidf.broker.ordering.time", clock)
        assert [int(record.value) for record in read(broker, 6)] == list(range(6))


def test_a_created_topic_has_one_partition_and_its_records_no_header(kafka_settings):
    settings = kafka_settings(partitions=None)
    feed(settings, [b"x"] * 20, in_order=True)
    with Reader(settings, [settings.input_topic]) as reader:
        assert [(record.partition, record.headers) for record in reader] == [(0, [])] * 20


def test_a_paused_partition_is_neither_read_nor_waited_for(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings()
    produce(kafka_server, settings, range(3), 30)
    broker = make_broker(settings)
    start(broker)
    broker.pause([0])
    assert [int(record.value) for record in read(broker, 20)] == [n for n in range(30) if n % 3]
    broker.seek({0: 8})
    assert [int(record.value) for record in read(broker, 2)] == [24, 27]


def test_a_worker_waits_for_one_that_is_behind_but_not_for_ever(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(kafka_option={"heartbeat_interval_ms": 100})
    produce(kafka_server, settings, range(2), 400)
    brokers = [make_broker(settings) for _ in range(2)]
    for broker in brokers:
        broker.restart()
    owners = sorted(zip(share(brokers, 2), brokers, strict=True), key=lambda owner: min(owner[0].partitions))
    (_, quick), (assignment, slow) = owners
    quick.seek({0: 0})
    quick._member._ordering._patience = float("inf")

    def taken_until_it_waits():
        records = read(quick, 1, limit=10)
        while more := quick.poll(0.1, 10)[1]:
            records += more
        return len(records)

    assert taken_until_it_waits() == 20
    slow.publish([], {1: 100}, assignment)
    assert taken_until_it_waits() == 100
    quick._member._ordering._patience = 0.1  # The slow worker has now stood still for too long.
    assert len(read(quick, 80, limit=10)) == 80
