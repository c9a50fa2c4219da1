"""`dlq`: lists dead letters, and sends them again where that is safe."""

from streamtfidf.cli.dlq.command import dlq

__all__ = ["dlq"]
