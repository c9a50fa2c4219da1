import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import msgspec
import numpy as np
import pandas as pd
import pytest

from streamtfidf.errors import BadRecord, SettingError
from streamtfidf.records.decoder import MAX_PLANS, Decoder
from streamtfidf.records.document import DELETE, MAX_ID_BYTES, MAX_NESTING, MAX_RECORD_BYTES, TOMBSTONE, Document
from streamtfidf.settings import Settings


def decode(record, key=None, timestamp=None, **settings):
    value = record if record is None or isinstance(record, bytes) else json.dumps(record).encode()
    return Decoder(Settings(**settings)).decode(value, key, "here", timestamp)


def refusal(record, key=None, **settings):
    with pytest.raises(BadRecord) as caught:
        decode(record, key, **settings)
    return caught.value


@pytest.mark.parametrize(
    "names",
    [
        ("id", "title", "text", "timestamp"),
        ("ID", "Subject", "BODY", "createdAt"),
        ("guid", "headline", "content", "pubDate"),
        ("Issue key", "Summary", "Description", "Created"),
        ("_id", "title", "summary", "@timestamp"),
    ],
)
def test_usual_names_need_no_settings(names):
    record = dict(zip(names, ["a", "Fog", "Port shut", 1_700_000_000], strict=True))
    assert decode(record) == Document("a", "Fog", "Port shut", 1_700_000_000_000)


@pytest.mark.parametrize(
    ("record", "settings", "title", "text"),
    [
        ({"summary": "S"}, {}, "S", ""),
        ({"title": "T", "summary": "S", "body": "B"}, {}, "T", "B"),
        ({"title": "T", "summary": "S", "body": None}, {}, "T", "S"),
        ({"title": None, "subject": "S", "text": None}, {}, "S", ""),
        ({"text": ""}, {}, "", ""),
        ({"title": 1984, "text": ["a", None, ["b"]]}, {}, "1984", "a\nb"),
        ({"title": {"rendered": "T"}, "text": {"en": "a", "fr": "b"}}, {}, "T", "a\nb"),
        ({"summary": "S"}, {"text_field": "summary"}, "", "S"),
        ({"description": "D"}, {"title_field": "description"}, "D", ""),
        ({"A": {"B": "x"}, "c": "y", "text": "no"}, {"text_field": "a.b,missing,c"}, "", "x\ny"),
        ({"a.b": "x"}, {"text_field": "a.b"}, "", "x"),
        ({"posts": [{"t": "x"}, {}, {"t": "y"}]}, {"text_field": "posts.t", "title_field": "posts.2.t"}, "y", "x\ny"),
    ],
)
def test_title_and_text(record, settings, title, text):
    assert decode(record, **settings) == Document("here", title, text)


@pytest.mark.parametrize(
    ("spelled", "id"),
    [
        *[("7", "7"), ('"7"', "7"), ("7.0", "7"), ("0", "0"), ('"007"', "007"), ('{"$oid":"5f"}', "5f")],
        *[("9007199254740993", "9007199254740993"), ("9" * 1000, "9" * 1000), ("null", "here"), ('""', "here")],
    ],
)
def test_ids_are_exact_text(spelled, id):
    assert decode(f'{{"id":{spelled},"text":""}}'.encode()).id == id


@pytest.mark.parametrize("spelled", ["true", "[1]", "{}", "1e30", "1e999", r'"\ud83d"'])
def test_unusable_ids_are_refused(spelled):
    assert refusal(f'{{"id":{spelled},"text":""}}'.encode()).reason == "bad_id"


def test_the_id_is_the_field_then_the_key_then_the_position():
    assert decode({"id": "a", "url": "u", "text": ""}, b"k").id == "a"
    assert decode({"id": None, "url": "u", "text": ""}, b"k").id == "u"
    assert decode({"text": ""}, b"k").id == "k"
    with pytest.raises(BadRecord, match="no id"):
        Decoder(Settings()).from_mapping({"text": ""})


@pytest.mark.parametrize(
    "key",
    [
        *[b"7", b'"7"', b'{"id":7}', b'{"ticket_no":7}', b'{"shard":1,"ID":7.0}', b'\0\0\0\0\x01{"id":7}'],
        *[b'{"schema":{"type":"int32"},"payload":7}', b'{"schema":{},"payload":{"id":7}}'],
        *[(7).to_bytes(4), (7).to_bytes(8)],
    ],
)
def test_a_tombstone_deletes_the_id_in_its_key(key):
    assert decode(None, key) == Document("7", action=TOMBSTONE, key="7")


def test_a_key_follows_the_id_field():
    assert decode(None, b'{"id":1,"no":7}', id_field="after.no").id == "7"
    assert decode(None, b"{not json").id == "{not json"
    assert decode(None, (2**40 + 200).to_bytes(8)).id == str(2**40 + 200)


def test_deletes():
    assert decode({"id": "a", "deleted": True}, scope="tenant") == Document("a", action=DELETE)
    assert decode({"id": "a", "Deleted": "TRUE", "text": "x"}).action == DELETE
    assert decode({"id": "a", "deleted": 0, "__deleted": "true", "text": "x"}).action == DELETE
    assert decode({"id": "a", "deleted": "false", "text": "x"}) == Document("a", "", "x")
    assert refusal(None).reason == refusal({"deleted": True}).reason == refusal(None, b"\xff").reason == "bad_id"


@pytest.mark.parametrize("value", [b"", b'{"id":', b"\xff\xfe", b"[]", b"null", b'"x"', b'{"text":"caf\xe9"}'])
def test_undecodable(value):
    assert refusal(value).reason == "undecodable"


def test_odd_text_is_still_a_document():
    value = b'\xef\xbb\xbf{"id":"a","text":"cut \\ud83d \\u0000 raw\0\t","score":NaN,"n":' + b"9" * 5000 + b"}"
    assert decode(value) == Document("a", "", "cut \ud83d \0 raw\0\t")


def test_a_refusal_names_fields_briefly_and_never_values():
    error = refusal({"msg": "secret", "bad\n\x1b\ud83d": 1, "x" * 9999: 1} | {f"f{n}": 1 for n in range(999)})
    assert error.reason == "no_text_field"
    assert "msg, bad???, xxx" in error.detail
    assert "secret" not in error.detail and len(error.detail) < 500


def test_limits():
    def nested(depth):
        return b'{"text":"","unread":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert decode(nested(MAX_NESTING)).id == "here"
    assert decode({"id": "é" * (MAX_ID_BYTES // 2), "text": "[{" * 500}).text == "[{" * 500
    for record, name in [
        (nested(MAX_NESTING + 1), "nesting"),
        (nested(100_000), "nesting"),
        ({"id": "é" * (MAX_ID_BYTES // 2 + 1), "text": ""}, "length"),
        ({"id": "x" * (MAX_ID_BYTES + 1), "text": ""}, "length"),
        (b" " * (MAX_RECORD_BYTES + 1), "size"),
    ]:
        error = refusal(record)
        assert error.reason == "over_limit" and f"{name} limit" in error.detail


def test_a_parsed_record_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(BadRecord, match="nesting"):
        Decoder(Settings()).from_mapping({"id": 1, "text": loop})


def test_scope_is_required_once_set():
    assert decode({"text": "", "org": {"id": 7}}, scope="org.id").scope == "7"
    for record in [{"text": ""}, {"text": "", "org": {}}, {"text": "", "org": {"id": ""}}]:
        assert refusal(record, scope="org.id").reason == "no_scope"


def test_kept_fields_can_always_be_encoded():
    record = {"id": 1, "text": "", "URL": "u\ud83d", "a": {"b": [1, math.inf, None, Decimal("1.5"), date(2026, 1, 2)]}}
    document = Decoder(Settings(keep="url,a.b,absent")).from_mapping(record, "here")
    assert msgspec.json.encode(document.kept) == b'{"url":"u?","a.b":[1,null,null,"1.5","2026-01-02"]}'


def test_python_values():
    read = Decoder(Settings()).from_mapping
    record = {"id": np.int64(7), "title": math.nan, "text": np.str_("x"), "date": datetime(1970, 1, 2, tzinfo=UTC)}
    assert read(record) == Document("7", "", "x", 86_400_000)
    assert read({"id": UUID(int=1), "text": b"x", 3: 4}) == Document(str(UUID(int=1)), "", "x")
    assert read({"id": 1, "deleted": np.True_}).action == DELETE


@pytest.mark.parametrize("blank", [pd.NA, pd.NaT, np.float32("nan"), np.datetime64("NaT"), Decimal("NaN")])
def test_what_pandas_and_numpy_hold_in_an_empty_cell_is_missing(blank):
    record = {"id": blank, "title": blank, "text": [blank], "timestamp": blank, "deleted": blank, "note": blank}
    decoder = Decoder(Settings(keep="note", match_within="1h"))
    assert decoder.from_mapping(record, "here") == Document("here", kept={"note": None})


def test_the_kafka_timestamp_stands_in():
    assert decode({"text": "", "timestamp": 1}, timestamp=5).timestamp == 1000
    assert decode({"text": "", "timestamp": None}, timestamp=5).timestamp == 5
    assert decode({"text": ""}, timestamp=-1).timestamp is None


def test_an_unreadable_time_warns_once_unless_matching_needs_it(caplog):
    decoder = Decoder(Settings())
    for _ in range(3):
        assert decoder.from_mapping({"id": "a", "text": "x", "Date": "soon"}) == Document("a", "", "x")
    (warning,) = caplog.messages
    assert "Date" in warning and "soon" not in warning
    assert refusal({"text": "", "date": "soon"}, match_within="1h").reason == "bad_timestamp"


def test_a_misspelled_field_option_warns(caplog):
    decode({"title": "T", "notes": "x"}, text_field="note")
    assert caplog.messages == ["a record lacks the --text-field; its fields are: title, notes"]


def test_a_misspelled_kept_field_warns(caplog):
    decode({"title": "T", "link": "x"}, keep="link,ulr")
    assert caplog.messages == ["a record lacks ulr, named by --keep; its fields are: title, link"]


def test_plain_text():
    assert decode(b'{"a": caf\xc3\xa9', b"k", format="text") == Document("k", "", '{"a": café', key="k")
    assert "UTF-8" in refusal(b"caf\xe9", format="text").detail


def test_ever_new_field_names_do_not_grow_the_decoder():
    decoder = Decoder(Settings())
    for n in range(3 * MAX_PLANS):
        assert decoder.from_mapping({"id": n, "text": "", f"f{n}": 1}).id == str(n)
    assert len(decoder._plans) <= MAX_PLANS


def test_an_unknown_feed_lists_the_known():
    with pytest.raises(SettingError, match=r"--feed must be one of connect, debezium, .*zendesk"):
        Decoder(Settings(feed="jra"))
