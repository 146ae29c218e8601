"""What a network model says."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from learners.arrays import Floats, Ints
from service.whatif.study import Layout


@dataclass(frozen=True, eq=False)
class Calibration:
    """Live counts, placed on the network. Counts are vehicles in 15 minutes."""

    segments: Ints
    """[detector]: the segment it stands on, or -1."""
    counts: Floats
    """[segment]: the mean of its detectors, or NaN."""
    detectors: int
    """How many were on the network and had counts."""


@dataclass(frozen=True)
class Answer:
    """Flows are vehicles an hour."""

    layout: Layout
    flows: Floats
    usual: Floats
    """The same without the change."""
    net_departures: Floats
    cut_off: list[str]
    """Nodes from which the rest of the network can no longer be reached, or the reverse."""
    trained: bool
    detectors: int
    warnings: list[str]

    @property
    def unit(self) -> str:
        return "vehicles per hour" if self.detectors else "simulated vehicles per hour"

    def as_json(self) -> dict[str, Any]:
        network = self.layout.network
        nodes = network.node_ids
        columns = (network.tail, network.head, self.flows, self.flows - self.usual)
        return {
            "unit": self.unit,
            "model": "trained" if self.trained else "assignment",
            "calibrated_on": self.detectors,
            "warnings": self.warnings,
            "cut_off_nodes": self.cut_off,
            "flows": [
                {
                    "segment_id": segment,
                    "from_node": nodes[tail],
                    "to_node": nodes[head],
                    "flow": flow,
                    "change": change,
                }
                for segment, tail, head, flow, change in zip(
                    network.segment_ids, *(column.tolist() for column in columns), strict=True
                )
            ],
            "net_departures": dict(zip(nodes, self.net_departures.tolist(), strict=True)),
        }


@dataclass(frozen=True)
class Diversion:
    """How a closure changes what each detector counts, at any time of day."""

    kept: Floats
    """[detector]: the share of its own traffic that stays."""
    gained: Floats
    """[detector, closed segment]: the share of that segment's traffic that comes this way."""
    counted_by: Ints
    """[closed segment]: a detector on it, or -1."""
    relative_level: Floats
    """[closed segment]: its usual traffic, as a multiple of the mean detector's."""

    def apply(self, usual: Floats) -> Floats:
        """Turn what detectors would count with all roads open into what they count with these shut.

        `usual` is [detector, interval], in the order of the calibration. It may hold NaN.
        """
        known = np.isfinite(usual)
        typical = np.where(known, usual, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        displaced = np.outer(self.relative_level, typical)
        counted = np.flatnonzero(self.counted_by >= 0)
        measured = usual[self.counted_by[counted]]
        displaced[counted] = np.where(np.isfinite(measured), measured, displaced[counted])
        diverted: Floats = self.kept[:, None] * usual + np.maximum(self.gained @ displaced, 0)
        return diverted
