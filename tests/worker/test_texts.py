"""Stored texts, and history that arrives without events."""

import json

from streamtfidf import Client
from streamtfidf.broker.interface import BACKFILL_HEADER
from streamtfidf.corpus.engine import Engine
from streamtfidf.state.layout import keys_of
from tests.state.writing import Writer
from tests.worker.driving import counts, doc, events, outline, read, send, stored


def change(title, body, *headers):
    return (
        b"1",
        json.dumps({"op": "u", "source": {}, "after": {"id": 1, "title": title, "body": body}}).encode(),
        [*headers],
    )


def test_a_title_edit_that_leaves_out_the_body_keeps_the_stored_one(settings, start):
    settings = settings(feed="debezium")
    send(settings, change("Printer", "jams daily"))
    start(settings).drained().stop()
    send(settings, change("Copier", "__debezium_unavailable_value"))
    start(settings).drained()
    assert counts(settings) == (1, {"copier": 1, "jams": 1, "daily": 1}) and len(events(settings)) == 2
    with Client(settings.redis_url, settings.corpus) as client:
        assert client.live().document("1").text == "jams daily"


def test_a_title_edit_keeps_the_body_of_history_in_its_own_batch(settings, start):
    settings = settings(feed="debezium")
    history = change("Printer", "jams daily", (BACKFILL_HEADER, b"1"))
    send(settings, history, change("Copier", "__debezium_unavailable_value"))
    start(settings).drained()
    assert counts(settings) == (1, {"copier": 1, "jams": 1, "daily": 1})


def test_a_corpus_without_texts_stores_none_until_it_is_told_to(redis_settings):
    for id, told in (("a", "none"), ("b", ""), ("c", "all")):
        Writer(redis_settings(store_text=told)).write(doc(id, f"{id.upper()} Text"))
    assert [trace in stored(redis_settings()) for trace in (b"A Text", b"B Text", b"C Text")] == [False, False, True]
    with Client(redis_settings().redis_url, redis_settings().corpus) as client:
        assert [each.text for each in client.live()] == [None, None, "C Text"]


def test_texts_come_back_over_many_frames_and_removed_ones_leave(redis_settings, monkeypatch):
    monkeypatch.setattr("streamtfidf.state.texts.FRAME_BYTES", 50)
    monkeypatch.setattr("streamtfidf.state.journal.TEXT_PAGE_BYTES", 100)
    monkeypatch.setattr("streamtfidf.state.compaction.TEXT_BYTES", 120)
    writer = Writer(redis_settings())
    writer.write(*(doc(f"d{n}", f"The Text {n}.") for n in range(1, 100)))
    writer.write(*({"id": f"d{n}", "deleted": True} for n in range(1, 100) if n % 7 == 0 or 30 < n < 60))
    for _ in range(3):
        writer.compact(100)
    live, seqs = writer.replica.engine.live_seqs().tolist(), [*range(120, 0, -1), 1]
    assert writer.replica.texts(seqs) == [("", f"The Text {n}.") if n in live else None for n in seqs]


def test_a_replica_never_gets_the_texts_of_another_journal(redis_settings, redis_server):
    first = Writer(redis_settings())
    first.write(doc("a", "one tenant's"))
    with redis_server.client() as client:
        client.delete(*keys_of(redis_settings().corpus))
    Writer(redis_settings()).write(doc("b", "another's"))
    assert first.replica.texts([1]) == [None]


def test_backfilled_records_are_counted_without_events_or_searches(settings, start, monkeypatch):
    def old(value):
        return None, value if isinstance(value, bytes) else json.dumps(value).encode(), [(BACKFILL_HEADER, b"")]

    settings = settings(partitions=1)
    send(settings, old(doc("a", "levee holds")), old(b"{"), old(doc("b", "dam")))
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "answer", None)
        worker = start(settings).drained()
    send(settings, doc("c", "levee holds"), old(doc("c", "an older version")), old(doc("d", "dam")))
    worker.drained()
    assert outline(settings) == ["vector c", "duplicate c"] and len(read(settings, settings.dlq_topic)) == 1
    assert counts(settings) == (4, {"levee": 2, "holds": 2, "dam": 2})
