"""One worker on a healthy broker."""

import os
import time

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.cluster import ClusterMetadata
from kafka.partitioner import murmur2

from servers import wait_until
from streamtfidf.broker import publisher
from streamtfidf.broker.fetching import POLL_BYTES
from streamtfidf.broker.interface import OMITTED_HEADER
from streamtfidf.broker.reader import Reader
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.records.document import MAX_RECORD_BYTES
from tests.broker.driving import QUICK, await_output, events, feed, join, read, start


@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_records_are_relayed_to_their_keys_partitions_with_their_offsets(kafka_settings, make_broker, delivery):
    settings = kafka_settings(delivery=delivery, alerts_topic=kafka_settings().corpus + "-alerts")
    broker = make_broker(settings)
    assignment = start(broker)
    assert assignment.partitions == {0, 1, 2}
    assert broker.committed([0, 1, 2]) == {}
    feed(settings, [b"x"] * 300)

    records = read(broker, 300, limit=70)
    ends = {record.partition: record.offset + 1 for record in records}
    for partition, end in ends.items():
        assert [record.offset for record in records if record.partition == partition] == list(range(end))
    broker.publish([(settings.alerts_topic, r.key, r.value, [("type", b"a")]) for r in records], ends, assignment)

    assert broker.committed([0, 1, 2]) == ends
    assert broker.bounds([0, 1, 2]) == {partition: (0, end) for partition, end in ends.items()}
    with Reader(settings, [settings.alerts_topic], follow=True) as reader:
        for _, record in zip(range(300), reader, strict=False):
            assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 3
            assert record.headers == [("type", b"a")]


def test_offsets_are_committed_without_messages_but_never_the_reverse(kafka_settings, make_broker):
    settings = kafka_settings()
    broker = make_broker(settings)
    assignment = start(broker)
    broker.publish([], {1: 5}, assignment)
    assert broker.committed([0, 1]) == {1: 5}
    for offsets in ({}, {7: 1}):
        with pytest.raises(ValueError, match="must come with offsets"):
            broker.publish(events(settings, b"unfenced"), offsets, assignment)


def test_a_record_of_nulls_can_be_a_dead_letter(kafka_settings, make_broker):
    settings = kafka_settings()
    broker = make_broker(settings)
    assignment = start(broker)
    broker.publish([(settings.dlq_topic, None, None, [("empty", None)])], {0: 1}, assignment)
    with Reader(settings, [settings.dlq_topic], follow=True) as reader:
        [record] = wait_until(reader.poll)
    assert (record.key, record.value, record.headers) == (None, b"", [("empty", b"")])


def test_after_a_restart_the_assignment_holds_and_nothing_is_read_until_a_seek(kafka_settings, make_broker):
    settings = kafka_settings(partitions=1)
    feed(settings, [b"x"] * 50)
    broker = make_broker(settings)
    assignment = start(broker)
    read(broker, 10, limit=10)
    wait_until(lambda: broker.poll(0, 1) and broker.lag().get(0))
    broker.restart()
    assert broker.poll(0.2, 100) == (assignment, [])
    broker.seek({0: 3})
    assert [record.offset for record in read(broker, 47)] == list(range(3, 50))
    wait_until(lambda: broker.poll(0.1, 1) and broker.lag() == {0: 0})


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read_and_written(kafka_settings, make_broker, codec):
    settings = kafka_settings(partitions=1, kafka_option={"compression_type": codec})
    values = [b"%d" % number * 200 for number in range(20)]
    feed(settings, values)
    broker = make_broker(settings)
    assignment = start(broker)
    broker.publish(events(settings, *(record.value for record in read(broker, 20))), {0: 20}, assignment)
    await_output(settings, values)


def test_a_poll_is_bounded_in_bytes_even_where_the_fetch_was_compressed(kafka_settings, make_broker):
    settings = kafka_settings(partitions=1, kafka_option={"compression_type": "zstd"})
    sizes = [10] * 100 + [1 << 20] * 40 + [POLL_BYTES + 1, 10]
    feed(settings, [b"x" * size for size in sizes])
    broker = make_broker(settings)
    start(broker)
    polls = []
    while sum(map(len, polls)) < len(sizes):
        polls.append([len(record.value) for record in wait_until(lambda: broker.poll(0.1, 5000)[1])])
    assert [size for poll in polls for size in poll] == sizes
    assert all(len(poll) == 1 or sum(poll) <= POLL_BYTES for poll in polls)


def test_a_record_that_expands_past_the_limit_comes_without_its_value(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(partitions=1)
    broker = make_broker(settings)
    start(broker)
    options = {"compression_type": "zstd", "max_request_size": 1 << 30}
    with KafkaProducer(bootstrap_servers=kafka_server.address, **options) as producer:
        for value in (bytes(60 << 20), b"next"):
            producer.send(settings.input_topic, value).get(30)
    omitted, following = read(broker, 2)
    assert (omitted.offset, omitted.value, following.value) == (0, b"", b"next")
    assert b"62,914," in dict(omitted.headers)[OMITTED_HEADER]


def test_messages_up_to_the_size_limit_are_taken_however_many(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings()
    kafka_server.create_topic(settings.output_topic, configs={"max.message.bytes": "20000"})
    broker = make_broker(settings)
    assignment = start(broker)
    assert broker.size_limit(settings.dlq_topic) > MAX_RECORD_BYTES
    limit = broker.size_limit(settings.output_topic)
    assert 18_000 < limit < 20_000
    values = [os.urandom(size - len(b"key")) for size in [limit, *[3000] * 50, limit]]
    broker.publish(events(settings, *values), {0: 1}, assignment)
    await_output(settings, values)


def test_a_refused_message_fails_its_whole_transaction(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings()
    kafka_server.create_topic(settings.output_topic, configs={"max.message.bytes": "20000"})
    broker = make_broker(settings)
    assignment = start(broker)
    with pytest.raises(Unavailable, match=r"max\.message\.bytes"):
        broker.publish(events(settings, b"lost", b"x" * 30_000), {0: 1}, assignment)
    with pytest.raises(Unavailable, match="not connected"):
        broker.publish([], {1: 1}, assignment)
    broker.restart()
    broker.publish(events(settings, b"kept"), {1: 1}, assignment)
    assert broker.committed([0, 1]) == {1: 1}
    await_output(settings, [b"kept"])


def test_aborted_input_is_not_read(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(partitions=1)
    broker = make_broker(settings)
    start(broker)
    with KafkaProducer(bootstrap_servers=kafka_server.address, transactional_id=settings.corpus) as producer:
        producer.init_transactions()
        for value, end in ((b"aborted", producer.abort_transaction), (b"committed", producer.commit_transaction)):
            producer.begin_transaction()
            producer.send(settings.input_topic, value).get(10)
            end()
    assert [(record.offset, record.value) for record in read(broker, 1)] == [(2, b"committed")]


def test_positions_never_pass_a_record_that_was_fetched_and_not_yet_returned(kafka_settings, make_broker, monkeypatch):
    monkeypatch.setattr("streamtfidf.broker.fetching.POLL_BYTES", 1000)
    settings = kafka_settings(partitions=1)
    feed(settings, [b"x"] + [b"x" * 600] * 4)
    broker = make_broker(settings)
    start(broker)
    returned = 0
    while returned < 5:
        assert broker.positions() == {0: returned}
        returned += len(read(broker, 1))
    assert broker.positions() == {0: 5}


def test_a_position_that_retention_has_passed_is_not_skipped(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(partitions=1)
    feed(settings, [b"x"] * 10)
    with kafka_server.admin() as admin:
        admin.delete_records({TopicPartition(settings.input_topic, 0): 6})
    broker = make_broker(settings)
    assignment = start(broker)
    with pytest.raises(Unavailable, match="no longer has the position"):
        read(broker, 1)
    broker.restart()
    assert broker.bounds([0]) == {0: (6, 10)}
    assert join(broker) == assignment


def test_a_topic_is_found_although_the_first_answer_was_about_none(kafka_settings, make_broker, monkeypatch):
    """The answer to a request that was under way when the consumer subscribed does not name the topic."""
    settings, ask, asked = kafka_settings(), ClusterMetadata.metadata_request, set()

    def ask_too_early(cluster):
        request = ask(cluster)
        if request.topics and id(cluster) not in asked:
            asked.add(id(cluster))
            request.topics = []
        return request

    feed(settings, [b"x"])
    broker = make_broker(settings)
    with monkeypatch.context() as patch:
        patch.setattr(ClusterMetadata, "metadata_request", ask_too_early)
        with Reader(settings, [settings.input_topic]) as reader:
            assert [record.value for record in reader] == [b"x"]
        start(broker)
    assert read(broker, 1)[0].value == b"x"


def test_a_recreated_input_topic_is_noticed(kafka_server, kafka_settings, make_broker):
    settings = kafka_settings(kafka_option=QUICK)
    broker = make_broker(settings)
    assignment = start(broker)
    first = broker.input_id()
    with kafka_server.admin() as admin:
        admin.delete_topics([settings.input_topic])
    kafka_server.create_topic(settings.input_topic)
    with pytest.raises(Unavailable, match="deleted or recreated"):
        read(broker, 1)
    assert start(broker) != assignment
    assert broker.input_id() not in ("", first)


def test_back_to_back_transactions_do_not_wait_out_the_clients_default_back_off(kafka_settings, make_broker):
    settings = kafka_settings()
    broker = make_broker(settings)
    assignment = start(broker)
    durations = []
    for offset in range(1, 22):
        began = time.monotonic()
        broker.publish(events(settings, b"x"), {0: offset}, assignment)
        durations.append(time.monotonic() - began)
    assert sorted(durations)[10] < 0.1


def test_a_broker_without_transactions_is_pointed_to_at_least_once(kafka_settings, make_broker, monkeypatch):
    # Every Kafka 4 has transactions, so the test asks for a version of them that none offers.
    monkeypatch.setitem(publisher.TRANSACTION_REQUESTS, "TxnOffsetCommit", 99)
    with pytest.raises(SetupError, match="--delivery at-least-once"):
        make_broker(kafka_settings()).restart()
    start(make_broker(kafka_settings(delivery="at-least-once")))


@pytest.mark.parametrize("option", ["transaction_timeout_ms", "session_timeout_ms"])
def test_a_timeout_that_the_broker_forbids_is_named(kafka_settings, make_broker, option):
    with pytest.raises(SetupError, match=option):
        start(make_broker(kafka_settings(kafka_option={option: 10**8})))
