"""`feed`, `tail`, and `preview` of a topic."""

import json
import shlex

import pytest

from servers import free_port
from streamtfidf.broker.group import group_lag
from tests.cli.driving import call, lines
from tests.cli.stories import ENGINE, STORIES, counted, work
from tests.worker.driving import events, read


def test_feed_keys_records_by_id_and_reports_those_it_cannot_send(kafka_settings):
    settings = kafka_settings(partitions=1, kafka_option=f"max_request_size={2**20}")
    records = [{"id": 7, "text": "fog", "more": 1}, {"id": "x"}, {"id": "big", "text": "a" * 2**21}, STORIES[-1]]
    ran = call("feed", settings=settings, stdin=lines(*records))
    assert (ran.status, ran.out) == (1, f"Sent 2 records to {settings.input_topic}\n")
    assert "<stdin>:2: " in ran.err and "id big: the record is over the limit" in ran.err and "`run`" not in ran.err
    sent = [(record.key, json.loads(record.value)) for record in read(settings, settings.input_topic)]
    assert sent == [(b"7", records[0]), (b"d", records[3])]


def test_a_worker_reads_a_fed_table_as_scan_does(settings, tmp_path):
    settings = settings(partitions=1, format="csv", id_field="sku", text_field="story")
    (table := tmp_path / "export").write_text("sku;story;date\n1.0;fog at sea;2026-01-02\n2;fog at sea;2026-01-03\n")
    assert call("feed", table, settings=settings).status == 0
    work(settings)
    assert events(settings) == call("scan", table, settings=settings).json != []


@pytest.mark.parametrize(
    ("options", "content"),
    [
        (["--id-field", "sku", "--text-field", "the story,note"], lines({"sku": 1, "url": "/", "the story": "fog"})),
        (["--format", "text"], b"fog\n"),
        (["--feed", "github"], lines({"issue": {"id": 1, "title": "", "body": "fog"}})),
    ],
)
def test_feed_names_the_options_that_read_what_it_sent(kafka_settings, options, content):
    settings = kafka_settings(partitions=1)
    advice = call("feed", *options, settings=settings, stdin=content).err
    assert shlex.split(advice.partition("`run` needs the same options to read them:")[2]) == options
    [record] = call("preview", *options, settings=settings).json
    assert (record["source"], record["terms"]) == (f"{settings.input_topic}:0:0", {"fog": 1})


def test_preview_consumes_nothing(kafka_settings):
    settings = kafka_settings(partitions=1)
    call("feed", settings=settings, stdin=lines(*STORIES))
    for _ in range(2):
        assert [record["id"] for record in call("preview", "-n", 2, settings=settings).json] == ["a", "b"]
    assert group_lag(settings)[0].lag == len(STORIES)


def test_tail_prints_the_events_of_both_topics(kafka_server, redis_server):
    settings = counted(kafka_server, redis_server)
    scanned = call("scan", *(f"--{name}={value}" for name, value in ENGINE.items()), stdin=lines(*STORIES)).json
    tailed = call("tail", "--no-follow", settings=settings).json
    assert sorted((e["type"], e["id"]) for e in tailed) == sorted((e["type"], e["id"]) for e in scanned)
    alerts = call("tail", "--no-follow", "--alerts", settings=settings).json
    assert [(event["id"], event["duplicate_of"]) for event in alerts] == [("b", "a")]
    assert call("tail", "--no-follow", "--from-end", settings=settings) == (0, "", "")
    shown = call("tail", "--no-follow", settings=settings, terminal=True).out.splitlines()
    assert {"b  Ferries halted", "d  withdrawn", "d  (deleted)"} <= set(shown)


@pytest.mark.parametrize("words", [["tail", "--no-follow"], ["preview"]])
def test_a_missing_topic_is_named(kafka_settings, words):
    ran = call(*words, settings=kafka_settings())
    assert ran.status == 1 and "there is no such topic" in ran.err and kafka_settings().corpus in ran.err


def test_an_unreachable_redis_gets_one_line_without_the_password():
    address = f"127.0.0.1:{free_port()}"
    ran = call("weights", "fog", "--redis-url", f"redis://:opensesame@{address}")
    assert (ran.status, ran.err.count("\n")) == (1, 1) and address in ran.err and "opensesame" not in ran.err
