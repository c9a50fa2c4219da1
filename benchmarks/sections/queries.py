"""Each query through each face, on a small and a large corpus, and over HTTP while a worker ingests."""

import random
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice

import msgspec
import numpy as np

from benchmarks.inputs import text_of
from benchmarks.journals import write_journal
from benchmarks.pipeline import Pipeline
from benchmarks.results import Result, Table, Target
from benchmarks.timing import STREAMTFIDF, call, inputs_frozen, seconds
from servers import free_port
from streamtfidf import Client

LIMITS_MS = {"search": 20, "similar": 50}
SEARCH_WORDS = 3


def queries(inputs):
    small, large, backlog, asked = map(inputs.size, (1000, 100_000, 30_000, 300))
    documents = list(inputs.stream("news", large + backlog + asked))
    rows, targets = [], []
    for size in (small, large):
        questions = _questions(documents[:size], documents[-asked:])
        with Pipeline(inputs.kafka) as pipeline, inputs_frozen():
            write_journal(pipeline.settings, documents[:size])
            library, command = _library(pipeline.settings, questions), _command(pipeline.settings, questions)
            port = free_port()
            pipeline.start([*STREAMTFIDF, "serve", *_where(pipeline.settings), "--port", port], port).wait_until_ready()
            idle = _http(port, questions)
            busy = _while_ingesting(pipeline, port, questions, documents[large:-asked]) if size == large else {}
        for name in questions:
            spread = [*_spread(library[name]), *_spread(idle[name]), *_spread(busy.get(name))]
            rows.append([size, f"`{name}`", *spread, 1000 * command[name]])
    for name, limit in LIMITS_MS.items():
        for when, times in (("idle", idle), ("during ingest", busy)):
            what = f"HTTP `{name}` p95 on {large:,} documents, {when}"
            targets.append(Target(what, _spread(times[name])[1], " ms", at_most=limit))
    columns = ["Documents", "Query", "Library", "p95", "HTTP", "p95", "HTTP during ingest", "p95", "Command"]
    return Result([Table(f"Median milliseconds on {inputs.name('news')}", columns, rows)], targets)


def _questions(live, unseen):
    """For each query, the bodies to send. Texts are documents that the corpus has not seen."""
    rng, texts = random.Random(1), list(map(text_of, unseen))
    return {
        "search": [{"q": " ".join(rng.choices(text.split() or ["none"], k=SEARCH_WORDS))} for text in texts],
        "similar": [{"text": text} for text in texts],
        "keywords": [{"text": text} for text in texts],
        "explain": [{"id": rng.choice(live)["id"], "other_id": rng.choice(live)["id"]} for _ in texts],
    }


def _times(ask, questions):
    """Seconds for each question, after one of each kind that may compile or build an index."""
    for name, bodies in questions.items():
        ask(name, bodies[0])
    return {name: [seconds(ask, name, body) for body in bodies] for name, bodies in questions.items()}


def _library(settings, questions):
    with Client(settings.redis_url, settings.corpus) as client:
        corpus = client.live()
        return _times(lambda name, body: getattr(corpus, name)(*body.values()), questions)


def _command(settings, questions):
    """The best of two whole processes."""
    return {
        name: min(seconds(call, *STREAMTFIDF, name, *_where(settings), "--", *body.values()) for body in bodies[:2])
        for name, bodies in questions.items()
    }


def _http(port, questions):
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        return _times(partial(_post, connection), questions)


def _while_ingesting(pipeline, port, questions, backlog):
    """Asks without a pause for as long as a worker drains the backlog at full speed."""
    pipeline.start_worker()
    pipeline.warm_up()
    times, rounds = {name: [] for name in questions}, cycle(zip(*questions.values(), strict=True))
    pipeline.release(backlog)
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        while True:
            for bodies in islice(rounds, 5):
                for name, body in zip(questions, bodies, strict=True):
                    times[name].append(seconds(_post, connection, name, body))
            if pipeline.drained():
                return times


def _post(connection, name, body):
    connection.request("POST", f"/{name}", msgspec.json.encode(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    reply = response.read()
    if response.status != 200:
        raise RuntimeError(f"/{name} gave {response.status}: {reply.decode()}")


def _where(settings):
    return "--redis-url", settings.redis_url, "--corpus", settings.corpus


def _spread(times):
    """The median and p95, in milliseconds."""
    return (1000 * np.percentile(times, [50, 95])).tolist() if times else [None, None]
