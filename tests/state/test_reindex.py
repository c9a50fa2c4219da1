"""`reindex` gives the corpus that the new settings would have made, or leaves the old one."""

import json
import random
import time

import msgspec
import pytest

from streamtfidf import Client
from streamtfidf.corpus.engine import Encoder
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.records.decoder import Decoder
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import keys_of
from streamtfidf.state.reader import Heartbeat
from streamtfidf.state.reindexing import Reindexer
from streamtfidf.text.analyzer import Analyzer
from tests.cli.driving import call
from tests.state.test_format import SETTINGS, restore
from tests.state.writing import Writer, replayed
from tests.worker.driving import counts, doc, stored

WORDS = "printer printers jams jammed jamming the a tray trays feeding feeds crash crashed crashes".split()  # noqa: SIM905


def stream(seed, size):
    chance = random.Random(seed)
    for n in range(size):
        number = chance.randrange(60)
        name = {"id": f"d{number // 2}", "tenant": "xy"[number % 2]}
        title, text = (" ".join(chance.choices(WORDS, k=k)) for k in (2, 4))
        yield name | (
            {"deleted": True} if n % 7 == 6 else {"title": title, "text": text, "url": f"/{n}", "timestamp": n}
        )


def events_after(settings, records):
    """Without `story`, as stories keep the members that they had before."""
    engine, read = replayed(settings).engine, Decoder(settings).from_mapping
    answers = engine.process(Analyzer(settings).analyze(list(map(read, records))), 1_800_000_000_000)
    data, index = Encoder(settings).encode(answers)
    events = [json.loads(data[start:end]) for *_, start, end in index.tolist()]
    return [{name: value for name, value in event.items() if name != "story"} for event in events]


def reindex(settings, *flags, **options):
    return call("reindex", "--redis-url", settings.redis_url, "--corpus", settings.corpus, *flags, **options)


def test_afterwards_all_is_as_if_the_settings_had_always_been_so(redis_settings, monkeypatch):
    monkeypatch.setattr("streamtfidf.state.reindexing.BATCH_ROWS", 7)
    monkeypatch.setattr("streamtfidf.state.reindexing.TERM_BUDGET", 10)
    shared = {"scope": "tenant", "keep": "url", "stop_words": "the,a", "window": 30, "threshold": 0.5}
    old, new = redis_settings(**shared), redis_settings(**shared, stem="english")
    fresh, history = redis_settings(**shared, stem="english", corpus=f"{old.corpus}-fresh"), list(stream(1, 140))
    for writer in (stale := Writer(old), Writer(fresh)):
        for start in range(0, len(history), 20):
            writer.write(*history[start : start + 20])
            writer.compact(60)
    with Client(old.redis_url, old.corpus) as client:
        before = list(client.live())
        assert reindex(old, "--stem", "english", "--yes").status == 0
        assert list(client.live()) == before and len(before) > 20 and all(each.text for each in before)
    assert counts(new) == counts(fresh) and "jam" in counts(new)[1]
    later = [history[-2], *stream(2, 60)]
    assert events_after(new, later) == events_after(fresh, later)

    with pytest.raises(Unavailable):
        stale.write(doc("late", "jammed", tenant="x"))
    with pytest.raises(SetupError, match='--stem is "english" there'):
        Journal(old).open()
    writer = Writer(new)
    assert writer.counted == {0: 140}
    writer.write(*({"id": each.id, "tenant": each.scope, "deleted": True} for each in before))
    for _ in range(3):
        writer.compact(1000)
    assert counts(new) == (0, {}) and b"jam" not in stored(new)


def test_a_scope_comes_from_a_kept_field_and_cannot_merge_documents(redis_settings):
    settings = redis_settings(keep="tenant")
    Writer(settings).write(doc("1", "fog", tenant="x"), doc("2", "fog", tenant=7))
    assert "no kept field `region`" in reindex(settings, "--scope", "region", "-y").err
    assert reindex(settings, "--scope", "tenant", "-y").status == 0
    writer = Writer(redis_settings(keep="tenant", scope="tenant"))
    writer.write(doc("1", "fog", tenant="x"), doc("2", "fog", tenant="x"))
    assert (writer.replica.seq, writer.replica.engine.scopes()) == (3, {"x": 2, "7": 1})
    assert "would replace another" in reindex(settings, "--scope", "", "-y").err


def test_it_needs_a_yes_stopped_workers_an_empty_outbox_and_every_text(redis_settings):
    def refusal(*flags, **options):
        before, ran = stored(settings), reindex(settings, "--stem", "english", *flags, **options)
        assert (ran.status, stored(settings)) == (1, before)
        return ran.err

    writer = Writer(settings := redis_settings())
    writer.write(doc("a", "jammed"))
    assert '--stem from "" to "english"' in refusal(stdin=b"n\n")
    writer.journal.beat("w", Heartbeat(time.time(), True, 0), False)
    assert "has workers running" in refusal("-y")
    writer.journal.beat("w", Heartbeat(time.time() - 60, True, 0), False)
    writer.write(doc("b", "jams"), published=False)
    assert "may be unpublished" in refusal("-y")
    Writer(redis_settings(store_text="none")).write(doc("c", "jamming"))
    assert "1 of its 3 documents have no stored text" in refusal("-y")


@pytest.mark.parametrize("event", ["interruption", "append"])
def test_the_old_corpus_outlives_an(event, redis_settings, redis_server, monkeypatch):
    def meanwhile(done):
        if event == "interruption":
            raise KeyboardInterrupt
        writer.write(doc("a", "jammed"), doc("b", "jams"))

    writer = Writer(settings := redis_settings())
    writer.write(doc("a", "jammed"), *[doc("b", "jams")] * (event == "interruption"))
    with pytest.raises(KeyboardInterrupt if event == "interruption" else SetupError):
        Reindexer(settings, redis_settings(stem="english"), Journal(settings)).run(meanwhile)
    assert counts(settings) == (2, {"jammed": 1, "jams": 1}) and Writer(settings).replica.engine.documents == 2
    with redis_server.client() as client:
        assert not client.exists(*keys_of(settings.corpus, draft=True))


def test_it_brings_a_corpus_to_this_programs_versions(redis_settings, monkeypatch):
    Writer(settings := redis_settings())
    assert "already has" in reindex(settings).out
    monkeypatch.setattr("unicodedata.unidata_version", "99.0.0")
    assert reindex(settings, "-y").status == 0
    Journal(settings).open()


def stories_in(settings):
    return {
        (each.scope, each.id): each.story for each in replayed(settings).engine.documents_after(0, 1000, None, None)
    }


def test_stories_keep_their_ids_and_go_on_gathering_under_the_new_terms(redis_settings):
    old = redis_settings(stories=True)
    Writer(old).write(doc("a", "printers jammed"), doc("b", "printers jammed again"), doc("c", "foggy harbour"))
    Writer(old).write({"id": "a", "deleted": True})
    before = stories_in(old)
    assert reindex(old, "--stem", "english", "-y").status == 0
    Writer(new := redis_settings(stories=True, stem="english")).write(doc("d", "printer jamming"))
    assert stories_in(new) == before | {(None, "d"): before[None, "b"]} and len(set(before.values())) == 2


def test_a_new_scope_divides_the_stories(redis_settings):
    settings = redis_settings(stories=True, keep="tenant")
    Writer(settings).write(*(doc(id, "printers jammed", tenant=tenant) for id, tenant in ("ax", "by", "cx")))
    assert len(set(stories_in(settings).values())) == 1
    assert reindex(settings, "--scope", "tenant", "-y").status == 0
    after = stories_in(redis_settings(keep="tenant", scope="tenant"))
    assert after["x", "a"] == after["x", "c"] != after["y", "b"]


def test_old_documents_get_stories_whether_or_not_their_texts_are_stored(redis_settings, monkeypatch):
    monkeypatch.setattr("streamtfidf.state.reindexing.TERM_BUDGET", 2)
    settings = redis_settings(store_text="none", keep="url")
    Writer(settings).write(*(doc(str(n), "printers jammed", url=n) for n in range(6)), doc("c", "foggy harbour"))
    Writer(settings := redis_settings(store_text="all", keep="url")).write(doc("d", "foggy harbour today"))
    with Client(settings.redis_url, settings.corpus) as client:
        before, figures = list(client.live()), counts(settings)
        assert "Gave stories to the 8 documents" in reindex(settings, "--stories", "-y").out
        assert [msgspec.structs.replace(each, story=None) for each in client.live()] == before and before[-1].text
        assert [(story.size, story.surging) for story in client.live().stories()] == [(6, False), (2, False)]
    assert counts(settings) == figures


def test_a_corpus_of_format_1_gets_stories(redis_settings, redis_server):
    settings = restore(1, redis_settings(**SETTINGS), redis_server)
    with redis_server.client() as client:
        client.delete(keys_of(settings.corpus).outbox)
    assert reindex(settings, "--stories", "-y").status == 0
    assert Journal(settings).snapshot().format == 2
    stories = stories_in(settings)
    assert stories["zürich", "é"] == stories["zürich", "copy"] != stories["b", "wide"]
