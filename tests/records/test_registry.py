import json
import time
from base64 import b64encode
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread
from uuid import UUID

import fastavro
import pytest

from streamtfidf.errors import BadRecord, SettingError, Unavailable
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import TOMBSTONE, Document
from streamtfidf.settings import Settings

GUID = UUID(int=2**127 + 5)
BY_ID, BY_GUID = b"\0\0\0\0\x01", b"\x01" + GUID.bytes


def record_schema(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


TICKET = record_schema(
    "T", id="long", body=["null", "string"], created={"type": "long", "logicalType": "timestamp-micros"}
)
ROW = {"id": 7, "body": "fog", "created": datetime(1970, 1, 2, tzinfo=UTC)}
DOCUMENT = Document("7", "", "fog", 86_400_000)


def avro(schema, value):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        status, body = self.server.answers.get(self.path, (404, {"error_code": 40403}))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class FakeRegistry(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.requests = {}, []
        url = f"http://me:p%40ss@127.0.0.1:{self.server_port}/"
        self.decode = Decoder(Settings(schema_registry_url=url)).decode

    def hold(self, schema, path="/schemas/ids/1", **more):
        self.answers[path] = (200, {"schema": json.dumps(schema), **more})


@pytest.fixture
def registry():
    with FakeRegistry() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("prefix", [BY_ID, BY_GUID])
@pytest.mark.parametrize("feed", ["", "schema-registry"])
def test_json_needs_no_registry(prefix, feed):
    assert Decoder(Settings(feed=feed)).decode(prefix + b'{"id":7,"text":"fog"}') == Document("7", "", "fog")


def test_avro_without_a_registry_names_the_option():
    with pytest.raises(BadRecord, match="--schema-registry-url"):
        Decoder(Settings()).decode(BY_ID + avro(TICKET, ROW))


@pytest.mark.parametrize(("prefix", "path"), [(BY_ID, "/schemas/ids/1"), (BY_GUID, f"/schemas/guids/{GUID}")])
def test_a_schema_is_fetched_once(registry, prefix, path):
    registry.hold(TICKET, path)
    assert [registry.decode(prefix + avro(TICKET, ROW)) for _ in range(3)] == [DOCUMENT] * 3
    assert registry.requests == [(path, "Basic " + b64encode(b"me:p@ss").decode())]


def test_references_are_followed(registry):
    part = record_schema("Part", text="string")
    registry.hold(part, "/subjects/a%2Fb/versions/2?deleted=true")
    registry.hold(record_schema("T", id="long", body="Part"), references=[{"subject": "a/b", "version": 2}])
    assert registry.decode(BY_ID + avro("long", 7) + avro("string", "fog")) == Document("7", "", "fog")


@pytest.mark.parametrize(("schema", "key"), [("long", 24), (record_schema("Key", id="long"), {"id": 24})])
def test_an_avro_key_deletes_its_id_even_if_it_looks_like_json(registry, schema, key):
    registry.hold(schema)
    assert avro(schema, key) == b"0"
    assert registry.decode(None, BY_ID + b"0") == Document("24", action=TOMBSTONE, key="24")


@pytest.mark.parametrize("answer", [(503, {}), (401, {"error_code": 401}), (404, "no route"), (200, "a login page")])
def test_an_outage_is_not_the_fault_of_the_record(registry, answer):
    registry.answers["/schemas/ids/1"] = answer
    with pytest.raises(Unavailable, match=r"at http://127\.0\.0\.1:\d+: "):
        registry.decode(BY_ID + avro(TICKET, ROW))
    registry.hold(TICKET)
    assert registry.decode(BY_ID + avro(TICKET, ROW)) == DOCUMENT


@pytest.mark.parametrize("answer", [(404, {"error_code": 404}), (404, "no route"), (400, {}), (403, {})])
def test_a_stray_record_is_refused_by_a_registry_that_works(registry, answer):
    registry.answers = {"/schemas/types": (200, ["AVRO"]), f"/schemas/guids/{GUID}": answer}
    with pytest.raises(BadRecord, match=f"HTTP {answer[0]}"):
        registry.decode(BY_GUID + b"\x02")


def test_a_negative_schema_id_is_refused_without_asking(registry):
    with pytest.raises(BadRecord, match="negative"):
        registry.decode(b"\0\xff\xff\xff\xff\x02")
    assert registry.requests == []


@pytest.mark.parametrize("code", [40401, 40402])
def test_a_reference_that_is_gone_refuses_the_record(registry, code):
    registry.hold(record_schema("T", body="Part"), references=[{"subject": "part", "version": 1}])
    registry.answers["/subjects/part/versions/1?deleted=true"] = (404, {"error_code": code})
    with pytest.raises(BadRecord, match="does not have subjects/part"):
        registry.decode(BY_ID + b"\0")


def test_an_unknown_id_is_remembered_for_a_while(registry, monkeypatch):
    for _ in range(3):
        with pytest.raises(BadRecord, match="does not have"):
            registry.decode(BY_ID + avro(TICKET, ROW))
    assert len(registry.requests) == 1
    registry.hold(TICKET)
    monkeypatch.setattr("streamtfidf.records.registry.monotonic", lambda: time.monotonic() + 60)
    assert registry.decode(BY_ID + avro(TICKET, ROW)) == DOCUMENT


def test_a_union_of_references_carries_several_kinds_of_event(registry):
    kinds = {"Opened": record_schema("Opened", id="long", body="string"), "T": TICKET}
    for name, schema in kinds.items():
        registry.hold(schema, f"/subjects/{name}/versions/1?deleted=true")
    registry.hold(list(kinds), references=[{"subject": name, "version": 1} for name in kinds])
    assert registry.decode(BY_ID + avro("long", 1) + avro(TICKET, ROW)) == DOCUMENT


def test_an_invalid_default_and_an_infinite_time_do_not_refuse_a_record(registry):
    schema = record_schema("T", id="long", body="string", until={"type": "long", "logicalType": "timestamp-micros"})
    body = avro(schema, {"id": 7, "body": "fog", "until": 2**63 - 1})
    schema["fields"][1]["default"] = None
    registry.hold(schema)
    assert registry.decode(BY_ID + body) == Document("7", "", "fog")


def test_a_debezium_date_counts_days(registry):
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    registry.hold(schema := record_schema("T", id="long", body="string", created=day))
    assert registry.decode(BY_ID + avro(schema, ROW | {"created": 1})) == DOCUMENT


def test_schema_ids_may_travel_in_headers(registry):
    registry.hold(TICKET, f"/schemas/guids/{GUID}")
    registry.hold("long")
    headers = [("trace", None), ("__value_schema_id", BY_GUID), ("__key_schema_id", BY_ID)]
    document = registry.decode(avro(TICKET, ROW), avro("long", 24), headers=headers)
    assert document == Document("7", "", "fog", 86_400_000, key="24")


def test_a_stopped_registry_is_an_outage():
    stopped = FakeRegistry()
    stopped.server_close()
    with pytest.raises(Unavailable, match="refused"):
        stopped.decode(BY_ID + avro(TICKET, ROW))


@pytest.mark.parametrize(
    ("schema", "more", "body", "cause"),
    [
        (TICKET, {"path": "/schemas/ids/2"}, b"\x02", "does not have schemas/ids/1"),
        (TICKET, {}, avro(TICKET, ROW)[:4], "does not fit"),
        (TICKET, {}, avro(TICKET, ROW) + b"x", "does not fit"),
        ("message T {}", {"schemaType": "PROTOBUF"}, b"\x02", "Protobuf"),
        ({"type": "nonsense"}, {}, b"\x02", "not valid"),
        (record_schema("T", next=["null", "T"]), {}, b"\x02\0", "contains itself"),
        (record_schema("T", text={"type": "array", "items": "null"}), {}, b"\x02\0", "empty values"),
    ],
)
def test_unusable_records(registry, schema, more, body, cause):
    registry.hold(schema, **more)
    with pytest.raises(BadRecord, match=cause):
        registry.decode(BY_ID + body)


@pytest.mark.parametrize("url", ["registry:8081", "ftp://registry", "http://me:se/cret@registry"])
def test_a_bad_url_is_refused_at_the_start(url):
    with pytest.raises(SettingError, match="--schema-registry-url must be"):
        Decoder(Settings(schema_registry_url=url))
