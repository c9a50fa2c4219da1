"""What was stored in format 1 must open for ever. Never write format_1.json again: add a file for a new format."""

import json
from collections import Counter
from pathlib import Path

import pytest

from streamtfidf.corpus.events import Encoder
from streamtfidf.state.entries import decode_entries
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import keys_of
from streamtfidf.worker.outgoing import Composer
from tests.state.writing import Writer, replayed
from tests.worker.driving import counts

SETTINGS = {"scope": "tenant", "keep": ["url"], "threshold": 0.5}
# Live in the compacted entry, which once also held a deleted document and an earlier version of `é`.
OLD = {
    "id": "é",
    "title": "Café 港口",
    "text": "quay " * 300 + "मंडी",
    "tenant": "zürich",
    "timestamp": "1969-07-20T20:17:40Z",
}
WIDE = {"id": "wide", "text": " ".join(f"w{n}" for n in range(200)) + " fog" * 70_000, "tenant": "b"}
# In later entries: `late` is added and deleted, and then comes a batch that is still in the outbox.
COPY = OLD | {"id": "copy", "timestamp": "2026-05-20T14:20:00.123Z", "url": "/ü"}


@pytest.fixture
def settings(redis_settings, redis_server):
    """Of a corpus that holds the stored keys. The file has each byte as the character of the same number."""
    settings, stored = redis_settings(**SETTINGS), json.loads(Path(__file__).with_name("format_1.json").read_text())
    keys = keys_of(settings.corpus)._asdict()
    with redis_server.client() as client:
        client.zadd(keys["journal"], stored.pop("journal"))
        for name, fields in stored.items():
            client.hset(keys[name], mapping={k.encode("latin-1"): v.encode("latin-1") for k, v in fields.items()})
    return settings


def test_every_document_comes_back(settings):
    engine = replayed(settings).engine
    df = dict.fromkeys(["café", "港口", "quay", "मंडी"], 2) | dict.fromkeys(WIDE["text"].split(), 1)
    assert counts(settings) == (3, df)
    assert (engine.documents, engine.terms, engine.live_seqs().tolist()) == (3, len(df), [3, 4, 8])


def test_the_outbox_is_published_as_it_would_have_been(settings):
    replica = replayed(settings, "safe")
    items = replica.journal.progress([0]).items
    composer = Composer(settings, Encoder(settings), lambda topic: 1 << 20)
    vector, alert, letter = composer.compose(replica.answer(*replica.peek()), items, {}).messages
    vector, alert = json.loads(vector[2]), json.loads(alert[2])
    assert vector["vector"]["quay"] / vector["vector"]["मंडी"] == pytest.approx(6.703782)  # 1 + ln(300)
    assert (vector["seq"], vector["documents"], vector["url"], vector["scope"]) == (8, 3, "/ü", "zürich")
    [match] = alert["matches"]
    assert (match["id"], match["title"], match["similarity"]) == ("é", "Café 港口", 1)
    assert (match["timestamp"], alert["timestamp"]) == ("1969-07-20T20:17:40Z", COPY["timestamp"])
    assert (letter[2], letter[3][0]) == (b"\xff\xfe", ("trace", b"\xff"))


def test_the_same_documents_are_still_no_change_and_a_delete_still_adds_up(settings):
    writer = Writer(settings)
    writer.write(OLD, WIDE, {name: value for name, value in COPY.items() if name != "url"})
    assert writer.headers()[-1].documents == 0
    writer.write(COPY, COPY)  # format 1 stored no kept fields, so the first of these brings something new
    assert writer.headers()[-1].documents == 1
    writer.write({"id": "wide", "deleted": True})
    assert counts(settings) == (2, dict.fromkeys(["café", "港口", "quay", "मंडी"], 2))


def test_a_large_count_comes_back(settings):
    batch = decode_entries(Journal(settings).read(0, "head", 1).entries, settings)
    assert batch.counts(1) == Counter(WIDE["text"].split())
