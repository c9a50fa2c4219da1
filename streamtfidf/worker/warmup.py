"""Compiles or loads every kernel that a worker needs before it joins its group, so that no batch waits for one."""

from collections.abc import Callable
from dataclasses import replace

from streamtfidf.corpus.engine import Encoder, Engine
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.state.entries import decode_entries, encode_entry
from streamtfidf.state.journal import df_commands
from streamtfidf.state.texts import compacted, frames_of
from streamtfidf.text.analyzer import Analyzer


def warm_up(settings: Settings, beat: Callable[[], None]) -> Engine:
    """Calls `beat` between the slow steps. Returns a scratch engine, with which a caller can warm up its queries."""
    engine = Engine(settings)
    engine.expect_answers()
    long_text = " ".join(map(str, range(5000)))  # so that the index has to grow
    batch, counts = engine.plan(Analyzer(settings).analyze([Document("warm", "<p>warm</p>", long_text)]), 0, 100)
    beat()
    df_commands(counts)
    compacted([frame.data for frame in frames_of(batch)], batch.rows["seq"].copy())
    batch = decode_entries([encode_entry(batch)], settings)
    beat()
    Encoder(settings).warm_up()
    engine.apply(batch)
    engine.reclaim()
    engine.prepare()
    beat()
    Engine(settings).answer(batch)  # last, as `expect_answers` has had the longest to compile it
    beat()
    if settings.stories:  # A surge needs kernels of its own.
        copies = [Document(str(number), "warm", "up") for number in range(settings.surge)]
        others = [Document(f"other {number}", "", str(number)) for number in range(99)]  # so that a table grows
        Engine(replace(settings, window=0)).process(Analyzer(settings).analyze([*copies, *others]), 0)
        beat()
    return engine
