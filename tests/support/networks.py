"""Small road networks, and the promise that every what-if reply keeps."""

from collections import Counter

import numpy as np
import polars as pl

from sim.network.roads import Link, RoadNetwork


def random_network(seed, nodes=14, segments=40):
    """Untidy on purpose: one-way, parallel and looped segments, and parts that are cut off."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(nodes, size=(segments, 2))
    links = [
        Link(f"s{number}", f"n{start}", f"n{end}", rng.uniform(5, 300), rng.uniform(20, 80))
        for number, (start, end) in enumerate(ends)
    ]
    return RoadNetwork.from_links(links, {})


def write_segment_table(path, network):
    table = pl.DataFrame([link._asdict() for link in network.links()])
    for end, nodes in [("from", network.tail), ("to", network.head)]:
        x, y = network.position[nodes].T
        table = table.with_columns(pl.Series(f"{end}_lon", x), pl.Series(f"{end}_lat", y))
    table.write_csv(path)
    return path


def assert_balanced(reply):
    surplus = Counter()
    for row in reply["flows"]:
        assert row["flow"] >= 0
        surplus[row["from_node"]] += row["flow"]
        surplus[row["to_node"]] -= row["flow"]
    largest = max(row["flow"] for row in reply["flows"])
    assert surplus.keys() == reply["net_departures"].keys()
    for node, departures in reply["net_departures"].items():
        assert abs(surplus[node] - departures) <= 1e-7 * largest
