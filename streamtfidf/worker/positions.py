"""Where to read on from, given what Redis has counted, what Kafka has committed and what the topic still holds."""

import logging
from collections.abc import Callable, Mapping

from streamtfidf.broker.interface import Broker, GroupOffsets
from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings

AFRESH = "use another --corpus, or start afresh with `streamtfidf reset`"
log = logging.getLogger(__name__)


def topic_of(settings: Settings, broker: Broker) -> str:
    """The input topic as `NAME/ID`, where the id may be empty."""
    return f"{settings.input_topic}/{broker.input_id()}"


def check_topic(settings: Settings, counted: str, current: str) -> None:
    """Both are as `topic_of` gives them, except that `counted` is empty for a new corpus."""
    (old_name, _, old_id), (name, _, topic_id) = counted.partition("/"), current.partition("/")
    if counted and old_name != name:
        raise SetupError(f"corpus {settings.corpus} was counted from the topic {old_name}, not {name}; {AFRESH}")
    if old_id and topic_id and old_id != topic_id:
        raise SetupError(f"the topic {name} was deleted and recreated since corpus {settings.corpus} read it; {AFRESH}")


def missing_offsets(settings: Settings, counted: Mapping[int, int], group: GroupOffsets) -> dict[int, int]:
    """For each partition where Redis has lost published records, the offset up to which they must be counted again.

    Raises `SetupError` if the topic no longer has them all, unless the operator has accepted that.
    """
    ends = {p: offset for p, offset in group.committed.items() if offset > counted.get(p, 0)}
    gone = [
        f"{settings.input_topic}[{p}] offsets {counted.get(p, 0)} to {min(end, group.first[p]) - 1}"
        for p, end in sorted(ends.items())
        if group.first[p] > counted.get(p, 0)
    ]
    if gone and not settings.accept_loss:
        raise SetupError(
            f"Redis has lost records of corpus {settings.corpus} that the input no longer has: {', '.join(gone[:3])}"
            f"{f' and {len(gone) - 3} more partitions' if gone[3:] else ''}. Check --redis-url, restore a later "
            "backup, or start once with --accept-loss to go on without those documents, edits and deletes"
        )
    return ends


def start_offsets(
    settings: Settings,
    counted: Mapping[int, int],
    committed: Mapping[int, int],
    bounds: Mapping[int, tuple[int, int]],
    lost: Callable[[int], None],
) -> dict[int, int]:
    """Logs whatever is not as it should be, and tells `lost` how many offsets will never be counted."""
    starts = {}
    for partition, (first, end) in sorted(bounds.items()):
        where = f"{settings.input_topic}[{partition}]"
        start, published = counted.get(partition, 0), committed.get(partition, 0)
        if (reached := max(start, published)) > end:
            raise SetupError(f"{where} ends at offset {end}, before {reached}: it was recreated or truncated; {AFRESH}")
        starts[partition] = max(start, first)
        if published > start:
            message = "Redis is behind Kafka on %s: counting offsets %d to %d again, without publishing them"
            log.warning(message, where, start, published - 1)
            if (kept := min(first, published)) > start:
                log.error("offsets %d to %d of %s are no longer there to count again", start, kept - 1, where)
                lost(kept - start)
        elif first and not reached:
            log.warning("%s has never been read, and offsets before %d are no longer there", where, first)
        elif reached < first:
            log.error("retention deleted offsets %d to %d of %s before they were read", reached, first - 1, where)
            lost(first - reached)
    return starts
