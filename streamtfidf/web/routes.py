"""Every route that asks the corpus something."""

from collections.abc import Callable
from typing import Any, NamedTuple

from streamtfidf.web.context import Context
from streamtfidf.web.query_routes import document, explain, keywords, related, search, similar, vector, weights
from streamtfidf.web.replies import OneStory, Reply
from streamtfidf.web.story_routes import stories, story
from streamtfidf.web.survey_routes import documents, duplicates, group, history, rising, scopes, scores, stats


class Route(NamedTuple):
    """The handler's name is the path, its docstring the summary, and its annotations the shapes."""

    handler: Callable[[Context, Any], Reply | OneStory]
    methods: tuple[str, ...]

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
    *(Route(handler, ("GET", "POST")) for handler in (similar, related, search, keywords, vector, explain, weights)),
    *(Route(handler, ("GET",)) for handler in (document, documents, stories, story, duplicates, group)),
    *(Route(handler, ("GET",)) for handler in (stats, scopes, history, rising, scores)),
)
