"""The live documents: how they are stored, how changes to them are planned, and how space is reclaimed."""
