"""Exact streaming TF-IDF and near-duplicate alerts."""
