"""Which document a record means, from the input topic through to subscribers."""

import json

import pytest

from streamtfidf import Subscriber
from tests.records.test_registry import BY_ID, registry  # noqa: F401
from tests.worker.driving import counts, doc, events, read, send


def keyed(key, **fields):
    return key, json.dumps(fields).encode() if fields else None, []


def test_tenants_keys_deletes_and_a_stray_record_lose_no_document(settings, start, registry):  # noqa: F811
    url = f"http://127.0.0.1:{registry.server_port}"
    settings = settings(partitions=1, scope="tenant", window=3, schema_registry_url=url)
    tickets = [("7", 1, "expired"), ("7", 7, "lift"), ("7", 8, "ramp"), ("9", 7, "door")]
    send(
        settings,
        *(keyed(tenant.encode(), ticket_id=id, tenant=tenant, text=text) for tenant, id, text in tickets),
        keyed(None, ticket_id=7, deleted=True),  # Two tenants have this id.
        keyed(b"7"),  # This is the tombstone of a tenant.
        keyed(b"8"),  # Ticket 8 arrived under another key.
        (None, BY_ID + b"\x02stray", []),  # The registry has no such schema.
        keyed(None, ticket_id=1, tenant="7", deleted=True),
        keyed(None, ticket_id=7, tenant="9", deleted=True),
    )
    start(settings).drained()
    assert counts(settings) == (2, {"lift": 1, "ramp": 1})
    deletes = [(e["scope"], e["id"], e.get("was_live", True)) for e in events(settings) if e["type"] == "deleted"]
    assert deletes == [("7", "1", False), ("9", "7", True)]
    keys = [json.loads(record.key) for record in read(settings, settings.output_topic)]
    assert keys[:4] == [{"scope": tenant, "id": str(id)} for tenant, id, _ in tickets]
    letters = [dict(letter.headers) for letter in read(settings, settings.dlq_topic)]
    assert [int(letter["streamtfidf.offset"]) for letter in letters] == [4, 5, 6, 7]


@pytest.mark.parametrize(("ids", "without_scope"), [("scoped", "b"), ("global", "a")])
def test_a_subscriber_needs_no_scope_to_follow_global_ids(ids, without_scope, settings, start):
    settings = settings(partitions=1, scope="tenant", ids=ids)
    send(settings, doc("a", "lift stuck", tenant="acme"), doc("b", "lift stuck", tenant="acme"))
    start(settings).drained()
    with Subscriber(follow=False, **settings.group("kafka")) as subscriber:
        assert len(list(subscriber)) == 3
        assert (subscriber.original("b", "acme"), subscriber.original("b")) == ("a", without_scope)
