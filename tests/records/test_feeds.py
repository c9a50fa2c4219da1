import json

import pytest

from streamtfidf import Corpus
from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import DELETE, KEEP_TEXT, TOMBSTONE, Document
from streamtfidf.settings import Settings

ISO, MS = "2026-05-20T14:20:00Z", 1_779_286_800_000
TITLE, TEXT = "Lift stuck", "Doors stay shut"
ROW = {"id": 7, "title": TITLE, "body": TEXT}
UNAVAILABLE = "__debezium_unavailable_value"
JIRA = {
    "id": "10002",
    "key": "OPS-7",
    "fields": {"summary": TITLE, "description": TEXT, "created": "2026-05-20T14:20:00.000+0000"},
}
GITHUB = {"issue": ROW | {"number": 1, "url": "u", "created_at": ISO}, "sender": {"id": 1}}
ZENDESK = {"url": "u", "id": 2**63 - 1, "subject": TITLE, "description": TEXT, "created_at": ISO}
ZENDESK_EVENT = {
    "id": "event-1",
    "subject": "zen:ticket:7",
    "type": "zen:event-type:ticket.created",
    "time": ISO,
    "detail": {"id": "7", "subject": TITLE, "description": TEXT},
}


def decode(feed, record, key=None, **settings):
    value, key = (None if part is None else json.dumps(part).encode() for part in (record, key))
    return Decoder(Settings(feed=feed, **settings)).decode(value, key, "here")


def wrapped(payload):
    return {"schema": {"type": "struct"}, "payload": payload}


def change(op, before=None, after=None):
    return {"before": before, "after": after, "source": {"db": "shop"}, "op": op, "ts_ms": MS}


@pytest.mark.parametrize(
    ("feed", "record", "id"),
    [
        ("connect", wrapped(ROW | {"created_at": MS}), "7"),
        *[("debezium", change(op, after=ROW), "7") for op in "rcu"],
        ("debezium", wrapped(change("c", after=ROW | {"created_at": MS * 1000}) | {"ts_ms": 5}), "7"),
        ("debezium", ROW | {"created_at": MS, "__deleted": "false"}, "7"),
        ("zendesk", ZENDESK, "9223372036854775807"),
        ("zendesk", {"ticket": ZENDESK}, "9223372036854775807"),
        ("zendesk-event", ZENDESK_EVENT, "7"),
        ("zendesk-event", ZENDESK_EVENT | {"time": 5, "detail": ZENDESK | {"id": 7}}, "7"),
        ("debezium", change("c", after=json.dumps({"_id": {"$oid": "5f"}, "title": TITLE, "body": TEXT})), "5f"),
        ("jira", JIRA, "OPS-7"),
        ("jira", {"timestamp": 5, "webhookEvent": "jira:issue_updated", "issue": JIRA}, "OPS-7"),
        *[("github", GITHUB | {"action": action}, "7") for action in ("opened", "labeled", "edited")],
        ("github", GITHUB["issue"] | {"comments": 2}, "7"),
        (
            "rss",
            wrapped({"feed": {"title": "F"}, "id": "http://a", "title": TITLE, "content": TEXT, "date": ISO}),
            "http://a",
        ),
        ("rss", {"link": "l", "title": TITLE, "description": TEXT, "pubDate": "Wed, 20 May 2026 14:20:00 +0000"}, "l"),
    ],
)
def test_documents(feed, record, id):
    assert decode(feed, record) == Document(id, TITLE, TEXT, MS)


@pytest.mark.parametrize(
    ("feed", "record", "key", "id"),
    [
        ("connect", None, wrapped(7), "7"),
        ("connect", {"schema": None, "payload": None}, wrapped({"id": 7}), "7"),
        ("debezium", change("d", before={"id": 7, "title": None}), None, "7"),
        ("debezium", None, wrapped({"id": 7}), "7"),
        ("debezium", ROW | {"__deleted": "true"}, None, "7"),
        ("zendesk", ZENDESK | {"id": 7, "status": "deleted"}, None, "7"),
        ("zendesk-event", ZENDESK_EVENT | {"type": "zen:event-type:ticket.soft_deleted"}, None, "7"),
        ("jira", {"webhookEvent": "jira:issue_deleted", "issue": JIRA}, None, "OPS-7"),
        ("github", GITHUB | {"action": "deleted"}, None, "7"),
    ],
)
def test_deletes(feed, record, key, id):
    expected = Document(id, action=TOMBSTONE, key=id) if key else Document(id, action=DELETE)
    assert decode(feed, record, key) == expected


@pytest.mark.parametrize(
    ("feed", "record"),
    [
        ("debezium", change("t")),
        ("zendesk-event", ZENDESK_EVENT | {"type": "zen:event-type:user.deleted"}),
        ("jira", {"webhookEvent": "comment_deleted", "issue": {"key": "OPS-7", "fields": {"summary": TITLE}}}),
        ("github", GITHUB | {"action": "deleted", "comment": {"id": 9}}),
        ("github", {"action": "deleted", "label": {"id": 7}}),
        ("newsapi", {"url": "https://removed.example", "title": "[Removed]", "content": "[Removed]"}),
    ],
)
def test_records_that_are_not_documents(feed, record):
    assert decode(feed, record) is None


@pytest.mark.parametrize(
    ("feed", "record"),
    [
        ("connect", wrapped(ROW)),
        ("debezium", change("c", after=ROW)),
        ("debezium", wrapped(change("d", before=ROW))),
        ("zendesk", {"ticket": ZENDESK}),
        ("jira", JIRA),
        ("github", GITHUB),
    ],
)
def test_without_its_preset_an_envelope_is_refused_with_the_cure(feed, record):
    with pytest.raises(BadRecord, match=f"it has: {', '.join(record)}; try --feed {feed}$"):
        decode("", record)


def test_without_its_preset_a_zendesk_event_is_refused_with_the_cure():
    with pytest.raises(BadRecord, match="pass --feed zendesk-event"):
        decode("", ZENDESK_EVENT)


def test_a_debezium_date_counts_days():
    assert decode("debezium", change("c", after=ROW | {"created": 20_593})).timestamp == 20_593 * 86_400_000


@pytest.mark.parametrize(
    ("key", "id"),
    [
        *[({"no": 3}, "3"), ({"tenant": "a", "id": 7}, "a:7")],
        *[({"ID": {"scale": 0, "value": "A+g="}}, "1000"), ({"ID": {"scale": 2, "value": "Arw="}}, "7")],
        *[({"id": '{"$oid": "5f"}'}, "5f"), ({"id": '"a"'}, "a"), ({"id": '{"$numberLong": "9"}'}, "9")],
    ],
)
def test_debezium_rows_and_tombstones_go_by_the_primary_key(key, id):
    assert decode("debezium", change("c", after=ROW), key).id == decode("debezium", None, key).id == id


def test_debezium_paths_start_at_the_row_or_the_envelope():
    record = change("c", after={"no": 3, "notes": TEXT})
    document = decode("debezium", record, {"x": 1}, id_field="after.no", text_field="notes", scope="source.db")
    assert document == Document("3", "", TEXT, MS, "shop", key="1")


def test_debezium_unavailable_text_never_replaces_the_text():
    after = ROW | {"body": UNAVAILABLE}
    for before in (None, {"id": 7, "body": ""}, after):
        assert decode("debezium", change("u", before, after)) == Document("7", TITLE, "", MS, action=KEEP_TEXT)
    assert decode("debezium", change("u", ROW, after)) == Document("7", TITLE, TEXT, MS)
    assert decode("", after).action == KEEP_TEXT
    assert decode("", ROW | {"body": f"I see {UNAVAILABLE}"}).text == f"I see {UNAVAILABLE}"
    with pytest.raises(BadRecord) as caught:
        decode("debezium", change("u", None, after | {"notes": "new"}), text_field="body,notes")
    assert caught.value.reason == "text_unavailable"


def test_a_debezium_title_edit_keeps_the_stored_body():
    corpus = Corpus(feed="debezium")
    corpus.add_many([change("c", after=ROW), change("u", after=ROW | {"title": "Lift mended", "body": UNAVAILABLE})])
    assert (corpus.document(7).title, corpus.document(7).text) == ("Lift mended", TEXT)


MOVED_JIRA = {"issue": JIRA | {"key": "LIFT-1"}, "changelog": {"items": [{"field": "Key", "fromString": "OPS-7"}]}}
TRANSFERRED = GITHUB | {"action": "transferred", "changes": {"new_issue": ROW | {"id": 8}}}
OPENED = {"action": "opened", "issue": ROW | {"id": 8}, "changes": {"old_issue": ROW}}


@pytest.mark.parametrize(
    ("feed", "events", "id"),
    [
        ("jira", [JIRA, MOVED_JIRA, MOVED_JIRA], "LIFT-1"),
        ("github", [GITHUB, TRANSFERRED, OPENED], "8"),
        ("github", [GITHUB, OPENED, TRANSFERRED], "8"),
    ],
)
def test_a_moved_issue_replaces_itself_and_raises_no_alert(feed, events, id):
    corpus = Corpus(feed=feed)
    assert not corpus.add_many(events).duplicates
    assert [document.id for document in corpus] == [id] and corpus.search("lift")[0].id == id


def test_a_jira_description_tree_gives_its_words():
    def paragraph(*content):
        return {"type": "paragraph", "content": list(content)}

    def text(words, **more):
        return {"type": "text", "text": words, **more}

    first = paragraph(text("Do"), text("ors", marks=[{"type": "strong"}]), {"type": "hardBreak"}, text("stay"))
    second = paragraph(text("shut"), {"type": "mention", "attrs": {"id": "x1", "text": "@desk"}})
    tree = {"type": "doc", "version": 1, "content": [first, second]}
    assert decode("jira", {"key": "A-1", "fields": {"description": tree}}).text == "Doors\nstay\nshut\n@desk"


def test_optional_text():
    assert decode("github", {"action": "opened", "issue": ROW | {"body": None}}) == Document("7", TITLE)
    assert decode("rss", {"id": "a", "title": TITLE}) == Document("a", TITLE)


def test_newsapi_joins_its_texts_without_the_truncation_mark():
    article = {"source": {"id": "outlet"}, "url": "u", "title": "Mill", "publishedAt": ISO}
    article |= {"description": "Jobs return", "content": "Mill reopens… [+812 chars]"}
    assert decode("newsapi", article) == Document("u", "Mill", "Jobs return\nMill reopens", MS)
