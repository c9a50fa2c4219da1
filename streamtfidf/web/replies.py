"""What each route gives. The OpenAPI description comes from these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from streamtfidf.corpus.engine import Point, RisingTerm
from streamtfidf.records.match import Match, Relation
from streamtfidf.records.story import Arrivals
from streamtfidf.web.served import State

Excerpt = Annotated[str | None, Meta(description="The start of its text, if it has no title.")]
Stale = Annotated[bool, Meta(description="Redis cannot be read, so texts and later changes may be missing.")]
StoryId = Annotated[str | None, Meta(description="Its story, if the corpus has stories.")]
Total = Annotated[int, Meta(description="How many there are on all pages.")]
Unchecked = Annotated[int, Meta(description="Documents that the server has yet to search for, and does not count.")]


class Reply(Struct, kw_only=True):
    stale: Stale = False


class FoundMatch(Match, frozen=False, kw_only=True):  # type: ignore[misc]
    """A live document that is like the query."""

    excerpt: Excerpt = None
    story: StoryId = None
    story_size: int | None = None


class Summary(Struct, kw_only=True, omit_defaults=True):
    """A live document in a list. Its title is cut at 200 characters."""

    id: str
    title: str
    timestamp: datetime | None
    scope: str | None
    kept: dict[str, Any] = {}
    excerpt: Excerpt = None
    story: StoryId = None
    story_size: int | None = None


class FoundMatches(Reply):
    matches: list[FoundMatch]


class Keywords(Reply):
    keywords: Annotated[dict[str, float], Meta(description="Term to weight, heaviest first.")]


class Vector(Reply):
    vector: Annotated[dict[str, Any], Meta(description="Term to weight, or `indices` and `values` if it is hashed.")]


class ExplainedTerm(Struct):
    term: str
    contribution: float
    weight: float
    other_weight: float


class Comparison(Reply, kw_only=True):
    similarity: float
    term_count: int
    terms: list[ExplainedTerm]
    relation: Annotated[Relation, Meta(description="Of the document with `id` to the other, as in an alert.")]
    added_terms: list[str]
    removed_terms: list[str]
    score: Annotated[float, Meta(description="The score that /related gives the pair.")]
    score_parts: Annotated[dict[str, float], Meta(description="They add up to the score.")]
    first_id: Annotated[str, Meta(description="Which of the two arrived first.")]


class TermWeight(Struct):
    df: int
    idf: float | None


class Weights(Reply):
    documents: int
    weights: dict[str, TermWeight]


class WholeDocument(Reply, kw_only=True):
    id: str
    title: str
    text: Annotated[str | None, Meta(description="Null if it is not stored.")] = None
    timestamp: datetime | None
    scope: str | None
    kept: dict[str, Any]
    story: StoryId = None
    story_size: int | None = None


class Documents(Reply):
    documents: list[Summary]
    total: Total


class ScopeSize(Struct):
    scope: str
    documents: int


class Scopes(Reply):
    scopes: list[ScopeSize]
    total: Total


class Figures(Reply):
    corpus: str
    source: Literal["redis", "file"]
    documents: int
    terms: int
    seq: Annotated[int | None, Meta(description="Null for a scoped token.")]
    behind: Annotated[int | None, Meta(description="Changes in Redis that are not here yet. Null for a scoped token.")]
    stale_reason: str | None
    worker_alive: Annotated[bool | None, Meta(description="Null for a file, and while Redis cannot be read.")]
    lag: Annotated[int | None, Meta(description="Unread records. Null for a scoped token, or with no ready worker.")]
    idle_ms: Annotated[int | None, Meta(description="The time since the scope's latest document was ingested.")]
    threshold: float
    weighting: str
    stories: Annotated[bool, Meta(description="Whether the corpus has stories.")]
    scope_field: str | None
    scope: Annotated[str | None, Meta(description="The scope that was asked for, or that of the token.")]
    scope_documents: int
    scoped_token: bool


class Duplicate(Summary, kw_only=True):
    """A document with an earlier one that it matches. The figures use the present IDF."""

    duplicate_of: str
    duplicate_of_title: str
    similarity: float
    shared_terms: list[str]
    relation: Relation
    added_terms: list[str]
    removed_terms: list[str]


class DuplicateGroup(Summary, kw_only=True):
    """An original, with some of the documents that lead back to it, the last to arrive first."""

    duplicate_count: int
    duplicates: list[Duplicate]


class Duplicates(Reply):
    stories: list[DuplicateGroup]
    total: Total
    duplicate_count: int
    unchecked: Unchecked


class OneGroup(Reply):
    group: DuplicateGroup
    unchecked: Unchecked


class StorySummary(Struct, kw_only=True):
    """The live documents that report one event."""

    id: str
    size: int
    title: str
    keywords: list[str]
    scope: str | None
    first_id: Annotated[str, Meta(description="Its earliest document.")]
    started: datetime
    updated: datetime
    recent: Annotated[int, Meta(description="The documents that it has gained within `--surge-within`.")]
    surging: bool
    excerpt: Excerpt = None


class Stories(Reply):
    stories: list[StorySummary]
    more: Annotated[bool, Meta(description="Whether there is another page.")]


class OneStory(StorySummary, kw_only=True):
    """A story with some of its documents."""

    documents: list[Summary]
    earliest: Summary
    arrivals: list[Arrivals]
    stale: Stale = False


class Rising(Reply):
    recent_documents: int
    earlier_documents: int
    terms: list[RisingTerm]


class Rate(Struct):
    """The arrivals in the shortest span that has any."""

    added: int
    period_ms: int


class Timeline(Reply):
    axis: Literal["ingested", "timestamp"]
    step_ms: int
    points: list[Point]
    recent: Annotated[Rate | None, Meta(description="Null for a file.")]


class Histogram(Reply):
    threshold: float
    documents: int
    sampled: int
    reaching_threshold: int
    counts: Annotated[list[int], Meta(description="Of best scores, in equal bins from 0 to 1.")]


class ProbeReply(Struct):
    status: State | Literal["alive"]


class ErrorReply(Struct):
    error: Annotated[str, Meta(description="A fixed code.")]
    message: Annotated[str, Meta(description="The cause, for people.")]
