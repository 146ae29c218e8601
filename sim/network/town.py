"""A generated town: a bent grid of streets, cut by a river with three bridges."""

import networkx as nx
import numpy as np

from sim.network.graphs import from_graph
from sim.network.roads import METRES_PER_DEGREE, RoadNetwork

BLOCK_M = 420.0
CENTRE = np.array([9.0, 49.0])
"""Longitude and latitude. The place is arbitrary."""
KINDS = {
    "primary": {"speed_kph": 50, "lanes": 2},
    "secondary": {"speed_kph": 42, "lanes": 1},
    "residential": {"speed_kph": 35, "lanes": 1},
}
TREES = "Alder Birch Cedar Elm Fir Hazel Larch Maple Oak Pine Rowan Willow"
TRADES = "Abbey Brewery Castle Dock Forge Guild Market Mill Orchard Quarry Station Weaver"
MISSING_STREETS = 0.18

Corner = tuple[int, int]


def generate_town(columns: int = 10, rows: int = 9, seed: int = 0) -> RoadNetwork:
    """The default size has 286 segments, with ids such as `Market-St-3-E`."""
    rng = np.random.default_rng(seed)
    grid = nx.grid_2d_graph(columns, rows)
    west_bank = columns // 2 - 1
    bridges = {1: "South", rows // 2: "Town", rows - 2: "North"}
    avenues = {1, west_bank, columns - 3}

    for start, end, tags in list(grid.edges(data=True)):
        column, row = min(start, end)
        if start[0] == end[0]:
            kind = "secondary" if column in avenues else "residential"
            tags.update(name=f"{_nth(TREES, column)} Ave", block=row + 1)
        else:
            kind = "secondary" if row in bridges else "residential"
            kind = "primary" if row == rows // 2 else kind
            tags.update(name=f"{_nth(TRADES, row)} St", block=column + 1)
            if column == west_bank and row in bridges:
                tags.update(name=f"{bridges[row]} Bridge", block=None)
            elif column == west_bank:
                grid.remove_edge(start, end)
        tags.update(KINDS[kind], highway=kind)
    _thin_out(grid, rng)

    town = nx.MultiDiGraph()
    for corner in grid:
        metres = (np.array(corner) - [columns / 2, rows / 2] + rng.normal(0, 0.13, 2)) * BLOCK_M
        metres[0] += 0.5 * BLOCK_M * (np.sin(corner[1] * 0.7) + (corner[0] > west_bank))
        x, y = CENTRE + metres / METRES_PER_DEGREE / [np.cos(np.radians(CENTRE[1])), 1]
        town.add_node(_label(corner), x=round(x, 6), y=round(y, 6))
    for start, end, tags in grid.to_directed().edges(data=True):
        heading = ("SN" if start[0] == end[0] else "WE")[end > start]
        parts = [*tags["name"].split(), tags["block"], heading]
        segment_id = "-".join(str(part) for part in parts if part)
        town.add_edge(_label(start), _label(end), segment_id=segment_id, **tags)
    return from_graph(town)


def _thin_out(grid: nx.Graph, rng: np.random.Generator) -> None:
    """Remove some side streets, but never the only way to anywhere."""
    for start, end, tags in list(grid.edges(data=True)):
        if tags["highway"] == "residential" and rng.random() < MISSING_STREETS:
            grid.remove_edge(start, end)
            if min(grid.degree[start], grid.degree[end]) < 2 or not nx.has_path(grid, start, end):
                grid.add_edge(start, end, **tags)


def _nth(names: str, index: int) -> str:
    words = names.split()
    lap, place = divmod(index, len(words))
    return f"{words[place]}{lap + 1 if lap else ''}"


def _label(corner: Corner) -> str:
    return f"x{corner[0]}y{corner[1]}"
