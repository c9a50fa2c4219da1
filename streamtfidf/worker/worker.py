"""The six steps of a batch, and the one way to recover. docs/guarantees.md numbers the steps the same way."""

import logging
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from streamtfidf.broker.interface import Assignment, Broker, Record
from streamtfidf.corpus.engine import Answers, Encoder
from streamtfidf.errors import Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state.compaction import Compactor
from streamtfidf.state.entries import encode_entry
from streamtfidf.state.journal import TURN_SECONDS, Goal, Header, Journal, Progress, new_token
from streamtfidf.state.outbox import Item
from streamtfidf.state.replica import Replica
from streamtfidf.text.batch import Batch
from streamtfidf.worker.intake import Intake, Work
from streamtfidf.worker.monitor import Monitor
from streamtfidf.worker.outgoing import Composer
from streamtfidf.worker.pacing import Pace
from streamtfidf.worker.positions import check_topic, start_offsets

IDLE_SECONDS = 0.25
TERM_BUDGET = 25_000  # df changes in one append, which keeps the script well under 50 ms
PASS_SECONDS = 5.0  # between looks for offsets without records, as passing them costs a transaction
COMPACTION_SHARE = 0.2  # of a busy worker's time, at most
log = logging.getLogger(__name__)


class Clock(NamedTuple):
    now: Callable[[], float]
    sleep: Callable[[float], None]


class Stopping(Exception):
    """Ends a replay early."""


class Worker:
    def __init__(
        self, settings: Settings, broker: Broker, journal: Journal, monitor: Monitor, clock: Clock | None = None
    ) -> None:
        self.stopping = False
        self.replica = Replica(settings, journal)
        self._settings, self._broker, self._journal, self._monitor = settings, broker, journal, monitor
        self._clock = clock or Clock(time.time, time.sleep)
        encoder = Encoder(settings)
        self._intake = Intake(settings, encoder)
        self._composer = Composer(settings, encoder, broker.size_limit)
        self._compactor = Compactor(self.replica)
        self._pace = Pace()
        self._reached = self._connected = False
        self._assignment: Assignment | None = None  # the one that the offsets below are good for
        self._counted: dict[int, int] = {}
        self._committed: dict[int, int] = {}
        self._has_chores = False
        self._passed_at = 0.0

    def turn(self) -> None:
        """One poll, and what follows from it. After any exception the next turn recovers."""
        try:
            self._monitor.beat()
            if not self._connected:
                self._connect()
            assignment, records = self._broker.poll(0 if self._has_chores else IDLE_SECONDS, self._settings.batch_size)
            self._has_chores, started = False, self._clock.now()
            if assignment is None:
                return  # the client's join only completes under back-to-back polls
            if assignment != self._assignment:
                self._recover(assignment)
                return
            if records:
                self._process(records)
            else:
                self._idle(assignment)
            if abs(started - self._passed_at) >= PASS_SECONDS:
                self._pass_gaps()
            self._monitor.settled(self.replica.engine, len(assignment.partitions), self._broker.lag())
            if 0 in assignment.partitions:  # one worker is enough
                self._compact(COMPACTION_SHARE * (self._clock.now() - started))
        except BaseException:
            self._reached, self._connected, self._assignment = False, False, None
            self._monitor.unready("recovering")
            raise

    def _process(self, records: Sequence[Record]) -> None:
        with self._monitor.timing("read"):
            work = self._intake.read(records, self._broker.size_limit(self._settings.output_topic))  # 1
        self._finish(work)

    def _pass_gaps(self) -> None:
        """Counts and commits offsets that hold no record: markers, aborted records, and what retention has taken.

        Left behind on a quiet partition, they would show as lag, and as lost input at every recovery once deleted.
        """
        self._passed_at = self._clock.now()
        if ends := {p: offset for p, offset in self._broker.positions().items() if offset > self._counted.get(p, 0)}:
            self._finish(self._intake.read([], 0)._replace(passed=ends))

    def _finish(self, work: Work) -> None:
        while work.records or work.passed:
            done, work, header, items = self._count(work)  # 2 and 3
            with self._monitor.timing("answer"):
                answers = self.replica.answer(done.batch, header)  # 4
            self._publish(answers, items)  # 5 and 6
            self._monitor.committed(self._clock.now())

    def _count(self, work: Work) -> tuple[Work, Work, Header, list[Item]]:
        """Plans and appends the first part of the work. Returns that part, the rest, and what was appended."""
        while True:
            with self._monitor.timing("plan"):
                self._take_turn()
                now = int(self._clock.now() * 1000)
                if self._expire_some(now):
                    continue
                batch, counts = self.replica.engine.plan(work.batch, now, TERM_BUDGET)  # 2
                done, rest = work.split(len(batch.rows))
                entry, header = _entry(batch, counts.seq)
                items = done.items(self.replica.seq, header)
            with self._monitor.timing("append"):
                progress = Progress(self._topic(), self._counted, items)
                if self._journal.append(self.replica.token, header, entry, counts, progress):  # 3
                    self._counted.update((item.partition, item.end) for item in items)
                    self._monitor.appended(done.records)
                    return done, rest, header, items

    def _publish(self, answers: Answers, items: Sequence[Item]) -> None:
        assert self._assignment is not None
        while any(item.end > self._committed.get(item.partition, 0) for item in items):  # never backwards
            with self._monitor.timing("publish"), self._pace.next_part(items, self._committed) as part:
                outgoing = self._composer.compose(answers, part, self._committed)
                offsets = {item.partition: item.end for item in part}
                self._broker.publish(outgoing.messages, offsets, self._assignment)  # 5
                self._committed.update(offsets)
            self._monitor.published(outgoing)
        with self._monitor.timing("clear"):
            self._journal.clear(self._committed)  # 6

    def reach_servers(self) -> None:
        """Checks Redis and Kafka, and replaces the producer. It does not join the group."""
        if not self._reached:
            self._journal.open()
            self._broker.restart()
            self._reached = True

    def _connect(self) -> None:
        self.reach_servers()
        self._follow("safe")
        self.replica.engine.prepare()
        self._connected = True

    def _recover(self, assignment: Assignment) -> None:
        """For a start, a new assignment, and any error or lost reply."""
        self._assignment, partitions = assignment, assignment.partitions
        # Kafka first: once its offsets are settled, no former owner can publish what the outbox then shows.
        self._committed = self._broker.committed(partitions)
        topic, self._counted, items = self._journal.progress(partitions)
        check_topic(self._settings, topic, self._topic())
        unpublished = [item for item in items if item.end > self._committed.get(item.partition, 0)]
        for _, group in groupby(sorted(unpublished, key=attrgetter("seq")), attrgetter("seq")):
            self._answer_again(list(group))
        self._journal.clear(self._committed)
        behind = {p: offset for p, offset in self._counted.items() if offset > self._committed.get(p, 0)}
        if behind:  # the group's offsets expired, or were moved back
            self._broker.publish([], behind, assignment)
            self._committed.update(behind)
        bounds = self._broker.bounds(partitions)
        self._broker.seek(start_offsets(self._settings, self._counted, self._committed, bounds, self._monitor.lost))
        self._monitor.committed(self._clock.now())
        self._monitor.recovered(partitions, len(unpublished))
        if 0 in partitions:  # while Redis is out of memory, every turn fails before its chores, which may free some
            self._compact(IDLE_SECONDS)
        self._pass_gaps()

    def _answer_again(self, items: list[Item]) -> None:
        """Publishes one entry's items, from the corpus as it was just before that entry."""
        self._monitor.appended(())
        if self.replica.seq > items[0].before:
            self.replica.forget()
        self._follow(items[0].before)
        batch, header = self.replica.peek()
        if (self.replica.seq, header.token) != (items[0].before, items[0].token):
            raise Unavailable("the journal changed during recovery")
        self._publish(self.replica.answer(batch, header), items)

    def _idle(self, assignment: Assignment) -> None:
        """Notices a flush, a rollback or a former owner's append, and stays ready to take over without a replay."""
        _, counted, items = self._journal.progress(assignment.partitions)
        if counted != self._counted or items:
            self._recover(assignment)
        self._follow("safe")
        now = int(self._clock.now() * 1000)
        if 0 in assignment.partitions and self.replica.engine.plan_expiry(now):
            self._take_turn()
            self._has_chores = self._expire_some(now)
        self.replica.engine.prepare()

    def _expire_some(self, now: int) -> bool:
        """Tries to append an entry of removals only. False if nothing has to expire."""
        expiry = self.replica.engine.plan_expiry(now)
        if expiry is None:
            return False
        expiry, counts = self.replica.engine.tally(expiry, TERM_BUDGET)
        entry, header = _entry(expiry, counts.seq)
        if self._journal.append(self.replica.token, header, entry, counts, Progress("", {}, [])):
            self.replica.apply(expiry, header)
        return True

    def _take_turn(self) -> None:
        """Catches up with the head, and waits a little for the lease."""
        deadline = self._clock.now() + TURN_SECONDS
        while not self._journal.take_turn() and self._clock.now() < deadline:
            self._clock.sleep(0.002)
        self._follow("head")

    def _follow(self, goal: Goal) -> None:
        replaying = False
        while not self.replica.step(goal):
            self._monitor.beat()
            replaying = replaying or not self.replica.seq or not self._connected
            if replaying:
                self._monitor.unready("replaying")
                if self.stopping:
                    raise Stopping
        self._monitor.beat()

    def _compact(self, seconds: float) -> None:
        deadline = self._clock.now() + seconds
        while (more := self._compactor.step(self._clock.now())) and self._clock.now() < deadline:
            self._monitor.beat()
        self._has_chores |= more

    def _topic(self) -> str:
        return f"{self._settings.input_topic}/{self._broker.input_id()}"


def _entry(batch: Batch, seq: int) -> tuple[bytes, Header]:
    entry = encode_entry(batch)
    return entry, Header.of(new_token(), seq, batch.rows, entry)
