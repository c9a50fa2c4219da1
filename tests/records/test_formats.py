"""Workbooks, Parquet, feeds and mail."""

import gzip
import io
import mailbox
import zipfile
from datetime import UTC, datetime
from email.message import EmailMessage
from types import SimpleNamespace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from msgspec.structs import replace
from openpyxl.xml.constants import SHEET_MAIN_NS

from streamtfidf.errors import StreamTfidfError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import Document
from streamtfidf.records.files import read_documents
from streamtfidf.settings import Settings

TIME, MS = datetime(2026, 5, 20, 14, 20), 1_779_286_800_000
ROWS = [(1, "Café shut", "Closed till noon", TIME), (2, "Fog", "", TIME)]
DOCUMENTS = [Document(str(id), title, text, MS) for id, title, text, _ in ROWS]
NAMES = ("id", "title", "text", "created")


def workbook(**sheets):
    book, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def parquet(columns, **options):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), stream, **options)
    return stream.getvalue()


def mail(id, title, text, time):
    message = EmailMessage()
    message["From"], message["Subject"], message["Message-ID"] = "desk@example.com", title, f"<{id}>"
    message["Date"] = time.replace(tzinfo=UTC)
    message.set_content(text, charset="cp1252", cte="base64")
    message.add_attachment("not this", filename="log.txt")
    return message


RSS = "".join(
    f"<item><guid>{id}</guid><title>{title}</title><description>{text}</description>"
    "<pubDate>Wed, 20 May 2026 16:20:00 +0200</pubDate></item>"
    for id, title, text, _ in ROWS
)
RSS = f'<?xml version="1.0" encoding="cp1252"?><rss version="2.0"><channel><title>Port</title>{RSS}</channel></rss>'
ATOM = "".join(
    f"<entry><id>{id}</id><title>{title}</title><content>{text}</content><updated>{time}Z</updated></entry>"
    for id, title, text, time in ROWS
)
COLUMNS = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))
UNFORMATTED = (*ROWS[1][:3], 46162 + 860 / 1440)  # Its date is a count of days.
SAVED = {
    "a.xlsx": workbook(Cover=[["Port log"]], Log=[["Summary"], [], NAMES, ROWS[0], []], More=[NAMES, UNFORMATTED]),
    "a.parquet": parquet(COLUMNS | {"created": pyarrow.array([MS * 10**6 + 1] * 2, pyarrow.timestamp("ns", "CET"))}),
    "a.rss": RSS.encode("cp1252"),
    "atom.xml": f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Port</title>{ATOM}</feed>'.encode(),
    "a.mbox": b"".join(b"From a Wed May 20 14:20:00 2026\n" + bytes(mailbox.mboxMessage(mail(*row))) for row in ROWS),
}


def items_of(path):
    return [item for items in read_documents([str(path)], Decoder(Settings())) for item in items]


def stripped(documents):
    return [replace(document, text=document.text.strip(), key="") for document in documents]


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("way", ["named", "gzipped", "piped", "in a folder"])
def test_each_format_gives_the_same_documents_and_sends_them_to_a_worker(tmp_path, monkeypatch, name, way):
    (path := tmp_path / name).write_bytes(gzip.compress(SAVED[name]) if way == "gzipped" else SAVED[name])
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(SAVED[name])))
    items = items_of({"piped": "-", "in a folder": tmp_path}.get(way, path))
    assert stripped(item.document for item in items) == DOCUMENTS
    assert stripped(Decoder(Settings()).decode(item.payload()) for item in items) == DOCUMENTS


def test_a_folder_of_mail_is_read_with_or_without_suffixes(tmp_path):
    for name, row in zip(["1.eml", "2"], ROWS, strict=True):
        (tmp_path / name).write_bytes(bytes(mail(*row)))
    assert stripped(item.document for item in items_of(tmp_path)) == DOCUMENTS


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_file_that_is_cut_short_says_so(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name][:-99])
    with pytest.raises(StreamTfidfError, match="damaged or incomplete"):
        items_of(tmp_path / name)


def test_a_feed_that_is_cut_short_says_so(tmp_path):
    (tmp_path / "a.rss").write_bytes(SAVED["a.rss"][:-40])
    assert "cut short" in items_of(tmp_path / "a.rss")[-1].error.detail


def with_sheet(xml):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(Log=[NAMES]))) as old, zipfile.ZipFile(stream, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, xml if name.endswith("sheet1.xml") else old.read(name))
    return stream.getvalue()


ENTITIES = '<!DOCTYPE x [<!ENTITY a "fog"><!ENTITY b "&a;&a;&a;">]>'
SHEET = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>%s</sheetData></worksheet>'
HEADER = '<row><c t="inlineStr"><is><t>text</t></is></c></row>'


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("spaces.xlsx", lambda: with_sheet(SHEET % (" " * 20_000_000))),
        (
            "wide.xlsx",
            lambda: with_sheet(SHEET % (HEADER + "".join(f'<row><c r="XFD{n}"/></row>' for n in range(999)))),
        ),
        ("cells.xlsx", lambda: with_sheet(SHEET % f"<row>{'<c/>' * 200_000}</row>")),
        ("items.rss", lambda: gzip.compress(b"<rss><channel>" + b"<item/>" * 200_000)),
        ("entities.xlsx", lambda: with_sheet(ENTITIES + SHEET % "&b;")),
        ("entities.rss", lambda: f'<?xml version="1.0" encoding="utf-16"?>{ENTITIES}<rss><item>&b;'.encode("utf-16")),
        ("repeats.parquet", lambda: parquet({"text": ["fog " * 25_000] * 300}, compression="zstd")),
    ],
)
def test_a_small_file_that_expands_hugely_is_refused(tmp_path, name, make):
    (tmp_path / name).write_bytes(make())
    with pytest.raises(StreamTfidfError, match=r"expand.* limit"):
        items_of(tmp_path / name)
