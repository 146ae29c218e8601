"""To and from networkx graphs whose attributes have OSMnx's names."""

import math
import re
from collections.abc import Mapping
from typing import Any

import networkx as nx

from sim.network.roads import Link, RoadNetwork
from sim.network.tables import KM_PER_MILE, blame, is_lon_lat, measure, point

NOT_FOR_CARS = {"bridleway", "corridor", "cycleway", "footway", "path", "pedestrian", "steps"}


def from_graph(graph: nx.Graph) -> RoadNetwork:
    """An edge's id is its `segment_id` attribute, or else `from-to-key`."""
    links = []
    placed = any("x" in tags for _, tags in graph.nodes(data=True))
    multigraph = nx.MultiDiGraph(graph) if graph.is_directed() else nx.MultiGraph(graph)
    for start, end, key, tags in multigraph.edges(keys=True, data=True):
        if not NOT_FOR_CARS.isdisjoint(_classes(tags)):
            continue
        with blame(f"edge from {start} to {end}"):
            if placed and (absent := [node for node in (start, end) if not graph.nodes[node]]):
                raise ValueError(f"node {absent[0]} is not described, as the others are")
            link = _link(str(tags.get("segment_id", f"{start}-{end}-{key}")), start, end, tags)
        links.append(link)
        if not graph.is_directed() and start != end:
            links.append(link.reversed(f"{end}-{start}-{key}"))
    positions = {}
    for node, tags in graph.nodes(data=True):
        x, y = ("lon", "lat") if "lon" in tags and "lat" in tags else ("x", "y")
        if x in tags and y in tags:
            with blame(f"node {node}"):
                positions[str(node)] = point(tags, x, y)
    return RoadNetwork.from_links(links, positions, is_lon_lat(positions.values()))


def to_graph(network: RoadNetwork) -> nx.MultiDiGraph:
    graph = nx.MultiDiGraph()
    for node, (x, y) in zip(network.node_ids, network.position.tolist(), strict=True):
        graph.add_node(node, label=node, **({} if math.isnan(x) else {"x": x, "y": y}))
    for link in network.links():
        graph.add_edge(
            link.from_node,
            link.to_node,
            segment_id=link.segment_id,
            length=link.length_m,
            speed_kph=link.speed_kph,
            lanes=link.lanes,
            highway=link.road_class,
            name=link.name,
        )
    return graph


def _link(segment_id: str, start: object, end: object, tags: Mapping[str, Any]) -> Link:
    limit = _mean_of(tags.get("maxspeed"))
    if limit and "mph" in str(tags["maxspeed"]):
        limit *= KM_PER_MILE
    lanes = _mean_of(tags.get("lanes"))
    if lanes and str(tags.get("oneway")) == "False":  # OpenStreetMap counts both directions.
        lanes = max(lanes / 2, 1.0)
    return Link(
        segment_id,
        str(start),
        str(end),
        measure(tags, "length"),
        measure(tags, "speed_kph") or limit,
        lanes,
        min(_classes(tags), default=""),
        str(tags.get("name", "")),
    )


def _classes(tags: Mapping[str, Any]) -> list[str]:
    """An edge has several where ways were merged, and a car must be allowed on them all."""
    return re.findall(r"\w+", str(tags.get("highway", "")))


def _mean_of(tag: object) -> float | None:
    """Tags are free text: "25 mph", "signals", or "['30', '50']" where ways were merged."""
    values = [float(found) for found in re.findall(r"\d+(?:\.\d+)?", str(tag))]
    return sum(values) / len(values) if any(values) else None
