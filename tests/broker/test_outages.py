"""A broker that stalls, restarts, drops connections or holds damaged data."""

import gc
import logging
import os
import socket
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

import pytest
from kafka import KafkaProducer
from kafka.protocol.api_key import ApiKey
from kafka.record import MemoryRecords

from servers import wait_until
from streamtfidf.broker.internals.network import Network
from streamtfidf.broker.reader import Reader
from streamtfidf.broker.sender import send_messages
from streamtfidf.errors import SetupError, Unavailable
from tests.broker.driving import QUICK, await_output, events, feed, read, recover, relay, start


@pytest.fixture
def settings(own_kafka, unique_settings):
    return unique_settings(bootstrap_server=own_kafka[1].address, partitions=1, kafka_option=QUICK)


@pytest.fixture(autouse=True)
def quiet_client(caplog):
    """Captured log records hold exceptions, which would keep closed clients alive and look like a leak."""
    caplog.set_level(logging.CRITICAL, "kafka")


def resources():
    gc.collect()
    threads = sum("streamtfidf" in thread.name for thread in threading.enumerate())
    return threads, sum(isinstance(each, Network) for each in gc.get_objects())


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_an_unreachable_broker_is_one_line_and_leaks_nothing(unique_settings, make_broker, listening, protocol):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        options = {"bootstrap_timeout_ms": 100}
        broker = make_broker(
            unique_settings(bootstrap_server=address, security_protocol=protocol, kafka_option=options)
        )
        before, files = resources(), len(os.listdir("/dev/fd"))
        for _ in range(2):
            with pytest.raises(Unavailable, match=f"^Kafka at {address}: cannot connect: .*$"):
                broker.restart()
        assert resources() <= before
        assert len(os.listdir("/dev/fd")) <= files


def test_a_publish_to_a_stalled_broker_ends_and_is_all_or_nothing(own_kafka, settings, make_broker):
    before = resources()
    broker = make_broker(settings)
    assignment = start(broker)
    broker.publish(events(settings, b"1"), {0: 1}, assignment)
    with own_kafka[0].stalled():
        began = time.monotonic()
        with pytest.raises(Unavailable, match="cannot publish"):
            broker.publish(events(settings, b"2", b"3"), {0: 3}, assignment)
        with pytest.raises(Unavailable, match="no answer"):
            read(broker, 1)
        with pytest.raises(Unavailable, match="cannot connect"):
            broker.restart()
        assert time.monotonic() - began < 12
        wait_until(lambda: resources() <= before, 2, "the old clients to go")
    assignment, committed = recover(broker)
    assert committed == {0: 1}
    broker.publish(events(settings, b"2", b"3"), {0: 3}, assignment)
    await_output(settings, [b"1", b"2", b"3"])


def test_a_commit_that_cannot_be_sent_ends(own_kafka, settings, make_broker):
    broker = make_broker(settings)
    assignment = start(broker)
    with own_kafka[1].down(), pytest.raises(Unavailable, match=r"did not finish in time|connection was closed"):
        broker.publish([], {0: 1}, assignment)
    broker.close()
    assert not [thread for thread in threading.enumerate() if "streamtfidf" in thread.name]


def publish_across(broker, assignment, settings, mishap):
    """Publishes two messages, and sends the second within the context manager `mishap`."""
    producer = broker._publisher._producer
    contexts, send = iter([nullcontext(), mishap]), producer.send

    def send_in_turn(*arguments):
        with next(contexts):
            return send(*arguments)

    producer.send = send_in_turn
    broker.publish([*events(settings, b"first"), (settings.dlq_topic, b"key", b"second", [])], {0: 2}, assignment)


def test_a_transaction_that_timed_out_is_not_reported_as_committed(own_kafka, settings, make_broker):
    broker = make_broker(settings)
    assignment = start(broker)

    @contextmanager
    def too_late():
        with own_kafka[0].admin() as admin:
            name = broker.transactional_id
            wait_until(lambda: admin.describe_transactions([name])[name].state.value == "CompleteAbort")
        yield

    with pytest.raises(Unavailable):
        publish_across(broker, assignment, settings, too_late())
    assert recover(broker)[1] == {}
    await_output(settings, [])


def test_offsets_are_not_committed_after_a_record_has_expired(own_kafka, settings, make_broker):
    impatient = {"request_timeout_ms": 700, "delivery_timeout_ms": 800, "transaction_timeout_ms": 20_000}
    broker = make_broker(replace(settings, kafka_option=QUICK | impatient))
    assignment, _ = recover(broker)
    unsent = broker._publisher._producer._client._accumulator

    @contextmanager
    def an_outage():
        wait_until(lambda: not unsent.has_incomplete)
        with own_kafka[1].down():
            yield
            wait_until(lambda: not unsent.has_incomplete)

    with pytest.raises(Unavailable, match="cannot publish"):
        publish_across(broker, assignment, settings, an_outage())
    assert recover(broker)[1] == {}


def test_lost_replies_repeat_nothing(own_kafka, settings, make_broker):
    broker = make_broker(settings)
    assignment = start(broker)
    markers = [b"payload-0", broker.transactional_id.encode(), b"payload-2"]
    for number, marker in enumerate(markers):
        own_kafka[1].lose_reply(marker)
        assignment = relay(broker, assignment, events(settings, b"payload-%d" % number), number + 1)
    await_output(settings, [b"payload-0", b"payload-1", b"payload-2"])


@pytest.mark.parametrize(
    ("late", "before"), [(ApiKey.EndTxn, ApiKey.TxnOffsetCommit), (ApiKey.TxnOffsetCommit, ApiKey.EndTxn)]
)
def test_a_request_that_arrives_in_a_later_transaction_changes_nothing(own_kafka, settings, make_broker, late, before):
    broker, proxy = make_broker(settings), own_kafka[1]
    assignment, delivered = start(broker), proxy.late_deliveries
    proxy.delay(late, until=before)
    for number in (1, 2, 3):
        assignment = relay(broker, assignment, events(settings, b"%d" % number), number)
        assert broker.committed([0]) == {0: number}
    assert proxy.late_deliveries == delivered + 1
    await_output(settings, [b"1", b"2", b"3"])


def test_sending_stops_with_an_error_when_the_broker_goes(own_kafka, settings):
    def messages():
        yield settings.input_topic, b"key", b"value", []
        with own_kafka[1].down():
            while True:
                yield settings.input_topic, b"key", b"x" * 100_000, []

    endless = messages()
    with pytest.raises(Unavailable, match="cannot send"):
        send_messages(settings, endless, None)
    endless.close()


def test_requests_fit_a_cap_of_one_megabyte_and_a_record_that_cannot_is_explained(settings):
    feed(replace(settings, partitions=6, kafka_option={"linger_ms": 500}), [bytes(10_000)] * 500)
    with pytest.raises(Unavailable, match=r"Event Hubs.*max_request_size"):
        feed(settings, [bytes(1_100_000)])


def test_a_worker_and_a_follower_carry_on_after_a_broker_restart(own_kafka, settings, make_broker):
    server, _ = own_kafka
    feed(settings, [b"a", b"b"])
    broker = make_broker(settings)
    assignment = start(broker)
    with Reader(settings, [settings.output_topic], follow=True) as follower:
        broker.publish(events(settings, b"a"), {0: 1}, assignment)
        server.stop()
        with pytest.raises(Unavailable):
            read(broker, 3)
        server.start()
        assignment, committed = recover(broker)
        broker.seek(committed)
        broker.publish(events(settings, read(broker, 1)[0].value), {0: 2}, assignment)
        assert [record.value for _, record in zip(range(2), follower, strict=False)] == [b"a", b"b"]


def test_a_damaged_batch_is_an_error_each_time_and_never_a_hang(own_kafka, settings, make_broker):
    for value in (b"sound", b"damaged"):
        feed(settings, [value])
    [segment] = (own_kafka[0].folder / "data" / f"{settings.input_topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(segment.read_bytes().index(b"damaged"))
        file.write(b"D")
    broker = make_broker(settings)
    start(broker)
    for _ in range(2):
        with pytest.raises(Unavailable, match="crc"):
            read(broker, 2)
        with pytest.raises(Unavailable, match="not connected"):
            broker.poll(0, 10)
        start(broker)
    with Reader(settings, [settings.input_topic]) as reader:
        for _ in range(2):
            with pytest.raises(SetupError, match="crc"):
                list(reader)


def test_a_marker_that_compaction_has_emptied_is_passed(own_kafka, settings, make_broker):
    server, _ = own_kafka
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "delete.retention.ms": "1"}
    server.create_topic(settings.input_topic, configs=eager | {"min.cleanable.dirty.ratio": "0"})
    with KafkaProducer(bootstrap_servers=server.address, transactional_id=settings.corpus) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(settings.input_topic, b"aborted", b"0").get(10)
    # Compaction keeps the marker of a fenced transaction, without its record, to remember the producer's epoch.
    with KafkaProducer(bootstrap_servers=server.address, transactional_id=settings.corpus) as successor:
        successor.init_transactions()

    def has_empty_marker():
        feed(settings, [b"filler"])
        for segment in (server.folder / "data" / f"{settings.input_topic}-0").glob("*.log"):
            with suppress(FileNotFoundError):
                batches = iter(MemoryRecords(segment.read_bytes()).next_batch, None)
                if any(batch.is_control_batch and not batch.records_count for batch in batches):
                    return True

    wait_until(has_empty_marker, what="compaction", interval=0.1)
    feed(settings, [b"last"])
    broker = make_broker(settings)
    start(broker)
    wait_until(lambda: b"last" in [record.value for record in broker.poll(0.1, 100)[1]])


def test_reading_a_missing_topic_does_not_make_the_broker_create_it(own_kafka, settings):
    with pytest.raises(SetupError, match="no such topic"):
        Reader(settings, [settings.output_topic])
    own_kafka[0].create_topic(settings.output_topic)  # Raises if it exists.
