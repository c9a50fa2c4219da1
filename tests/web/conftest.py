import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import streamtfidf
from servers import ServerMissing
from tests.web.serving import Service, serve

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def sample():
    return Path(streamtfidf.__file__).parent / "sample.jsonl"


@pytest.fixture(scope="session")
def scanned(tmp_path_factory, sample):
    with Service(tmp_path_factory.mktemp("scan"), "scan", sample, "--serve") as service:
        yield service


@pytest.fixture
def service(tmp_path, redis_settings):
    """On this test's own corpus, which does not exist yet."""
    with serve(tmp_path, redis_settings()) as service:
        yield service


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        raise ServerMissing("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on anything that the page's policy had to block."""
    with browser.new_context(locale="en-US") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: faults.append(line.text) if "Security Policy" in line.text else None)
        yield page
    assert not faults
