"""Which document a record means: scopes, Kafka keys, and deletes."""

import json

import pytest

from streamtfidf.corpus.engine import Encoder, Engine
from streamtfidf.records.document import BACKFILL, DELETE, TOMBSTONE, Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import refusal


def put(id, scope="", key="", text="printer is offline"):
    return Document(id, "", text, scope=scope, key=key)


def delete(id, scope=""):
    return Document(id, scope=scope, action=DELETE)


def tombstone(key, scope=""):
    return Document(key, scope=scope, action=TOMBSTONE, key=key)


@pytest.fixture(params=["one batch", "one at a time", "reclaiming"])
def run(request):
    """Gives the live (scope, id) pairs, the events of deletes, and the reasons for refusals."""

    def run(*documents, **given):
        settings = Settings(**given)
        engine, encoder, events, reasons = Engine(settings), Encoder(settings), [], []
        for part in [documents] if request.param == "one batch" else [[document] for document in documents]:
            answers = engine.process(Analyzer(settings).analyze(part), 0)
            events += map(json.loads, encoder.encode(answers).data.splitlines())
            reasons += [refusal(fault).reason for fault in answers.batch.rows["fault"] if fault]
            if request.param == "reclaiming":
                engine.reclaim()
        live = [(document.scope, document.id) for document in engine.documents_after(0, 100, None, None)]
        deleted = [(e.get("scope"), e["id"], e.get("was_live", True)) for e in events if e["type"] == "deleted"]
        return live, deleted, reasons

    return run


def test_scopes_do_not_share_ids(run):
    tickets = put("1", "acme"), put("1", "globex"), put("2", "acme")
    assert run(*tickets)[0] == [("acme", "1"), ("globex", "1"), ("acme", "2")]
    assert run(*tickets, delete("1", "globex"), delete("2", "globex")) == (
        [("acme", "1"), ("acme", "2")],
        [("globex", "1", True), ("globex", "2", False)],
        [],
    )


def test_a_scope_and_an_id_are_never_run_together(run):
    assert len(run(put("bc", "a"), put("c", "ab"), put("abc"))[0]) == 3


def test_a_delete_without_a_scope_needs_to_mean_one_document(run):
    tickets = put("1", "acme"), put("1", "globex"), put("2", "acme")
    assert run(*tickets, delete("1"), tombstone("1"), delete("2")) == (
        [("acme", "1"), ("globex", "1")],
        [("acme", "2", True)],
        ["ambiguous_delete"] * 2,
    )
    assert run(*tickets, tombstone("1", "acme"), delete("1"))[1] == [("acme", "1", True), ("globex", "1", True)]


def test_with_global_ids_a_document_moves_between_scopes(run):
    assert run(put("1", "acme"), put("1", "globex"), ids="global")[0] == [("globex", "1")]
    assert run(put("1", "acme"), put("1", "globex"), delete("1", "acme"), ids="global") == (
        [],
        [("globex", "1", True)],
        [],
    )


def test_a_tombstone_for_a_customer_spares_the_ticket_of_that_number(run):
    tickets = put("7", key="3"), put("8", key="3")
    assert run(*tickets, tombstone("7"), tombstone("3")) == ([(None, "7"), (None, "8")], [], ["ambiguous_delete"] * 2)


def test_a_tombstone_removes_what_arrived_under_its_key_or_under_none(run):
    tickets = put("1", key="1"), put("2"), put("3", key="row-3")
    assert run(*tickets, tombstone("1"), tombstone("2"), tombstone("row-3")) == (
        [],
        [(None, id, True) for id in "123"],
        [],
    )


def test_a_delete_of_an_expired_document_is_passed_on_and_pushes_nothing_out(run):
    assert run(put("1"), put("2"), delete("1"), tombstone("9"), window=1) == (
        [(None, "2")],
        [(None, "1", False), (None, "9", False)],
        [],
    )


def test_a_backfill_never_replaces_a_live_document(run):
    history = [Document(id, "", "as it was then", action=BACKFILL) for id in "12"]
    assert run(put("1"), put("3"), *history)[0] == [(None, "1"), (None, "3"), (None, "2")]


def test_a_backfill_supplies_a_text_that_was_not_stored():
    engine = Engine(Settings(), holds_texts=True)
    engine.process(Analyzer(Settings(store_text="none")).analyze([put("1"), put("2")]), 0)
    history = [Document("1", "", "printer is offline", action=BACKFILL), Document("2", "", "old", action=BACKFILL)]
    engine.process(Analyzer(Settings()).analyze(history), 0)
    assert engine.texts([engine.document(id, None).seq for id in "12"]) == [("", "printer is offline"), None]


def test_a_plan_leaves_no_trace():
    engine, analyze = Engine(Settings(window=2)), Analyzer(Settings()).analyze
    engine.process(analyze([put("1", "a"), put("2", "a")]), 0)
    before = engine.documents_after(0, 10, None, None)
    engine.plan(analyze([delete("1"), put("1", "b"), put("2", "a", text="new"), put("3", "a"), delete("3")]), 0, 100)
    assert engine.documents_after(0, 10, None, None) == before == [engine.document(id, None) for id in "12"]
    assert not engine.has("3", None)


@pytest.mark.parametrize(("ids", "key"), [("scoped", b'{"scope":"acme","id":"7"}'), ("global", b"7")])
def test_events_are_keyed_by_the_whole_identity(ids, key):
    settings = Settings(ids=ids)
    answers = Engine(settings).process(Analyzer(settings).analyze([put("7", "acme"), delete("7")]), 0)
    assert Encoder(settings).keys(answers.batch) == [key, key]
