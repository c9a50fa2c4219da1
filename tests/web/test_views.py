"""Each view in headless Chromium, on the same three days of a help desk from `scan --serve` and from `serve`."""

import json
import re
import time
import uuid

import pytest
from playwright.sync_api import expect

from streamtfidf.settings import Settings
from tests.web import desk
from tests.web.serving import Service, Writer, running


@pytest.fixture(scope="module", params=["scan", "serve"])
def service(request, tmp_path_factory):
    days = list(desk.days(time.time_ns() // 1_000_000))
    if request.param == "scan":
        folder = tmp_path_factory.mktemp("desk")
        (folder / "desk.jsonl").write_text("\n".join(json.dumps(record) for _, records in days for record in records))
        flags = [f"--{name}" + ("" if value is True else f"={value}") for name, value in desk.OPTIONS.items()]
        with Service(folder, "scan", folder / "desk.jsonl", "--serve", *flags) as service:
            yield service
        return
    settings = Settings(redis_url=request.getfixturevalue("redis_server").url, corpus=uuid.uuid4().hex, **desk.OPTIONS)
    writer = Writer(settings)
    with running(settings) as service:
        for now, records in days:
            service.wait_for(seq=writer.send_records(records, now=now))
            service.wait_until_surveyed()
        yield service


def test_a_typed_problem_leads_to_a_text_with_its_fields_and_source(page, service):
    page.goto(f"{service.url}/#/?scope=globex")
    expect(page.locator("#documents")).to_have_text("4")
    page.keyboard.press("Tab")
    page.keyboard.type("wrong night dose, 50 millig")
    page.locator(".row", has_text="dose-1").locator(".title").dblclick()
    expect(page.locator(".text")).to_have_text(desk.DOSE.format(50))
    expect(page.locator(".kept")).to_contain_text("statusopen")
    expect(page.locator(".kept a")).to_have_attribute("href", "https://desk.example/1")
    expect(page.locator("tbody th").first).to_have_text(re.compile("night|dose|50"))
    page.goto(f"{service.url}/#/document?id=dose-2&scope=globex")
    expect(page.locator(".kept")).to_contain_text("javascript:alert(1)")
    expect(page.locator(".kept a")).to_have_count(0)


def test_a_correction_shows_side_by_side_with_its_edited_original_first(page, service):
    page.goto(f"{service.url}/#/duplicates?scope=globex")
    expect(page.locator(".group ins")).to_have_text("+ 15")
    page.click(".group .row .title")
    for _ in ("as linked", "the other way round"):
        original, later = page.locator(".sheet").first, page.locator(".sheet").last
        expect(original).to_contain_text(re.compile(r"Original.*dose-1\w+ \d+, 20\d\d"))
        expect(later).to_contain_text(re.compile(r"Arrived later.*dose-2\w+ \d+, 20\d\d"))
        expect(original.locator("del")).to_have_text(["50"])
        expect(later.locator("ins")).to_have_text(["15"])
        page.goto("about:blank")
        page.goto(f"{service.url}/#/compare?id=dose-2&other=dose-1&scope=globex")


def test_duplicates_have_true_counts_orders_and_pages_that_outlast_reload_and_back(page, service):
    page.goto(f"{service.url}/#/duplicates?scope=acme")
    expect(page.locator("main")).to_contain_text("69 duplicates of 26 originals")
    page.get_by_text("Largest").click()
    expect(page.locator(".group > header").first).to_contain_text(re.compile("disk-5.*44 duplicates"))
    page.get_by_text("Next").click()
    expect(page.locator(".pager")).to_contain_text("21 to 26 of 26")
    page.reload()
    expect(page.locator(".group")).to_have_count(6)
    expect(page.locator("#scope")).to_have_value("acme")
    page.go_back()
    page.get_by_text("44 duplicates").click()
    expect(page.locator(".pager")).to_contain_text("1 to 20 of 44")
    expect(page.locator(".row .id").first).to_have_text("disk-49")


def test_search_has_pages_and_finds_an_id_whose_row_shows_the_start_of_its_text(page, service):
    page.goto(f"{service.url}/#/search?q=backup+volume&scope=acme&page=2")
    page.get_by_text("Next").click()
    expect(page.locator(".pager")).to_contain_text("41 to 45 of 45")
    page.goto(f"{service.url}/#/")
    page.fill("#text", desk.ARABIC_ID)
    expect(page.locator("main")).to_contain_text("Choose a scope")
    page.goto(f"{service.url}/#/documents?scope=globex&term=zebra")
    row = page.locator(".row")
    expect(row.locator(".title")).to_have_text(re.compile("^Zebra crossing lights"))
    # The date lies wholly to the right of the id, which one click selects.
    id, date = (row.locator(".about > span").nth(place) for place in (0, 1))
    assert id.bounding_box()["x"] + id.bounding_box()["width"] <= date.bounding_box()["x"] + 1
    row.locator(".id").click()
    assert page.evaluate("getSelection().toString()") == desk.ARABIC_ID
    page.fill("#text", desk.ARABIC_ID)
    expect(page.locator(".row", has_text="has this id")).to_contain_text("Zebra crossing")


def test_an_outage_comes_first_with_its_count_and_chart_and_each_story_has_a_page(page, service):
    page.goto(f"{service.url}/#/?scope=acme")
    first = page.locator(".story").first
    expect(first).to_contain_text(re.compile("Surging.*timeout.*8 documents", re.IGNORECASE))
    expect(first.locator(".chart .bar")).to_be_visible()
    first.locator(".title").click()
    expect(page.locator(".card", has_text="8 documents").locator(".row")).to_have_count(8)
    page.locator(".row .title").first.click()
    page.get_by_text("Story of 8").click()
    expect(page.locator("h1")).to_contain_text("Surging")
    page.locator("#nav").get_by_text("Stories").click()
    expect(page.locator(".story").first).to_contain_text("45 documents")
    page.get_by_text("Next").click()
    expect(page.locator(".pager")).to_contain_text("21 to 40")


def test_a_rising_term_has_counts_and_leads_to_its_latest_documents(page, service):
    page.goto(f"{service.url}/#/documents?scope=acme&term=checkout")
    expect(page.locator(".row .id")).to_have_text([f"pay-{n}" for n in range(7, -1, -1)])
    page.get_by_text("Overview").click()
    first = service.get("/rising", scope="acme")["terms"][0]
    expect(page.locator(".rise").first).to_have_text("{term}{recent} now, {earlier} before".format(**first))
    page.locator(".rise").first.click()
    latest = service.get("/documents", scope="acme", term=first["term"])["documents"]
    expect(page.locator(".row .id")).to_have_text([document["id"] for document in latest])


def test_a_scope_is_chosen_from_those_that_exist_and_shows_no_other(page, service):
    page.goto(f"{service.url}/#/?scope=acne")
    expect(page.locator("main .chip")).to_have_text(["acme278", "globex4"])
    expect(page.locator("main")).not_to_contain_text("No duplicates")
    page.locator("main .chip").first.click()
    expect(page.locator("main")).to_contain_text("t24-again")
    waiting = []
    page.route("**/stats?scope=globex", lambda route: waiting.append(route))
    with page.expect_request("**/stats?scope=globex"):
        page.fill("#scope", "globex")
        page.press("#scope", "Enter")
    assert page.locator("main").inner_text() == ""
    page.unroute_all()
    expect(page.locator(".group")).to_contain_text("dose-1")
    expect(page.locator("main")).not_to_contain_text(re.compile("backup|checkout|disk", re.IGNORECASE))


def test_best_scores_say_how_many_alerts_a_threshold_would_give(page, service):
    page.goto(service.url)
    expect(page.locator("#alerts")).to_have_text("70")
    page.get_by_label("Try a threshold").fill("0.98")
    expect(page.locator("#alerts-caption")).to_contain_text("at 0.98")
    expect(page.locator("#alerts")).to_have_text(str(service.get("/scores")["counts"][-1]))


def test_every_view_fits_320_pixels_keeps_markup_as_text_and_needs_no_storage(page, service):
    blocked = "{ get() { throw new DOMException('blocked', 'SecurityError'); } }"
    page.add_init_script(
        f"for (const name of ['localStorage', 'sessionStorage']) Object.defineProperty(window, name, {blocked})"
    )
    page.set_viewport_size({"width": 320, "height": 640})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    views = {
        "?": "Night dose",
        "documents?": desk.MARKUP,
        "document?id=<i>markup</i>": desk.MARKUP,
        "compare?id=dose-1&other=<i>markup</i>": desk.MARKUP,
        "search?q=<u>strike</u>": desk.MARKUP,
        "group?id=dose-2": "1 duplicate",
        "stories?": desk.MARKUP,
    }
    for view, shown in views.items():
        page.goto(f"{service.url}/#/{view}&scope=globex")
        expect(page.locator("main")).to_contain_text(shown)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.locator("main :is(img, script, b, i, u)").count() == 0
    page.click("#theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert page.evaluate("window.ran") is None
    assert all(url.startswith(service.url) for url in requests)
