"""Filardi's test network: two towns, and a candidate bridge in each sector of the compass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim.network.roads import Bools, Floats, Ints, Link, RoadNetwork

BRIDGE = Link("", "", "", length_m=1000.0, speed_kph=60.0, lanes=2.0, road_class="bridge")


@dataclass(frozen=True)
class JoinedTowns:
    network: RoadNetwork
    """Both towns and every candidate bridge."""
    bridges: Ints
    """The two segments of each bridge."""

    def open_with(self, bridges: Sequence[int]) -> Bools:
        """Which segments are open when only these bridges are built."""
        return self.network.open_except(np.delete(self.bridges, list(bridges), axis=0).ravel())


def join_towns(first: RoadNetwork, second: RoadNetwork, bridges: int = 10) -> JoinedTowns:
    """Each town keeps its largest strongly connected part. Ids gain the prefix `a:` or `b:`."""
    links: list[Link] = []
    positions: dict[str, tuple[float, float]] = {}
    gates = []
    for prefix, town, shift in [("a:", first, 0.0), ("b:", second, 1.3)]:
        labels = town.components(town.open_except())
        inside = labels == np.bincount(labels).argmax()
        nodes = [prefix + town.node_ids[node] for node in np.flatnonzero(inside)]
        square = town.position[inside]
        if len(nodes) < bridges or np.isnan(square).any():
            raise ValueError(f"each town needs {bridges} connected nodes, all with coordinates")
        square = (square - square.min(axis=0)) / np.maximum(np.ptp(square, axis=0), 1e-12)
        gates.append([nodes[node] for node in _outermost(square - 0.5, bridges)])
        positions |= {node: (x + shift, y) for node, (x, y) in zip(nodes, square, strict=True)}
        links += [
            Link(
                prefix + link.segment_id, prefix + link.from_node, prefix + link.to_node, *link[3:]
            )
            for link, kept in zip(town.links(), inside[town.tail] & inside[town.head], strict=True)
            if kept
        ]
    for sector, (start, end) in enumerate(zip(*gates, strict=True)):
        out = BRIDGE._replace(segment_id=f"bridge-{sector}-ab", from_node=start, to_node=end)
        links += [out, out.reversed(f"bridge-{sector}-ba")]
    network = RoadNetwork.from_links(links, positions, geographic=False)
    return JoinedTowns(network, np.arange(len(links) - 2 * bridges, len(links)).reshape(-1, 2))


def _outermost(offsets: Floats, sectors: int) -> Ints:
    """The node farthest out in each sector. An empty sector takes the nearest unused bearing."""
    bearing = np.arctan2(offsets[:, 1], offsets[:, 0]) / (2 * np.pi) % 1 * sectors
    radius = np.linalg.norm(offsets, axis=1)
    chosen = np.full(sectors, -1)
    for node in np.argsort(radius, kind="stable"):
        chosen[int(bearing[node]) % sectors] = node
    for sector in np.flatnonzero(chosen < 0):
        gap = np.abs((bearing - sector - 0.5 + sectors / 2) % sectors - sectors / 2)
        gap[chosen[chosen >= 0]] = np.inf
        chosen[sector] = gap.argmin()
    return chosen
