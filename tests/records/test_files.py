import gzip
import io
import json
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from types import SimpleNamespace

import pandas as pd
import pytest
from msgspec.structs import replace

from streamtfidf.errors import StreamTfidfError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import MAX_RECORD_BYTES, Document
from streamtfidf.records.files import MAX_ITEMS, read_documents
from streamtfidf.settings import Settings

RECORDS = [{"id": "1", "title": "Café, shut", "text": 'a "b"\n]} c\\'}, {"id": "2", "title": "Fog", "text": ""}]
DOCUMENTS = [Document(**record) for record in RECORDS]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
CSV = 'id,title,text\n1,"Café, shut","a ""b""\n]} c\\"\n2,Fog,\n'
TSV = CSV.replace(",", "\t").replace("é\t", "é,")
SAVED = {
    "a.jsonl": JSONL,
    "a.json": JSONL,
    "a.txt": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "mac.jsonl": JSONL.replace("\n", "\r").rstrip(),
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2),
    "pages.json": "".join(json.dumps([record]) + "\n" for record in RECORDS),
    "jq.jsonl": "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS),
    "response.json": json.dumps({"count": 2, "data": RECORDS}),
    "indented-response.json": json.dumps({"data": RECORDS}, indent=2),
    "loose-response.json": '{"data": [\n' + ",\n".join(JSONL.splitlines()) + "\n]}",
    "broken-response.json": '{"items": [' + ",\n".join(JSONL.splitlines()) + "]}",
    "comma-first.json": '{"items":\n[\n' + "\n,".join(JSONL.splitlines()) + "\n]\n}",
    "titled.json": json.dumps({"title": "Harbour news", "items": RECORDS}),
    "unknown-list.json": json.dumps({"message": "ok", "faults": [{"code": 1}], "things": RECORDS}),
    "board.json": json.dumps({"id": "b", "name": "Port", "desc": "", "cards": RECORDS}),
    "graphql.json": json.dumps({"data": {"port": {"notices": {"edges": [{"node": node} for node in RECORDS]}}}}),
    "search.json": json.dumps({"hits": {"hits": [{"_id": "x", "_source": source} for source in RECORDS]}}),
    **{f"{form}.json": pd.DataFrame(RECORDS).to_json(orient=form) for form in ("columns", "index", "split", "table")},
    "a.csv": CSV,
    "pandas.csv": CSV.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,"),
    "a.tsv": TSV,
    "sheet.txt": TSV,
    "excel.CSV": "\ufeffsep=;\r\nSummary;;\r\n;;\r\n ID ;Title;TEXT\r\n" + TSV.replace("\t", ";")[14:] + ";;\r\n",
    "joined.csv": CSV.replace("2,Fog", "\ufeffid,title,text\n2,Fog"),
}


def batches(paths, progress=None, **given):
    settings = Settings(**given)
    return read_documents([str(path) for path in paths], Decoder(settings), progress)


def items_of(*paths, **settings):
    return [item for batch in batches(paths, **settings) for item in batch]


def outcomes(items):
    return [(item.line, item.error.reason if item.error else item.document and item.document.id) for item in items]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return items_of(tmp_path / name, **settings)

    return read


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("zipped", [False, True])
def test_the_same_documents_however_they_are_saved(read, name, zipped):
    content = SAVED[name].encode()
    items = (
        read(f"{name}.gz", gzip.compress(content[:9]) + gzip.compress(content[9:])) if zipped else read(name, content)
    )
    assert [item.error for item in items if item.error] == []
    assert [item.document for item in items if item.document] == DOCUMENTS
    assert [Decoder(Settings()).decode(item.payload()) for item in items if item.document] == DOCUMENTS


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_may_deliver_a_byte_at_a_time(monkeypatch, name, pack):
    content = io.BytesIO(pack(SAVED[name].encode()))
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=SimpleNamespace(read1=lambda _: content.read(1))))
    items = items_of("-", format="csv" if name == "excel.CSV" else "auto")
    assert [item.document or item.error for item in items if item.document or item.error] == DOCUMENTS


@pytest.mark.parametrize("name", ["a.jsonl", "indented.json", "a.csv", "sheet.txt"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_the_encodings_of_windows_read_like_utf8(read, name, encoding):
    content = ("\ufeff" * (encoding == "utf-16-be") + SAVED[name]).encode(encoding)
    assert [item.document for item in read(name, content)] == DOCUMENTS


def test_the_encoding_shows_however_late_and_the_option_overrides_it(read):
    assert read("a.csv", b"id,text\n" + b"1,%s\n" % (b"x " * 9999) * 99 + b"2,can\x92t")[-1].document.text == "can’t"
    assert read("a.csv", "id,text\n1,туман".encode("cp1251"), encoding="cp1251")[0].document.text == "туман"
    assert read("a.csv", "id,text\n1,fog".encode("utf-16-le"), encoding="utf-16-le")[0].document.text == "fog"


@pytest.mark.parametrize(
    ("dates", "settings", "days"),
    [
        (["1/2/1970", "1/14/1970"], {}, [1, 13]),
        (["14/1/1970", "1/2/70"], {}, [13, 31]),
        (["1/2/1970", "1/1/1970"], {}, [None, 0]),
        (["1/2/1970", "1/14/1970", "14/1/1970"], {}, [None, 13, 13]),
        (["1/2/1970", "1/14/1970"], {"date_order": "dmy"}, [31, None]),
    ],
)
def test_a_column_of_dates_is_read_one_way_and_reaches_a_worker_so(read, dates, settings, days):
    items = read("a.csv", "id,title,created\n" + "".join(f"1,Fog,{date}\n" for date in dates), **settings)
    times = [None if day is None else day * 86_400_000 for day in days]
    assert [item.document.timestamp for item in items] == times
    assert [Decoder(Settings(**settings)).decode(item.payload()).timestamp for item in items] == times


@pytest.mark.parametrize(
    "start",
    [
        b'{"id":"a","text":"x"}\n\n{"id":',
        b'[{"id":"a","text":"x"},{"id":',
        b'id,text\na,x\n\nb,"still\n',
        (packer := zlib.compressobj(wbits=31)).compress(b'{"id":"a","text":"x"}\n') + packer.flush(zlib.Z_SYNC_FLUSH),
    ],
)
def test_a_slow_pipe_is_answered_before_more_comes(monkeypatch, start):
    source, sink = os.pipe()
    with open(source) as stdin, ThreadPoolExecutor() as pool, open(sink, "wb", buffering=0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        pipe.write(start)
        assert [item.document for item in pool.submit(next, batches(["-"])).result(10)] == [Document("a", "", "x")]


def test_a_bad_line_costs_only_itself(read):
    items = read("a.jsonl", b'{"id":\n{"id":1,"text":""}\n\n\xff\xfe\n{"id":2}\n{"id":3,"text":""}')
    assert outcomes(items) == [(1, "undecodable"), (2, "1"), (4, "undecodable"), (5, "no_text_field"), (6, "3")]
    assert items[0].source.endswith("a.jsonl")


def test_a_bad_array_element_costs_only_itself(read):
    items = read("a.json", '[\n{"id":1,"text":""},\n{"id":,},\nnull, "a,b",\n{"id":2,"text":""},\n{"id":3,\n"te')
    assert outcomes(items) == [(2, "1"), *[(n, "undecodable") for n in (3, 4, 4)], (5, "2"), (6, "undecodable")]
    assert "array is closed" in read("a.json", '[{"id":1,"text":""},')[1].error.detail


def test_a_bad_row_costs_only_itself(read):
    rows = [
        b"id,title,text",
        b'1,"open,x',
        b"2,\xc3\xa9,b",
        b'3,"a",b',
        b"4,a,b,c",
        b"5,caf\xe9,b",
        b"1.2E+18,a,b",
        b'7,"a,b',
        b"8,a,b",
    ]
    items = read("a.csv", b"\n".join(rows))
    bad = "undecodable"
    assert outcomes(items) == [(2, bad), (3, "2"), (4, "3"), (5, bad), (6, bad), (7, "bad_id"), (8, bad), (9, "8")]
    assert "UTF-8" in items[4].error.detail


@pytest.mark.parametrize("header", ["Key,Description", "Number,Description"])
@pytest.mark.parametrize("pasted", ["id,title,text,date", "||Key||Summary||Description||Created||"])
@pytest.mark.parametrize("length", [1, 50])
def test_a_table_pasted_into_a_cell_is_not_the_header(read, header, pasted, length):
    cell = f"see\n{pasted}" + "\n1,a,b" * length
    items = read("a.csv", f'{header}\nA-1,fog\nA-2,"{cell}"\nA-3,sun\n')
    assert [item.document.text for item in items] == ["fog", cell, "sun"]


def test_a_table_pasted_on_one_line_is_not_the_header(read):
    items = read("a.csv", "Key,Summary\nA-1,fog\nA-2,||Key||Summary||Created||\n")
    assert outcomes(items) == [(2, "A-1"), (3, "A-2")]


def test_a_header_may_have_a_line_break_in_a_cell(read):
    items = read("a.csv", 'id,"Time\nspent",title,text\n1,2h,Fog,thick\n')
    assert [item.document for item in items] == [Document("1", "Fog", "thick")]


def test_short_rows_are_read_with_one_warning(read, caplog):
    assert outcomes(read("a.csv", "id,title,text,\n1,a,b\n2,c\n3,d")) == [(2, "1"), (3, "2"), (4, "3")]
    [warning] = caplog.messages
    assert "a.csv:3: the row has 2 of 4 cells" in warning


def test_a_short_row_or_a_footer_does_not_condemn_its_table(read):
    items = read("a.csv", "id,step,title,text\n1,ask them to call back,Fog\nExported today")
    assert outcomes(items) == [(2, "1"), (3, "no_text_field")]


def test_tsv_without_quoting(read):
    items = read("a.tsv", 'id\ttext\n1\t"Never" again\n2\t"Open\n3\t5" nail\n')
    assert [item.document.text for item in items] == ['"Never" again', '"Open', '5" nail']


def test_a_jira_export_with_repeated_columns(read):
    content = "Summary,Issue key,Issue id,Created,Description,Comment,Comment\nFog,A-1,9,02/Jan/70 00:00,x,y,z\n"
    assert read("a.csv", content)[0].document == Document("A-1", "Fog", "x", 86_400_000)
    assert read("a.csv", content, feed="jira", text_field="description,comment")[0].document.text == "x\ny\nz"


def test_saved_api_responses(read):
    articles = json.dumps({"status": "ok", "articles": [{"url": "u", "title": "T"}, {"title": "[Removed]"}]})
    assert outcomes(read("a.json", articles, feed="newsapi")) == [(1, "u"), (1, None)]
    issues = json.dumps({"total": 1, "issues": [{"key": "A-1", "fields": {"summary": "T"}}]}, indent=1)
    assert outcomes(read("a.json", issues, feed="jira")) == outcomes(read("a.json", issues)) == [(1, "A-1")]


def test_a_saved_response_may_be_larger_than_a_record(read):
    assert len(read("a.json", json.dumps({"data": [{"text": "x" * (MAX_RECORD_BYTES // 2)}] * 3}))) == 3


def test_a_record_with_an_empty_list_is_accounted_for(read):
    records = [{"id": 1, "msg": "fog", "items": []}, {"count": 0, "data": []}, {"records": [], "data": RECORDS}]
    items = read("a.jsonl", "\n".join(map(json.dumps, records)))
    assert outcomes(items) == [(1, "no_text_field"), (2, None), (3, "1"), (3, "2")]


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "title": "Order", "items": RECORDS[1:]},
        {"title": "Order", "items": [{"price": 1}]},
        {"title": "Order", "text": "late", "comments": RECORDS},
        {"title": {"en": "Order", "fr": "Commande"}, "text": {"en": "late", "fr": "en retard"}},
    ],
)
def test_a_document_with_parts_is_not_split(read, record):
    (item,) = read("a.json", json.dumps(record))
    assert item.document.title.startswith("Order")


@pytest.mark.parametrize(
    ("name", "layout", "lines"),
    [
        ("a.jsonl", '{"text":"%s"}\n{"id":1,"text":""}', (1, 2)),
        ("a.json", '[{"text":"%s"},\n{"id":1,"text":""}]', (1, 2)),
        ("a.csv", 'id,text\n0,"%s"\n1,x', (2, 3)),
    ],
)
def test_reading_goes_on_after_a_record_over_the_limit(read, name, layout, lines):
    items = read(name, layout % ("x" * (MAX_RECORD_BYTES + 3_000_000)))
    assert outcomes(items) == [(lines[0], "over_limit"), (lines[1], "1")]


def test_a_truncated_gzip_says_so(read):
    packed = gzip.compress("".join(f'{{"id":{n},"text":"{n**5}"}}\n' for n in range(999)).encode())
    *good, last = read("a.jsonl.gz", packed[:-500])
    assert outcomes(good) == [(n + 1, str(n)) for n in range(len(good))] and len(good) > 800
    assert last.line == len(good) + 1 and "cut short" in last.error.detail


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "plain words".encode("utf-16-le"), "--encoding utf-16-le"),
        ("a.xlsx", b"PK\x03\x04", "damaged"),
        ("a.gz", b"\x1f\x8b garbage", "damaged"),
        ("a.csv", "no;memo\n1;x\n", "it has: no, memo; name them with --title-field"),
        ("a.csv", "3,Fog,the port is shut\n4,Sun,it is open\n", "no header"),
        ("a.csv", "no,kind,memo\n1,Review,x\n2,Fault,y\n", "it has: no, kind, memo"),
        ("a.json", b"%PDF-1.7\n", "a PDF file"),
        ("a.docx", b"PK\x03\x04", "a Word file"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("a.xls", "<html><table>", "HTML"),
        ("a.xml", '<?xml version="1.0"?>\n<bugs>', "XML, but not"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.bin", bytes(range(20)) * 20, "binary"),
        ("a.yaml", "- title: Fog\n" * 99, r"format \(.yaml\)"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(read, name, content, cause):
    with pytest.raises(StreamTfidfError, match=f"cannot read .*{name}: .*{cause}"):
        read(name, content)


def test_a_missing_file_is_found_before_any_is_read(tmp_path):
    (tmp_path / "a.jsonl").write_text(JSONL)
    with pytest.raises(StreamTfidfError, match=r"b\.jsonl: No such file"):
        batches([tmp_path / "a.jsonl", tmp_path / "b.jsonl"])


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.txt", "a"])
def test_an_empty_file_says_so(read, name, tmp_path, caplog):
    assert read(name, "") == read(name, "\n \n") == []
    assert caplog.messages == [f"there is no record in {tmp_path / name}"] * 2


@pytest.mark.parametrize("settings", [{}, {"format": "text"}, {"text_field": "a.b"}])
def test_text_lines_survive_the_trip_through_kafka(read, settings):
    items = read("a.txt", "[INFO] fog, then text\n\nrain\n", **settings)
    assert [(item.line, item.document.text) for item in items] == [(1, "[INFO] fog, then text"), (3, "rain")]
    for item in items:
        sent = Decoder(Settings(**settings)).decode(item.payload(), item.document.id.encode())
        assert sent == replace(item.document, key=item.document.id)


def test_a_folder_gives_a_document_for_each_text_file(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    contents = {"a.txt": b"fog\nrain", ".hidden": b"x", "b.png": b"\x89PNG", "sub/a": b"sun", "z.csv": CSV.encode()}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    (items,) = batches([tmp_path])
    assert [item.document for item in items] == [
        Document(str(tmp_path / "a.txt"), "", "fog\nrain"),
        None,
        Document(str(tmp_path / "sub/a"), "", "sun"),
        *DOCUMENTS,
    ]
    assert items[1].source.endswith("b.png") and items[1].error


def test_position_ids_are_distinct_and_stable(tmp_path, monkeypatch):
    paths = [tmp_path / folder / "a.json" for folder in "xy"]
    for path in paths:
        path.parent.mkdir()
        path.write_text('[{"text":"a"},{"text":"a"}]')
    ids = [item.document.id for item in items_of(*paths)]
    assert len(set(ids)) == 4
    monkeypatch.chdir(paths[0].parent)
    assert [item.document.id for item in items_of("a.json")] == ids[:2]

    def piped(content):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        return items_of("-")[0].document.id

    assert piped(b'{"text":"a"}') == piped(b'{"text":"a"}') != piped(b'{"text":"b"}')


def test_batches_are_bounded_and_progress_ends_at_the_total(tmp_path):
    size = (tmp_path / "a.jsonl").write_text('{"text":""}\n' * (MAX_ITEMS + 1))
    seen = []
    assert [len(batch) for batch in batches([tmp_path / "a.jsonl"], lambda *now: seen.append(now))] == [MAX_ITEMS, 1]
    assert seen[-1] == (size, size)


def test_the_bundled_sample_reads_cleanly():
    items = items_of(files("streamtfidf") / "sample.jsonl")
    assert len(items) == 34 and all(item.document for item in items)
