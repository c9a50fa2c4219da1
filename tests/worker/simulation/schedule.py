"""One random schedule: real workers and Lua on a real Redis, with faults between any two calls to a server.

There are no threads. A worker stalls by letting the rest of the world run inside its hook, so a seed decides all.
"""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from random import Random
from unittest.mock import patch

from streamtfidf.corpus.live import reclaim
from streamtfidf.errors import Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state import compaction, outbox, replica
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import keys_of
from streamtfidf.worker import admission, worker
from tests.worker.driving import contents
from tests.worker.simulation.kafka_model import Cluster, ModelBroker
from tests.worker.simulation.oracle import Oracle

KEYS = keys_of("simulated")
PERIOD = 8
WORDS = ("tram", "strike", "ferry", "fog", "dam", "quay")
# How often each thing happens, and the chance of a fault at each hook.
CLIMATES = {
    "stormy": ({"turn": 10, "produce": 4, "wait": 2, "rebalance": 1, "read": 1}, 0.07),
    "forgetful": ({"turn": 10, "produce": 4, "wait": 2, "rebalance": 0.5, "save": 2, "lose": 1.5, "read": 1}, 0.03),
    "compacting": ({"turn": 8, "produce": 3, "wait": 3, "read": 3, "compact": 3, "save": 0.3, "lose": 0.2}, 0.01),
    "calm": ({"round": 1}, 0),
}
# A late commit needs a fault at one step and then a whole recovery, which passes the steps that only read many times.
DANGER_FACTORS = {"offsets sent": 4, "late commit": 10, "before snapshot": 0.1, "after snapshot": 0.1}


class Crash(BaseException):
    pass


class HookedJournal(Journal):
    def __init__(self, schedule, hook):
        super().__init__(schedule.settings)
        self.connection = schedule.connection
        self.on_append = None
        self._hook, self._random = hook, schedule.random

    def run(self, name, *arguments):
        step = name.split()[0]
        self._hook(f"before {step}")
        reply = super().run(name, *arguments)
        if step == "append" and reply == b"ok":
            self.on_append(*self._appending)
        self._hook(f"after {step}")
        return reply

    def append(self, previous, header, entry, counts, progress, *texts):
        self._appending = header, progress.items
        return super().append(previous, header, entry, counts, progress, *texts)

    def take_turn(self):
        """The real lease runs on Redis's clock. Nothing may depend on it, so here it excludes nobody."""
        return self._random.random() < 0.9

    def check_server(self):
        """Slow, and tested on its own."""

    def load_function(self):
        """Slow, and tested on its own."""


class Process:
    def __init__(self, schedule):
        self.schedule, self.running = schedule, False
        hook = partial(schedule.hook, self)
        self.broker, journal = ModelBroker(schedule.cluster, hook), HookedJournal(schedule, hook)
        journal.on_append = self._appended
        clock = worker.Clock(self._now, lambda _: None)
        self.worker = worker.Worker(schedule.settings, self.broker, journal, schedule.monitor, clock)

    def _now(self):
        self._last_reading = self.schedule.now
        return self._last_reading

    def _appended(self, header, items):
        if items:
            self.schedule.oracle.check_recount(items, self.schedule.cluster.committed, self.broker.aware_of)
            ends, polled = {item.partition: item.end for item in items}, self.broker.polled
            records = [record for record in polled if record.offset < ends.get(record.partition, 0)]
            self.broker.polled = [record for record in polled if record not in records]
            seqs = range(items[0].before + 1, header.seq + 1)
            self.schedule.oracle.appended(self.schedule.cluster.logs, records, ends, seqs, self._last_reading)


class Schedule:
    def __init__(self, seed, climate, connection, monitor):
        self.random = random = Random(seed)
        self.connection, self.monitor = connection, monitor
        self.settings = Settings(
            corpus="simulated",
            window=random.choice((0, 0, 2, 4)),
            max_age=random.choice((0, 0, 3 * PERIOD)),
            delivery=random.choice(("exactly-once", "exactly-once", "at-least-once")),
            batch_size=random.choice((1, 3, 6)),
            threshold=random.choice((0.3, 0.8)),
            compaction_period=PERIOD,
            stories=seed % 3 > 0,
            surge=2,
            surge_within=PERIOD,
        )
        self.climate, (self.weights, self.danger) = climate, CLIMATES[climate]
        self.now = 1000
        self.seen = Counter()
        self.oracle = Oracle(self.settings)
        self.cluster = Cluster(random, random.randint(1, 3), self.settings.delivery == "exactly-once", self.oracle)
        self.processes = [Process(self) for _ in range(random.choice((1, 2, 2, 3)))]
        self.reader = replica.Replica(self.settings, HookedJournal(self, lambda _: None))
        self._saved, self._made, self._latest = [], 0, {}

    def run(self):
        """Raises if the promise is broken. Returns a count of what happened."""
        choose = self.random.choice
        self._redis("DEL", *KEYS)
        with (
            patch.object(replica, "PAGE_BYTES", choose((1, 1, 200, 1 << 20))),
            patch.multiple(
                compaction,
                ENTRY_BYTES=choose((1, 200, 1 << 20)),
                EARLY_REMOVALS=100 if self.climate == "calm" else choose((2, 100)),
            ),
            patch.multiple(worker, TERM_BUDGET=choose((3, 1000, 1000)), PASS_SECONDS=0),
            patch.object(admission, "PATIENCE_SECONDS", math.inf),
            patch.object(outbox, "LETTER_BYTES", choose((0, 1000))),
            patch.object(reclaim, "SMALL", choose((0, 2000, 2000))),
        ):
            if self.climate == "calm":  # a rebalance in the middle of a batch may cost a replay
                self._turn_until(lambda: all(p.broker.settled for p in self.processes), "the group never formed")
            self.produce()
            self._act({"calm": 5, "compacting": 40}.get(self.climate, 20))
            if self.climate == "calm":
                assert all(p.worker.replica.replays == 1 for p in self.processes), "a replay without any fault"
            self._settle()
        self.seen["repeats"] = self.oracle.repeats
        self.seen["surges"] = self.oracle.surges()
        return self.seen

    def hook(self, process, step):
        if self.random.random() >= self.danger * DANGER_FACTORS.get(step, 1):
            return
        fault = self.random.choice(("crash", "loss", "stall", "stall"))
        self.seen[fault, step] += 1
        if fault == "crash":
            raise Crash
        if fault == "loss":
            raise Unavailable("a request or its reply was lost")
        if self.random.random() < 0.5:
            self.cluster.rebalance(leaving=process.broker)
        self._act(self.random.randint(1, 6))

    def turn(self, process=None):
        if not (idle := [each for each in self.processes if not each.running]):
            return
        process = process or self.random.choice(idle)
        process.running, replays = True, process.worker.replica.replays
        try:
            with suppress(Unavailable):
                process.worker.turn()
        except Crash:
            self.processes[self.processes.index(process)] = Process(self)
            self.cluster.rebalance(leaving=process.broker)
        process.running = False
        self.seen["replays"] += process.worker.replica.replays - replays

    def round(self):
        """Everybody turns more than once a period."""
        self.produce()
        for process in self.processes:
            self.turn(process)
        self.now += PERIOD // 2

    def produce(self):
        random = self.random
        for _ in range(random.randint(1, 3)):
            self._made += 1
            id, kind = f"d{random.randrange(5)}", random.random()
            # Mostly an id keeps to its partition, but nothing may rely on that.
            partition = (int(id[1]) if random.random() < 0.8 else self._made) % len(self.cluster.logs)
            if kind < 0.1:
                self.cluster.produce(partition, id.encode(), b"\xff%d" % self._made, [("trace", b"x")])
            elif kind < 0.25:
                self.cluster.produce(partition, id.encode(), None)
            else:
                if kind > 0.4 or id not in self._latest:
                    words = random.choices(WORDS, k=random.randint(0, 3)) + [f"own{self._made}x"] * (kind > 0.7)
                    self._latest[id] = {"id": id, "title": random.choice(("", "fog")), "text": " ".join(words)}
                self.cluster.produce(partition, id.encode(), json.dumps(self._latest[id]).encode())

    def wait(self):
        self.now += self.random.choice((1, PERIOD, PERIOD))

    def rebalance(self):
        self.cluster.rebalance()

    def compact(self):
        """Turns of the worker that compacts, so that a pass can overtake a replay."""
        for process in self.processes:
            assignment = self.cluster.assignments.get(process.broker)
            for _ in range(self.random.choice((1, 8)) if assignment and 0 in assignment.partitions else 0):
                if not process.running and process in self.processes:
                    self.turn(process)

    def read(self):
        """One page of a replay. Another begins as soon as it is done."""
        replays = self.reader.replays
        if self.reader.step("head"):
            self._check_replica(self.reader.engine)
            self.reader.forget()
        else:
            self.seen["interrupted replays"] += self.reader.replays - replays

    def save(self):
        self._saved.append(([self._redis("DUMP", key) for key in KEYS], self.oracle.snapshot()))

    def lose(self):
        flush = not self._saved or self.random.random() < 0.25
        dumps, snapshot = ((), None) if flush else self.random.choice(self._saved[-2:])
        self._redis("DEL", *KEYS)
        for key, dump in zip(KEYS, dumps, strict=False):
            if dump:
                self._redis("RESTORE", key, 0, dump)
        self.oracle.restore(snapshot, self.cluster.committed)
        self.seen["flushes" if flush else "rollbacks"] += 1

    def _act(self, times):
        for action in self.random.choices(list(self.weights), list(self.weights.values()), k=times):
            getattr(self, action)()

    def _settle(self):
        """Without faults the workers must finish, and leave Redis as the reference says."""
        self.danger = 0
        self._turn_until(self._finished, "the workers never finished")
        if self.random.random() < 0.25:
            self._turn_until(self._forgotten, "removed documents stay in Redis", PERIOD)
            self.seen["purges"] += 1
        self.oracle.reference.expire(self.now)
        self._turn_until(self._df_is_exact, "df is wrong")
        while not self.reader.step("head"):
            pass
        self._check_replica(self.reader.engine)
        self._check_texts()

    def _check_texts(self):
        live = self.reader.engine.documents_after(0, 100, None, None)
        texts = dict(zip((each.id for each in live), self.reader.texts([each.seq for each in live]), strict=True))
        assert texts == {id: self.oracle.texts[id] for id in texts}, "a live document has lost its text"

    def _turn_until(self, condition, complaint, seconds=0):
        for _ in range(200):
            if condition():
                return
            self.now += seconds
            for process in self.processes:
                self.turn(process)
        raise AssertionError(complaint)

    def _finished(self):
        ends = {partition: self.cluster.end(partition) for partition, log in enumerate(self.cluster.logs) if log}
        return self.cluster.committed == self.oracle.counted == ends and not self._redis("EXISTS", KEYS.outbox)

    def _forgotten(self):
        self.oracle.reference.expire(self.now)
        with self.connection.using() as client:
            stored = re.findall(rb"own\d+x", contents(client, KEYS))
        return all(word.decode() in self.oracle.reference.df for word in stored)

    def _df_is_exact(self):
        df = {term.decode(): int(count) for term, count in self._redis("HGETALL", KEYS.df).items()}
        reference = self.oracle.reference
        return (df, int(self._redis("HGET", KEYS.stats, "documents") or 0)) == (reference.df, len(reference.live))

    def _check_replica(self, engine):
        stored = [int(figure or 0) for figure in self._redis("HMGET", KEYS.stats, "documents", "terms", "seq")]
        assert [engine.documents, engine.terms, engine.seq] == stored, "a replay led to another corpus"

    def _redis(self, *command):
        with self.connection.using() as client:
            return client.execute_command(*command)
