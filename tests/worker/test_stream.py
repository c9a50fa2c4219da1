"""What goes in and what comes out, on real Kafka and Redis."""

import time
from contextlib import closing

import pytest
from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError

from streamtfidf.broker.internals.producer import Producer
from streamtfidf.broker.partitioning import partition_of
from streamtfidf.worker.worker import Clock
from tests.worker.driving import counts, doc, events, outline, read, send, stored


def gone(id):
    return {"id": id, "deleted": True}


def test_a_delete_counts_once(settings, start):
    settings = settings(partitions=1)
    send(settings, *(doc(id, "fog") for id in "abc"), gone("b"), (b"c", None, []), gone("c"))
    start(settings).drained()
    assert counts(settings) == (1, {"fog": 1})
    deletes = [(event["id"], event.get("was_live", True)) for event in events(settings) if event["type"] == "deleted"]
    assert deletes == [("b", True), ("c", True), ("c", False)]


def test_a_repeat_is_no_change_and_an_edit_replaces(settings, start):
    settings = settings(compaction_period="0.2s")
    send(settings, *[doc("a", "disk full")] * 3, doc("a", "disk fixed"))
    worker = start(settings).drained()
    assert outline(settings) == ["vector a", "vector a"]
    assert counts(settings) == (1, {"disk": 1, "fixed": 1})
    worker.until(lambda: b"full" not in stored(settings))


def test_a_removed_documents_words_and_title_leave_redis_on_an_idle_stream(settings, start):
    settings, now = settings(), [1000]
    worker = start(settings, Clock(lambda: now[0], time.sleep))
    send(settings, *(doc(id, f"{id}word", title=f"{id.upper()} Title") for id in ("kept", "deleted", "replaced")))
    worker.drained()
    traces = b"deletedword", b"DELETED Title", b"replacedword", b"REPLACED Title"
    assert all(trace in stored(settings) for trace in traces)
    send(settings, gone("deleted"), doc("replaced", "other"))
    worker.drained()
    worker.until(lambda: b"marked_at 1000000" in stored(settings))
    now[0] += 100  # the default period
    worker.until(lambda: b"marked_at 1100000" in stored(settings))
    now[0] += 100
    worker.until(lambda: not any(trace in stored(settings) for trace in traces))
    assert b"keptword" in stored(settings) and b"KEPT Title" in stored(settings)


def test_max_age_expires_although_nothing_arrives(settings, start):
    settings, passed = settings(max_age="1h", compaction_period="0.2s"), [0]
    send(settings, doc("a", "quay flooded"))
    worker = start(settings, Clock(lambda: time.time() + passed[0], time.sleep)).drained()
    assert counts(settings)[0] == 1
    passed[0] = 3600
    worker.until(lambda: counts(settings) == (0, {}) and b"quay" not in stored(settings))
    passed[0] = 7200
    send(settings, doc("b", "quay flooded"))
    worker.drained()
    assert outline(settings) == ["vector a", "vector b"]


def test_two_workers_find_a_duplicate_across_partitions(settings, start):
    settings = settings(partitions=2)
    workers = [start(settings).ready(), start(settings)]
    workers[1].until(lambda: [worker.metric("partitions") for worker in workers] == [1, 1])
    ids = {partition_of(id.encode(), 2): id for id in "abcdefgh"}
    send(settings, doc(ids[0], "mine closed"), doc(ids[1], "mine closed"))
    workers[0].until(lambda: [worker.metric("records_total") for worker in workers] == [1, 1])
    assert counts(settings) == (2, {"mine": 2, "closed": 2})
    assert [event["type"] for event in events(settings)] == ["vector", "vector", "duplicate"]


def test_dead_letters_keep_their_bytes_and_headers(settings, start):
    settings = settings(partitions=1)
    bad = [(b"k1", b'{"id":', [("trace", b"\x00\xff"), ("trace", b"again")]), (None, b"\xff\xfe", [])]
    send(settings, doc("a", "lift"), *bad, doc("b", "ramp"))
    start(settings).drained()
    assert outline(settings) == ["vector a", "vector b"]
    letters = read(settings, settings.dlq_topic)
    for offset, (letter, (key, value, headers)) in enumerate(zip(letters, bad, strict=True), 1):
        assert (letter.key, letter.value, letter.headers[: len(headers)]) == (key, value, headers)
        facts = [dict(letter.headers)[f"streamtfidf.{name}"].decode() for name in ("topic", "partition", "offset")]
        assert facts == [settings.input_topic, "0", str(offset)]
        assert dict(letter.headers)["streamtfidf.reason"] == b"undecodable"


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_a_header_name_that_is_not_utf8_does_not_stop_the_stream(codec, settings, start, kafka_server):
    class Latin1(str):
        def encode(self, *_):
            return str.encode(self, "latin-1")

    settings, headers = settings(partitions=1), [(Latin1("caf\xe9"), b"\xe9")]
    send(settings, doc("a", "lift"))
    with closing(KafkaProducer(bootstrap_servers=kafka_server.address, compression_type=codec, linger_ms=50)) as other:
        other.send(settings.input_topic, b'{"text":"%s"}' % (b"ramp " * 50), b"b", headers)
        other.send(settings.input_topic, b"{", b"bad", headers)
        other.send(settings.input_topic, b'{"text":"gate"}', b"c")
    start(settings).drained()
    assert outline(settings) == ["vector a", "vector b", "vector c"]
    [letter] = read(settings, settings.dlq_topic)
    assert (letter.key, letter.value, letter.headers[0]) == (b"bad", b"{", ("caf\ufffd", b"\xe9"))


def test_a_document_whose_event_would_be_too_large_is_not_counted(settings, start, kafka_server):
    settings = settings(partitions=1)
    kafka_server.create_topic(settings.output_topic, configs={"max.message.bytes": "5120"})
    send(settings, doc("long", " ".join(f"word{n}" for n in range(1000))), doc("b", "short"))
    start(settings).drained()
    [letter] = read(settings, settings.dlq_topic)
    assert letter.key == b"long" and b"limit of 4,096 bytes" in dict(letter.headers)["streamtfidf.error"]
    assert (outline(settings), counts(settings)) == (["vector b"], (1, {"short": 1}))


@pytest.mark.parametrize("named", [{}, {"scope": "acme"}])
def test_an_alert_or_a_dead_letter_that_is_too_large_becomes_a_stub(named, settings, start, kafka_server):
    settings = settings(partitions=1, max_matches=100, scope="scope" if named else "")
    for topic in (settings.output_topic, settings.dlq_topic):
        kafka_server.create_topic(topic, configs={"max.message.bytes": "3000"})
    send(settings, *(doc(f"d{n}", "same", title="long " * 40, **named) for n in range(12)), (b"k", b"\xff" * 9000, []))
    start(settings).drained()
    source = {"topic": settings.input_topic, "partition": 0, "offset": 11}
    *_, vector, stub = events(settings)
    assert (
        stub == {"type": "stub", "replaces": "duplicate", "id": "d11", "seq": vector["seq"], "source": source} | named
    )
    [letter] = read(settings, settings.dlq_topic)
    assert dict(letter.headers)["streamtfidf.offset"] == b"12" and "streamtfidf.omitted" in dict(letter.headers)


def test_a_batch_that_kafka_cannot_take_in_time_is_published_in_parts(settings, start, monkeypatch):
    def throttled(self, messages, *rest, transact=Producer.write_transaction):
        if len(messages) > 20:
            raise KafkaTimeoutError("over the quota")
        transact(self, messages, *rest)

    settings = settings(partitions=2)
    send(settings, *(doc(f"d{n}", f"word{n}") if n % 10 else (b"%d" % n, b"{", []) for n in range(100)))
    monkeypatch.setattr(Producer, "write_transaction", throttled)
    worker = start(settings).drained()
    worker.until(lambda: worker.metric("records_total") == 100 and worker.metric("oldest_unpublished_seconds") == 0)
    assert sorted(outline(settings)) == sorted(f"vector d{n}" for n in range(100) if n % 10)
    assert sorted(int(letter.key) for letter in read(settings, settings.dlq_topic)) == list(range(0, 100, 10))
    assert worker.metric("outages_total") and counts(settings)[0] == 90


def test_alerts_can_have_a_topic_of_their_own(settings, start):
    settings = settings(partitions=1, alerts_topic=f"{settings().corpus}-alerts")
    send(settings, doc("a", "lift stuck"), doc("b", "lift stuck"), gone("a"))
    start(settings).drained()
    assert outline(settings) == ["vector a", "vector b", "deleted a"]
    [alert] = read(settings, settings.alerts_topic)
    assert (alert.key, alert.headers) == (b"b", [("type", b"duplicate"), ("corpus", settings.corpus.encode())])


def test_at_least_once_needs_no_transaction(settings, start):
    settings = settings(partitions=1, delivery="at-least-once")
    send(settings, doc("a", "lift stuck"))
    worker = start(settings).drained()
    send(settings, doc("b", "lift stuck"))
    worker.drained()
    assert outline(settings) == ["vector a", "vector b", "duplicate b"]
    assert [record.offset for record in read(settings, settings.output_topic)] == [0, 1, 2]  # no markers between
