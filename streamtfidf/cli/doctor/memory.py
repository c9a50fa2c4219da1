"""Whether a full window will fit in Redis, and in a worker on this machine."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from streamtfidf.cli.doctor.findings import Finding
from streamtfidf.settings import Settings
from streamtfidf.state.layout import Keys

# For each live document of the length of a news story.
JOURNAL_BYTES = 450  # in Redis, with its share of df
TEXT_BYTES = 350  # in Redis too
WORKER_BYTES = 900
PROCESS_BYTES = 250_000_000
# In a smaller corpus the vocabulary outweighs the documents, and says little about a full window.
ENOUGH_TO_MEASURE = 10_000
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Held(NamedTuple):
    """The bytes that a corpus takes in Redis."""

    journal: float
    texts: float


def corpus_bytes(node: Any, keys: Keys) -> Held | None:
    """None where that may not be asked."""
    try:
        sizes = {key: node.memory_usage(key, samples=1000) or 0 for key in keys}
    except ResponseError:
        return None
    return Held(sum(sizes.values()) - sizes[keys.texts], sizes[keys.texts])


def check_memory(settings: Settings, info: Mapping[str, Any], documents: int, held: Held | None) -> Iterator[Finding]:
    """`info` is the answer to INFO, or empty. `held` is the size of the corpus, which has this many documents."""
    one, basis = Held(JOURNAL_BYTES, TEXT_BYTES * (settings.store_text != "none")), "assumed"
    if held and documents >= ENOUGH_TO_MEASURE:
        one, basis = Held(held.journal / documents, held.texts / documents), "measured"
    each = sum(one)
    used, limit = info.get("used_memory", 0), info.get("maxmemory", 0)
    if limit and used >= limit:
        yield Finding("redis memory", "fail", f"all {_size(limit)} are in use", "raise maxmemory, or lower --window")
        return
    if not settings.window:
        bound = "--max-age alone bounds the corpus" if settings.max_age else "nothing bounds the corpus"
        yield Finding("redis memory", "warn", f"{bound}, at {each:,.0f} bytes a document ({basis})", "set --window")
        return

    need, room = settings.window * each, limit or info.get("total_system_memory", 0)
    detail = f"a window of {settings.window:,} needs about {_size(need)}, at {each:,.0f} bytes a document ({basis})"
    free = max(room - used + (documents * each if held is None else sum(held)), 0)
    if not room:
        yield Finding("redis memory", "warn", f"{detail}; the server's limit is unknown", "check that it has as much")
    elif need <= free:
        yield Finding("redis memory", "ok", f"{detail}; there is {_size(free)}")
    else:
        mend = f"{'raise maxmemory' if limit else 'add memory'}, or lower --window below {int(free / each):,}"
        # With an age limit the window may never fill.
        yield Finding("redis memory", "warn" if settings.max_age else "fail", f"{detail}; there is {_size(free)}", mend)

    need, room = PROCESS_BYTES + settings.window * one.journal * WORKER_BYTES / JOURNAL_BYTES, _memory_here()
    detail = f"each worker and each `serve` needs about {_size(need)}; there is {_size(room)} here"
    if need <= room:
        yield Finding("worker memory", "ok", detail)
    else:
        yield Finding("worker memory", "warn", detail, "run them where there is more, or lower --window")


def _memory_here() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
