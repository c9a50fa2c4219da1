"""Documents to term counts."""
