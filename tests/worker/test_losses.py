"""Redis loses data, and the workers count it again before they publish anything new."""

import threading

from kafka import TopicPartition

from streamtfidf.errors import SetupError
from streamtfidf.state.layout import keys_of
from streamtfidf.worker.intake import Intake
from tests.worker.driving import counts, doc, events, outline, send, stored


def flush(settings, redis_server):
    with redis_server.client() as client:
        client.delete(*keys_of(settings.corpus))


def test_new_records_wait_for_every_workers_recount(settings, start, redis_server, monkeypatch):
    settings, released = settings(partitions=2, batch_size=7), threading.Event()
    workers = [start(settings).ready(), start(settings)]
    workers[1].until(lambda: [worker.metric("partitions") for worker in workers] == [1, 1])
    send(settings, *(doc(f"d{n}", f"own{n} only{n}") for n in range(40)))
    workers[0].drained()

    def slow_on_partition_1(self, records, *rest, read=Intake.read):
        if records and records[0].partition == 1:
            released.wait(120)
        return read(self, records, *rest)

    monkeypatch.setattr(Intake, "read", slow_on_partition_1)
    flush(settings, redis_server)
    send(settings, *(doc(f"copy{n}", f"own{n} only{n}") for n in range(40)))
    try:
        workers[0].until(lambda: counts(settings)[0] and "recounting" in [each.monitor.state for each in workers])
    finally:
        released.set()
    workers[0].drained().ready()
    alerts = {event["id"]: event["duplicate_of"] for event in events(settings) if event["type"] == "duplicate"}
    assert alerts == {f"copy{n}": f"d{n}" for n in range(40)}
    vectors = [(event["seq"], event["documents"]) for event in events(settings) if event["type"] == "vector"]
    assert vectors == [(n, n) for n in range(1, 81)]


def test_a_loss_that_the_input_cannot_make_good_must_be_accepted(settings, start, redis_server, kafka_server):
    plain = settings(partitions=1)
    send(plain, doc("a", "dam"), doc("b", "quay"), doc("c", "pier"))
    start(plain).drained().stop()
    with kafka_server.admin() as admin:
        admin.delete_records({TopicPartition(plain.input_topic, 0): 2})
    flush(plain, redis_server)
    send(plain, doc("d", "lock"))
    failure = start(plain).failure()
    assert isinstance(failure, SetupError) and "offsets 0 to 1" in str(failure) and "--accept-loss" in str(failure)
    assert stored(plain) == b"" and len(outline(plain)) == 3

    accepting = start(settings(partitions=1, accept_loss=True)).drained()
    accepting.stop()
    assert accepting.metric("lost_offsets_total") == 2 and counts(plain) == (2, {"pier": 1, "lock": 1})
    assert [(event["id"], event["seq"]) for event in events(plain)] == [("a", 1), ("b", 2), ("c", 3), ("d", 4)]
    assert start(plain).ready().metric("lost_offsets_total") == 0
