"""The command line."""

from streamtfidf.cli.entry import main

__all__ = ["main"]
