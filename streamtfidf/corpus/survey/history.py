"""The corpus's size and its arrivals over time, in bounded memory."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.records.document import MIN_TIMESTAMP
from streamtfidf.text.batch import ADDED, NO_TIME

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
FEWEST_POINTS, MOST_POINTS = 30, 120
STEPS = (SECOND, 10 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY)
UNSET_TIMES = 0, MIN_TIMESTAMP  # what programs write for no time: 1970, or the year 1 in Go and .NET
SpanName = Literal["auto", "2m", "15m", "1h", "24h", "30d"]


class Span(NamedTuple):
    step: int
    points: int


SPANS = {
    "2m": Span(SECOND, 120),
    "15m": Span(10 * SECOND, 90),
    "1h": Span(30 * SECOND, 120),
    "24h": Span(15 * MINUTE, 96),
    "30d": Span(6 * HOUR, 120),
}


class Point(msgspec.Struct):
    start_ms: int  # since 1970
    added: int
    documents: int  # at the end of the step


class Series(NamedTuple):
    axis: Literal["ingested", "timestamp"]
    step: int
    points: list[Point]


class History:
    """Keeps, at each resolution, the latest steps in which anything happened."""

    def __init__(self) -> None:
        self.first = self.last = 0
        self._steps: dict[Span, dict[int, Point]] = {span: {} for span in SPANS.values()}

    def record(self, rows: Array, documents: int, now: int = 0) -> None:
        """For rows that left `documents` live. A removal has no time: it takes that of the arrival before it.

        Rows with no arrival among them take `now`, where that is given.
        """
        added = rows["effect"] == ADDED
        times = np.maximum.accumulate(np.maximum(rows["ingested"], self.last if added.any() else max(self.last, now)))
        growth = np.cumsum(added.astype(int) - (rows["removes"] > 0))
        if not len(rows) or not times[-1]:
            return
        times[times == 0] = times[times > 0][0]
        self.first, self.last = self.first or int(times[0]), int(times[-1])
        ends = np.flatnonzero(np.diff(times // SECOND, append=-1))
        arrivals = np.diff(np.cumsum(added)[ends], prepend=0)
        sizes = np.maximum(documents - growth[-1] + growth[ends], 0)
        for time, count, size in zip(times[ends].tolist(), arrivals.tolist(), sizes.tolist(), strict=True):
            for span, steps in self._steps.items():
                start = time - time % span.step
                point = steps.setdefault(start, Point(start, 0, 0))
                point.added, point.documents = point.added + count, size
                # One more than is shown, for the size at which the first step starts.
                if len(steps) > span.points + 1:
                    del steps[next(iter(steps))]

    def series(self, name: SpanName, now: int) -> Series:
        """Ends at `now`, or at the last change if that is later."""
        span, starts = _steps(name, self.first, max(now, self.last))
        steps = self._steps[span]
        size = next((point.documents for start, point in reversed(steps.items()) if start < starts[0]), 0)
        points = []
        for start in starts:
            point = steps.get(start) or Point(start, 0, size)
            size = point.documents
            points.append(Point(start, point.added, size))
        return Series("ingested", span.step, points)


def by_ingest(times: Array, name: SpanName, now: int) -> Series:
    """Like `History.series`, for documents that are still live, from their sorted times of ingest."""
    first, last = (int(times[0]), int(times[-1])) if len(times) else (0, 0)
    span, starts = _steps(name, first, max(now, last))
    edges = np.arange(starts.start, starts[-1] + 2 * span.step, span.step)
    return Series("ingested", span.step, _points(edges, np.searchsorted(times, edges)))


def by_timestamp(timestamps: Array) -> Series | None:
    """Documents by their own times. Gives None unless most have one; the others count from the start."""
    times = np.sort(timestamps[~np.isin(timestamps, (NO_TIME, *UNSET_TIMES))])
    if 2 * len(times) <= len(timestamps):
        return None
    outliers = len(times) // 1000  # Otherwise one wrong date would squeeze all the rest into a single step.
    low, high = int(times[outliers]), int(times[-1 - outliers])
    needed = (high - low) // min(len(times) // 2 + 1, MOST_POINTS - 2) + 1  # A step should hold a few documents.
    step = next((step for step in STEPS if step >= needed), -(-needed // DAY) * DAY)
    edges = np.arange(low // step - 1, high // step + 2) * step
    points = _points(edges, np.searchsorted(times, edges) + len(timestamps) - len(times))
    points[-1].documents = len(timestamps)
    return Series("timestamp", step, points)


def _steps(name: SpanName, first: int, end: int) -> tuple[Span, range]:
    """A span and the starts of its steps up to `end`. `auto` reaches back to `first`, unless that is 0."""
    age = end - (first or end)
    if name == "auto":
        span = next((span for span in SPANS.values() if age < span.step * (span.points - 1)), SPANS["30d"])
        count = min(max(age // span.step + 3, FEWEST_POINTS), span.points)
    else:
        span, count = SPANS[name], SPANS[name].points
    return span, range((end // span.step - count + 1) * span.step, end + 1, span.step)


def _points(edges: Array, sizes: Array) -> list[Point]:
    """From the number of documents before each edge."""
    columns = edges[:-1].tolist(), np.diff(sizes).tolist(), sizes[1:].tolist()
    return [Point(*point) for point in zip(*columns, strict=True)]
