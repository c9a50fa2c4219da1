"""The Kafka edge. Import from its modules: `interface` must stay free of the client library."""
