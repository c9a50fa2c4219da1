"""The page in headless Chromium."""

import json
import re
import time

from playwright.sync_api import expect

from streamtfidf.records.document import Document
from tests.web.serving import STORM, STRIKE, Command, Writer, serve

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b>Strike</b> &amp; more'


def test_documents_sent_to_kafka_reach_the_page(page, service, settings, sample, tmp_path):
    given = settings()
    topics = ["--bootstrap-server", given.bootstrap_server[0], "--input-topic", given.input_topic, "--partitions", 1]
    topics += ["--output-topic", given.output_topic, "--dlq-topic", given.dlq_topic]
    page.goto(service.url)
    expect(page.locator("#waiting")).to_contain_text("no corpus named")
    with Command(tmp_path, "run", "--redis-url", given.redis_url, "--corpus", given.corpus, *topics):
        with Command(tmp_path, "feed", sample, *topics) as feed:
            assert feed.process.wait(120) == 0
        service.wait_for(seq=29)
    expect(page.locator("#documents")).to_have_text(str(service.get("/stats")["documents"]))
    expect(page.locator(".story", has_text="Storm halts Orsay Islands ferries").first).to_contain_text("2 duplicates")
    expect(page.locator("#score-chart")).to_contain_text("threshold 0.8")
    expect(page.locator("#rate-chart .bar").first).to_be_visible()


def test_markup_stays_text_and_leaves_with_its_document(page, service, redis_settings):
    writer = Writer(redis_settings())
    service.wait_for(documents=0)
    page.goto(service.url)
    expect(page.locator("#stories")).to_contain_text("No duplicates")
    writer.send(Document("<i>a</i>", MARKUP, STRIKE), Document("<i>b</i>", MARKUP, STRIKE), Document("c", "", STORM))
    expect(page.locator(".story h3")).to_have_text(MARKUP)
    page.fill("#text", "<u>tram</u> drivers")
    expect(page.locator("#neighbours .title")).to_have_text([MARKUP, MARKUP])
    page.click("#stories .match")
    expect(page.locator("dialog .title")).to_have_text([MARKUP, MARKUP])
    assert page.locator(":is(main, dialog) :is(img, script, b, i, u)").count() == 0
    assert page.evaluate("window.ran") is None
    page.keyboard.press("Escape")
    writer.delete("<i>a</i>")
    writer.delete("<i>b</i>")
    expect(page.locator("body")).not_to_contain_text("Strike")
    service.stop()
    expect(page.locator("#status")).to_have_text("Offline")


def test_a_document_from_another_year_shows_that_year(page, service, redis_settings):
    june_2019, now = 1_560_600_000_000, time.time_ns() // 1_000_000
    Writer(redis_settings()).send(Document("old", "", STRIKE, june_2019), Document("new", "", STRIKE, now))
    page.goto(service.url)
    expect(page.locator(".story header .about")).to_have_text(re.compile(r"old · Jun 1[56], 2019$"))
    expect(page.locator(".story .match .about")).to_have_text(re.compile(r"new · \w+ \d+, \d\d:\d\d$"))


def test_the_keyboard_reaches_neighbours_explanations_and_weights_on_a_narrow_screen(page, scanned):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(scanned.url)
    page.get_by_label("Has this been seen before?").press_sequentially("invoice export")
    best = scanned.get("/search", q="invoice export")["matches"][0]
    expect(page.locator("#keywords")).to_contain_text("export")
    expect(page.locator("#neighbours .title").first).to_have_text(best["title"])
    page.locator("#neighbours .match").first.press("Enter")
    expect(page.locator("dialog tbody th")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(page.locator("#neighbours .match").first).to_be_focused()
    page.locator("#keywords button", has_text="export").press("Enter")
    weight = scanned.get("/weights", term="export")["weights"]["export"]
    expect(page.locator("#weight dd").last).to_have_text(f"{weight['idf']:.3f}")
    page.locator("#score-chart svg").press("ArrowLeft")
    expect(page.locator("#score-chart .readout")).to_contain_text("0.98 to 1.00")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(url.startswith(scanned.url) for url in requests)


def test_the_page_asks_for_the_token_and_keeps_it_out_of_urls(page, tmp_path, redis_settings):
    Writer(redis_settings()).send(Document("a", "", STRIKE))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serve(tmp_path, redis_settings(), "--token", "open-sesame") as service:
        page.goto(service.url)
        for token, place, shown in (("wrong", "#login-error", "refused"), ("open-sesame", "#documents", "1")):
            page.fill("#token", token)
            page.press("#token", "Enter")
            expect(page.locator(place)).to_contain_text(shown)
    assert "sesame" not in json.dumps(requests)
