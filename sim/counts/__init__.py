"""Seeded 15-minute counts for a city of any size, without simulating vehicles."""

from sim.counts.city import City
from sim.counts.traffic import Traffic
from sim.counts.wear import worn

__all__ = ["City", "Traffic", "worn"]
