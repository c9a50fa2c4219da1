"""The six steps of a batch, and the one way to recover. docs/guarantees.md numbers the steps the same way."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from streamtfidf.broker.interface import Assignment, Broker, Record
from streamtfidf.corpus.engine import Answers, Counts, Encoder
from streamtfidf.errors import Unavailable
from streamtfidf.records.document import KEEP_TEXT, Document
from streamtfidf.settings import Settings
from streamtfidf.state.compaction import Compactor
from streamtfidf.state.journal import TERM_BUDGET, TURN_SECONDS, Goal, Header, Journal, Progress, new_entry
from streamtfidf.state.outbox import OutboxItem
from streamtfidf.state.replica import Replica
from streamtfidf.state.texts import frames_of
from streamtfidf.text.batch import Batch
from streamtfidf.worker.admission import Admission
from streamtfidf.worker.intake import Intake, Work
from streamtfidf.worker.letters import with_whole_letters
from streamtfidf.worker.monitor import Monitor
from streamtfidf.worker.outgoing import Composer
from streamtfidf.worker.pacing import Pace
from streamtfidf.worker.positions import check_topic, missing_offsets, start_offsets, topic_of
from streamtfidf.worker.pulse import Pulse

IDLE_SECONDS = 0.25
PASS_SECONDS = 5.0  # between looks for offsets without records, as passing them costs a transaction
COMPACTION_SHARE = 0.2  # of a busy worker's time, at most
log = logging.getLogger(__name__)


class Clock(NamedTuple):
    now: Callable[[], float]
    sleep: Callable[[float], None]


class Stopping(Exception):
    """Ends a replay early."""


class Step(NamedTuple):
    """As much of some work as one entry can take, planned against the journal's head."""

    work: Work
    rest: Work
    counts: Counts
    header: Header
    entry: bytes
    items: list[OutboxItem]


class Worker:
    def __init__(
        self, settings: Settings, broker: Broker, journal: Journal, monitor: Monitor, clock: Clock | None = None
    ) -> None:
        self.stopping = False
        self.replica = Replica(settings, journal)
        self._settings, self._broker, self._journal, self._monitor = settings, broker, journal, monitor
        self._clock = clock or Clock(time.time, time.sleep)
        self.pulse = Pulse(journal, self._clock.now)
        encoder = Encoder(settings)
        self._admission: Admission | None = Admission(settings, broker, journal, self._clock.now)
        self._intake = Intake(settings, encoder, self._with_stored_texts, lambda: journal.stores_texts)
        self._composer = Composer(settings, encoder, broker.size_limit)
        self._compactor = Compactor(self.replica)
        self._pace = Pace()
        self._reached = self._connected = self._has_chores = False
        self._passed_at = 0.0
        self._assignment: Assignment | None = None  # the one that the offsets below are good for
        self._counted: dict[int, int] = {}
        self._committed: dict[int, int] = {}
        self._missing: dict[int, int] = {}  # in any worker's partitions, how far Redis must count again
        self._published_seq = 0

    def turn(self) -> None:
        """One poll, and what follows from it. After any exception the next turn recovers."""
        try:
            if not self._connected:
                self._connect()
            self._beat()
            assignment, records = self._broker.poll(0 if self._has_chores else IDLE_SECONDS, self._settings.batch_size)
            self._has_chores, started = False, self._clock.now()
            if assignment is None:
                return  # the client's join only completes under back-to-back polls
            if assignment != self._assignment:
                self._recover(assignment)
                return
            if self._missing:
                self._count_again(assignment, records)
                return
            if records:
                self._process(records, {})
            else:
                self._idle(assignment)
            if abs(started - self._passed_at) >= PASS_SECONDS:
                self._pass_gaps()
            if not self._missing:
                self._monitor.settled(self.replica.engine, len(assignment.partitions), self._broker.lag())
            if 0 in assignment.partitions:  # one worker is enough
                self._compact(COMPACTION_SHARE * (self._clock.now() - started))
        except BaseException:
            self._reached, self._connected, self._assignment = False, False, None
            self._monitor.unready("recovering")
            raise

    def _process(self, records: Sequence[Record], passed: Mapping[int, int]) -> None:
        """Takes records through the six steps. `passed` gives the ends of runs of offsets that hold no record."""
        timing = self._monitor.timing
        with timing("read"):
            work = self._intake.read(records, self._broker.size_limit(self._settings.output_topic), passed)  # 1
        while work.records or work.passed:
            with timing("plan"):
                step = self._plan(work)  # 2
            with timing("append"):
                if not self._append(step):  # 3
                    continue
            with timing("answer"):
                answers = self._answer(step)  # 4
            with timing("publish"):
                self._publish(answers, step.items)  # 5
            with timing("clear"):
                self._clear()  # 6
            work = step.rest

    def _with_stored_texts(self, documents: Sequence[Document]) -> Sequence[Document]:
        """Fills in the texts that a source has left out as unchanged."""
        if any(document.action == KEEP_TEXT for document in documents):
            self._follow("head")
        return self.replica.engine.with_stored_texts(documents, self.replica.texts)

    def _plan(self, work: Work) -> Step:
        while True:
            self._take_turn()
            now = int(self._clock.now() * 1000)
            if not self._expire_some(now):
                break
        batch, counts = self.replica.engine.plan(work.batch, now, TERM_BUDGET)
        planned, rest = work.split(len(batch.rows))
        entry, header = new_entry(batch, counts.seq)
        return Step(planned, rest, counts, header, entry, planned.items(self.replica.seq, header))

    def _append(self, step: Step) -> bool:
        """False if another worker has appended since the plan."""
        progress = Progress(topic_of(self._settings, self._broker), self._counted, step.items)
        frames = frames_of(step.work.batch)
        if not self._journal.append(self.replica.token, step.header, step.entry, step.counts, progress, frames):
            return False
        self._counted.update((item.partition, item.end) for item in step.items)
        self._monitor.appended(step.work.records)
        return True

    def _answer(self, step: Step) -> Answers | None:
        """Applies the entry. It searches only if there are events to publish."""
        if any(item.offsets and item.offsets[-1] >= self._committed.get(item.partition, 0) for item in step.items):
            return self.replica.answer(step.work.batch, step.header)
        self.replica.apply(step.work.batch, step.header)
        return None

    def _publish(self, answers: Answers | None, items: Sequence[OutboxItem]) -> None:
        assert self._assignment is not None
        while any(item.end > self._committed.get(item.partition, 0) for item in items):  # never backwards
            self._published_seq = max(self._published_seq, items[0].seq)
            with self._pace.next_part(items, self._committed) as part:
                outgoing = self._composer.compose(answers, part, self._committed)
                offsets = {item.partition: item.end for item in part}
                self._broker.publish(outgoing.messages, offsets, self._assignment, self._published_seq)
                self._committed.update(offsets)
            self._monitor.published(outgoing)

    def _clear(self) -> None:
        self._journal.clear(self._committed)
        self._monitor.committed(self._clock.now())

    def reach_servers(self) -> None:
        """Checks Redis and Kafka, and replaces the producer. It neither writes to Redis nor joins the group."""
        if not self._reached:
            self._journal.check_server()
            self._journal.check()
            self._broker.restart()
            self._reached = True

    def _connect(self) -> None:
        self.reach_servers()
        if self._admission:
            self._admission.check_group()
            self._admission.check_size(lambda census: self._follow("head", census))
        self._follow("safe")
        self.replica.engine.prepare()
        if self._admission:
            self._admission.check_group()  # A replay takes long enough for the group to change.
            self._check_stories()
        self._journal.open()
        self._journal.drop_draft()
        self.pulse.resume()
        self._admission, self._connected = None, True

    def _check_stories(self) -> None:
        oldest = self.replica.engine.documents_after(0, 1, None, None) if self._settings.stories else []
        if oldest and not oldest[0].story:
            log.warning("older documents have no story; to add theirs, stop the workers and run `reindex --stories`")

    def _recover(self, assignment: Assignment) -> None:
        """For a start, a new assignment, and any error or lost reply."""
        self._assignment, partitions = assignment, assignment.partitions
        # Kafka first: once its offsets are settled, no former owner can publish what the outbox then shows.
        self._committed = self._broker.committed(partitions)
        group = self._broker.group_offsets()
        topic, counted, items = self._journal.progress({*partitions, *group.first})
        check_topic(self._settings, topic, topic_of(self._settings, self._broker))
        self._missing = missing_offsets(self._settings, counted, group)
        self._counted = {p: offset for p, offset in counted.items() if p in partitions}
        self._published_seq = group.seq

        items = [i for i in items if i.partition in partitions and i.end > self._committed.get(i.partition, 0)]
        for _, of_one_entry in groupby(sorted(items, key=attrgetter("seq")), attrgetter("seq")):
            self._answer_again(assignment, list(of_one_entry))
        self._clear()
        if behind := {p: offset for p, offset in self._counted.items() if offset > self._committed.get(p, 0)}:
            # The group's offsets expired, or were moved back.
            self._published_seq = max(self._published_seq, self._journal.snapshot().stats.seq)
            self._broker.publish([], behind, assignment, self._published_seq)
            self._committed.update(behind)
        if self._missing:
            self._monitor.recounting(self._missing)
        else:
            self._pass_seq(group.seq)

        bounds = self._broker.bounds(partitions & self._missing.keys() if self._missing else partitions)
        self._broker.seek(start_offsets(self._settings, self._counted, self._committed, bounds, self._monitor.lost))
        self._monitor.recovered(partitions, len(items))
        if 0 in partitions:  # while Redis is out of memory, every turn fails before its chores, which may free some
            self._compact(IDLE_SECONDS)
        self._pass_gaps()

    def _answer_again(self, assignment: Assignment, items: list[OutboxItem]) -> None:
        """Publishes one entry's items, from the corpus as it was just before that entry."""
        self._monitor.appended(())
        if self.replica.seq > items[0].before:
            self.replica.forget()
        self._follow(items[0].before)
        batch, header = self.replica.peek()
        if (self.replica.seq, header.token) != (items[0].before, items[0].token):
            raise Unavailable("the journal changed during recovery")
        items = [with_whole_letters(item, self._broker, assignment, self._beat) for item in items]
        self._publish(self.replica.answer(batch, header), items)

    def _count_again(self, assignment: Assignment, records: Sequence[Record]) -> None:
        """Counts what Redis has lost. Newer records wait until all workers have done so, and are then read again."""
        missing = self._missing
        if lost := [record for record in records if record.offset < missing.get(record.partition, 0)]:
            self._process(lost, {})
        else:
            self._idle(assignment)
        if self._missing is not missing:  # `_idle` has recovered.
            return
        self._pass_gaps()
        if finished := {r.partition for r in records if r.offset >= missing.get(r.partition, 0)}:
            self._broker.pause(finished)
        if 0 in assignment.partitions:
            self._compact(0)
        counted = self._journal.progress(missing).counted
        if all(counted.get(p, 0) >= end for p, end in missing.items()):
            self._recover(assignment)

    def _pass_seq(self, seq: int) -> None:
        """Moves the journal up to a seq that is already published, which counting again may have fallen short of."""
        while self._journal.snapshot().stats.seq < seq:
            self._take_turn()
            nothing, counts = self.replica.engine.plan(self._intake.read([], 0, {}).batch, 0, TERM_BUDGET)
            self._append_alone(nothing, counts._replace(seq=max(seq, counts.seq)))

    def _pass_gaps(self) -> None:
        """Counts and commits offsets that hold no record: markers, aborted records, and what retention has taken.

        Left behind on a quiet partition, they would show as lag, and as lost input at every recovery once deleted.
        """
        self._passed_at, positions = self._clock.now(), self._broker.positions()
        if self._missing:
            positions = {p: min(offset, self._missing.get(p, 0)) for p, offset in positions.items()}
        if ends := {p: offset for p, offset in positions.items() if offset > self._counted.get(p, 0)}:
            self._process([], ends)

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
        if expiry := self.replica.engine.plan_expiry(now):
            self._append_alone(*self.replica.engine.tally(expiry, TERM_BUDGET))
        return expiry is not None

    def _append_alone(self, batch: Batch, counts: Counts) -> None:
        """Tries to append an entry that no record caused."""
        entry, header = new_entry(batch, counts.seq)
        if self._journal.append(self.replica.token, header, entry, counts, Progress("", {}, [])):
            self.replica.apply(batch, header)

    def _take_turn(self) -> None:
        """Catches up with the head, and waits a little for the lease."""
        deadline = self._clock.now() + TURN_SECONDS
        while not self._journal.take_turn() and self._clock.now() < deadline:
            self._clock.sleep(0.002)
        self._follow("head")

    def _follow(self, goal: Goal, replica: Replica | None = None) -> None:
        replica = replica or self.replica
        replays, replaying = replica.replays, not (replica.seq and self._connected)
        while not replica.step(goal):
            if self._connected and replica.replays > replays:  # Only a recovery finds out whether records were lost.
                raise Unavailable("the journal has to be replayed")
            if replaying:
                self._monitor.unready("replaying")
                if self.stopping:
                    raise Stopping
            self._beat()
        self._monitor.beat()

    def _compact(self, seconds: float) -> None:
        deadline = self._clock.now() + seconds
        while (more := self._compactor.step(self._clock.now())) and self._clock.now() < deadline:
            self._monitor.beat()
        self._has_chores |= more

    def _beat(self) -> None:
        self._monitor.beat()
        leading = self._assignment is not None and 0 in self._assignment.partitions
        self.pulse.beat(self._monitor.state == "ready", sum(self._broker.lag().values()), leading)
