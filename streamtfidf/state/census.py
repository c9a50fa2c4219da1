"""Which documents are live, learnt from the journal without keeping their words."""

import numpy as np

from streamtfidf.compiled.arrays import Array, grown, layout
from streamtfidf.state.replica import Replica
from streamtfidf.text.batch import ADDED, Batch

SEEN = layout(seq="i8", ingested="i8", has_text="?", in_story="?", live="?")


class Census(Replica):
    """Follows the journal as any replica does, but takes 24 bytes for a document and leaves its engine empty."""

    def forget(self) -> None:
        super().forget()
        self._seen, self._size = np.zeros(0, SEEN), 0

    def take(self, batch: Batch) -> None:
        rows = batch.rows[batch.rows["seq"] > self.seq]
        added = rows[rows["effect"] == ADDED]
        start, self._size = self._size, self._size + len(added)
        self._seen = grown(self._seen, start, self._size)
        seen, new = self._seen[: self._size], self._seen[start : self._size]
        new["seq"], new["ingested"], new["has_text"] = added["seq"], added["ingested"], added["has_text"]
        new["in_story"], new["live"] = added["story"] != 0, True
        if len(seen):  # Compaction may have dropped a document and kept its removal.
            places = np.searchsorted(seen["seq"], rows["removes"]).clip(max=len(seen) - 1)
            seen["live"][places[seen["seq"][places] == rows["removes"]]] = False

    def live(self) -> Array:
        """The `seq`, `ingested`, `has_text` and `in_story` of each live document, oldest first."""
        seen = self._seen[: self._size]
        return np.asarray(seen[seen["live"]])

    def surplus(self, now: float) -> Array:
        """The seqs of the documents that the settings' window and age limit would expire at `now`, oldest first."""
        live, window, max_age = self.live(), self.settings.window, self.settings.max_age
        too_old = np.count_nonzero(live["ingested"] <= int(now * 1000) - round(max_age * 1000)) if max_age else 0
        return np.asarray(live["seq"][: max(int(too_old), len(live) - window if window else 0)])
