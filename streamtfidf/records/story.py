"""What the corpus says about stories. Events, the library and HTTP all use these shapes."""

from datetime import datetime

import msgspec

from streamtfidf.records.match import StoredDocument


class Story(msgspec.Struct, frozen=True):
    """The live documents that report one event. A document without a timestamp counts from when it was ingested."""

    id: str
    size: int
    title: str  # of the most typical among its latest documents; empty if none of them has a title
    keywords: list[str]
    scope: str | None
    first_id: str  # of its earliest document
    started: datetime
    updated: datetime
    recent: int  # how many documents it has gained in the last `surge_within`
    surging: bool


class Arrivals(msgspec.Struct, frozen=True):
    """How many documents a story gained in one of several equal periods."""

    start: datetime
    count: int


class StoryDetail(Story, frozen=True):
    """A story with some of its documents."""

    documents: list[StoredDocument]  # newest first
    earliest: StoredDocument
    arrivals: list[Arrivals]


class Surge(msgspec.Struct, frozen=True):
    """The start of a time in which a story gains documents quickly."""

    title: str
    keywords: list[str]
    count: int  # the story's documents within `surge_within` of the one that began the surge
    ids: list[str]  # the latest twenty of those, newest first


def story_id(digest: int) -> str | None:
    """A story's id as users see it, from the number that rows store. 0 stands for no story."""
    return f"{digest:016x}" if digest else None
