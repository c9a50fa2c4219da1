"""The routes that ask about a text or one document. Each is the library's call of the same name."""

from streamtfidf.corpus.engine import Text
from streamtfidf.errors import BadQuery
from streamtfidf.records.match import Match
from streamtfidf.web import parameters, replies
from streamtfidf.web.context import Context


def similar(context: Context, query: parameters.SimilarQuery) -> replies.FoundMatches:
    """The live documents most like a text or a live id, best first."""
    return _matches(context, context.corpus.similar(**query.arguments(context.scope)))


def related(context: Context, query: parameters.RelatedQuery) -> replies.FoundMatches:
    """The live documents most likely to report the same thing as a text or a live id, by falling score."""
    return _matches(context, context.corpus.related(**query.arguments(context.scope)))


def search(context: Context, query: parameters.SearchQuery) -> replies.FoundMatches:
    """Live documents ranked by their cosine with a few words."""
    arguments = query.arguments(context.scope)
    return _matches(context, context.corpus.search(arguments.pop("q"), **arguments))


def keywords(context: Context, query: parameters.KeywordsQuery) -> replies.Keywords:
    """The heaviest terms of a text or a live id."""
    return replies.Keywords(context.corpus.keywords(**query.arguments(context.scope)))


def vector(context: Context, query: parameters.VectorQuery) -> replies.Vector:
    """The vector of a text or a live id under the present IDF, with which to search a store of vectors."""
    return replies.Vector(context.corpus.vector(**query.arguments(context.scope)))


def explain(context: Context, query: parameters.ExplainQuery) -> replies.Comparison:
    """Why a live document is like another one, or like a text, term by term."""
    if query.other_id is None and query.text is None and not query.title:
        raise BadQuery("give `other_id` or `text`, to compare the document with")
    found = context.corpus.explain(query.id, query.other_id, text=query.text, title=query.title, scope=context.scope)
    ids = str(query.id), str(query.id if query.other_id is None else query.other_id)
    return replies.Comparison(
        similarity=found.similarity,
        term_count=len(found.terms),
        terms=[replies.ExplainedTerm(*term) for term in found.terms[: query.k]],
        relation=found.relation,
        added_terms=found.added_terms,
        removed_terms=found.removed_terms,
        score=found.score,
        score_parts=found.score_parts,
        first_id=context.corpus.survey.first_arrived(ids, context.scope),
    )


def weights(context: Context, query: parameters.WeightsQuery) -> replies.Weights:
    """Terms' current df and IDF."""
    found = context.corpus.weights(*query.term)
    return replies.Weights(len(context.corpus), {term: replies.TermWeight(*weight) for term, weight in found.items()})


def document(context: Context, query: parameters.DocumentQuery) -> replies.WholeDocument:
    """A live document with its text and kept fields."""
    found = context.corpus.document(query.id, scope=context.scope)
    reply = replies.WholeDocument(**context.fields(found))

    def put(text: Text) -> None:
        reply.title, reply.text = text

    context.want_text(found, put)
    return reply


def _matches(context: Context, matches: list[Match]) -> replies.FoundMatches:
    return replies.FoundMatches([context.found(match) for match in matches])
