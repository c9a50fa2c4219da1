"""What a Kafka key may and may not say about a record."""

import json

import pytest

from streamtfidf.cli.feed import message_of
from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import DELETE, TOMBSTONE, Document, kafka_key
from streamtfidf.records.items import Item
from streamtfidf.settings import Settings


def decode(record, key, **settings):
    return Decoder(Settings(**settings)).decode(record and json.dumps(record).encode(), key, "here")


@pytest.mark.parametrize("feed", ["", "debezium"])
@pytest.mark.parametrize(("scope", "id"), [("acme", "7"), ("café", 'a"b\\')])
def test_the_key_that_feed_writes_names_a_scope_and_an_id(feed, scope, id):
    key = kafka_key(id, scope)
    assert decode(None, key, scope="org", feed=feed) == Document(id, scope=scope, action=TOMBSTONE, key=id)
    assert decode({"text": "x"}, key, scope="org", feed=feed) == Document(id, "", "x", scope=scope, key=id)


@pytest.mark.parametrize(("ids", "key"), [({}, b'{"scope":"acme","id":"7"}'), ({"ids": "global"}, b"7")])
def test_feed_keys_a_record_by_what_identifies_it(ids, key):
    item = Item("a.jsonl", 1, Document("7", scope="acme"), record=b"{}")
    assert message_of(Settings(scope="org", **ids), item)[1] == key


def test_a_delete_takes_its_scope_from_the_record_or_from_a_struct_key():
    delete = {"id": 7, "deleted": True}
    assert decode(delete | {"org": "acme"}, None, scope="org") == Document("7", scope="acme", action=DELETE)
    assert decode(delete, b'{"org":"acme","id":7}', scope="org").scope == "acme"
    assert decode(None, b'{"org_id":5,"id":7}', scope="org.id") == Document("7", scope="5", action=TOMBSTONE, key="7")
    assert decode(None, b'{"org":"acme","id":7}').scope == decode(delete, b"7", scope="org").scope == ""


@pytest.mark.parametrize("name", ["ticket_id", "issueId", "Bug ID", "number"])
def test_a_key_does_not_stand_in_for_an_id_that_the_record_has(name):
    assert decode({name: 7, "customer_id": 3, "text": "x"}, b"acme") == Document("7", "", "x", key="acme")


def test_a_key_that_qualifies_a_likely_id_is_the_id():
    assert decode({"number": 7, "text": "x"}, b"acme/shop#7").id == "acme/shop#7"
    assert decode({"id": 7, "text": "x"}, b"acme/shop#7").id == "7"


def test_a_key_that_differs_from_what_may_be_the_id_is_refused_with_both_cures():
    record = {"claim_id": 7, "customer_id": 3, "text": "x"}
    with pytest.raises(BadRecord, match=r"--id-field claim_id, or --id-field kafka_key$"):
        decode(record, b"3")
    assert decode(record, b"3", id_field="claim_id").id == decode(record, b"7").id == "7"
    assert decode(record, b"3", id_field="kafka_key").id == "3"
    assert decode(record, b"/data/claims.csv:2").id == "/data/claims.csv:2"
    assert decode({"customer_id": 3, "text": "x"}, b"k").id == "k"


def test_a_key_that_holds_only_the_scope_is_no_id():
    record = {"op": "c", "after": {"id": 7, "org": "acme", "text": "x"}}
    assert decode(record, b'{"org":"acme"}', feed="debezium", scope="org").id == "7"
    with pytest.raises(BadRecord, match="no key that names a document"):
        decode(None, b'{"org":"acme"}', scope="org")


@pytest.mark.parametrize("key", [b"\xff" * 16, b"\0\0\0\0\x01avro", b'{"id":[]}', b"k" * 5000])
def test_an_unreadable_key_refuses_only_a_record_that_needs_it(key):
    document = decode({"id": 7, "text": "x"}, key)
    assert document.id == "7" and document.key not in ("", "7")
    with pytest.raises(BadRecord):
        decode({"text": "x"}, key)
