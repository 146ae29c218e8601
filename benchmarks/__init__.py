"""Timings and accuracy, each measured beside its peers. See docs/benchmarks.md."""
