"""What the dashboard shows of a whole corpus: its duplicates, best scores, rising terms and history."""
