"""Kafka: counts and incidents in, forecasts and rejects out."""
