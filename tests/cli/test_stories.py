"""Stories through a worker, and in `stories`, `tail` and `evaluate`."""

import json
import time

import pytest

from streamtfidf import Subscriber, SurgeEvent, VectorEvent
from streamtfidf.broker.interface import BACKFILL_HEADER
from tests.cli.driving import call, lines
from tests.library.test_stories import CHOIR, reports
from tests.state.writing import Writer
from tests.worker.driving import Running, doc, read, send


def as_json(records):
    return [record | {"timestamp": record["timestamp"].isoformat()} for record in records]


def test_a_worker_sends_one_surge_that_backfilled_history_neither_raises_nor_hides(kafka_server, redis_settings):
    topics = {f"{kind}_topic": f"{redis_settings().corpus}-{kind}" for kind in ("input", "output", "alerts", "dlq")}
    servers = {"bootstrap_server": kafka_server.address, **topics}
    settings = redis_settings(**servers, stories=True, keep="count", partitions=1)
    history = [(b"", json.dumps(r).encode(), [(BACKFILL_HEADER, b"")]) for r in as_json(reports(range(6), "old"))]
    live = as_json(reports(range(10, 16), count="kept"))
    send(settings, *live[:3], *history, *live[3:])
    Running(settings).drained().stop()

    with Subscriber(follow=False, **servers) as events:
        events = list(events)
    [surge] = [event for event in events if isinstance(event, SurgeEvent)]
    assert (surge.id, surge.count, surge.story_size, surge.ids) == ("r4", 5, 11, ["r4", "r3", "r2", "r1", "r0"])
    vectors = [event for event in events if isinstance(event, VectorEvent)]
    assert {(event.story, event.kept["count"]) for event in vectors} == {(surge.story, "kept")} and len(vectors) == 6
    assert ("type", b"surge") in [record.headers[0] for record in read(settings, settings.alerts_topic)]
    assert "Surge of 5" in call("tail", "--alerts", "--no-follow", settings=settings, terminal=True).out


def test_stories_are_listed_and_shown(redis_settings):
    settings = redis_settings(stories=True)
    writer = Writer(settings)
    writer.now = time.time()
    writer.write(doc("choir", CHOIR[1], title="\x1b[2J", timestamp="2026-01-01"), *as_json(reports(range(6))))

    def ask(*words, **options):
        return call("stories", "--redis-url", settings.redis_url, "--corpus", settings.corpus, *words, **options)

    bridge, choir = ask().json
    assert (bridge["size"], bridge["first_id"], bridge["surging"], choir["size"]) == (6, "r0", True, 1)
    assert ask("--offset", 1).json == [choir] and ask("--since", "2026-05-01").json == [bridge]
    assert ask("--since", "9000w").json == [bridge, choir] and "since" in ask("--since", "soon").err
    assert [document["id"] for document in ask(bridge["id"], "-k", 2).json[0]["documents"]] == ["r5", "r4"]
    shown = ask(terminal=True).out + ask(choir["id"], terminal=True).out + ask(bridge["id"], terminal=True).out
    assert "6 documents, surging" in shown and "2026-05-04 12:05  r5" in shown and "\x1b" not in shown
    assert ask("0123456789abcdef").status != 0


def test_evaluate_gives_b_cubed():
    texts = {"harbour closed": "aab", "choir singing": "b", "museum robbery": [None]}
    records = [{"id": f"{t}{n}", "text": t, "story": g} for t, groups in texts.items() for n, g in enumerate(groups)]
    [figures] = call("evaluate", "--stories", "--group-field", "story", stdin=lines(*records)).json
    assert figures["stories"] == pytest.approx({"precision": 2 / 3, "recall": 3 / 4, "f1": 12 / 17})
