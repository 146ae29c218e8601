"""Simulated roads, vehicles, counts and faults."""
