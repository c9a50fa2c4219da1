"""What a route's handler works with, and how it lists documents."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

from msgspec.structs import asdict

from streamtfidf.corpus.engine import Text
from streamtfidf.records.match import Match, StoredDocument
from streamtfidf.web.replies import FoundMatch, Summary
from streamtfidf.web.served import Served, Status

EXCERPT_CHARACTERS = 120
S = TypeVar("S", bound=Summary)


@dataclass
class Context:
    """A handler runs under the corpus's lock. Texts that it asks for are put into its reply after that is let go."""

    corpus: Served
    source: Literal["redis", "file"]
    status: Status
    scope: str | None  # the request's, or the token's
    scoped_token: bool
    _wanted: list[tuple[int, Callable[[Text], None]]] = field(default_factory=list)

    def fields(self, document: StoredDocument) -> dict[str, Any]:
        """What every reply says of a document. Its `seq` stays out, because that counts the changes of every scope."""
        fields = {name: getattr(document, name) for name in ("id", "title", "timestamp", "scope", "kept", "story")}
        sizes = self.corpus.current().story_sizes([document.story]) if document.story else [None]
        return {**fields, "story_size": sizes[0]}

    def summary(self, kind: type[S], document: StoredDocument, **more: Any) -> S:
        summary = kind(**self.fields(document), **more)
        self.want_excerpt(document, summary)
        return summary

    def found(self, match: Match) -> FoundMatch:
        if match.title and not self.corpus.settings.stories:
            return FoundMatch(**asdict(match))
        document = self.corpus.current().document(match.id, match.scope or "")
        found = FoundMatch(**asdict(match) | self.fields(document))
        self.want_excerpt(document, found)
        return found

    def want_excerpt(self, document: StoredDocument, reply: Any) -> None:
        if not document.title:
            self.want_text(document, partial(_put_excerpt, reply))

    def want_text(self, document: StoredDocument, put: Callable[[Text], None]) -> None:
        """`put` will be called with the whole title and text, if those are stored."""
        self._wanted.append((document.seq, put))

    def fetch_texts(self) -> None:
        texts = self.corpus.fetch_texts([seq for seq, _ in self._wanted]) if self._wanted else []
        for (_, put), text in zip(self._wanted, texts, strict=True):
            if text:
                put(text)


def _put_excerpt(reply: Any, text: Text) -> None:
    start = re.sub(r"\s+", " ", text[1][: 20 * EXCERPT_CHARACTERS]).strip()
    reply.excerpt = start if len(start) <= EXCERPT_CHARACTERS else start[:EXCERPT_CHARACTERS].rstrip() + "…"
