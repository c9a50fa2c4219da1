"""`reindex`."""

import argparse
import os
from contextlib import closing
from dataclasses import replace

from streamtfidf.cli.commands import COMMANDS
from streamtfidf.cli.reading import counted
from streamtfidf.cli.sources import given_settings
from streamtfidf.cli.terminal import ProgressLine, confirm
from streamtfidf.settings import Settings
from streamtfidf.settings.declaration import SKLEARN
from streamtfidf.state.journal import Journal
from streamtfidf.state.layout import differences, fixed_settings, versions
from streamtfidf.state.reader import StatsReader
from streamtfidf.state.reindexing import Reindexer


def reindex(settings: Settings, arguments: argparse.Namespace) -> int:
    """Changes the settings that are given. The others stay as the corpus has them."""
    reader = StatsReader(settings)
    with closing(reader.connection):
        snapshot = reader.snapshot()
    given = {*given_settings(arguments, COMMANDS["reindex"].groups, os.environ), *(SKLEARN if settings.sklearn else ())}
    old = snapshot.settings(settings)
    changeable = {*fixed_settings(settings), "stories", "story_threshold"}
    new = replace(old, **{name: getattr(settings, name) for name in changeable & given})
    changes = differences(fixed_settings(new), snapshot.stored, "{} from {} to {}")
    recount = bool(changes) or snapshot.versions not in (versions(new), {})
    if not (recount or settings.stories):
        print(f"Corpus {settings.corpus} already has these settings.")
        return 0
    changes = changes or "the versions of Unicode and the stemmer to this program's"

    journal, progress = Journal(old), ProgressLine()
    with closing(journal.connection):
        reindexer = Reindexer(old, new, journal, recount)
        total = reindexer.check()
        what = f"the {counted(total, 'document')} of corpus {settings.corpus}"
        if not arguments.yes:
            doing = f"counts {what} again, and changes {changes}" if recount else f"gives stories to {what}"
            confirm(f"This {doing}.", "nothing was reindexed")

        def show(done: int) -> None:
            progress.read(done, total)
            progress.show(done)

        try:
            reindexer.run(show)
        finally:
            progress.hide()
    done = f"Reindexed {what}, and changed {changes}" if recount else f"Gave stories to {what}"
    print(f"{done}. Start its workers with the new settings.")
    return 0
