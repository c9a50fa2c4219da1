"""Workers, partitions, topics and Redis's data come and go."""

import io
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition

from servers import RedisServer
from streamtfidf.broker.group import delete_group_offsets, group_lag
from streamtfidf.broker.partitioning import partition_of
from streamtfidf.cli import main
from streamtfidf.errors import SetupError
from streamtfidf.state.layout import keys_of
from tests.worker.driving import counts, doc, events, outline, send, stored
from tests.worker.processes import flags


def test_a_standby_takes_over_without_a_replay(settings, start):
    settings = settings(partitions=1)
    workers = [start(settings).ready(), start(settings).ready()]
    send(settings, doc("a", "levee holds"))
    workers[0].drained().until(lambda: [worker.metric("corpus_documents") for worker in workers] == [1, 1])
    standby, active = sorted(workers, key=lambda worker: worker.metric("partitions"))
    assert (standby.metric("partitions"), active.metric("partitions")) == (0, 1)
    replays = standby.worker.replica.replays
    active.stop()
    send(settings, doc("b", "levee holds"))
    standby.drained()
    assert outline(settings) == ["vector a", "vector b", "duplicate b"]
    assert standby.worker.replica.replays == replays


def test_added_partitions_are_picked_up(settings, start, kafka_server):
    settings = settings(partitions=1, kafka_option=["metadata_max_age_ms=300"])
    send(settings, doc("first", "levee holds"))
    worker = start(settings).drained()
    with kafka_server.admin() as admin:
        admin.create_partitions({settings.input_topic: 3})
    worker.until(lambda: worker.metric("partitions") == 3)
    id = next(id for id in "abcdefgh" if partition_of(id.encode(), 3) == 2)
    send(settings, doc(id, "levee holds"))
    worker.drained()
    assert group_lag(settings)[2].committed == 1
    assert outline(settings) == ["vector first", f"vector {id}", f"duplicate {id}"]


def test_after_flushall_the_counts_come_back_and_nothing_is_repeated(kafka_settings, start, caplog):
    with RedisServer() as server, server.client() as client:
        settings = kafka_settings(redis_url=server.url)
        workers = [start(settings).ready(), start(settings).ready()]
        send(settings, *(doc(f"d{n}", f"shared own{n}") for n in range(60)), (b"d0", None, []))
        workers[0].drained()
        before, published = counts(settings), events(settings)
        assert (before[0], len(published)) == (59, 61)
        client.flushall()
        workers[0].until(lambda: counts(settings) == before)
        send(settings, doc("copy", "shared own7"))
        workers[1].drained()
        added = [event for event in events(settings) if event not in published]
        assert len(events(settings)) == 63 and [event["duplicate_of"] for event in added] == ["d7", "d7"]
        assert "Redis is behind Kafka" in caplog.text


def test_a_restored_backup_catches_up_in_silence(settings, start, redis_server):
    settings = settings(partitions=1)
    send(settings, doc("a", "dam"))
    worker = start(settings).drained()
    with redis_server.client() as client:
        backup = {key: client.dump(key) for key in keys_of(settings.corpus)}
        send(settings, doc("b", "dam leaks"))
        worker.drained()
        with client.pipeline() as restoring:
            restoring.delete(*backup)
            for key in filter(backup.get, backup):
                restoring.restore(key, 0, backup[key])
            restoring.execute()
    worker.until(lambda: counts(settings) == (2, {"dam": 2, "leaks": 1}))
    worker.stop()
    assert outline(settings) == ["vector a", "vector b"]


def test_group_offsets_that_expired_are_put_back(settings, start):
    settings = settings()
    send(settings, doc("a", "dam"))
    start(settings).drained().stop()
    assert delete_group_offsets(settings)
    start(settings).drained()
    assert outline(settings) == ["vector a"]


def test_a_recreated_input_topic_is_named(settings, start, kafka_server):
    settings = settings(partitions=1, kafka_option=["metadata_max_age_ms=300"])
    send(settings, doc("a", "dam"))
    worker = start(settings).drained()
    with kafka_server.admin() as admin:
        admin.delete_topics([settings.input_topic])
    assert f"the topic {settings.input_topic} was deleted and recreated" in str(worker.failure())
    send(settings, doc("b", "quay"), doc("c", "pier"))  # its offsets alone no longer give it away
    assert "was deleted and recreated" in str(start(settings).failure())
    assert counts(settings) == (1, {"dam": 1})


def test_another_input_topic_is_refused(settings, start):
    send(settings(), doc("a", "dam"))
    start(settings()).drained().stop()
    failure = start(settings(input_topic=f"{settings().corpus}-other")).failure()
    assert isinstance(failure, SetupError) and f"counted from the topic {settings().input_topic}" in str(failure)


@pytest.mark.parametrize("read_before", [True, False])
def test_offsets_that_retention_has_passed_are_named(read_before, settings, start, kafka_server, caplog):
    settings = settings(partitions=1)
    send(settings, doc("a", "dam"))
    if read_before:
        start(settings).drained().stop()
    send(settings, doc("b", "quay"), doc("c", "pier"), doc("d", "lock"))
    with kafka_server.admin() as admin:
        admin.delete_records({TopicPartition(settings.input_topic, 0): 3})
    worker = start(settings).drained()
    assert outline(settings) == ["vector a"] * read_before + ["vector d"]
    assert ("retention deleted offsets 1 to 2" if read_before else "before 3 are no longer there") in caplog.text
    assert worker.metric("lost_offsets_total") == 2 * read_before


def test_a_loss_is_reported_once_although_nothing_follows_it(settings, start, kafka_server, caplog):
    settings = settings(partitions=1)
    send(settings, doc("a", "dam"))
    start(settings).drained().stop()
    send(settings, doc("b", "quay"), doc("c", "pier"))
    with kafka_server.admin() as admin:
        admin.delete_records({TopicPartition(settings.input_topic, 0): 3})
    first = start(settings).ready()
    first.stop()
    assert [worker.metric("lost_offsets_total") for worker in (first, start(settings).ready())] == [2, 0]
    assert caplog.text.count("retention deleted") == 1 and "Redis is behind" not in caplog.text


def test_markers_and_aborted_input_are_neither_lag_nor_a_loss(settings, start, kafka_server, monkeypatch, caplog):
    monkeypatch.setattr("streamtfidf.worker.worker.PASS_SECONDS", 0.1)
    settings = settings(partitions=1)
    worker = start(settings).ready()
    with closing(KafkaProducer(bootstrap_servers=kafka_server.address, transactional_id=settings.corpus)) as upstream:
        upstream.init_transactions()
        for key, end in ((b"kept", upstream.commit_transaction), (b"aborted", upstream.abort_transaction)):
            upstream.begin_transaction()
            upstream.send(settings.input_topic, b'{"text":"dam"}', key).get(30)
            end()
    worker.until(lambda: group_lag(settings)[0].committed == 4).stop()
    with kafka_server.admin() as admin:
        admin.delete_records({TopicPartition(settings.input_topic, 0): 4})
    assert start(settings).ready().metric("lost_offsets_total") == 0 and "retention" not in caplog.text
    assert outline(settings) == ["vector kept"]


def test_reset_needs_stopped_workers_and_a_yes(settings, start, capsys, monkeypatch):
    monkeypatch.setattr("streamtfidf.cli.entry.set_up_logging", lambda *_: None)
    settings = settings()
    reset = ["reset", *flags(settings)]
    send(settings, doc("a", "dam"))
    worker = start(settings).drained()
    assert main([*reset, "--yes"]) == 1
    worker.stop()
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    assert main(reset) == 1
    assert "1 document" in capsys.readouterr().err and counts(settings)[0] == 1
    assert main(reset) == 0
    assert stored(settings) == b"" and all(each.committed is None for each in group_lag(settings).values())
    assert "is gone" in capsys.readouterr().out
    assert main([*reset, "--yes"]) == 1 and "is gone" not in capsys.readouterr().out
    start(settings).drained()
    assert outline(settings) == ["vector a", "vector a"]
