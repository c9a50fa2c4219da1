"""Redis as people run it."""

import re
from functools import partial

import pytest
from kafka import KafkaProducer

from servers import RedisCluster, RedisSentinel, RedisServer
from streamtfidf.cli.dlq.letters import read_letters
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.state.layout import keys_of
from streamtfidf.state.reader import StatsReader
from streamtfidf.worker.outgoing import Composer
from tests.operations.material import MANUAL
from tests.state.writing import replayed
from tests.worker.driving import counts, doc, outline, read, send, stored

SERVERS = {
    "Redis 8": partial(RedisServer, "redis8"),
    "Valkey": partial(RedisServer, "valkey"),
    "Cluster": RedisCluster,
    "TLS": partial(RedisServer, tls=True),
}


@pytest.mark.parametrize("kind", SERVERS)
def test_counting_compaction_and_replay_work_on(kind, kafka_settings, start, caplog):
    with SERVERS[kind]() as server:
        settings = kafka_settings(redis_url=server.url, partitions=1, compaction_period="0.2s")
        send(settings, doc("a", "levee breached"), doc("a", "levee holds"))
        start(settings).drained().until(lambda: b"breached" not in stored(settings)).stop()
        send(settings, doc("b", "levee holds"))
        start(settings).drained().stop()
        assert counts(settings) == (2, {"levee": 2, "holds": 2})
    assert outline(settings) == ["vector a", "vector a", "vector b", "duplicate b"]
    assert "streamtfidf_idf" not in caplog.text and "evicts" not in caplog.text


def test_the_manuals_permissions_suffice_on_a_cluster_and_a_missing_one_is_named(kafka_settings, start):
    rules = dict(re.findall(r"^ACL SETUSER (\w+) (.*)", MANUAL, re.MULTILINE))
    rules["blind"] = rules["reader"] + " -cluster|slots"
    users = {name: rule.replace("CORPUS", kafka_settings().corpus) for name, rule in rules.items()}
    with RedisCluster(users=users) as cluster:
        worker, reader, blind = (
            kafka_settings(redis_url=cluster.url.replace("://", f"://{name}:PASSWORD@")) for name in users
        )
        send(worker, doc("a", "levee holds"))
        start(worker).drained().stop()
        assert replayed(reader).engine.documents == StatsReader(reader).snapshot().stats.documents == 1
        with pytest.raises(SetupError, match=r"grant \+cluster\|slots"):
            StatsReader(blind).snapshot()


def test_a_refused_record_larger_than_redis_has_room_for_is_passed_on_whole(kafka_settings, start, monkeypatch, caplog):
    def failing_once(*arguments):
        monkeypatch.undo()
        raise Unavailable("Kafka is away, so the letter must come from the outbox")

    with RedisServer(config=["maxmemory 6mb"]) as server:
        settings, value = kafka_settings(redis_url=server.url, partitions=1), b"\xff" * (8 << 20)
        send(settings, doc("a", "lift"), (b"big", value, []), doc("b", "ramp"))
        monkeypatch.setattr(Composer, "_dead_letter", failing_once)
        start(settings).drained().stop()
    assert [(letter.key, letter.value) for letter in read(settings, settings.dlq_topic)] == [(b"big", value)]
    assert outline(settings) == ["vector a", "vector b"] and "partition 0, offset 1" in caplog.text


def test_a_record_that_expands_past_redis_and_the_limit_is_a_dead_letter(kafka_settings, kafka_server, start, caplog):
    with RedisServer(config=["maxmemory 50mb"]) as server:
        settings = kafka_settings(redis_url=server.url, partitions=1)
        send(settings, doc("a", "lift"))
        options = {"compression_type": "zstd", "max_request_size": 1 << 30}
        with KafkaProducer(bootstrap_servers=kafka_server.address, **options) as producer:
            producer.send(settings.input_topic, bytes(60 << 20)).get(30)
        send(settings, doc("b", "ramp"))
        start(settings).drained().stop()
    [letter] = read_letters(settings)
    assert (letter.reason, letter.omitted, letter.source.offset) == ("over_limit", True, 1)
    assert outline(settings) == ["vector a", "vector b"] and "partition 0, offset 1" in caplog.text


def test_a_sentinel_failover_is_followed(kafka_settings, start):
    with RedisSentinel() as servers:
        settings = kafka_settings(redis_url=servers.url, partitions=1)
        send(settings, doc("a", "levee holds"))
        worker = start(settings).drained()
        with servers.master.client() as client:  # what a failover loses is another test's subject
            worker.until(lambda: client.set("replicated", "") and client.wait(1, 100))
        servers.master.kill()
        send(settings, doc("b", "levee holds"))
        worker.drained().stop()
        promoted = kafka_settings(redis_url=servers.master.url)
        assert counts(promoted) == (2, {"levee": 2, "holds": 2})
    assert outline(settings) == ["vector a", "vector b", "duplicate b"]


def test_a_full_redis_is_waited_for_with_nothing_half_written(kafka_settings, start, caplog):
    with RedisServer() as server, server.client() as client:
        settings = kafka_settings(redis_url=server.url, partitions=1)
        send(settings, doc("a", "disk full"))
        worker, keys = start(settings).drained(), keys_of(settings.corpus)
        worker.until(lambda: not client.exists(keys.outbox))

        def state():
            offsets = client.hmget(keys.meta, "token", "counted:0")
            return offsets, counts(settings), [client.dump(key) for key in (keys.journal, keys.entries, keys.outbox)]

        before = state()
        client.config_set("maxmemory", 1)
        send(settings, doc("a", "disk fixed"), doc("b", "disk fixed"))
        worker.until(lambda: worker.metric("outages_total") >= 3)
        assert "is out of memory" in caplog.text and state() == before
        client.config_set("maxmemory", 0)
        worker.drained().stop()
        assert counts(settings) == (2, {"disk": 2, "fixed": 2})
    assert outline(settings) == ["vector a", "vector a", "vector b", "duplicate b"]


def test_a_lower_window_frees_a_full_redis(kafka_settings, start):
    with RedisServer() as server, server.client() as client:
        settings = kafka_settings(redis_url=server.url)
        send(settings, *(doc(f"d{n}", " ".join(f"w{n}x{i}" for i in range(100))) for n in range(500)))
        start(settings).drained().stop()
        client.config_set("maxmemory", client.info("memory")["used_memory"] - (1 << 20))
        send(settings, doc("next", "room again"))
        start(kafka_settings(redis_url=server.url, window=10, shrink=True, compaction_period="0.2s")).drained().stop()
        assert counts(settings)[0] == 10 and "room" in counts(settings)[1]
