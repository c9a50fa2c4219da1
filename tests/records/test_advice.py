"""No record is read in part without a word, and each hint is tested by following it."""

import csv
import json
import re
import shlex

import pytest

from streamtfidf.cli.reading import Reading
from streamtfidf.errors import BadRecord, StreamTfidfError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from tests.cli.driving import call

TITLE, TEXT = "Lift stuck on the third floor", "The doors stay shut, and the alarm does not sound."
ISO, MS = "2026-05-20T14:20:00Z", 1_779_286_800_000


def advised(error):
    """The settings of the first advice in a message."""
    words = shlex.split(re.search(r"(?:try|pass) (--.*?)(?:, or --|$)", str(error))[1])
    return {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}


def decode(record, **settings):
    return Decoder(Settings(**settings)).from_mapping(record, "here")


@pytest.mark.parametrize(
    "names",
    [
        ("number", "title", "body", "createdAt"),
        ("Issue id", "Summary", "Description", "Created"),
        ("#", "Subject", "Description", "Created"),
        ("number", "short_description", "description", "opened_at"),
        ("Ticket ID", "Ticket Subject", "Ticket Description", "Ticket Created"),
        ("gid", "name", "notes", "created_at"),
        ("id", "title", "raw_text", "date"),
        ("id", "title", "content_html", "date_published"),
        ("id", "title", "selftext", "created_utc"),
        ("link", "headline", "short_description", "date"),
        ("ID", "Betreff", "Beschreibung", "Erstellt"),
    ],
)
def test_the_names_of_common_tools_need_no_settings(names):
    assert decode(dict(zip(names, [7, TITLE, TEXT, ISO], strict=True))) == Document("7", TITLE, TEXT, MS)


@pytest.mark.parametrize(
    "record",
    [
        {"title": TITLE, "problem": TEXT},
        {"title": TITLE, "User Story / Description": TEXT},
        {"title": TITLE, "What's wrong, exactly?": TEXT},
        {"title": TITLE, "text": "", "scraped_text": TEXT},
        {"id": 1, "title": TITLE, "comments": [{"body": TEXT}]},
        {"id": 1, "title": TITLE, "extra": {"System.Steps": TEXT}},
        {"page_title": TITLE, "text": TEXT},
        {"name": TITLE, "body": TEXT},
        {"q": TITLE, "a": TEXT},
        {"envelope": {"title": TITLE, "body": TEXT}},
    ],
)
def test_an_unread_title_or_text_is_refused_with_advice_that_works(record):
    with pytest.raises(BadRecord) as caught:
        decode(record)
    assert decode(record, **advised(caught.value)) == Document(str(record.get("id", "here")), TITLE, TEXT)


def test_an_unread_text_is_found_in_any_script_and_under_a_misspelled_option():
    for record, settings in [({"x": "电梯停在三楼，门打不开，警报也不响。"}, {}), ({"x": TEXT}, {"text_field": "y"})]:
        with pytest.raises(BadRecord, match="--text-field x,"):
            decode({"title": TITLE} | record, **settings)


def test_none_does_without_a_part(caplog):
    assert decode({"title": TITLE, "problem": TEXT}, text_field="none") == Document("here", TITLE)
    assert decode({"page_title": TITLE, "text": TEXT}, title_field="none") == Document("here", "", TEXT)
    assert not caplog.messages


@pytest.mark.parametrize(
    "record",
    [
        {"title": TITLE, "outlet": "The Harbour Evening Post And Times", "status": "waiting for a reply from them"},
        {"title": TITLE, "labels": [{"description": TEXT}], "raw_title": TITLE},
        {"title": TITLE, "body": None, "comment": TEXT},
        {"name": "Mary Ann Smith", "text": TEXT},
    ],
)
def test_other_fields_are_not_taken_for_a_title_or_text(record):
    assert decode(record) == Document("here", record.get("title", ""), record.get("text", ""))


@pytest.mark.parametrize("names", [("No", "Title", "Problem"), ("No", "Kurz", "Lang")])
def test_a_table_is_refused_whole_with_advice_that_works(tmp_path, names):
    with open(path := tmp_path / "a.csv", "w") as file:
        csv.writer(file).writerows([names, (1, "Fog", "thick"), (2, TITLE, TEXT)])
    with pytest.raises(StreamTfidfError, match="cannot read") as caught:
        next(iter(Reading([path], Settings())))
    (items,) = Reading([path], Settings(**advised(caught.value)))
    assert [(item.document.title, item.document.text) for item in items] == [("Fog", "thick"), (TITLE, TEXT)]


def test_a_link_that_repeats_as_the_id_is_reported_with_advice_that_works(tmp_path, caplog):
    (path := tmp_path / "a.json").write_text(json.dumps([{"url": "u", "title": title} for title in "abc"]))
    list(Reading([path], Settings()))
    (message,) = caplog.messages
    assert "the id in url repeats" in message and "--id-field none" in message
    assert "among 1 document (2 replaced)" in call("scan", path, "--report").out
    (items,) = Reading([path], Settings(id_field="none"))
    assert len({item.document.id for item in items}) == 3


def test_one_mistake_in_every_record_does_not_fill_the_screen(tmp_path, caplog):
    (path := tmp_path / "a.jsonl").write_text('{"n":1}\n' * 500)
    assert not list(reading := Reading([path], Settings())) and reading.status() == 1
    assert len(caplog.messages) == 11 and caplog.messages[-1].startswith("500 records refused")
