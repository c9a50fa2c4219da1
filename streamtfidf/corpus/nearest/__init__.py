"""The search behind `similar`, `search` and `related`: the best k documents, with no threshold."""
