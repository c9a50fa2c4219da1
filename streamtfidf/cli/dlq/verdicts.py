"""Decides which dead letters can be sent again. The input topic is the only memory that this needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from xxhash import xxh3_128_digest

from streamtfidf.broker.interface import Headers, Message
from streamtfidf.broker.reader import Reader
from streamtfidf.cli.dlq.letters import DeadLetter, SourceOffset
from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.settings import Settings
from streamtfidf.worker.outgoing import HEADER_PREFIX

Name = tuple[str, str]  # an id and a scope
RESENT = HEADER_PREFIX + "resent"  # on a record sent again: the place of the original
SAFE = "safe"
HELD = {
    "already_sent": "sent again before",
    "superseded": "the input topic has a later version or a delete of that document",
    "still_refused": "these input settings would refuse them again; pass the workers' settings",
    "source_gone": "the original has left the input topic, so a later version cannot be ruled out",
    "omitted": "too large for the dead-letter topic, so only the input topic has the record",
    "other_topic": "from another topic than --input-topic",
}
SETTLED = ("already_sent", "superseded")  # nothing is left to do about these
NEVER = ("omitted", "other_topic")  # not even by force


@dataclass
class _Evidence:
    """What the input topic says about some letters."""

    resent: set[str] = field(default_factory=set)
    timestamps: dict[SourceOffset, int] = field(default_factory=dict)  # of the originals that are still there
    # By id, and then by scope and partition, the highest offset and the highest timestamp of a version.
    versions: dict[str, dict[tuple[str, int], tuple[int, int]]] = field(default_factory=dict)


def judge(settings: Settings, letters: Iterable[DeadLetter]) -> dict[SourceOffset, str]:
    """`SAFE` or a key of `HELD` for each letter. Reads the whole input topic, and holds no record's body."""
    decoder = Decoder(settings)
    verdicts: dict[SourceOffset, str] = {}
    ids: dict[SourceOffset, Name | None] = {}
    digests: dict[SourceOffset, bytes] = {}
    for letter in letters:
        if letter.source in verdicts or letter.source in ids:
            continue  # after a reset, or without transactions, one record can have several letters
        if letter.source.topic != settings.input_topic:
            verdicts[letter.source] = "other_topic"
        elif letter.omitted:
            verdicts[letter.source] = "omitted"
        else:
            ids[letter.source] = _name(decoder, letter.key, letter.value, letter.headers, letter.source)
            digests[letter.source] = _digest(letter.key, letter.value)
    if ids:
        evidence = _gather(settings, decoder, digests, (name[0] for name in ids.values() if name))
        verdicts |= {source: _verdict(source, name, evidence) for source, name in ids.items()}
    return verdicts


def as_message(letter: DeadLetter) -> Message:
    """The original record, with one more header by which `judge` will know that it was sent."""
    headers = [header for header in letter.headers if header[0] != RESENT]
    return letter.source.topic, letter.key, letter.value, [*headers, (RESENT, str(letter.source).encode())]


def source_of(message: Message) -> SourceOffset:
    """For what `as_message` made."""
    topic, partition, offset = (message[3][-1][1] or b"").decode().rsplit(":", 2)
    return SourceOffset(topic, int(partition), int(offset))


def _gather(settings: Settings, decoder: Decoder, digests: dict[SourceOffset, bytes], ids: Iterable[str]) -> _Evidence:
    evidence = _Evidence(versions={id: {} for id in ids})
    with Reader(settings, [settings.input_topic]) as reader:
        for record in reader:
            source, time = SourceOffset(record.topic, record.partition, record.offset), record.timestamp or 0
            evidence.resent.update(text.decode("latin-1") for name, text in record.headers if name == RESENT and text)
            # A recreated topic has other records at the same offsets.
            if source in digests and digests[source] == _digest(record.key, record.value):
                evidence.timestamps[source] = time
            name = _name(decoder, record.key, record.value, record.headers, source)
            if name and name[0] in evidence.versions:
                versions, place = evidence.versions[name[0]], (name[1], record.partition)
                versions[place] = record.offset, max(time, versions.get(place, (0, 0))[1])
    return evidence


def _verdict(source: SourceOffset, name: Name | None, evidence: _Evidence) -> str:
    if str(source) in evidence.resent:
        return "already_sent"
    if name is None:
        return "still_refused"
    if source not in evidence.timestamps:
        return "source_gone"
    id, scope = name
    # Offsets order one partition. Between partitions there are only timestamps, and a tie counts as later.
    later = (
        offset > source.offset if partition == source.partition else time >= evidence.timestamps[source]
        for (other_scope, partition), (offset, time) in evidence.versions[id].items()
        if other_scope == scope or not (other_scope and scope)  # A delete with no scope may mean any.
    )
    return "superseded" if any(later) else SAFE


def _name(
    decoder: Decoder, key: bytes | None, value: bytes | None, headers: Headers, source: SourceOffset
) -> Name | None:
    """The id and scope that a worker would give the record; None if it would make no document of it."""
    try:
        document = decoder.decode(value, key, str(source), None, headers)
    except BadRecord:
        return None
    if document is None:
        return None
    return document.id, "" if decoder.settings.ids == "global" else document.scope


def _digest(key: bytes | None, value: bytes | None) -> bytes:
    return xxh3_128_digest(key or b"") + xxh3_128_digest(value or b"")
