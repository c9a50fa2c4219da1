"""The journal's checks, and the IDF function."""

import math

import pytest

from servers import RedisCluster, RedisServer
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import keys_of
from tests.reference import IDF
from tests.state.writing import Writer, replayed
from tests.worker.driving import counts, doc, stored


def idfs(client, settings, *terms):
    keys = keys_of(settings.corpus)
    return [each and float(each) for each in client.fcall_ro("streamtfidf_idf", 2, keys.stats, keys.df, *terms)]


@pytest.mark.parametrize("weighting", IDF)
def test_the_function_gives_current_idfs(weighting, redis_settings, redis_server):
    settings = redis_settings(weighting=weighting)
    writer = Writer(settings)
    with redis_server.client() as client:
        assert idfs(client, settings, "all") == [None if weighting in ("classic", "log2") else 1]
        writer.write(doc("a", "all café two"), doc("b", "all two"), *(doc(id, "all") for id in "cde"))
        expected = [IDF[weighting](5, df) for df in (5, 2, 1)]
        expected.append(None if weighting == "classic" else IDF[weighting](5, 0))
        assert idfs(client, settings, "all", "two", "café", "unseen") == [
            each and pytest.approx(each, rel=1e-14) for each in expected
        ]


def test_the_function_is_on_the_clusters_right_node(unique_settings):
    with RedisCluster() as cluster:
        writer = Writer(settings := unique_settings(redis_url=cluster.url))
        writer.write(doc("a", "fog"))
        with writer.journal.connection.using() as client:
            assert idfs(client, settings, "fog", "dam") == pytest.approx([1, 1 + math.log(2)])
        with pytest.raises(SetupError, match=r"use redis\+cluster://"):
            for node in cluster.nodes:
                Journal(unique_settings(redis_url=node.url)).open()


@pytest.fixture(scope="module")
def strict_redis():
    users = {"plain": "on >secret ~* +@all -function -fcall -fcall_ro", "reader": "on >secret %R~* +@all"}
    with RedisServer(users=users) as server:
        yield server


def test_a_server_that_forbids_functions_lacks_only_that(unique_settings, strict_redis, caplog):
    writer = Writer(settings := unique_settings(redis_url=f"redis://plain:secret@{strict_redis.address}"))
    writer.journal.open()
    writer.write(doc("a", "fog"))
    assert counts(settings) == (1, {"fog": 1})
    assert caplog.text.count("cannot load the streamtfidf_idf function") == 1


def test_a_user_that_may_only_read_can_replay(unique_settings, strict_redis, monkeypatch):
    monkeypatch.setattr("streamtfidf.state.replica.PAGE_BYTES", 1)
    writer = Writer(unique_settings(redis_url=strict_redis.url))
    for id in "abc":
        writer.write(doc(id, "fog"))
    assert replayed(unique_settings(redis_url=f"redis://reader:secret@{strict_redis.address}")).engine.documents == 3


def test_a_policy_that_could_evict_the_corpus_is_refused(unique_settings):
    with RedisServer(config=["maxmemory-policy allkeys-lru"]) as server, server.client() as client:
        journal = Journal(unique_settings(redis_url=server.url))
        with pytest.raises(SetupError, match="maxmemory-policy allkeys-lru"):
            journal.check_server()
        assert client.dbsize() == 0
        client.config_set("maxmemory-policy", "volatile-lru")
        journal.check_server()


def test_a_newer_format_is_refused_by_name(redis_settings, redis_server):
    writer = Writer(settings := redis_settings())
    with redis_server.client() as client:
        client.hset(keys_of(settings.corpus).meta, "format", 3)
    for call in (Journal(settings).open, lambda: writer.journal.progress([0])):
        with pytest.raises(SetupError, match="stored in format 3, and this version reads up to format 2"):
            call()


def test_other_text_settings_are_refused_by_name_and_change_nothing(redis_settings):
    Writer(redis_settings()).write(doc("a", "fog"))
    before = stored(redis_settings())
    with pytest.raises(SetupError, match=r"--ngrams is 1 there and 2 here; --title-weight is 3 there and 1 here"):
        Journal(redis_settings(ngrams=2, title_weight=1, weighting="classic")).open()
    assert stored(redis_settings()) == before


def test_an_append_notices_that_a_quiet_partition_was_rolled_back(redis_settings):
    writer = Writer(redis_settings())
    writer.counted[1] = 7
    with pytest.raises(Unavailable, match="not at the offsets"):
        writer.write(doc("a", "fog"))


def test_damage_is_named(redis_settings, redis_server):
    writer, keys = Writer(redis_settings()), keys_of(redis_settings().corpus)
    writer.write(doc("a", "fog"))
    with redis_server.client() as client:
        client.hdel(keys.df, "fog")
        [(token, entry)] = client.hgetall(keys.entries).items()
        client.hset(keys.entries, token, entry[:-1] + bytes([entry[-1] ^ 1]))
    with pytest.raises(SetupError, match="something else has changed"):
        writer.write(doc("b", "dam"))
    with pytest.raises(SetupError, match="missing or damaged"):
        replayed(redis_settings())


def test_the_largest_document_is_counted_and_replaced(redis_settings):
    writer = Writer(redis_settings())
    for letter in "xy":
        words = [f"{letter}{n}" for n in range(100_000)]
        writer.write(doc("a", " ".join(words)))
        assert counts(redis_settings()) == (1, dict.fromkeys(words, 1))
