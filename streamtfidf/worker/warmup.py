"""Compiles or loads every kernel that a worker needs before it joins its group, so that no batch waits for one."""

from collections.abc import Callable

from streamtfidf.corpus.engine import Engine
from streamtfidf.corpus.events import Encoder
from streamtfidf.corpus.live.reclaim import reclaimed
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.state.entries import decode_entries, encode_entry
from streamtfidf.state.journal import df_commands
from streamtfidf.text.analyzer import Analyzer


def warm_up(settings: Settings, beat: Callable[[], None]) -> None:
    engine = Engine(settings)
    batch, counts = engine.plan(Analyzer(settings).analyze([Document("warm", "<p>warm</p>", "up")]), 0, 100)
    beat()
    df_commands(counts)
    batch = decode_entries([encode_entry(batch)])
    beat()
    answers = engine.answer(batch)
    beat()
    Encoder(settings).encode(answers)
    engine.apply(batch)
    engine.prepare()
    reclaimed(engine.store)
