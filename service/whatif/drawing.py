"""A map of where traffic is gained and lost."""

from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure

from learners.arrays import Floats
from service.whatif.answers import Answer
from sim.network.graphs import to_graph
from sim.network.roads import RoadNetwork

COLOURS = LinearSegmentedColormap.from_list("change", ["#1f5fa8", "#cfcfcf", "#d1400f"])


def draw_change(answer: Answer, path: Path) -> None:
    """The suffix chooses the format, such as .png, .svg or .pdf."""
    network, is_open = answer.layout
    points = _positions(network)
    lines = np.stack([points[network.tail], points[network.head]], axis=1)
    along = lines[:, 1] - lines[:, 0]
    length = np.linalg.norm(along, axis=1, keepdims=True)
    # Each direction is drawn to its right, so that both show.
    lines += (along[:, ::-1] * [1, -1] / (length + 1e-12) * 0.06 * np.median(length))[:, None]

    change = (answer.flows - answer.usual) * is_open
    largest = np.abs(change).max() or 1.0
    order = np.argsort(np.abs(change))
    figure = Figure(figsize=(9, 8), layout="constrained")
    axes = figure.subplots()
    roads = LineCollection(
        list(lines[order]),
        array=change[order],
        cmap=COLOURS,
        norm=CenteredNorm(halfrange=largest),
        linewidths=0.7 + 3.5 * np.abs(change[order]) / largest,
    )
    axes.add_collection(roads)
    if not is_open.all():
        x, y = lines[~is_open].mean(axis=1).T
        axes.scatter(x, y, c="black", marker="X", zorder=3, label="closed")
        axes.legend(loc="lower left", frameon=False)
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()
    figure.colorbar(roads, shrink=0.6, label=f"Change in {answer.unit}")
    figure.savefig(path, dpi=120, bbox_inches="tight")


def _positions(network: RoadNetwork) -> Floats:
    """Nodes without coordinates are placed by a spring layout, around those that have them."""
    points = network.plane()
    known = np.isfinite(points).all(axis=1)
    if known.all():
        return points
    anchors = {}
    if known.any():
        scaled = (points - points[known].min(axis=0)) / (np.ptp(points[known], axis=0).max() or 1)
        anchors = {network.node_ids[node]: scaled[node] for node in np.flatnonzero(known)}
    graph = nx.Graph(to_graph(network))
    layout = nx.spring_layout(graph, pos=anchors or None, fixed=list(anchors) or None, seed=0)
    return np.array([layout[node] for node in network.node_ids])
