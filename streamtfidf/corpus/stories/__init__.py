"""Stories: lasting groups of the documents that report one event. docs/matching.md gives the rule."""
