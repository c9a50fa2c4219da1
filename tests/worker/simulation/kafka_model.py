"""Kafka as the `Broker` protocol describes it, in memory."""

from typing import NamedTuple

from streamtfidf.broker.interface import Assignment, GroupOffsets
from streamtfidf.errors import Unavailable


class Record(NamedTuple):
    partition: int
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: list


class Cluster:
    """One input topic and one group. It tells the oracle of everything that a subscriber would see."""

    def __init__(self, random, partitions, transactional, oracle):
        self.random, self.transactional, self.oracle = random, transactional, oracle
        self.logs = [[] for _ in range(partitions)]
        self.committed, self.seqs = {}, {}
        self._ends = [0] * partitions
        self.assignments = {}  # by member
        self.pending = {}  # by member: a transaction whose offsets the group has accepted, and that has not ended
        self._generation = 0

    def end(self, partition):
        return self._ends[partition]

    def produce(self, partition, key, value, headers=()):
        offset = self.end(partition) + self.random.choice((0, 0, 0, 2))
        self.logs[partition].append(Record(partition, offset, None, key, value, list(headers)))
        self._ends[partition] = offset + 1 + (self.random.random() < 0.15)  # a transaction's marker may follow

    def rebalance(self, joining=None, leaving=None):
        members = [member for member in self.assignments if member is not leaving] + [joining] * bool(joining)
        owners = [self.random.choice(members) for _ in self.logs] if members else []
        self._generation += 1
        self.assignments = {
            member: Assignment(frozenset(p for p, owner in enumerate(owners) if owner is member), self._generation)
            for member in members
        }

    def settle(self, member, commit):
        if (transaction := self.pending.pop(member, None)) and commit:
            messages, offsets, seq = transaction
            self.oracle.published(messages, self.committed, offsets, self.committed)
            self.commit(offsets, seq)

    def commit(self, offsets, seq):
        assert all(offset > self.committed.get(p, 0) for p, offset in offsets.items()), "a commit went backwards"
        self.committed.update(offsets)
        self.seqs.update(dict.fromkeys(offsets, seq))


class ModelBroker:
    """Calls `hook` wherever a process could die or freeze, or a request or its reply be lost."""

    def __init__(self, cluster, hook):
        self.polled = []
        self.aware_of = None  # the last loss of data before this member began to recover
        self._cluster, self._hook = cluster, hook
        self._assignment = None
        self._positions = {}
        self._known = {}  # the committed offsets that this member has been told of
        self._sound = False
        self._epoch = 0
        self._late_commit = None  # the epoch of a request to commit that is still on its way

    @property
    def settled(self):
        return self._assignment == self._cluster.assignments.get(self, ())

    def restart(self):
        self._hook("restart")
        self.aware_of = self._cluster.oracle.loss
        self._cluster.settle(self, self._cluster.random.random() < 0.5)
        self._epoch += 1
        self._positions, self._sound = {}, True

    def poll(self, wait, limit):
        self._hook("poll")
        cluster, random = self._cluster, self._cluster.random
        # An evicted member goes on reading until a heartbeat tells it.
        if not self.settled and (not self._assignment or random.random() < 0.7):
            if self not in cluster.assignments:
                cluster.rebalance(joining=self)
            self._assignment, self._positions = cluster.assignments[self], {}
            return self._assignment, []
        self.polled = []
        for partition in random.sample(sorted(self._positions), len(self._positions)):
            ahead = [record for record in cluster.logs[partition] if record.offset >= self._positions[partition]]
            if taken := ahead[: min(random.randint(1, limit), limit - len(self.polled))]:
                self.polled += taken
                self._positions[partition] = taken[-1].offset + 1
            if taken == ahead and random.random() < 0.7:
                self._positions[partition] = cluster.end(partition)
        self._hook("polled")
        return self._assignment, self.polled

    def committed(self, partitions):
        self._hook("committed")
        cluster = self._cluster
        for member, (_, offsets, _) in list(cluster.pending.items()):
            if offsets.keys() & partitions:  # the answer waits until that transaction ends or times out
                cluster.settle(member, cluster.random.random() < 0.5)
        self._known = {p: offset for p, offset in cluster.committed.items() if p in partitions}
        return dict(self._known)

    def group_offsets(self):
        self._hook("group offsets")
        cluster = self._cluster
        first = dict.fromkeys(range(len(cluster.logs)), 0)
        return GroupOffsets(dict(cluster.committed), first, max(cluster.seqs.values(), default=0))

    def group_members(self):
        return len(self._cluster.assignments)

    def bounds(self, partitions):
        self._hook("bounds")
        return {partition: (0, self._cluster.end(partition)) for partition in partitions}

    def seek(self, offsets):
        self._positions.update(offsets)

    def pause(self, partitions):
        for partition in partitions:
            self._positions.pop(partition, None)

    def positions(self):
        return dict(self._positions)

    def publish(self, messages, offsets, assignment, seq):
        assert self._sound, "`restart` must follow a failed publish"
        assert offsets and offsets.keys() <= assignment.partitions
        cluster, self._sound = self._cluster, False
        self._hook("publish")
        if messages and not cluster.transactional:
            cluster.oracle.published(messages, self._known, offsets, cluster.committed)
            self._hook("delivered")
        late, self._late_commit = self._late_commit, None
        if late is not None:  # It arrives at the worst moment, between this transaction's records and its offsets.
            self._hook("late commit")
            if late == self._epoch:
                cluster.oracle.published(messages, cluster.committed, offsets, cluster.committed)
                raise Unavailable("the transaction has ended")
        if cluster.assignments.get(self) != assignment:
            raise Unavailable("the group has rebalanced")
        if cluster.transactional:
            cluster.pending[self] = messages, dict(offsets), seq
            self._late_commit = self._epoch  # unless the hook returns
            self._hook("offsets sent")
            self._late_commit = None
            if self not in cluster.pending:
                raise Unavailable("the transaction timed out")
            cluster.settle(self, commit=True)
        else:
            if not messages:
                cluster.oracle.published([], cluster.committed, offsets, cluster.committed)
            cluster.commit(offsets, seq)
        self._hook("published")
        self._known.update(offsets)
        self._sound = True

    def input_id(self):
        return "model"

    def size_limit(self, topic):
        return 1 << 20

    def lag(self):
        return {}
