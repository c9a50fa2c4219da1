"""The manual's examples run, and its links lead somewhere."""

import doctest
import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from servers import RedisServer, wait_until
from streamtfidf.broker.group import group_lag
from streamtfidf.broker.kafka_broker import KafkaBroker
from streamtfidf.cli import main
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.worker.monitor import Monitor
from streamtfidf.worker.worker import Worker
from tests import settings_page

ROOT = Path(__file__).parent.parent
SAMPLE = str(ROOT / "streamtfidf" / "sample.jsonl")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def scan(*arguments, given=None):
    command = [sys.executable, "-m", "streamtfidf", "scan", *arguments]
    wide = os.environ | {"COLUMNS": "110"}
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True, env=wide).stdout


def assert_examples_run(page, **names):
    failed, attempted = doctest.testfile(str(ROOT / page), module_relative=False, globs=names, encoding="utf-8")
    assert (failed, attempted > 0) == (0, True)


def test_the_readme_is_true():
    assert_examples_run("README.md")
    assert doctest.OutputChecker().check_output(
        block("README.md", "text"), scan(SAMPLE, "--report", "--stories"), doctest.ELLIPSIS
    )


def test_the_example_events_are_real():
    given = '{"id":"a","text":"tram strike"}\n{"id":"b","text":"tram strike"}\n{"id":"b","deleted":true}\n'
    assert scan(given=given) == block("docs/events.md", "json")


def test_the_library_examples_run(kafka_server, monkeypatch):
    with RedisServer() as redis_server:
        settings = Settings(
            bootstrap_server=kafka_server.address, redis_url=redis_server.url, partitions=1, stories=True
        )
        assert main(["feed", SAMPLE, "--bootstrap-server", kafka_server.address, "--partitions", "1"]) == 0
        with closing(KafkaBroker(settings)) as broker:
            worker = Worker(settings, broker, Journal(settings), Monitor())
            wait_until(lambda: worker.turn() or (worker.replica.seq and not group_lag(settings)[0].lag), 120)
        assert_examples_run("docs/library.md", redis_url=redis_server.url, kafka_address=kafka_server.address)
        monkeypatch.chdir(ROOT)
        assert_examples_run("docs/news.md", kafka_address=kafka_server.address)


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link
