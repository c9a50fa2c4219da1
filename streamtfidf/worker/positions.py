"""Where to read on from, given what Redis has counted, what Kafka has committed and what the topic still holds."""

import logging
from collections.abc import Callable, Mapping

from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings

AFRESH = "use another --corpus, or start afresh with `streamtfidf reset`"
log = logging.getLogger(__name__)


def check_topic(settings: Settings, counted: str, current: str) -> None:
    """Both are `NAME/ID`, where the id may be empty, and `counted` is empty for a new corpus."""
    (old_name, _, old_id), (name, _, topic_id) = counted.partition("/"), current.partition("/")
    if counted and old_name != name:
        raise SetupError(f"corpus {settings.corpus} was counted from the topic {old_name}, not {name}; {AFRESH}")
    if old_id and topic_id and old_id != topic_id:
        raise SetupError(f"the topic {name} was deleted and recreated since corpus {settings.corpus} read it; {AFRESH}")


def start_offsets(
    settings: Settings,
    counted: Mapping[int, int],
    committed: Mapping[int, int],
    bounds: Mapping[int, tuple[int, int]],
    lost: Callable[[int], None],
) -> dict[int, int]:
    """Logs whatever is not as it should be, and tells `lost` how many offsets retention took before they were read."""
    starts = {}
    for partition, (first, end) in sorted(bounds.items()):
        where = f"{settings.input_topic}[{partition}]"
        start, published = counted.get(partition), committed.get(partition)
        reached = max(start or 0, published or 0)
        if reached > end:
            raise SetupError(f"{where} ends at offset {end}, before {reached}: it was recreated or truncated; {AFRESH}")
        starts[partition] = max(start or 0, first)
        if published and published > (start or 0):
            log.warning(
                "Redis is behind Kafka on %s: it has counted up to offset %d, and %d is committed. "
                "Counting again from %d, without publishing anything twice",
                *(where, start or 0, published, starts[partition]),
            )
        if (start, published) == (None, None) and first:
            log.warning("%s has never been read, and offsets before %d are no longer there", where, first)
        elif reached < first:
            log.error("retention deleted offsets %d to %d of %s before they were read", reached, first - 1, where)
            lost(first - reached)
    return starts
