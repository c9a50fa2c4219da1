"""Keeps each event exactly once on brokers that skip transaction markers.

A transaction ends when its coordinator writes a commit or abort *marker* to each of its partitions. From 4.3 on, Kafka
leaves out a partition that has no leader, and still reports success (KAFKA-20734). The records there stay undecided,
and hold back subscribers, until the same producer's next marker decides them too, perhaps the other way.

So a worker checks that every marker has arrived before it starts another transaction, and takes a new producer epoch
for each. An epoch then has one transaction and one outcome, which the coordinator remembers. Any worker can supply a
missing marker, by sending an empty transaction in that epoch which ends the same way. If the owner has moved on, the
epoch is over and the broker refuses.
"""

import logging
import re
import time
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from kafka import TopicPartition, errors

from streamtfidf.broker.admin import Admin
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint
from streamtfidf.broker.internals.transactions import end_transaction, offsets_pending
from streamtfidf.errors import SetupError

# A broker does not tell its release, but the client infers this much from the requests that it offers.
SKIPS_MARKERS_SINCE = (4, 3)
# Only ids with this ending take a new epoch for each transaction, so no others may be touched.
ID_ENDING = "-checked"
OUTCOMES = {"CompleteCommit": True, "CompleteAbort": False}
log = logging.getLogger(__name__)


def skips_markers(admin: Admin) -> bool:
    return admin.release >= SKIPS_MARKERS_SINCE


def require_read(admin: Admin, config: ClientConfig, topics: Iterable[str]) -> None:
    """Raise `SetupError` unless the open transactions of these topics may be listed."""
    for name in topics:
        try:
            admin.retrying(partial(admin.client.describe_producers, [TopicPartition(name, 0)]))
        except errors.TopicAuthorizationFailedError:
            reason = (
                f"Kafka 4.3 and later can skip a transaction's marker, and finding that out needs the Read ACL on the "
                f"topic {name}; grant it, or use --delivery at-least-once"
            )
            raise SetupError(complaint(config.settings, "keep events exactly once", reason)) from None


class Markers:
    """Looks after the transactional id `name`, and those of the group's other workers.

    Its methods raise the client's own errors. It outlives connections, because it remembers outcomes.
    """

    def __init__(self, config: ClientConfig, name: str, topics: Collection[str]) -> None:
        self._name, self._topics = name, topics
        self._group = config.settings.consumer_group
        self._ids = re.compile(f"{re.escape(self._group)}-[0-9a-f]{{16}}{ID_ENDING}")
        self._patience = config.seconds("request_timeout_ms")
        # By id: a producer id and epoch, and whether that epoch's transaction is to commit.
        self._outcomes: dict[str, tuple[tuple[int, int], bool]] = {}
        # What this worker's last transaction wrote to, until its markers are known to have arrived.
        self._unchecked: tuple[Collection[str], Collection[Any]] | None = None

    def begin(self, epoch: tuple[int, int], topics: Collection[str], offsets: Collection[Any]) -> None:
        """Note that this worker starts a transaction, with records for `topics` and `offsets` for those partitions."""
        self._outcomes[self._name], self._unchecked = (epoch, False), (topics, offsets)

    def committing(self) -> None:
        """Note that the transaction is whole, and that its commit may reach the broker from now on."""
        self._outcomes[self._name] = self._outcomes[self._name][0], True

    def settle_own(self, admin: Admin) -> None:
        """Return once this worker's last transaction has ended in every partition. A new epoch must come next."""
        deadline, pause = time.monotonic() + self._patience, 0.001
        while self._unchecked:
            topics, offsets = self._unchecked
            described = self._describe(admin, self._name)
            state = described.state.value if described else None
            if state is None:  # The id has gone unused for days, and the coordinator has forgotten it.
                self._unchecked = None
                return
            if state == "Ongoing":
                self._end(admin, self._name, described)
            elif not state.startswith("Prepare"):
                skipped = self._undecided(admin, topics, strict=True).get(described.producer_id, [])
                pending = admin.retrying(partial(offsets_pending, admin, self._group, offsets))
                if not (skipped or pending):
                    self._unchecked = None
                    return
                self._end(admin, self._name, described, skipped, pending)
                if pending:  # The offsets may be held by another worker's transaction.
                    self.settle_others(admin, offsets=True)
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError("the last transaction has not ended in every partition")
            time.sleep(pause)
            pause = min(1.5 * pause, 0.2)

    def settle_others(self, admin: Admin, offsets: bool = False) -> None:
        """Supply the markers that are missing from transactions of workers that have died or stalled.

        With `offsets`, the group's offsets are held by a transaction. The broker does not say by whose.
        """
        undecided = self._undecided(admin, self._topics, strict=False)
        unfinished = self._outcomes.keys() - {self._name}
        if not (undecided or offsets or unfinished):
            return
        listed = admin.retrying(lambda: admin.client.list_transactions(state_filters=list(OUTCOMES)))
        ended = [each for some in listed.values() for each in some if offsets or each.producer_id in undecided]
        for name in unfinished | {each.transactional_id for each in ended} - {self._name}:
            if self._ids.fullmatch(name) and (described := self._describe(admin, name)):
                if described.state.value in OUTCOMES:
                    # Asked again, because the markers may have been on their way the first time.
                    skipped = undecided and self._undecided(admin, self._topics, strict=False).get(
                        described.producer_id
                    )
                    self._end(admin, name, described, skipped or (), offsets)
                elif described.state.value == "Ongoing":
                    self._end(admin, name, described)
            # An outcome is remembered only after an error, which may have left the empty transaction open.
            self._outcomes.pop(name, None)

    def _end(
        self, admin: Admin, name: str, described: Any, partitions: Collection[Any] = (), offsets: bool = False
    ) -> None:
        """End the transaction that is open under an id, or else an empty one, if the epoch's outcome is known."""
        state, epoch = described.state.value, (described.producer_id, described.producer_epoch)
        if state in OUTCOMES:
            self._outcomes[name] = epoch, OUTCOMES[state]
        elif state == "Empty":  # A repeated request for a new epoch has made the coordinator forget the outcome.
            self._outcomes[name] = epoch, self._outcomes[name][1]
        known_epoch, commit = self._outcomes.get(name, (None, False))
        if known_epoch != epoch or not (partitions or offsets or state == "Ongoing"):
            return
        if partitions:
            where = ", ".join(f"{each.topic}[{each.partition}]" for each in partitions)
            log.warning("Kafka skipped the %s marker in %s; sending it again", "commit" if commit else "abort", where)
        group = self._group if offsets else ""
        admin.retrying(lambda: end_transaction(admin, name, described, commit, partitions, group))

    def _describe(self, admin: Admin, name: str) -> Any:
        try:
            return admin.retrying(lambda: admin.client.describe_transactions([name]))[name]
        except errors.TransactionalIdNotFoundError:
            return None

    def _undecided(self, admin: Admin, topics: Collection[str], strict: bool) -> dict[int, list[Any]]:
        """Return by producer id the partitions in which it has an open transaction.

        A partition without a leader cannot be asked. With `strict` that is an error, and otherwise it is left out.
        """

        def ask() -> Any:
            partitions = []
            for topic in admin.client.describe_topics(list(topics)):
                for each in topic["partitions"]:
                    if each["leader_id"] >= 0:
                        partitions.append(TopicPartition(topic["name"], each["partition_index"]))
                    elif strict:
                        raise errors.LeaderNotAvailableError(f"{topic['name']}[{each['partition_index']}]")
                if strict and topic["error_code"]:
                    raise errors.for_code(topic["error_code"])(topic["name"])
            return admin.client.describe_producers(partitions)

        undecided: dict[int, list[Any]] = {}
        for partition, found in admin.retrying(ask).items() if topics else ():
            for producer in found.active_producers:
                if producer.current_transaction_start_offset >= 0:
                    undecided.setdefault(producer.producer_id, []).append(partition)
        return undecided
