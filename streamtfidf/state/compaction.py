"""Rewrites the journal behind the mark, a little at a time, so that it holds only the documents live at the mark.

It also merges small entries, as real feeds trickle. A row that only removes stays for one more pass, for the sake of
a replay that read the removed document just before it was dropped. The texts that go with some entries are rewritten
just before those entries are.
"""

from typing import Any

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.state.entries import decode_entries, encode_entry, with_distinct_terms
from streamtfidf.state.journal import Header, new_token
from streamtfidf.state.replica import Replica
from streamtfidf.state.texts import compacted, seqs_in, size_of
from streamtfidf.text.batch import ADDED, EXPIRED, NOTHING, Batch

ENTRY_BYTES = 2 << 20
TEXT_BYTES = 16 << 20  # of decompressed texts in one step
REPLAY_SECONDS_PER_DOCUMENT = 3e-5  # generous: a replay that the mark's move interrupts has to start again
# Under load two periods hold far more dead documents than live ones, so the mark also moves after this many removals:
EARLY_SHARE, EARLY_REMOVALS = 0.2, 10_000  # of the live corpus, and at least
EARLY_PAUSE_SECONDS = 1.0  # since its last move and since a replay's last page; idle workers follow well within it


class Compactor:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._mark_token = ""
        self._live: Array | None = None

    def step(self, now: float) -> bool:
        """Rewrites at most one entry's worth. Says whether there is more that it can do at once."""
        replica, journal = self._replica, self._replica.journal
        period = max(replica.settings.compaction_period, REPLAY_SECONDS_PER_DOCUMENT * replica.engine.documents)
        many = max(EARLY_REMOVALS, int(EARLY_SHARE * replica.engine.documents))
        pace = int(period * 1000), int(EARLY_PAUSE_SECONDS * 1000), many
        token, last_mark, mark, cursor, text_cursor, stored = journal.run("mark", int(now * 1000), new_token(), *pace)
        if not stored:
            self._live = None
            return False
        if self._live is None or token.decode() != self._mark_token:
            self._mark_token, self._live = token.decode(), replica.live_at(int(mark), token.decode())
        if self._live is None:
            return False

        after, group = _next_group(list(map(Header.parse, stored)), int(cursor), int(last_mark), self._live)
        last = group[-1].seq if group else after
        step = {"mark_token": token.decode(), "cursor": cursor.decode(), "text_cursor": text_cursor.decode()}
        step |= {"replica_seq": str(replica.seq), "replica_token": replica.token, "last": str(last)}
        if not group:
            return self._rewrite(step)
        if frames := journal.run("frames", max(after, int(text_cursor)), last, ENTRY_BYTES):
            return self._rewrite_texts(step, frames, self._live)
        page = journal.read(after, last, sum(header.size for header in group))
        if page.headers != group:
            return False
        header, entry = _rewritten(decode_entries(page.entries, replica.settings), group, int(last_mark), self._live)
        return self._rewrite(step | {"first": str(after), "header": header}, entry)

    def _rewrite_texts(self, step: dict[str, Any], frames: list[bytes], live: Array) -> bool:
        """Drops the removed documents' texts from the first of these frames. Only those that change are sent."""
        frames = frames[: 1 + int(np.searchsorted(np.cumsum(list(map(size_of, frames))), TEXT_BYTES))]
        old = {frame: int(seqs_in(frame)[-1]) for frame in frames}
        new = {frame.data: frame.last for frame in compacted(frames, live)}
        added = [frame for frame in new if frame not in old]
        changes = {"dropped": [str(old[f]) for f in old if f not in new], "added": [str(new[f]) for f in added]}
        return self._rewrite(step | changes | {"last": str(old[frames[-1]])}, *added)

    def _rewrite(self, step: dict[str, Any], *data: bytes) -> bool:
        return bool(self._replica.journal.run("rewrite", msgspec.json.encode(step), *data))


def _next_group(headers: list[Header], after: int, last_mark: int, live: Array) -> tuple[int, list[Header]]:
    """The seq up to which nothing needs doing, and the entries after it that should become one."""
    ends = np.searchsorted(live, [after, *(header.seq for header in headers)], "right")
    group: list[Header] = []
    size, stale = 0, False
    for header, survivors in zip(headers, np.diff(ends).tolist(), strict=True):
        if group and size + header.size > ENTRY_BYTES:
            if stale or len(group) > 1:
                break
            after, group, size = group[-1].seq, [], 0
        group.append(header)
        size += header.size
        stale |= survivors < header.documents or (header.removals > 0 and header.seq <= last_mark)
    return (after, group) if stale or len(group) > 1 else (group[-1].seq, [])


def _rewritten(batch: Batch, group: list[Header], last_mark: int, live: Array) -> tuple[str, bytes]:
    batch = with_distinct_terms(batch)
    rows = batch.rows
    low, high = np.searchsorted(live, [rows["seq"].min(initial=group[-1].seq), group[-1].seq + 1])
    gone = (rows["effect"] != ADDED) | ~np.isin(rows["seq"], live[low:high])
    rows["effect"][gone] = np.where((rows["removes"] > 0) & (rows["seq"] > last_mark), EXPIRED, NOTHING)[gone]
    entry = encode_entry(batch)
    return str(Header.of(group[-1].token, group[-1].seq, rows, entry)), entry
