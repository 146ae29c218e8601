"""The engine and what surrounds it: store, Kafka, HTTP, files and the command line."""
