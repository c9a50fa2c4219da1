"""Cuts a corpus down to a smaller window or age without holding it in memory, which it may no longer fit."""

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import take, unpack
from streamtfidf.corpus.engine import Counts
from streamtfidf.state.census import Census
from streamtfidf.state.entries import decode_entries, with_distinct_terms
from streamtfidf.state.journal import TERM_BUDGET, Progress, new_entry
from streamtfidf.state.replica import PAGE_BYTES
from streamtfidf.text.batch import ADDED, EXPIRED, Batch


def expire_oldest(census: Census, seqs: Array) -> None:
    """Tries to expire the first few of these documents, which must be the oldest that the census knows to be live.

    The append also raises the journal's floor past them, so that no replay loads them again.
    """
    journal = census.journal
    page = journal.read(int(seqs[0]) - 1, "head", PAGE_BYTES)
    batch = with_distinct_terms(decode_entries(page.entries, census.settings))
    rows = batch.rows[(batch.rows["effect"] == ADDED) & np.isin(batch.rows["seq"], seqs)]
    if not len(rows):  # Another worker has removed them meanwhile.
        return
    numbers, decreases = _document_frequencies(batch, rows)
    while len(numbers) > TERM_BUDGET and len(rows) > 1:
        rows = rows[: len(rows) // 2]
        numbers, decreases = _document_frequencies(batch, rows)
    terms = take(batch.terms, numbers)
    snapshot = journal.snapshot([term.decode() for term in unpack(terms)])
    dfs = np.array([weight.df for weight in snapshot.weights], np.int64) - decreases

    rows["effect"], rows["removes"] = EXPIRED, rows["seq"]
    rows["seq"] = census.seq + 1 + np.arange(len(rows))
    documents, before, _ = snapshot.stats
    after = before - int(np.count_nonzero(dfs == 0))
    counts = Counts(terms, dfs, documents - len(rows), before, after, census.seq + len(rows))
    entry, header = new_entry(batch.with_rows(rows), counts.seq)
    # The append succeeds only if nothing has followed the census, and the figures above are then of that moment.
    journal.append(census.token, header, entry, counts, Progress("", {}, []), floor=int(rows["removes"][-1]))


def _document_frequencies(batch: Batch, rows: Array) -> tuple[Array, Array]:
    """The numbers of these rows' terms, and how many of the rows have each."""
    terms = np.concatenate([batch.postings["term"][start:end] for start, end in rows[["start", "end"]].tolist()])
    return np.unique(terms.astype(np.int64), return_counts=True)
