"""Step 5: answers and outbox items to Kafka messages."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import msgspec
import numpy as np

from streamtfidf.broker.interface import OMITTED_HEADER, Headers, Message
from streamtfidf.corpus.engine import TYPES, Answers, Encoder
from streamtfidf.settings import Settings
from streamtfidf.state.outbox import Letter, OutboxItem, message_size
from streamtfidf.text.batch import ID, KEPT, SCOPE, relabelled

HEADER_PREFIX = "streamtfidf."


class Outgoing(NamedTuple):
    messages: list[Message]
    events: Counter[str]  # by type
    letters: list[tuple[int, Letter]]  # with their partitions


class Composer:
    def __init__(self, settings: Settings, encoder: Encoder, size_limit: Callable[[str], int]) -> None:
        self._settings = settings
        self._encoder = encoder
        self._size_limit = size_limit
        self._headers = [self._event_headers(name) for name in TYPES]
        alerts = settings.alerts_topic or settings.output_topic
        self._topics = [alerts if name in ("duplicate", "surge") else settings.output_topic for name in TYPES]

    def compose(self, answers: Answers | None, items: Sequence[OutboxItem], committed: Mapping[int, int]) -> Outgoing:
        """Only for records at or beyond the committed offset. That one rule keeps anything from being sent twice.

        `answers` may be None if none of those records has events.
        """
        wanted: dict[int, tuple[int, int, bytes]] = {}  # by seq
        letters = []
        for item in items:
            first = committed.get(item.partition, 0)
            for offset, seq, kept in zip_longest(item.offsets, item.seqs, item.kept):
                if offset >= first:
                    wanted[seq] = item.partition, offset, kept
            letters += [(item.partition, letter) for letter in item.letters if letter.offset >= first]
        messages, events = self._events(answers, wanted) if answers else ([], Counter())
        return Outgoing(messages + [self._dead_letter(*letter) for letter in letters], events, letters)

    def _events(
        self, answers: Answers, wanted: Mapping[int, tuple[int, int, bytes]]
    ) -> tuple[list[Message], Counter[str]]:
        answers = answers.only(np.isin(answers.batch.rows["seq"], list(wanted)))
        seqs = answers.batch.rows["seq"].tolist()
        if old := {row: {KEPT: kept} for row, seq in enumerate(seqs) if (kept := wanted[seq][2])}:
            answers = answers._replace(batch=relabelled(answers.batch, old))  # format 1 had them only in the outbox
        data, index = self._encoder.encode(answers)
        keys, topics = self._encoder.keys(answers.batch), self._topics
        messages: list[Message] = [
            (topics[kind], keys[row], data[start:end], self._headers[kind]) for kind, row, start, end in index.tolist()
        ]
        # Nothing may block the outbox. Intake refuses long vectors, but matches can still make an event too large.
        limits = np.array([self._size_limit(topic) for topic in topics])[index["type"]]
        for i in np.flatnonzero(2 * (index["end"] - index["start"]) > limits):
            if message_size(*messages[i][1:]) > limits[i]:
                row = index["row"][i]
                id, scope = (answers.batch.label(row, which).decode() for which in (ID, SCOPE))
                kind, seq = TYPES[index["type"][i]], seqs[row]
                messages[i] = self._stub(messages[i], kind, id, scope, seq, *wanted[seq][:2])
        return messages, Counter(
            dict(zip(TYPES, np.bincount(index["type"], minlength=len(TYPES)).tolist(), strict=True))
        )

    def _event_headers(self, kind: str) -> Headers:
        return [("type", kind.encode()), ("corpus", self._settings.corpus.encode())]

    def _stub(self, message: Message, kind: str, id: str, scope: str, seq: int, partition: int, offset: int) -> Message:
        topic, key, *_ = message
        source = {"topic": self._settings.input_topic, "partition": partition, "offset": offset}
        stub = {"type": "stub", "replaces": kind, "id": id, "seq": seq, "source": source}
        if scope:
            stub["scope"] = scope
        return topic, key, msgspec.json.encode(stub), self._event_headers("stub")

    def _dead_letter(self, partition: int, letter: Letter) -> Message:
        topic, limit = self._settings.dlq_topic, self._size_limit(self._settings.dlq_topic)
        facts = {"topic": self._settings.input_topic, "partition": partition, "offset": letter.offset}
        facts |= {"reason": letter.reason, "error": letter.detail[:500]}
        added: Headers = [(HEADER_PREFIX + name, str(fact).encode("utf-8", "replace")) for name, fact in facts.items()]
        whole = topic, letter.key, letter.value, [*letter.headers, *added]
        if letter.omitted:
            omitted = "the record was too large to keep in Redis, and has since left its source"
        elif letter.value == b"" and dict(letter.headers).get(OMITTED_HEADER):
            omitted = "the record was too large to read; it is still in its source"
        elif message_size(*whole[1:]) > limit:
            omitted = f"the record does not fit this topic's limit of {limit:,} bytes; read it from its source"
        else:
            return whole
        return topic, None, b"", [*added, (OMITTED_HEADER, omitted.encode())]
