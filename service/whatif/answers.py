"""What a network model says."""

from calendar import day_name
from dataclasses import dataclass
from typing import Any

from learners.arrays import Floats
from service.whatif.study import Layout
from sim.vehicles.demand import TEMPERATURE, WEATHER, Conditions


@dataclass(frozen=True)
class Calibration:
    """Live counts, placed on the network. Counts are vehicles in 15 minutes."""

    counts: Floats
    """[segment]: the mean of its detectors, or NaN."""
    detectors: int
    """How many were on the network and had counts."""
    offered: int
    """How many there were in all."""


@dataclass(frozen=True)
class Answer:
    """Flows are vehicles an hour."""

    layout: Layout
    conditions: Conditions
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
            "conditions": {
                "hour": self.conditions.hour,
                "weekday": day_name[self.conditions.weekday],
                "weather": list(WEATHER)[self.conditions.weather],
                "temperature": list(TEMPERATURE)[self.conditions.temperature],
            },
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
