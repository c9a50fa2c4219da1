"""The page in headless Chromium, while the corpus, the workers and the server change under it."""

import json
import re
import time

from playwright.sync_api import expect

from streamtfidf.records.document import Document
from streamtfidf.web.access import scoped_token
from tests.web.desk import HOUR
from tests.web.serving import STORM, STRIKE, Command, Writer, running


def test_documents_sent_to_kafka_reach_the_page(page, service, settings, sample, tmp_path):
    given = settings()
    topics = ["--bootstrap-server", given.bootstrap_server[0], "--input-topic", given.input_topic, "--partitions", 1]
    topics += ["--output-topic", given.output_topic, "--dlq-topic", given.dlq_topic]
    page.goto(service.url)
    expect(page.locator("#waiting")).to_contain_text("no corpus named")
    with Command(tmp_path, "run", "--redis-url", given.redis_url, "--corpus", given.corpus, *topics):
        with Command(tmp_path, "feed", sample, *topics) as feed:
            assert feed.process.wait(120) == 0
        service.wait_for(seq=len(sample.read_text().splitlines()) - 1, worker_alive=True)
        expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#documents")).to_have_text(str(service.get("/stats")["documents"]))
    expect(page.locator(".group", has_text="Storm halts Orsay Islands ferries").first).to_contain_text("duplicates")
    expect(page.locator(".chart .bar").first).to_be_visible()
    service.stop()
    expect(page.locator("#status")).to_have_text("Offline")


def test_the_status_and_the_rate_are_true_for_a_corpus_that_is_days_old(page, redis_settings):
    writer, now = Writer(redis_settings()), time.time_ns() // 1_000_000
    writer.send(Document("old", "", STORM), now=now - 50 * HOUR)
    with running(redis_settings()) as service:
        page.goto(service.url)
        expect(page.locator("#status")).to_have_text("No worker")
        expect(page.locator("#health")).to_have_text("No worker is alive · last document 2 days ago")
        expect(page.locator(".figure:has(#rate)")).to_have_text("0 in the last day")
        writer.beat(lag=50_000)
        writer.send(*(Document(str(n), "", f"word{n}") for n in range(190)))
        expect(page.locator("#status")).to_have_text("Catching up")
        expect(page.locator("#health")).to_have_text(re.compile(r"A worker is alive · lag 50,000 · .* seconds? ago"))
        expect(page.locator(".figure:has(#rate)")).to_have_text("190 in the last 2 minutes")


def test_a_list_holds_still_for_its_reader_and_outlasts_a_cut_request(page, redis_settings):
    writer, titles = Writer(redis_settings()), page.locator(".group h3")
    writer.send(Document("a", "Strike", STRIKE), Document("b", "Strike", STRIKE))
    with running(redis_settings()) as service:
        page.goto(f"{service.url}/#/duplicates")
        page.hover(".group")
        writer.send(Document("c", "Storm", STORM), Document("d", "Storm", STORM))
        expect(page.locator("#changes")).to_be_visible()
        expect(titles).to_have_text(["Strike"])
        page.click("#changes")
        expect(titles).to_have_text(["Storm", "Strike"])

        page.route("**/duplicates?*", lambda route: route.abort())
        for _ in range(2):
            page.wait_for_event("requestfailed")
        expect(titles).to_have_text(["Storm", "Strike"])
        page.unroute_all()
        writer.send(Document("d", "Rewritten", "Nothing like it"))
        expect(titles).to_have_text(["Strike"])


def test_a_document_shows_its_edit_and_leaves_when_it_is_deleted(page, redis_settings):
    writer, june_2019 = Writer(redis_settings()), 1_560_600_000_000
    writer.send(Document("old", "Strike", STRIKE, june_2019), Document("a", "Strike", STRIKE))
    with running(redis_settings()) as service:
        page.goto(f"{service.url}/#/document?id=a")
        expect(page.locator(".row .about").first).to_have_text(re.compile(r"^oldJun 1[56], 2019"))
        writer.send(Document("a", "Storm", STORM))
        expect(page.locator(".text")).to_have_text(STORM)
        writer.delete("a")
        expect(page.locator("main")).to_have_text("No live document has the id 'a'.")


def test_the_page_asks_for_a_token_keeps_it_out_of_urls_and_stays_in_its_scope(page, redis_settings):
    settings = redis_settings(scope="tenant", token="open-sesame")
    Writer(settings).send(Document("a", "", STRIKE, scope="x"), Document("b", "", STORM, scope="y"))
    requests, scoped = [], scoped_token("open-sesame", "y")
    page.on("request", lambda request: requests.append(request.url))
    with running(settings) as service:
        page.goto(f"{service.url}/#/documents")
        for token, place, shown in (("wrong", "#login-error", re.compile("refused")), (scoped, ".row .id", ["b"])):
            page.fill("#token", token)
            page.press("#token", "Enter")
            expect(page.locator(place)).to_have_text(shown)
        expect(page.locator("#scope")).to_have_value("y")
        expect(page.locator("#scope")).not_to_be_editable()
    assert scoped not in json.dumps(requests)
