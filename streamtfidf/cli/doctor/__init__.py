"""`doctor`: checks a set-up without changing a topic, an offset or a key."""

from streamtfidf.cli.doctor.command import doctor

__all__ = ["doctor"]
