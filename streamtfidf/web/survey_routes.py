"""The routes that describe a whole corpus, or one of its scopes."""

import heapq
import time

from streamtfidf.corpus.engine import Group, SpanName
from streamtfidf.web import parameters, replies
from streamtfidf.web.context import Context

SEARCH_SECONDS = 0.005  # A request first searches for so long for documents that the background has not reached.
COMPARED = "similarity", "shared_terms", "relation", "added_terms", "removed_terms"
RATE_SPANS: list[SpanName] = ["2m", "15m", "1h", "24h"]


def stats(context: Context, query: parameters.ScopeQuery) -> replies.Figures:
    """The corpus's figures and settings, and whether anything is feeding it."""
    corpus, status, whole = context.corpus, context.status, not context.scoped_token
    engine, settings, arrival = corpus.current(), corpus.settings, corpus.survey.last_arrival(context.scope)
    activity = status.activity if status.state == "ready" else None
    return replies.Figures(
        corpus=settings.corpus,
        source=context.source,
        documents=engine.documents,
        terms=engine.terms,
        seq=engine.seq if whole else None,
        behind=status.behind if whole else None,
        stale_reason=status.reason or None,
        worker_alive=activity.workers > 0 if activity else None,
        lag=activity.lag if activity and whole else None,
        idle_ms=max(_now() - arrival, 0) if arrival and context.source == "redis" else None,
        threshold=settings.threshold,
        weighting=settings.weighting,
        stories=settings.stories,
        scope_field=settings.scope or None,
        scope=context.scope,
        scope_documents=corpus.survey.size(context.scope),
        scoped_token=context.scoped_token,
    )


def scopes(context: Context, query: parameters.ScopesQuery) -> replies.Scopes:
    """The scopes that have live documents, largest first."""
    found = [(-size, name) for name, size in context.corpus.scopes().items() if query.q.casefold() in name.casefold()]
    page = heapq.nsmallest(query.offset + query.k, found)[query.offset :]
    return replies.Scopes([replies.ScopeSize(name, -size) for size, name in page], len(found))


def documents(context: Context, query: parameters.DocumentsQuery) -> replies.Documents:
    """The live documents, or those that have a term, most recently changed first."""
    found, total = context.corpus.survey.latest(context.scope, query.term, query.offset, query.k)
    return replies.Documents([context.summary(replies.Summary, document) for document in found], total)


def duplicates(context: Context, query: parameters.DuplicatesQuery) -> replies.Duplicates:
    """The live documents that match an earlier one, grouped by the original that they lead back to."""
    survey = context.corpus.survey
    survey.search(SEARCH_SECONDS, context.scope)
    groups, total, count = survey.groups(context.scope, query.sort, query.offset, query.k, query.members)
    return replies.Duplicates([_group(context, each) for each in groups], total, count, survey.unchecked(context.scope))


def group(context: Context, query: parameters.GroupQuery) -> replies.OneGroup:
    """The original that a live document leads back to, which may be itself, with a page of its duplicates."""
    survey, scope = context.corpus.survey, context.corpus.document(query.id, scope=context.scope).scope or ""
    survey.search(SEARCH_SECONDS, scope)
    found = survey.group(str(query.id), scope, query.offset, query.k)
    return replies.OneGroup(_group(context, found), survey.unchecked(scope))


def history(context: Context, query: parameters.HistoryQuery) -> replies.Timeline:
    """The size and arrivals over time."""
    survey = context.corpus.survey
    if context.source == "file":
        end = survey.last_arrival(context.scope) or _now()
        series = survey.by_timestamp(context.scope) or survey.by_ingest(context.scope, [query.span], end)[0]
        return replies.Timeline(*series, None)
    series, *recent = survey.by_ingest(context.scope, [query.span, *RATE_SPANS], _now())
    rates = [replies.Rate(sum(point.added for point in each.points), each.step * len(each.points)) for each in recent]
    return replies.Timeline(*series, next((rate for rate in rates if rate.added), rates[-1]))


def rising(context: Context, query: parameters.RisingQuery) -> replies.Rising:
    """Terms that the latest documents use far more than those before them."""
    return replies.Rising(*context.corpus.survey.rising(context.scope, query.k))


def scores(context: Context, query: parameters.NoParameters) -> replies.Histogram:
    """A histogram of how close a sample of the live documents come to an earlier one."""
    counts, reaching = context.corpus.survey.histogram()
    return replies.Histogram(context.corpus.settings.threshold, len(context.corpus), sum(counts), reaching, counts)


def _group(context: Context, found: Group) -> replies.DuplicateGroup:
    listed = [
        context.summary(
            replies.Duplicate,
            duplicate,
            duplicate_of=match.id,
            duplicate_of_title=match.title,
            **{name: getattr(match, name) for name in COMPARED},
        )
        for duplicate, match in found.pairs
    ]
    return context.summary(replies.DuplicateGroup, found.original, duplicate_count=found.size, duplicates=listed)


def _now() -> int:
    return time.time_ns() // 1_000_000
