"""Settings, declared once. Flags, variables, file keys and the reference page come from that declaration."""

from streamtfidf.settings.declaration import Settings
from streamtfidf.settings.option import Option, flag
from streamtfidf.settings.values import without_password

__all__ = ["Option", "Settings", "flag", "without_password"]
