"""The routes and their guards, on the bundled sample."""

import json
import socket
import subprocess
import sys
from datetime import UTC, datetime

import jsonschema
import msgspec
import pytest

from streamtfidf import Corpus
from streamtfidf.corpus.engine import Survey
from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings
from streamtfidf.web.access import listen
from tests.web.serving import Service


def test_queries_equal_the_librarys(scanned, sample):
    corpus = Corpus()
    corpus.add_many(map(json.loads, sample.read_text().splitlines()))
    expected = msgspec.to_builtins(corpus.similar("ferries halted", 3, title="storm"))
    assert len(expected) == 3
    assert scanned.post("/similar", text="ferries halted", title="storm", k=3) == {"matches": expected, "stale": False}
    assert scanned.get("/similar", id="news-101")["matches"] == msgspec.to_builtins(corpus.similar(id="news-101"))
    assert scanned.get("/search", q="台风")["matches"] == msgspec.to_builtins(corpus.search("台风")) != []
    assert scanned.get("/keywords", id="news-101")["keywords"] == corpus.keywords(id="news-101")
    assert (
        scanned.get("/weights", term=["Storm", "x"])["weights"]["Storm"] == corpus.weights("storm")["storm"]._asdict()
    )
    explained = scanned.get("/explain", id="news-101", other_id="news-105")
    assert explained["terms"] == [term._asdict() for term in corpus.explain("news-101", "news-105").terms]
    assert explained["added_terms"] == corpus.explain("news-101", "news-105").added_terms != []
    assert explained["score_parts"] == corpus.explain("news-101", "news-105").score_parts
    typed = msgspec.to_builtins(corpus.related("invoice exp", prefix=True))
    assert scanned.post("/related", text="invoice exp", prefix=True)["matches"] == typed
    assert "export" in scanned.get("/search", q="expo", prefix="true")["matches"][0]["shared_terms"]
    assert scanned.get("/vector", text="storm", hashed="true")["vector"] == corpus.vector("storm", hashed=True)
    assert scanned.get("/document", id="news-101")["text"] == corpus.document("news-101").text
    assert scanned.get("/stats")["documents"] == len(corpus)


def test_a_file_is_charted_by_its_own_timestamps(scanned):
    history, documents = scanned.get("/history"), scanned.get("/stats")["documents"]
    assert history["axis"] == "timestamp"
    assert sum(point["added"] for point in history["points"]) == history["points"][-1]["documents"] == documents


def test_unset_times_do_not_stretch_a_files_chart():
    corpus = Corpus()
    times = [0, "0001-01-01T00:00:00Z", *(f"2026-03-0{day}" for day in range(1, 6))]
    corpus.add_many({"id": id, "text": "fog", "timestamp": time} for id, time in enumerate(times))
    points = Survey(corpus.current()).by_timestamp(None).points
    assert points[0].start_ms > datetime(2026, 2, 1, tzinfo=UTC).timestamp() * 1000
    assert (points[0].documents, points[-1].documents) == (2, 7)


@pytest.fixture
def with_stories(tmp_path, sample):
    with Service(tmp_path, "scan", sample, "--serve", "--stories") as service:
        yield service


def test_the_description_lists_exactly_the_operations_that_answer(with_stories):
    scanned = with_stories
    described = scanned.get("/openapi.json")
    examples = {"id": "news-101", "other_id": "news-105", "q": "storm", "term": ["storm"], "k": 3, "span": "auto"}
    story = scanned.get("/stories")["stories"][0]["id"]
    for path, operations in described["paths"].items():
        examples["id"] = story if path == "/story" else "news-101"
        names = {parameter["name"] for parameter in operations["get"].get("parameters", [])}
        given = {name: examples[name] for name in names & examples.keys()}
        for method in ("get", "post"):
            reply = getattr(scanned, method)(path, **given)
            if method not in operations:
                assert reply["error"] == "method_not_allowed"
                continue
            schema = operations[method]["responses"]["200"]["content"]["application/json"]["schema"]
            assert "error" not in reply
            jsonschema.validate(reply, {**schema, "components": described["components"]})
    offered = scanned.get("/nowhere")["message"].replace(",", "").split()
    assert {word for word in offered if word[0] == "/"} - {"/openapi.json"} == set(described["paths"]) - {
        "/healthz",
        "/readyz",
    }


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("GET /nowhere", None, 404, "/search"),
        ("DELETE /similar", None, 405, "GET or POST"),
        ("GET /similar?id=nobody", None, 404, "nobody"),
        ("GET /similar", None, 400, "either a text or an id"),
        ("GET /explain?id=news-101", None, 400, "`other_id` or `text`"),
        ("GET /search?q=storm&scope=acme", None, 400, "has no scopes"),
        ("GET /similar?id=news-101&scope=acme", None, 400, "has no scopes"),
        ("GET /keywords?text=storm&scope=acme", None, 400, "has no scopes"),
        ("GET /explain?id=news-101&other_id=news-105&scope=acme", None, 400, "has no scopes"),
        ("GET /duplicates?scope=acme", None, 400, "has no scopes"),
        ("POST /similar", b'{"text":"storm","scope":0}', 400, "has no scopes"),
        ("GET /search?q=a&where=status", None, 400, "FIELD=VALUE"),
        ("GET /search?q=a&where=status=open", None, 400, "not among the kept fields"),
        ("GET /search?q=a&min_similarity=2", None, 400, "<= 1"),
        ("GET /stories", None, 400, "stories"),
        ("GET /group?id=nobody", None, 404, "nobody"),
        ("GET /duplicates?offset=-1", None, 400, ">= 0"),
        ("GET /search", None, 400, "`q`"),
        ("GET /search?q=a&k=1001", None, 400, "<= 1000"),
        ("GET /search?q=a&k=1&k=2", None, 400, "more than once"),
        ("GET /search?q=a&limit=1", None, 400, "limit"),
        ("POST /search?k=1", b'{"q":"a"}', 400, "in the JSON body"),
        ("POST /search", b'{"q":', 400, "truncated"),
        ("POST /search", b'{"q":"\xff"}', 400, "UTF-8"),
        pytest.param("POST /search", b" " * (2**20 + 1), 413, "1,048,576", id="large body"),
    ],
)
def test_an_error_is_json_with_its_cause(scanned, request_line, body, status, cause):
    reply = scanned.request(*request_line.split(), body)
    assert reply.status == status
    assert cause in reply.body["message"]


def test_without_a_token_only_loopback_host_headers_are_answered(scanned):
    hosts = {"localhost:1": 200, "[::1]:1": 200, "news.example": 403, "127.0.0.1.example": 403, "": 403}
    assert {host: scanned.request("GET", "/stats", headers={"Host": host}).status for host in hosts} == hosts


def test_another_address_is_refused_without_a_token_before_anything_listens(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(SettingError, match="needs --token"):
        listen(Settings(host="0.0.0.0"))


def test_a_token_guards_every_route_but_not_the_page_or_probes_and_is_never_logged(tmp_path, sample):
    with Service(tmp_path, "scan", sample, "--serve", "--token", "open-sesame", "--log-level", "debug") as service:
        for path in service.get("/openapi.json")["paths"]:
            assert service.request("GET", path).status == (200 if path in ("/healthz", "/readyz") else 401)
        assert "default-src 'none'" in service.request("GET", "/").headers["Content-Security-Policy"]
        for header, status in {"Bearer open-sesame": 200, "Bearer open": 401, "Basic open-sesame": 401}.items():
            assert service.request("GET", "/stats", headers={"Authorization": header}).status == status
        assert service.stop() == 0
        assert "sesame" not in service.log.read_text()


def test_a_plain_scan_loads_no_web_code():
    program = "import sys, streamtfidf.cli.scan; sys.exit('streamtfidf.web' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
