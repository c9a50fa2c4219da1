"""The loop that joins Kafka, Redis and the corpus."""
