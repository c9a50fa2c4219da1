"""The live corpus in memory: no I/O and no clock."""
