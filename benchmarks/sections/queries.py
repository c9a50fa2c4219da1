"""Each query through each face, and over HTTP also while a worker ingests."""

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
from benchmarks.results import Figure, Result, Table, Target
from benchmarks.timing import STREAMTFIDF, call, inputs_frozen, seconds
from streamtfidf import Client

LIMITS_MS = {"search": 20, "similar": 50}
SEARCH_WORDS = 3


def queries(inputs):
    size, backlog, asked = map(inputs.size, (100_000, 30_000, 200))
    documents = list(inputs.stream("news", size + backlog + asked))
    questions = questions_about(documents[:size], documents[-asked:])
    with Pipeline(inputs.kafka) as pipeline, inputs_frozen():
        write_journal(pipeline.settings, documents[:size])
        library, command = _library(pipeline.settings, questions), _command(pipeline.settings, questions)
        port = pipeline.start_server().port
        idle = http_times(port, questions)
        busy = _while_ingesting(pipeline, port, questions, documents[size:-asked])
    rows = [
        [f"`{name}`", *percentiles(library[name]), *percentiles(idle[name]), *percentiles(busy[name]), command[name]]
        for name in questions
    ]
    targets = [
        Target(f"HTTP `{name}` p95 on {size:,} documents, {when}", percentiles(times[name])[1], " ms", at_most=limit)
        for name, limit in LIMITS_MS.items()
        for when, times in (("idle", idle), ("during ingest", busy))
    ]
    columns = ["", "Library", "p95", "HTTP", "p95", "HTTP during ingest", "p95", "Command"]
    return Result(
        [Table(f"Median milliseconds on {size:,} documents of {inputs.name('news')}", columns, rows)],
        targets,
        figures=[Figure("commands", f"`search`, which first replays {size:,}", command["search"] / 1000, " s")],
    )


def questions_about(live, unseen):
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
    """Returns the milliseconds of one whole process for each query."""
    commands = {name: [name, *_where(settings), "--", *bodies[0].values()] for name, bodies in questions.items()}
    call(*STREAMTFIDF, *commands["search"])  # fills the compiler's cache
    return {name: 1000 * seconds(call, *STREAMTFIDF, *words) for name, words in commands.items()}


def http_times(port, questions):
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


def percentiles(times):
    """The median and p95, in milliseconds."""
    return (1000 * np.percentile(times, [50, 95])).tolist()
