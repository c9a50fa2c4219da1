"""Each view of the dashboard, as the requests that the page makes for it, while a worker ingests."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import islice
from urllib.parse import urlencode

import msgspec

from benchmarks.journals import write_journal
from benchmarks.pipeline import LONGEST_WAIT_SECONDS, Pipeline
from benchmarks.results import Figure, Result, Table, Target
from benchmarks.sections.queries import percentiles
from servers import wait_until

LIMIT_MS = 100
BROWSER_CONNECTIONS = 6


def views(inputs):
    """With stories, in a window that is full, so that every document that arrives also removes one."""
    size, backlog = inputs.size(30_000), inputs.size(20_000)
    stream = iter(inputs.stream("news", size + backlog))
    with Pipeline(inputs.kafka, window=size, stories=True) as pipeline:
        write_journal(pipeline.settings, islice(stream, size))
        result = views_during_ingest(pipeline, pipeline.start_server().port, stream)
    return Result(result.tables, result.targets)


def views_during_ingest(pipeline, port, backlog):
    """Waits for the server to find every duplicate, and then times the views while a new worker takes a backlog."""
    began, at = time.perf_counter(), f"{_get(port, 'stats')['documents']:,} documents"
    wait_until(lambda: not _get(port, "duplicates", k=1)["unchecked"], LONGEST_WAIT_SECONDS, "the survey", 0.5)
    surveyed = time.perf_counter() - began
    pipeline.start_worker().wait_until_ready()
    pipeline.warm_up()
    pipeline.release(backlog)
    rows = [[name, len(taken), *percentiles(taken)] for name, taken in _times(port, pipeline.drained).items()]
    return Result(
        [Table(f"Until a view's last reply, at {at} during ingest", ["View", "Times", "Median ms", "p95"], rows)],
        [Target(f"The dashboard's {row[0]} view, p95 at {at}", row[3], " ms", at_most=LIMIT_MS) for row in rows],
        figures=[
            Figure("expect", "The dashboard's slowest view during ingest, p95", max(row[3] for row in rows), " ms"),
            Figure("sizing", "`serve`, finding every duplicate after a start", surveyed, " s"),
        ],
    )


def server_catches_up(port):
    """A server that answers requests while a worker drains a backlog ends up some way behind it."""
    wait_until(lambda: not _get(port, "stats")["behind"], LONGEST_WAIT_SECONDS, "the server to catch up", 0.5)


def _times(port, done):
    """Opens the views in turn until `done()`, each with its requests side by side as a browser sends them."""
    rng, times = random.Random(1), {}
    with ThreadPoolExecutor(BROWSER_CONNECTIONS) as pool:
        while not (times and done()):
            for name, requests in _requests(port, rng).items():
                began = time.perf_counter()
                _get(port, "stats")
                list(pool.map(lambda request: _get(port, request[0], **request[1]), requests))
                times.setdefault(name, []).append(time.perf_counter() - began)
    return times


def _requests(port, rng):
    """Each view's routes and parameters. They are about a recent duplicate, or failing that the latest document."""
    groups = _get(port, "duplicates", members=1)["stories"]
    chosen = rng.choice(groups)["duplicates"][0] if groups else _get(port, "documents")["documents"][0]
    this, original = {"id": chosen["id"]}, {"id": chosen.get("duplicate_of", chosen["id"])}
    words, order = chosen.get("excerpt", "none").split(), {"sort": rng.choice(["time", "size", "growth"])}
    typed, term = {"text": " ".join(rng.choices(words, k=8))[:-1]}, {"term": rng.choice(words)}
    requests = {
        "overview": [("history", {}), ("scores", {}), ("rising", {}), ("duplicates", {"k": 6, "members": 3})],
        "duplicates": [("duplicates", order | {"members": 3, "offset": 20})],
        "group": [("group", this)],
        "documents": [("documents", term), ("weights", term)],
        "search": [("related", typed | {"k": 21, "prefix": "true"}), ("keywords", typed)],
        "document": [(route, this) for route in ("document", "keywords", "group", "related")],
        "comparison": [("explain", this | {"other_id": original["id"]}), ("document", this), ("document", original)],
    }
    if "story" in chosen:
        requests["overview"].append(("stories", {"sort": "growth", "k": 6}))
        requests |= {"stories": [("stories", order)], "story": [("story", {"id": chosen["story"]})]}
    return requests


def _get(port, route, **parameters):
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        connection.request("GET", f"/{route}?{urlencode(parameters)}")
        response = connection.getresponse()
        reply = msgspec.json.decode(response.read())
    if response.status not in (200, 404):  # A document can expire between two requests.
        raise RuntimeError(f"/{route} gave {response.status}: {reply}")
    return reply
