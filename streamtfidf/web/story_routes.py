"""The routes that give stories."""

from typing import Any, TypeVar

from msgspec.structs import asdict

from streamtfidf.records.story import Story
from streamtfidf.web import parameters, replies
from streamtfidf.web.context import Context

S = TypeVar("S", bound=replies.StorySummary)


def stories(context: Context, query: parameters.StoriesQuery) -> replies.Stories:
    """Stories by size, by recent growth, or by the time of their latest document."""
    found = context.corpus.stories(**{**query.arguments(context.scope), "k": query.k + 1})
    listed = [_summary(context, replies.StorySummary, each) for each in found[: query.k]]
    return replies.Stories(listed, more=len(found) > query.k)


def story(context: Context, query: parameters.StoryQuery) -> replies.OneStory:
    """A story with a page of its documents, newest first, and its arrivals over time."""
    found = context.corpus.story(**query.arguments(context.scope))
    documents = [context.summary(replies.Summary, document) for document in found.documents]
    earliest = context.summary(replies.Summary, found.earliest)
    return _summary(context, replies.OneStory, found, documents=documents, earliest=earliest)


def _summary(context: Context, kind: type[S], found: Story, **more: Any) -> S:
    summary, first = kind(**asdict(found) | more), context.corpus.document(found.first_id, scope=found.scope or "")
    if context.scoped_token:
        # The stored weights that choose a title and keywords were worked out under the IDF of every scope.
        summary.title, summary.keywords = first.title, list(context.corpus.keywords(id=first.id, scope=found.scope))
    if not summary.title:
        context.want_excerpt(first, summary)
    return summary
