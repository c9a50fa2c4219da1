import json

import pytest

from servers import RedisServer, free_port
from servers.service import command
from streamtfidf.cli.doctor.kafka_checks import KafkaChecks
from streamtfidf.cli.doctor.memory import Held, check_memory
from streamtfidf.cli.doctor.redis_checks import check_server
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from tests.operations.material import json_lines


def examine(settings):
    """The exit status, and what is not well, by check."""
    done = command({"window": 1000, **settings}, "doctor")
    return done.returncode, {f.pop("check"): f for f in json_lines(done.stdout) if f["status"] != "ok"}


def statuses(found):
    return {check: finding["status"] for check, finding in found.items()}


def test_a_sound_set_up_passes_and_nothing_is_changed(plain, kafka_server):
    kafka_server.create_topic(plain["input_topic"])
    kafka_server.create_topic(plain["output_topic"])
    with RedisServer(append_only=True) as redis, redis.client() as client, kafka_server.admin() as admin:
        status, found = examine(plain | {"redis_url": redis.url})
        assert (status, statuses(found)) == (0, {"dead-letter topic": "warn"})
        assert (client.keys(), client.function_list()) == ([], [])
        assert plain["dlq_topic"] not in admin.list_topics()
        assert plain["corpus"] not in json.dumps(admin.list_groups())


def test_each_fault_is_named_with_its_cure(plain, kafka_server):
    kafka_server.create_topic(plain["input_topic"])
    kafka_server.create_topic(plain["output_topic"], configs={"cleanup.policy": "compact", "max.message.bytes": "9000"})
    kafka_server.create_topic(plain["dlq_topic"], configs={"cleanup.policy": "compact"})
    with RedisServer(config=["maxmemory 50mb", "maxmemory-policy allkeys-lru"]) as redis:
        status, found = examine(plain | {"redis_url": redis.url, "window": 200_000, "delivery": "at-least-once"})
    assert status == 1
    assert statuses(found) == {
        **dict.fromkeys(["output topic", "size limits", "transactions", "persistence"], "warn"),
        **dict.fromkeys(["dead-letter topic", "eviction", "redis memory"], "fail"),
    }
    assert all(finding["mend"] for finding in found.values())


def test_a_broker_that_skips_markers_is_sound_because_workers_supply_them(kafka_server, kafka_settings, monkeypatch):
    monkeypatch.setattr("streamtfidf.broker.markers.SKIPS_MARKERS_SINCE", (4, 0))
    kafka_server.create_topic(kafka_settings().output_topic)
    [finding] = [each for each in KafkaChecks(kafka_settings()).run() if each.check == "transactions"]
    assert finding.status == "ok"


def test_both_servers_are_reported_when_neither_answers():
    nowhere = f"127.0.0.1:{free_port()}"
    settings = {"bootstrap_server": nowhere, "redis_url": f"redis://:hunter2@{nowhere}"}
    status, found = examine(settings | {"kafka_option": "bootstrap_timeout_ms=300"})
    assert (status, statuses(found)) == (1, {"kafka": "fail", "redis": "fail"})
    assert nowhere in found["redis"]["detail"] and "hunter2" not in str(found)


@pytest.mark.parametrize(("name", "value", "status"), [("stem", "english", "fail"), ("threshold", 0.5, "warn")])
def test_settings_are_compared_with_the_stored_ones(name, value, status, plain):
    journal = Journal(Settings.of(plain | {"window": 1000}))
    journal.open()
    journal.connection.close()
    finding = examine(plain | {name: value})[1]["corpus"]
    assert finding["status"] == status and f"--{name}" in finding["detail"]


@pytest.mark.parametrize("info", [{"redis_version": "6.2.7"}, {"role": "slave"}, {"aof_last_write_status": "err"}])
def test_a_server_that_cannot_take_the_corpus_fails(info):
    assert sorted(f.status for f in check_server({"aof_enabled": 1} | info, "here")) == ["fail", "ok", "ok"]


@pytest.mark.parametrize(
    ("given", "documents", "held", "status", "words"),
    [
        ({}, 0, 0, "ok", "800 bytes a document (assumed)"),
        ({"store_text": "none"}, 0, 0, "ok", "450 bytes a document (assumed)"),
        ({}, 100, 1_000_000, "ok", "(assumed)"),
        ({}, 50_000, None, "ok", "(assumed)"),
        ({}, 50_000, 100_000_000, "fail", "2.0 GB, at 2,000 bytes a document (measured)"),
        ({"max_age": "1d"}, 50_000, 100_000_000, "warn", "(measured)"),
        ({"window": 0}, 0, 0, "warn", "nothing bounds"),
    ],
)
def test_memory_goes_by_the_corpus_once_it_is_large_enough(given, documents, held, status, words):
    info = {"maxmemory": 10**9, "used_memory": 10**6 + (held or 0)}
    finding = next(check_memory(Settings.of(given), info, documents, Held(held / 2, held / 2) if held else None))
    assert finding.status == status and words in finding.detail
