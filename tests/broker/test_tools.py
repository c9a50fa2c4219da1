"""The sender, the reader and the questions about the group."""

import os

import pytest

from servers import wait_until
from streamtfidf.broker.group import PartitionLag, delete_group_offsets, group_lag, group_members
from streamtfidf.broker.reader import Reader
from streamtfidf.broker.sender import WINDOW_BYTES, send_messages
from streamtfidf.errors import SetupError
from streamtfidf.records.document import MAX_RECORD_BYTES
from tests.broker.driving import QUICK, await_output, events, feed, start


def values(settings):
    with Reader(settings, [settings.input_topic]) as reader:
        return [record.value for record in reader]


def test_a_created_topic_takes_the_largest_document(kafka_settings):
    settings = kafka_settings(partitions=1)
    sent = [os.urandom(1_100_000), os.urandom(MAX_RECORD_BYTES), None]
    feed(settings, sent)
    assert values(settings) == sent


def test_a_message_that_is_too_large_is_reported_and_the_rest_are_sent(kafka_server, kafka_settings):
    settings = kafka_settings()
    kafka_server.create_topic(settings.input_topic, configs={"max.message.bytes": "5000"})
    messages = [(settings.input_topic, None, value, []) for value in (b"a", b"x" * 6000, b"b")]
    refused = []
    assert send_messages(settings, messages, lambda message, limit: refused.append((message, limit < 5000))) == 2
    assert refused == [(messages[1], True)]
    assert values(settings) == [b"a", b"b"]


def test_the_sender_neither_runs_ahead_of_the_broker_nor_holds_messages_back(kafka_settings):
    settings = kafka_settings(partitions=1)

    def messages():
        yield settings.input_topic, b"key", b"first", []
        wait_until(lambda: values(settings) == [b"first"], what="a lone message to leave")
        for _ in range(3):
            yield settings.input_topic, b"key", b"x" * (WINDOW_BYTES // 2), []
        assert group_lag(settings)[0].end >= 3
        yield settings.input_topic, b"key", b"last", []
        raise EOFError

    with pytest.raises(EOFError):
        send_messages(settings, messages(), None)
    assert values(settings)[-1] == b"last"


def test_a_reader_stops_at_the_end_that_it_found(kafka_settings, make_broker):
    settings = kafka_settings()
    broker = make_broker(settings)
    assignment = start(broker)
    feed(settings, [b"in"])
    broker.publish(events(settings, b"out"), {0: 1}, assignment)
    await_output(settings, [b"out"])
    with Reader(settings, [settings.input_topic, settings.output_topic, settings.dlq_topic]) as reader:
        feed(settings, [b"late"] * 10)
        found = {(record.topic, record.value) for record in reader}
    assert found == {(settings.input_topic, b"in"), (settings.output_topic, b"out")}


def test_a_follower_starts_at_the_end_and_takes_up_a_topic_that_appears(kafka_settings):
    settings = kafka_settings(kafka_option=QUICK)
    feed(settings, [b"old"])
    with Reader(settings, [settings.input_topic, settings.output_topic], from_end=True, follow=True) as reader:
        feed(settings, [b"new"])
        assert [record.value for record in wait_until(reader.poll)] == [b"new"]
        send_messages(settings, events(settings, b"event"), None, topic=settings.output_topic)
        assert [record.value for record in wait_until(reader.poll)] == [b"event"]


def test_a_follower_waits_for_its_only_topic(kafka_settings):
    settings = kafka_settings(kafka_option=QUICK)
    with Reader(settings, [settings.input_topic], from_end=True, follow=True) as reader:
        assert reader.poll(0.05) == []
        feed(settings, [b"first"])
        assert [record.value for record in wait_until(reader.poll)] == [b"first"]


def test_a_group_is_described_and_can_be_deleted_only_once_empty(kafka_settings, make_broker):
    settings = kafka_settings(partitions=1)
    assert (group_lag(settings), group_members(settings), delete_group_offsets(settings)) == ({}, 0, False)
    feed(settings, [b"x"] * 10)
    broker = make_broker(settings)
    broker.publish([], {0: 4}, start(broker))
    broker.committed([0])
    assert group_lag(settings) == {0: PartitionLag(4, 0, 10)}
    assert (group_lag(settings)[0].lag, group_members(settings)) == (6, 1)
    with pytest.raises(SetupError, match="still running"):
        delete_group_offsets(settings)

    broker.close()
    assert (group_members(settings), delete_group_offsets(settings)) == (0, True)
    assert group_lag(settings) == {0: PartitionLag(None, 0, 10)}
