"""Feeds the reference with records in the order that Redis accepted them, and judges all that is published."""

import copy
import json
from contextlib import suppress
from typing import NamedTuple

from tests.reference_stories import StoryReference, assert_same_stories

GAP = []  # the outcome of an offset without a record


class Loss(NamedTuple):
    """What had been published when Redis lost data."""

    flush: bool
    committed: dict
    seq: int


class Oracle:
    def __init__(self, settings):
        self.settings = settings
        # These three follow Redis through its losses.
        self.reference, self.counted, self.texts = StoryReference(settings), {}, {}
        self.story_ids = {}
        self.loss = None  # the latest
        self._highest_seq = 0  # of the events whose offsets are committed
        self.repeats = 0
        self._batches = []  # the seqs of every entry ever accepted, and what each of its records must lead to
        self._sent = {}

    def snapshot(self):
        reference = copy.copy(self.reference)
        reference.live, reference.df = dict(reference.live), reference.df.copy()
        reference.members = dict(reference.members)
        return reference, dict(self.counted), dict(self.texts)

    def restore(self, snapshot, committed):
        self.reference, self.counted, self.texts = snapshot or (StoryReference(self.settings), {}, {})
        self.reference, self.counted, self.texts = self.snapshot()
        self.loss = Loss(snapshot is None, dict(committed), self._highest_seq)

    def check_recount(self, items, committed, aware_of):
        """A record that is still to be published must wait for the recount, and then get a seq that is new.

        Every worker notices a flush. One that does not reconnect may miss a rollback of others' last entries.
        """
        due = any(offset >= committed.get(item.partition, 0) for item in items for offset in item.offsets)
        if due and (loss := self.loss) and (loss.flush or aware_of is loss):
            behind = [p for p, offset in loss.committed.items() if offset > self.counted.get(p, 0)]
            assert not behind, "a new record was counted before the lost ones"
            assert items[0].before >= loss.seq, "seq went backwards"

    def appended(self, logs, records, ends, seqs, now):
        outcomes = {}
        for record in records:
            due = (each for each in logs[record.partition] if each.offset >= self.counted.get(record.partition, 0))
            assert record == next(due, None), "a record was skipped or counted twice"
            self.counted[record.partition] = record.offset + 1
            document = _decoded(record)
            if document and "text" in document:
                self.texts[document["id"]] = document["title"], document["text"]
            outcomes[record.partition, record.offset] = self.reference.take(document, now) if document else record
        for partition, end in ends.items():
            if (start := self.counted.get(partition, 0)) < end:
                assert not any(start <= each.offset < end for each in logs[partition]), "a record was passed as a gap"
                self.counted[partition], outcomes[partition, end - 1] = end, GAP
        self._batches.append((seqs, outcomes))

    def published(self, messages, starts, ends, committed):
        """The messages must be those of one entry's records, from each partition's start to its end.

        The starts are the committed offsets, except that an evicted at-least-once worker may go by older ones.
        """
        events = [json.loads(value) for topic, _, value, _ in messages if topic == self.settings.output_topic]
        letters = [message for message in messages if message[0] == self.settings.dlq_topic]
        # After a loss, the same records can stand in several entries.
        candidates = [batch for batch in self._batches if all((p, end - 1) in batch[1] for p, end in ends.items())]
        assert candidates, "offsets were committed past records that were never counted"
        for batch in candidates[:-1]:
            with suppress(AssertionError):
                self._compare(batch, events, letters, starts, ends, committed)
                break
        else:
            self._compare(candidates[-1], events, letters, starts, ends, committed)
        if self.settings.delivery == "exactly-once":
            self._highest_seq = max([self._highest_seq, *(event["seq"] for event in events)])
        for event in events if not self.loss else ():
            if earlier := self._sent.get((event["seq"], event["type"])):
                assert self.settings.delivery == "at-least-once", "a seq was published twice"
                assert event == earlier, "a repeat differs"
                self.repeats += 1
            self._sent[event["seq"], event["type"]] = event

    def surges(self):
        return sum(kind == "surge" for _, kind in self._sent)

    def _compare(self, batch, events, letters, starts, ends, committed):
        seqs, outcomes = batch
        due = [outcome for (p, offset), outcome in outcomes.items() if starts.get(p, 0) <= offset < ends.get(p, 0)]
        for p in ends:
            first = min(offset for partition, offset in outcomes if partition == p)
            records = (place for _, other in self._batches for place, outcome in other.items() if outcome is not GAP)
            passed = [o for q, o in records if q == p and committed.get(p, 0) <= o < first]
            assert not passed, "offsets were committed past records whose events were never published"
        expected = [event for outcome in due if isinstance(outcome, list) for event in outcome]
        assert len(events) >= len(expected), "some events were never published"
        assert len(events) <= len(expected), "some events were published twice"
        ids = dict(self.story_ids)
        assert_same_stories(events, expected, ids)
        changes = [event["seq"] for event in events if event["type"] in ("vector", "deleted")]
        assert changes == sorted(set(changes)) and all(seq in seqs for seq in changes), "wrong seqs"
        refused = [(each.key, each.value, each.headers) for each in due if not isinstance(each, list)]
        sent = [(key or b"", value, headers[:1]) for _, key, value, headers in letters]
        assert sorted(sent) == sorted(refused), "wrong dead letters"
        self.story_ids = ids


def _decoded(record):
    if record.value is None:
        return {"id": record.key.decode(), "deleted": True}
    with suppress(ValueError):
        return json.loads(record.value)
