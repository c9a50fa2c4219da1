"""What each route takes. Parsing, validation and the OpenAPI description all come from these."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from streamtfidf.corpus.engine import MAX_K, Order, SpanName

MAX_TERMS, MAX_LISTED, MAX_OFFSET = 1000, 100, 10**9
K = Annotated[int, Meta(ge=1, le=MAX_K, description="The most results to give.")]
Listed = Annotated[int, Meta(ge=1, le=MAX_LISTED, description="The most results to give.")]
Offset = Annotated[int, Meta(ge=0, le=MAX_OFFSET, description="How many results to skip.")]
LiveId = Annotated[str | int, Meta(description="A live document.")]
Where = Annotated[
    dict[str, Any] | None,
    Meta(description="Kept fields with the values that they must equal. A URL gives each as where=FIELD=VALUE."),
]
Prefix = Annotated[bool, Meta(description="Completes the last word, which is still being typed.")]
MinSimilarity = Annotated[float, Meta(ge=0, le=1, description="Leaves out the matches below this.")]


class NoParameters(Struct, kw_only=True, forbid_unknown_fields=True):
    """No parameters."""


class ScopeQuery(NoParameters):
    scope: Annotated[str | int | None, Meta(description="The scope to look in, if the corpus is divided.")] = None

    def arguments(self, scope: str | None) -> dict[str, Any]:
        """The parameters by name, for a call of the library, with another scope."""
        return {**asdict(self), "scope": scope}


class PageQuery(ScopeQuery, kw_only=True):
    k: Listed = 20
    offset: Offset = 0


class SubjectQuery(ScopeQuery, kw_only=True):
    text: Annotated[str | None, Meta(description="A text to ask about. It is not added to the corpus.")] = None
    title: Annotated[str, Meta(description="The text's title.")] = ""
    id: Annotated[str | int | None, Meta(description="A live document to ask about, in place of a text.")] = None


class SimilarQuery(SubjectQuery, kw_only=True):
    k: K = 10
    where: Where = None
    min_similarity: MinSimilarity = 0.0


class RelatedQuery(SimilarQuery, kw_only=True):
    prefix: Prefix = False


class SearchQuery(ScopeQuery, kw_only=True):
    q: Annotated[str, Meta(description="The words to look for.")]
    k: K = 10
    where: Where = None
    min_similarity: MinSimilarity = 0.0
    prefix: Prefix = False


class KeywordsQuery(SubjectQuery, kw_only=True):
    k: K = 5


class VectorQuery(SubjectQuery, kw_only=True):
    hashed: Annotated[bool, Meta(description="Gives indices and values, as `--vectors hashed` does.")] = False


class ExplainQuery(SubjectQuery, kw_only=True):
    id: LiveId
    other_id: Annotated[str | int | None, Meta(description="The live document to compare it with.")] = None
    k: K = MAX_K


class WeightsQuery(NoParameters):
    term: Annotated[list[str], Meta(min_length=1, max_length=MAX_TERMS, description="The terms to look up.")]


class DocumentQuery(ScopeQuery, kw_only=True):
    id: LiveId


class DocumentsQuery(PageQuery, kw_only=True):
    term: Annotated[str | None, Meta(description="A term that they must have, as vectors spell it.")] = None


class ScopesQuery(NoParameters, kw_only=True):
    q: Annotated[str, Meta(description="Text that their names must contain, in any case.")] = ""
    k: Listed = 20
    offset: Offset = 0


class DuplicatesQuery(PageQuery, kw_only=True):
    sort: Annotated[Order, Meta(description="By the latest duplicate, by their number, or by recent ones.")] = "time"
    members: Annotated[int, Meta(ge=0, le=20, description="The most duplicates to list for each original.")] = 20


class GroupQuery(PageQuery, kw_only=True):
    id: LiveId


class StoriesQuery(PageQuery, kw_only=True):
    sort: Annotated[Order, Meta(description="By size, by recent growth, or by the latest document.")] = "size"
    since: Annotated[str | None, Meta(description="Leaves out stories with no document since this time.")] = None


class StoryQuery(PageQuery, kw_only=True):
    id: Annotated[str, Meta(description="A story's id.")]


class RisingQuery(ScopeQuery, kw_only=True):
    k: Listed = 10


class HistoryQuery(ScopeQuery, kw_only=True):
    span: Annotated[SpanName, Meta(description="How far back to reach.")] = "auto"
