"""Every route that asks the corpus something. Each may wait for its lock, so none runs on the event loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

from streamtfidf.errors import BadQuery
from streamtfidf.library.queries import check_scope
from streamtfidf.web import shapes
from streamtfidf.web.rising import rising_terms
from streamtfidf.web.watched import Source, Status, Watched


class Asked(NamedTuple):
    corpus: Watched
    source: Source
    status: Status


def similar(asked: Asked, query: shapes.SimilarQuery) -> shapes.Matches:
    """The live documents most like a text or a live id, best first."""
    return shapes.Matches(asked.corpus.similar(query.text, query.k, id=query.id, title=query.title, scope=query.scope))


def search(asked: Asked, query: shapes.SearchQuery) -> shapes.Matches:
    """Live documents ranked by their cosine with a few words."""
    return shapes.Matches(asked.corpus.search(query.q, query.k, scope=query.scope))


def keywords(asked: Asked, query: shapes.KeywordsQuery) -> shapes.Keywords:
    """The heaviest terms of a text or a live id."""
    found = asked.corpus.keywords(query.text, query.k, id=query.id, title=query.title, scope=query.scope)
    return shapes.Keywords(found)


def explain(asked: Asked, query: shapes.ExplainQuery) -> shapes.Explanation:
    """Why a live document is like another one, or like a text, term by term."""
    if query.other_id is None and query.text is None and not query.title:
        raise BadQuery("give `other_id` or `text`, to compare the document with")
    found = asked.corpus.explain(query.id, query.other_id, text=query.text, title=query.title, scope=query.scope)
    terms = [shapes.SharedTerm(*term) for term in found.terms[: query.k]]
    return shapes.Explanation(found.similarity, len(found.terms), terms)


def weights(asked: Asked, query: shapes.WeightsQuery) -> shapes.Weights:
    """Terms' current df and IDF."""
    with asked.corpus.lock:
        documents, found = len(asked.corpus), asked.corpus.weights(*query.term)
    return shapes.Weights(documents, {term: shapes.Weight(*weight) for term, weight in found.items()})


def stats(asked: Asked, query: shapes.Query) -> shapes.Stats:
    """The corpus's figures and settings."""
    settings = asked.corpus.settings
    with asked.corpus.lock:
        engine = asked.corpus.current()
        return shapes.Stats(
            corpus=settings.corpus,
            source=asked.source.kind,
            documents=engine.documents,
            terms=engine.terms,
            seq=engine.seq,
            behind=asked.status.behind,
            stale_reason=asked.status.reason or None,
            threshold=settings.threshold,
            weighting=settings.weighting,
            scope_field=settings.scope or None,
        )


def duplicates(asked: Asked, query: shapes.DuplicatesQuery) -> shapes.Duplicates:
    """The latest duplicates, grouped by story."""
    return shapes.Duplicates(asked.corpus.stories.latest(query.k, None if query.scope is None else str(query.scope)))


def history(asked: Asked, query: shapes.HistoryQuery) -> shapes.Timeline:
    """The corpus's size and arrivals over time."""
    return shapes.Timeline(*asked.corpus.series(query.span))


def rising(asked: Asked, query: shapes.RisingQuery) -> shapes.Rising:
    """Terms that the latest documents use far more than the earlier ones."""
    with asked.corpus.lock:
        engine = asked.corpus.current()
        recent, terms = rising_terms(engine.store, query.k)
        return shapes.Rising(recent, engine.documents - recent, terms)


def scores(asked: Asked, query: shapes.Query) -> shapes.Histogram:
    """A histogram of how close a sample of documents come to an earlier one."""
    counts, reaching = asked.corpus.scores.histogram()
    return shapes.Histogram(asked.corpus.settings.threshold, sum(counts), reaching, counts)


class Route(NamedTuple):
    """The handler's name is the path, its docstring the summary, and its annotations the shapes."""

    handler: Callable[[Asked, Any], shapes.Reply]
    methods: tuple[str, ...]

    def answer(self, asked: Asked, query: Any) -> shapes.Reply:
        check_scope(asked.corpus.settings, getattr(query, "scope", None))
        return self.handler(asked, query)

    @property
    def path(self) -> str:
        return f"/{self.handler.__name__}"

    @property
    def query(self) -> Any:
        return self.handler.__annotations__["query"]

    @property
    def reply(self) -> Any:
        return self.handler.__annotations__["return"]


ROUTES = (
    *(Route(handler, ("GET", "POST")) for handler in (similar, search, keywords, explain, weights)),
    *(Route(handler, ("GET",)) for handler in (stats, duplicates, history, rising, scores)),
)
