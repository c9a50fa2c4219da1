"""Exact streaming TF-IDF and near-duplicate alerts. Names load on first use, as some need the compiler."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamtfidf.errors import BadFile as BadFile
    from streamtfidf.errors import BadQuery as BadQuery
    from streamtfidf.errors import BadRecord as BadRecord
    from streamtfidf.errors import NoSuchCorpus as NoSuchCorpus
    from streamtfidf.errors import SettingError as SettingError
    from streamtfidf.errors import SetupError as SetupError
    from streamtfidf.errors import StreamTfidfError as StreamTfidfError
    from streamtfidf.errors import Unavailable as Unavailable
    from streamtfidf.errors import UnknownDocument as UnknownDocument
    from streamtfidf.library.client import Client as Client
    from streamtfidf.library.corpus import Corpus as Corpus
    from streamtfidf.library.deduping import dedupe as dedupe
    from streamtfidf.library.events import DeletedEvent as DeletedEvent
    from streamtfidf.library.events import DuplicateEvent as DuplicateEvent
    from streamtfidf.library.events import StubEvent as StubEvent
    from streamtfidf.library.events import SurgeEvent as SurgeEvent
    from streamtfidf.library.events import VectorEvent as VectorEvent
    from streamtfidf.library.results import Result as Result
    from streamtfidf.library.subscriber import Subscriber as Subscriber
    from streamtfidf.library.vectorizer import StreamingTfidfVectorizer as StreamingTfidfVectorizer
    from streamtfidf.records.match import Match as Match
    from streamtfidf.records.match import StoredDocument as StoredDocument
    from streamtfidf.records.story import Story as Story
    from streamtfidf.records.story import StoryDetail as StoryDetail
    from streamtfidf.records.story import Surge as Surge

_MODULES = {
    "errors": "BadFile BadQuery BadRecord NoSuchCorpus SettingError SetupError StreamTfidfError Unavailable "
    "UnknownDocument",
    "library.client": "Client",
    "library.corpus": "Corpus",
    "library.deduping": "dedupe",
    "library.events": "DeletedEvent DuplicateEvent StubEvent SurgeEvent VectorEvent",
    "library.results": "Result",
    "library.subscriber": "Subscriber",
    "library.vectorizer": "StreamingTfidfVectorizer",
    "records.match": "Match StoredDocument",
    "records.story": "Story StoryDetail Surge",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamtfidf' has no attribute {name!r}")
    return getattr(import_module(f"streamtfidf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """Leaves out the vectorizer where scikit-learn is missing, as `help` loads every name."""
    return [name for name, module in _HOMES.items() if module != "library.vectorizer" or find_spec("sklearn")]
