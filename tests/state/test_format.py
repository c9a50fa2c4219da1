"""What a release has stored must open for ever. Never write its file again: add one for a new format.

Each file holds the corpus that is described below, with each byte as the character of the same number.
"""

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
from tests.worker.driving import Running, counts, events, send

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


def restore(version, settings, redis_server):
    stored, keys = json.loads(Path(__file__).with_name(f"format_{version}.json").read_text()), keys_of(settings.corpus)
    with redis_server.client() as client:
        for name, fields in stored.items():
            if name in ("journal", "texts"):
                client.zadd(getattr(keys, name), {k.encode("latin-1"): seq for k, seq in fields.items()})
            else:
                client.hset(
                    getattr(keys, name), mapping={k.encode("latin-1"): v.encode("latin-1") for k, v in fields.items()}
                )
    return settings


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def corpus(version, redis_settings, redis_server):
    """The settings of a corpus that holds the stored keys."""
    return restore(version, redis_settings(**SETTINGS, accept_versions=True), redis_server)


def test_every_document_comes_back(corpus, version):
    replica = replayed(corpus)
    engine = replica.engine
    assert replica.texts([3]) == [(OLD["title"], OLD["text"]) if version > 1 else None]
    df = dict.fromkeys(["café", "港口", "quay", "मंडी"], 2) | dict.fromkeys(WIDE["text"].split(), 1)
    assert counts(corpus) == (3, df)
    assert (engine.documents, engine.terms, engine.live_seqs().tolist()) == (3, len(df), [3, 4, 8])


def test_the_outbox_is_published_as_it_would_have_been(corpus):
    replica = replayed(corpus, "safe")
    items = replica.journal.progress([0]).items
    composer = Composer(corpus, Encoder(corpus), lambda topic: 1 << 20)
    vector, alert, letter = composer.compose(replica.answer(*replica.peek()), items, {}).messages
    vector, alert = json.loads(vector[2]), json.loads(alert[2])
    assert vector["vector"]["quay"] / vector["vector"]["मंडी"] == pytest.approx(6.703782)  # 1 + ln(300)
    assert (vector["seq"], vector["documents"], vector["url"], vector["scope"]) == (8, 3, "/ü", "zürich")
    [match] = alert["matches"]
    assert (match["id"], match["title"], match["similarity"]) == ("é", "Café 港口", 1)
    assert (match["timestamp"], alert["timestamp"]) == ("1969-07-20T20:17:40Z", COPY["timestamp"])
    assert (letter[2], letter[3][0]) == (b"\xff\xfe", ("trace", b"\xff"))


def test_the_same_documents_are_still_no_change_and_a_delete_still_adds_up(corpus, version):
    writer = Writer(corpus)
    writer.write(OLD, WIDE, {name: value for name, value in COPY.items() if name != "url" or version > 1})
    assert writer.headers()[-1].documents == 0
    writer.write(COPY, COPY)  # Format 1 stored no kept fields, so there the first of these brings something new.
    assert writer.headers()[-1].documents == (version == 1)
    writer.write({"id": "wide", "deleted": True})
    assert counts(corpus) == (2, dict.fromkeys(["café", "港口", "quay", "मंडी"], 2))


def test_a_large_count_comes_back(corpus):
    batch = decode_entries(Journal(corpus).read(0, "head", 1).entries, corpus)
    assert batch.counts(1) == Counter(WIDE["text"].split())


def test_a_worker_carries_a_corpus_of_format_1_on_and_fences_its_old_workers(settings, redis_server):
    settings = restore(1, settings(**SETTINGS, partitions=1), redis_server)
    keys = keys_of(settings.corpus)
    send(settings, *[(b"", b"counted already", [])] * 9, OLD | {"id": "new", "url": "/new"})
    with redis_server.client() as client:
        client.hset(keys.meta, "input", f"{settings.input_topic}/")
        fence = client.hget(keys.meta, "settings")  # An old worker appends only while this is unchanged.
        Running(settings).drained().stop()
        assert client.hget(keys.meta, "settings") != fence and client.hget(keys.meta, "format") == b"2"
        assert not client.exists(keys.texts, keys.outbox)
    published = [(event["id"], event["seq"], event["url"], event["duplicate_of"]) for event in events(settings)]
    assert published == [("copy", 8, "/ü", "é")] * 2 + [("new", 9, "/new", "é")] * 2
