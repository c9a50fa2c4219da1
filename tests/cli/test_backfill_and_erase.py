"""The commands that load history, and that delete many documents at once."""

import tracemalloc

import pytest

from streamtfidf import Client
from streamtfidf.cli import backfill
from tests.cli.driving import call, lines
from tests.records.test_feeds import JIRA, MOVED_JIRA
from tests.worker.driving import Running, doc, events, outline, read, send


@pytest.fixture
def start():
    started = []
    yield lambda settings: started.append(Running(settings)) or started[-1]
    for running in started:
        running.stop()


def live(settings):
    with Client(settings.redis_url, settings.corpus) as client:
        return [(each.scope, each.id, each.text) for each in client.live().documents()]


def test_history_is_loaded_oldest_first_beside_live_documents_and_without_events(settings, start):
    settings = settings()
    send(settings, doc("edited", "the live version"))
    worker = start(settings).drained()
    history = [doc(f"day{day}", f"ferry storm{day}", timestamp=f"2001-01-{day:02}") for day in (9, 3, 27, 1, 14, 20)]
    history += [doc("undated", "quay"), doc("edited", "an old version", timestamp="2001-01-02")]
    history += [doc("day3", "the lift is stuck", timestamp="2001-01-03"), {"id": "day20", "deleted": True}]
    ran = call("backfill", settings=settings, stdin=lines(*history))
    assert (ran.status, ran.out) == (0, f"Sent 7 records to {settings.input_topic}\n")
    worker.drained()
    assert [id for _, id, _ in live(settings)] == ["edited", "day1", "day3", "day9", "day14", "day27", "undated"]
    assert live(settings)[0][2] == "the live version"

    send(settings, doc("new", "the lift is stuck"))
    worker.drained()
    assert outline(settings) == ["vector edited", "vector new", "duplicate new"]
    assert events(settings)[-1]["duplicate_of"] == "day3"


def test_a_delete_in_the_history_needs_a_scope_only_if_several_have_the_id(settings, start):
    settings = settings(scope="tenant")
    history = [doc(id, "lift", tenant=tenant) for tenant, id in ("a1", "a2", "b2", "a3", "b3")]
    history += [{"id": "1", "deleted": True}, {"id": "2", "deleted": True}, {"id": "3", "tenant": "b", "deleted": True}]
    ran = call("backfill", settings=settings, stdin=lines(*history))
    assert ran.status == 1 and ":7: " in ran.err
    start(settings).drained()
    assert [scope + id for scope, id, _ in live(settings)] == ["a2", "b2", "a3"]


@pytest.mark.parametrize("later", [[], [{"issue": MOVED_JIRA["issue"]}]])
def test_an_issue_that_moved_in_the_history_is_loaded_once_and_in_silence(later, settings, start):
    settings = settings(feed="jira")
    assert call("backfill", settings=settings, stdin=lines(JIRA, MOVED_JIRA, *later)).status == 0
    worker = start(settings).drained()
    assert [id for _, id, _ in live(settings)] == ["LIFT-1"]
    send(settings, (b"LIFT-1", None, []))
    worker.drained()
    assert outline(settings) == ["deleted LIFT-1"] and live(settings) == []


def test_sorting_holds_no_records_in_memory(unique_settings, tmp_path, monkeypatch):
    path, days = tmp_path / "history.jsonl", [(day * 7919) % 4000 for day in range(4000)]
    path.write_bytes(lines(*(doc(str(day), "x" * 10_000, timestamp=10**9 + day) for day in days)))
    seen = []

    def send_documents(settings, reading, messages):
        seen.extend(int(key) for _, key, _, _ in messages)
        return 0

    monkeypatch.setattr(backfill, "send_documents", send_documents)
    tracemalloc.start()
    status = call("backfill", path, settings=unique_settings()).status
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, seen) == (0, sorted(days))
    assert peak < path.stat().st_size / 3


def test_erase_lists_asks_and_then_deletes_whatever_the_documents_keys_were(settings, start):
    settings = settings(scope="tenant", keep="customer", id_field="ticket")
    tickets = [("acme", "1", "ann"), ("acme", "2", "bob"), ("acme", "3", "ann"), ("zeta", "1", "ann")]
    values = [{"tenant": t, "ticket": id, "customer": c, "title": f"Lift\x1b {id}", "text": c} for t, id, c in tickets]
    send(settings, *((value["tenant"].encode(), lines(value), []) for value in values))
    worker = start(settings).drained()
    words = ("--scope", "acme", "--where", "customer=ann")

    declined = call("erase", *words, settings=settings, stdin=b"n\n")
    assert (declined.status, declined.out) == (1, "acme\t1\tLift\\x1b 1\nacme\t3\tLift\\x1b 3\n")
    assert "2 documents" in declined.err and len(read(settings, settings.input_topic)) == 4
    for nothing in ([], ["--scope", ""]):
        assert "--scope, --where or both" in call("erase", *nothing, "--yes", settings=settings).err
    assert "pass --input-topic" in call("erase", *words, "--yes", "--input-topic", "other", settings=settings).err

    assert call("erase", *words, settings=settings, stdin=b"y\n").status == 0
    worker.drained()
    assert sorted(live(settings)) == [("acme", "2", "bob"), ("zeta", "1", "ann")]
    deleted = [(event["scope"], event["id"]) for event in events(settings) if event["type"] == "deleted"]
    assert sorted(deleted) == [("acme", "1"), ("acme", "3")]
    assert "nothing to erase" in call("erase", *words, settings=settings).err

    send(settings, (b"acme", None, [("streamtfidf.erase", b"[7]")]))
    worker.drained()
    assert [dict(letter.headers)["streamtfidf.reason"] for letter in read(settings, settings.dlq_topic)] == [b"bad_id"]
