"""What the corpus says about its documents. Events, the library and HTTP all use these shapes."""

from datetime import datetime
from typing import Any, Literal

import msgspec

Relation = Literal["identical", "contains", "contained", "changed"]


class Match(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """A live document that is like another one, or like a query."""

    id: str
    title: str  # its first 200 characters
    similarity: float
    shared_terms: list[str]  # the five that add most to the similarity
    timestamp: datetime | None = None
    scope: str | None = None
    kept: dict[str, Any] = {}  # the fields that the `keep` setting names
    score: float | None = None  # only related documents have one, and come in its order
    # Only an alert's matches have these three. They say how the new document differs from this one.
    relation: Relation | None = None
    added_terms: list[str] | None = None  # the five heaviest
    removed_terms: list[str] | None = None


class StoredDocument(msgspec.Struct, frozen=True):
    """A live document. Where its text is not stored, `text` is None and `title` is cut at 200 characters."""

    id: str
    title: str
    text: str | None
    timestamp: datetime | None
    scope: str | None
    kept: dict[str, Any]
    seq: int  # of its latest change
    story: str | None = None
