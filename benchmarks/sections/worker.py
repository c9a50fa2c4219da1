"""Workers on real servers, draining a backlog that appears once they are up and idle."""

from collections import defaultdict
from typing import NamedTuple

from benchmarks.pipeline import Pipeline
from benchmarks.results import Figure, Median, Result, Table, Target
from servers import wait_until
from streamtfidf.worker.metrics import STEPS

WORKER = "`streamtfidf run`, exactly once"
PEERS = {
    "relay": "A relay with the worker's kafka-python settings",
    "own_relay": "A relay on the worker's own Kafka code",
    "glue": "kafka-python, river, Redis and datasketch, at least once",
}
SERIAL_STEPS = ("plan", "append")  # workers take turns at these


def run(inputs):
    documents, rates = list(inputs.stream("news", inputs.size(150_000))), defaultdict(list)
    turns = [("relay", documents), (WORKER, documents)] * inputs.repeats
    for who, some in [*turns, ("own_relay", documents), ("glue", documents[: len(documents) // 20])]:
        with Pipeline(inputs.kafka) as pipeline:
            pipeline.start_worker() if who == WORKER else pipeline.start_peer(who)
            pipeline.warm_up()
            released = pipeline.release(some)
            rates[who].append(len(some) / (pipeline.wait_until_drained() - released))
    rate = {who: Median.of(rates[who]) for who in (WORKER, *PEERS)}
    rows = [[PEERS.get(who, who), rate[who]] for who in rate]
    return Result(
        [Table(f"{len(documents):,} documents of {inputs.name('news')}", ["", "Documents/s"], rows)],
        [
            Target("One worker against the relay on kafka-python", rate[WORKER] / rate["relay"], "×", at_least=0.5),
            Target("One worker against the usual glue", rate[WORKER] / rate["glue"], "×", at_least=6),
        ],
    )


class Cost(NamedTuple):
    cpu: float  # seconds, of the workers and Redis
    seconds: float
    steps: dict[str, float]


def workers(inputs):
    documents = list(inputs.stream("news", inputs.size(60_000)))
    one, two = (_cost(inputs.kafka, documents, count) for count in (1, 2))
    each = 1e6 / len(documents)
    rows = [[count, cost.cpu * each, round(len(documents) / cost.seconds)] for count, cost in ((1, one), (2, two))]
    serial = sum(one.steps[step] for step in SERIAL_STEPS) / one.seconds
    steps = [*(one.steps[step] * each for step in STEPS), (one.seconds - sum(one.steps.values())) * each]
    caption = f"{inputs.name('news')}, {len(documents):,} documents"
    return Result(
        [
            Table(caption, ["Workers", "CPU µs a document, Redis included", "Documents/s"], rows),
            Table(
                f"One worker's µs a document, by step. Workers take turns at plan and append, which are {serial:.0%} "
                f"of the time, so no number of workers can pass {1 / serial:.1f} times the rate of one",
                [*STEPS, "poll and the rest"],
                [steps],
            ),
        ],
        [Target("CPU a document, two workers against one", two.cpu / one.cpu, "×", at_most=1.25)],
        figures=[
            Figure("sizing", "Rate of two workers ÷ one", one.seconds / two.seconds),
            Figure("sizing", "Part of a batch that workers must take in turn", 100 * serial, "%"),
        ],
    )


def _cost(kafka, documents, count):
    with Pipeline(kafka) as pipeline:
        started = [pipeline.start_worker() for _ in range(count)]

        def every_worker(metric, value):
            wait_until(lambda: all(w.metrics().get(metric) == value for w in started), 600, metric, 0.05)

        def cpu_seconds():
            redis = pipeline.redis.info("cpu")
            return sum(worker.cpu_seconds() for worker in started) + redis["used_cpu_user"] + redis["used_cpu_sys"]

        def step_seconds():
            metrics = started[0].metrics()
            return {step: metrics[f'step_seconds_sum{{step="{step}"}}'] for step in STEPS}

        every_worker("partitions", pipeline.settings.partitions // count)
        pipeline.warm_up()
        steps = step_seconds()
        released = pipeline.release(documents)
        cpu = cpu_seconds()
        seconds = pipeline.wait_until_drained() - released
        # Applying the other's last batches is part of the cost.
        every_worker("corpus_seq", int(pipeline.redis.hget(f"streamtfidf:{{{pipeline.settings.corpus}}}:stats", "seq")))
        return Cost(cpu_seconds() - cpu, seconds, {step: total - steps[step] for step, total in step_seconds().items()})
