"""What each route takes and gives. Parsing, validation and the OpenAPI description all come from these."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from streamtfidf.corpus.engine import MAX_K
from streamtfidf.library.events import Match
from streamtfidf.web.history import Point, SpanName
from streamtfidf.web.rising import RisingTerm
from streamtfidf.web.stories import Story
from streamtfidf.web.watched import State

MAX_TERMS, MAX_LISTED = 1000, 100
K = Annotated[int, Meta(ge=1, le=MAX_K, description="The most results to give.")]
Listed = Annotated[int, Meta(ge=1, le=MAX_LISTED, description="The most results to give.")]
Text = Annotated[str | None, Meta(description="A text to ask about. It is not added to the corpus.")]
Title = Annotated[str, Meta(description="The text's title.")]
Id = Annotated[str | int | None, Meta(description="A live document to ask about, in place of a text.")]
Scope = Annotated[str | int | None, Meta(description="The scope to look in, if the corpus is divided.")]


class Query(Struct, kw_only=True, forbid_unknown_fields=True):
    """No parameters."""


class SimilarQuery(Query):
    text: Text = None
    title: Title = ""
    id: Id = None
    scope: Scope = None
    k: K = 10


class KeywordsQuery(SimilarQuery):
    k: K = 5


class SearchQuery(Query):
    q: Annotated[str, Meta(description="The words to look for.")]
    scope: Scope = None
    k: K = 10


class ExplainQuery(Query):
    id: Annotated[str | int, Meta(description="A live document.")]
    other_id: Annotated[str | int | None, Meta(description="The live document to compare it with.")] = None
    text: Text = None
    title: Title = ""
    scope: Scope = None
    k: K = MAX_K


class WeightsQuery(Query):
    term: Annotated[list[str], Meta(min_length=1, max_length=MAX_TERMS, description="The terms to look up.")]


class DuplicatesQuery(Query):
    scope: Scope = None
    k: Listed = 20


class RisingQuery(Query):
    k: Listed = 10


class HistoryQuery(Query):
    span: Annotated[SpanName, Meta(description="How far back to reach.")] = "auto"


class Reply(Struct, kw_only=True):
    stale: Annotated[bool, Meta(description="Redis cannot be read, so later changes may be missing.")] = False


class Matches(Reply):
    matches: list[Match]


class Keywords(Reply):
    keywords: Annotated[dict[str, float], Meta(description="Term to weight, heaviest first.")]


class SharedTerm(Struct):
    term: str
    contribution: float
    weight: float
    other_weight: float


class Explanation(Reply):
    similarity: float
    term_count: int
    terms: list[SharedTerm]


class Weight(Struct):
    df: int
    idf: float | None


class Weights(Reply):
    documents: int
    weights: dict[str, Weight]


class Stats(Reply):
    corpus: str
    source: Literal["redis", "file"]
    documents: int
    terms: int
    seq: int
    behind: Annotated[int, Meta(description="Changes that are in Redis and not yet in this replica.")]
    stale_reason: str | None
    threshold: float
    weighting: str
    scope_field: str | None


class Duplicates(Reply):
    stories: list[Story]


class Rising(Reply):
    recent_documents: int
    earlier_documents: int
    terms: list[RisingTerm]


class Timeline(Reply):
    axis: Literal["ingested", "timestamp"]
    step_ms: int
    points: list[Point]


class Histogram(Reply):
    threshold: float
    sampled: int
    reaching_threshold: int
    counts: Annotated[list[int], Meta(description="Of best scores, in equal bins from 0 to 1.")]


class Probe(Struct):
    status: State | Literal["alive"]


class Error(Struct):
    error: Annotated[str, Meta(description="A fixed code.")]
    message: Annotated[str, Meta(description="The cause, for people.")]
