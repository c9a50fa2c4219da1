"""Real workers on real servers, through every kind of fault. `python -m tests.chaos --help` lists the options."""
