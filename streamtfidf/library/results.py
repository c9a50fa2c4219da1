"""What adding documents gives. All is worked out on arrival; Python objects are made only for what is looked at."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, overload

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import decoded_terms
from streamtfidf.corpus.engine import TOP_TERMS, Answers, datetime_of, hashed_vector
from streamtfidf.records.kept import kept_fields
from streamtfidf.records.match import Match
from streamtfidf.records.story import Surge, story_id
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, ID, KEPT, SCOPE, TITLE


class Answered:
    """A batch's answers, with its terms decoded once for all its results."""

    def __init__(self, answers: Answers, settings: Settings) -> None:
        self.answers, self.settings = answers, settings

    @cached_property
    def terms(self) -> Array:
        return np.array(decoded_terms(self.answers.batch.terms), object)


class Result:
    """One document at the moment it arrived. Later changes to the corpus do not alter it."""

    __slots__ = ("_answered", "_answers", "_row")

    def __init__(self, answered: Answered, row: int) -> None:
        self._answered, self._answers, self._row = answered, answered.answers, row

    @property
    def id(self) -> str:
        return self._answers.batch.label(self._row, ID).decode()

    @property
    def title(self) -> str:
        return self._answers.batch.label(self._row, TITLE).decode()

    @property
    def seq(self) -> int:
        """The rising number of the change that added it."""
        return int(self._answers.batch.rows["seq"][self._row])

    @property
    def documents(self) -> int:
        """N, this document included."""
        return int(self._answers.rows["documents"][self._row])

    @property
    def timestamp(self) -> datetime | None:
        return datetime_of(int(self._answers.batch.rows["time"][self._row]))

    @property
    def scope(self) -> str | None:
        return self._answers.batch.label(self._row, SCOPE).decode() or None

    @property
    def kept(self) -> dict[str, Any]:
        """The fields that the `keep` setting names."""
        return kept_fields(self._answers.batch.label(self._row, KEPT))

    @property
    def vector(self) -> dict[str, Any] | None:
        """Term to weight, heaviest first, unless the `vectors` setting asks for hashed indices or for none."""
        settings = self._answered.settings
        if settings.vectors == "none":
            return None
        vector = self._heaviest(settings.max_terms or None)
        return hashed_vector(vector) if settings.vectors == "hashed" else vector

    @property
    def keywords(self) -> list[str]:
        """Its five heaviest terms, heaviest first."""
        return list(self._heaviest(TOP_TERMS))

    @property
    def duplicate_of(self) -> str | None:
        """The match that arrived first."""
        return self._answers.matches.id(self._answers.rows["original"].item(self._row)) if self.match_count else None

    @property
    def matches(self) -> list[Match]:
        """The `max_matches` most similar documents that it copies, and `duplicate_of` if that is not among them."""
        return self._matches("matches", "related")

    @property
    def match_count(self) -> int:
        """How many documents match, up to 100."""
        return int(self._answers.rows["match_count"].item(self._row))

    @property
    def truncated(self) -> bool:
        """Whether more than 100 documents match."""
        return bool(self._answers.rows["truncated"][self._row])

    @property
    def related(self) -> list[Match]:
        """Empty unless the corpus was made with `related=K`."""
        return self._matches("related", "end")

    @property
    def story(self) -> str | None:
        """The id of its story. None unless the corpus was made with `stories=True`."""
        return story_id(int(self._answers.batch.rows["story"][self._row]))

    @property
    def story_size(self) -> int | None:
        """The number of live documents in its story, this one included."""
        return int(self._answers.batch.rows["story_size"][self._row]) or None

    @property
    def surge(self) -> Surge | None:
        """The surge of its story that this document begins, if any."""
        return self._answers.surge(self._row)

    def __repr__(self) -> str:
        return f"Result(id={self.id!r}, keywords={self.keywords}, duplicate_of={self.duplicate_of!r})"

    def _heaviest(self, most: int | None) -> dict[str, float]:
        batch = self._answers.batch
        start, end = batch.rows["start"][self._row], batch.rows["end"][self._row]
        terms = self._answered.terms[batch.postings["term"][start:end]]
        return heaviest_first(terms, self._answers.weights[start:end], most)

    def _matches(self, start: str, end: str) -> list[Match]:
        answer = self._answers.rows[self._row]
        return self._answers.matches.built(answer[start], answer[end])


class Results(Sequence[Result]):
    """One for each document that was added or replaced, in order. Deletes and unchanged documents have none."""

    def __init__(self, batches: Sequence[Answers], settings: Settings) -> None:
        self._batches = [Answered(answers, settings) for answers in batches]

    @cached_property
    def duplicates(self) -> list[Result]:
        """Those with a match."""
        return [Result(b, row) for b in self._batches for row in np.flatnonzero(b.answers.rows["match_count"]).tolist()]

    @cached_property
    def _results(self) -> list[Result]:
        added = ((b, np.flatnonzero(b.answers.batch.rows["effect"] == ADDED)) for b in self._batches)
        return [Result(batch, row) for batch, rows in added for row in rows.tolist()]

    def to_pandas(self) -> Any:
        """A pandas frame with a row for each result.

        Its columns are `id`, `title`, `timestamp`, `scope`, `keywords`, `duplicate_of`, the `similarity` to that
        document, and `match_count`.
        """
        import pandas

        types = dict.fromkeys(("id", "title", "scope", "duplicate_of"), "string") | {"timestamp": "datetime64[ms, UTC]"}
        return pandas.DataFrame(self._columns(), dtype=object).astype(types | {"similarity": float, "match_count": int})

    def to_polars(self) -> Any:
        """A Polars frame with the columns of `to_pandas`."""
        import polars

        types: dict[str, Any] = dict.fromkeys(("id", "title", "scope", "duplicate_of"), str)
        types |= {"timestamp": polars.Datetime("ms", "UTC"), "keywords": polars.List(str)}
        return polars.DataFrame(self._columns(), schema_overrides=types | {"similarity": float, "match_count": int})

    def _columns(self) -> dict[str, list[Any]]:
        names = ("id", "title", "timestamp", "scope", "keywords", "duplicate_of")
        columns = {name: [getattr(result, name) for result in self] for name in names}
        columns["similarity"] = [
            next(match.similarity for match in result.matches if match.id == original) if original else None
            for result, original in zip(self, columns["duplicate_of"], strict=True)
        ]
        return columns | {"match_count": [result.match_count for result in self]}

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self._results[index]

    def __repr__(self) -> str:
        return f"<{len(self)} results, {len(self.duplicates)} duplicates>"


def heaviest_first(terms: Array, weights: Array, most: int | None = None) -> dict[str, float]:
    """Without zero weights, and no more than `most`. `terms` is an array of objects."""
    order = (-weights).argsort(kind="stable")[: np.count_nonzero(weights)][:most]
    return dict(zip(terms[order].tolist(), weights[order].tolist(), strict=True))
