"""Counts a corpus again from its stored texts, under other fixed settings, or gives its documents stories.

The new corpus is built as a draft beside the old one, and one script swaps them. Until then the old one is untouched.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from streamtfidf.compiled.strings import pack
from streamtfidf.corpus.engine import COPIED, Counts, Text
from streamtfidf.errors import SetupError, StreamTfidfError, Unavailable
from streamtfidf.records.document import Document
from streamtfidf.records.kept import kept_fields
from streamtfidf.records.values import name_of
from streamtfidf.settings import Settings
from streamtfidf.state.census import Census
from streamtfidf.state.entries import decode_entries, with_distinct_terms
from streamtfidf.state.journal import TERM_BUDGET, Journal, Progress, new_entry
from streamtfidf.state.layout import FORMAT
from streamtfidf.state.reader import Snapshot
from streamtfidf.state.replica import PAGE_BYTES, Replica
from streamtfidf.state.scripts import run_script
from streamtfidf.state.texts import frames_of
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import ADDED, ID, KEPT, KEY, NO_TIME, SCOPE, Batch, refusal, selected

BATCH_ROWS = 2000
ANALYZED = ("time", "heading", "body", "opening", "title_terms", "has_text")
HISTORY = [name for name in COPIED if name not in ANALYZED]  # what a document owes to its arrival, such as its seq


class Reindexer:
    """Each method raises `SetupError` where the corpus cannot be reindexed, and the corpus is then as it was.

    Without `recount`, the documents keep their terms, so their texts need not be stored.
    """

    def __init__(self, old: Settings, new: Settings, journal: Journal, recount: bool = True) -> None:
        self._old, self._journal, self._recount = old, journal, recount
        self._new = replace(new, window=0, max_age=0, store_text="all")
        self._census = Census(old, journal)

    def check(self) -> int:
        """Refuses while workers run, events are unpublished or texts are missing. Returns the number of documents."""
        self._stopped()
        with self._journal.connection.using() as client:
            if client.hlen(self._journal.keys.outbox):
                raise self._refused("some of its events may be unpublished; run a worker, and stop it with SIGTERM")
        while not self._census.step("head"):
            pass
        live = self._census.live()
        if self._recount and (missing := np.count_nonzero(~live["has_text"])):
            advice = "with --store-text all, each gets one when it is next edited"
            raise self._refused(f"{missing:,} of its {len(live):,} documents have no stored text; {advice}")
        return len(live)

    def run(self, progress: Callable[[int], None]) -> None:
        """`progress` is told how many documents are done."""
        self.check()
        if self._stopped().format != FORMAT:  # The draft's entries must not stand under an older format's name.
            self._journal.open()
        journal, epoch = self._journal, self._stopped().epoch
        journal.drop_draft()
        draft = Replica(replace(self._new, stories=False), Journal(self._new, draft=True))
        try:
            with closing(draft.journal.connection):
                self._build(draft, progress)
            self._stopped()
            keys = *journal.keys, *draft.journal.keys
            outcome = run_script(journal.connection, "swap", keys, epoch, self._census.token, draft.token)
        except Unavailable:
            self._stopped()  # A worker that starts deletes the draft.
            raise
        finally:
            with suppress(StreamTfidfError):  # Otherwise the next worker deletes it.
                journal.drop_draft()
        if outcome != b"ok":
            raise self._refused("it changed meanwhile" if outcome == b"changed" else "grant this user +unlink +rename")

    def _build(self, draft: Replica, progress: Callable[[int], None]) -> None:
        draft.journal.open()
        analyzer, stories = Analyzer(self._new), self._new.stories or self._census.live()["in_story"].any()
        for old in self._live_batches():
            batch = self._counted_again(old, analyzer) if self._recount else self._with_texts(old)
            if self._new.scope != self._old.scope:  # A story must not span scopes.
                old.rows["story"] = 0
            while len(batch.rows):
                planned, counts = draft.engine.plan(batch, int(old.rows["ingested"][0]), TERM_BUDGET)
                self._check_plan(planned)
                size = len(planned.rows)
                planned.rows[HISTORY] = old.rows[HISTORY][:size]
                planned = draft.engine.with_stories(planned) if stories else planned
                self._append(draft, planned, counts._replace(seq=int(planned.rows["seq"][-1])))
                batch, old = batch.with_rows(batch.rows[size:]), old.with_rows(old.rows[size:])
            progress(draft.engine.documents)
        if draft.seq < self._census.seq:  # The last changes were removals.
            nothing, counts = draft.engine.plan(analyzer.analyze([]), 0, TERM_BUDGET)
            self._append(draft, nothing, counts._replace(seq=self._census.seq))

    def _live_batches(self) -> Iterator[Batch]:
        live, after = np.ascontiguousarray(self._census.live()["seq"]), 0
        while (page := self._journal.read(after, self._census.seq, PAGE_BYTES)).headers:
            batch, after = with_distinct_terms(decode_entries(page.entries, self._old)), page.headers[-1].seq
            rows = batch.rows[(batch.rows["effect"] == ADDED) & np.isin(batch.rows["seq"], live)]
            for start in range(0, len(rows), BATCH_ROWS):
                yield batch.with_rows(rows[start : start + BATCH_ROWS])

    def _counted_again(self, old: Batch, analyzer: Analyzer) -> Batch:
        texts = self._census.texts(old.rows["seq"].tolist())
        return analyzer.analyze([self._document(old, row, text) for row, text in enumerate(texts)])

    def _with_texts(self, old: Batch) -> Batch:
        batch, seqs = selected(old, old.rows), old.rows["seq"].tolist()
        texts = self._census.texts(seqs) if batch.rows["has_text"].any() else [None] * len(seqs)
        for row in np.flatnonzero(batch.rows["has_text"] & [text is None for text in texts]).tolist():
            raise self._refused(f"the text of {batch.label(row, ID).decode()[:200]!r} is missing from Redis")
        return batch._replace(texts=pack([part.encode() for text in texts for part in text or ("", "")]))

    def _document(self, batch: Batch, row: int, text: Text | None) -> Document:
        id, scope, key = (batch.label(row, which).decode() for which in (ID, SCOPE, KEY))
        kept, time, field = kept_fields(batch.label(row, KEPT)), int(batch.rows["time"][row]), self._new.scope
        if text is None:
            raise self._refused(f"the text of {id[:200]!r} is missing from Redis")
        if field != self._old.scope and kept.get(field) is not None:
            scope = name_of(kept[field], "scope", "no_scope")
        if field and not scope:
            raise self._refused(f"{id[:200]!r} has no kept field `{field}` to take its scope from")
        timestamp = None if time == NO_TIME else time
        return Document(id, *text, timestamp=timestamp, scope=scope if field else "", kept=kept, key=key or id)

    def _check_plan(self, planned: Batch) -> None:
        rows = planned.rows
        for row in np.flatnonzero((rows["effect"] != ADDED) | (rows["removes"] > 0)).tolist():
            why = refusal(rows["fault"][row]).detail if rows["fault"][row] else "it would replace another of that id"
            raise self._refused(f"the new settings do not suit {planned.label(row, ID).decode()[:200]!r}: {why}")

    def _append(self, draft: Replica, batch: Batch, counts: Counts) -> None:
        entry, header = new_entry(batch, counts.seq)
        if not draft.journal.append(draft.token, header, entry, counts, Progress("", {}, []), frames_of(batch)):
            raise self._refused("another `reindex` is running")
        draft.apply(batch, header)

    def _stopped(self) -> Snapshot:
        snapshot = self._journal.snapshot()
        if snapshot.activity.workers:
            raise self._refused("it has workers running; stop all first")
        return snapshot

    def _refused(self, why: str) -> SetupError:
        return SetupError(f"corpus {self._old.corpus} was not reindexed: {why}")
