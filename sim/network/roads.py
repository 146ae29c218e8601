"""A road network as arrays, with one entry for each direction of each road."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

CAR_LENGTH_M = 7.5
"""The road that a queueing car takes up."""
METRES_PER_DEGREE = 111_195.0
DEFAULT_LENGTH_M = 500.0
DEFAULT_SPEED_KPH = 50.0
CLASS_SPEED_KPH = {
    "motorway": 100.0,
    "freeway": 100.0,
    "trunk": 80.0,
    "highway": 80.0,
    "primary": 60.0,
    "tertiary": 40.0,
    "unclassified": 40.0,
    "residential": 30.0,
    "service": 20.0,
    "living_street": 15.0,
}


class UnknownElementError(ValueError):
    """A segment or node that the network does not have."""


class Link(NamedTuple):
    """One direction of a road. Whatever is None is estimated."""

    segment_id: str
    from_node: str
    to_node: str
    length_m: float | None = None
    speed_kph: float | None = None
    lanes: float | None = None
    road_class: str = ""
    name: str = ""

    def reversed(self, segment_id: str) -> "Link":
        return self._replace(segment_id=segment_id, from_node=self.to_node, to_node=self.from_node)


@dataclass(frozen=True, eq=False)
class RoadNetwork:
    segment_ids: list[str]
    node_ids: list[str]
    tail: Ints
    """The index of the node where each segment starts."""
    head: Ints
    length_m: Floats
    speed_kph: Floats
    lanes: Floats
    road_class: list[str]
    name: list[str]
    position: Floats
    """x and y of each node, NaN where unknown."""
    geographic: bool
    """Whether x and y are longitude and latitude."""

    @classmethod
    def from_links(
        cls,
        links: Sequence[Link],
        positions: Mapping[str, tuple[float, float]],
        geographic: bool = True,
    ) -> "RoadNetwork":
        if not links:
            raise ValueError("the network has no roads for cars")
        nodes = list(dict.fromkeys(end for link in links for end in (link.from_node, link.to_node)))
        position = np.array([positions.get(node, (np.nan, np.nan)) for node in nodes], float)
        no_ends, none = np.empty(0, np.int32), np.empty(0)
        bare = cls([], nodes, no_ends, no_ends, none, none, none, [], [], position, geographic)
        return bare.with_links(links)

    def with_links(self, links: Sequence[Link]) -> "RoadNetwork":
        """This network with more segments between its nodes. They come last."""
        taken = set(self.segment_ids)
        for link in links:
            if link.segment_id in taken:
                raise ValueError(f"there is already a segment {link.segment_id!r}")
            taken.add(link.segment_id)
        tail = np.append(self.tail, self.find_nodes(link.from_node for link in links))
        head = np.append(self.head, self.find_nodes(link.to_node for link in links))
        classes = self.road_class + [link.road_class for link in links]
        length = np.append(self.length_m, np.array([link.length_m for link in links], float))
        speed = np.append(self.speed_kph, np.array([link.speed_kph for link in links], float))
        plane = self.plane()
        straight = np.linalg.norm(plane[tail] - plane[head], axis=1)
        return replace(
            self,
            segment_ids=self.segment_ids + [link.segment_id for link in links],
            tail=tail,
            head=head,
            length_m=_fill_lengths(length, straight),
            speed_kph=_fill_speeds(speed, classes),
            lanes=np.append(self.lanes, [link.lanes or 1.0 for link in links]),
            road_class=classes,
            name=self.name + [link.name for link in links],
        )

    def __len__(self) -> int:
        return len(self.segment_ids)

    def links(self) -> list[Link]:
        ends = ([self.node_ids[node] for node in end] for end in (self.tail, self.head))
        numbers = (column.tolist() for column in (self.length_m, self.speed_kph, self.lanes))
        return list(map(Link, self.segment_ids, *ends, *numbers, self.road_class, self.name))

    @cached_property
    def segment_index(self) -> dict[str, int]:
        return {segment: index for index, segment in enumerate(self.segment_ids)}

    @cached_property
    def node_index(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.node_ids)}

    def find(self, segment_ids: Iterable[str]) -> Ints:
        return look_up(self.segment_index, segment_ids, "segment")

    def find_nodes(self, node_ids: Iterable[str]) -> Ints:
        return look_up(self.node_index, node_ids, "node")

    def open_except(self, closed: Ints | Sequence[int] = ()) -> Bools:
        is_open = np.ones(len(self), bool)
        is_open[np.asarray(closed, int)] = False
        return is_open

    @property
    def seconds(self) -> Floats:
        """Travel time on an empty road."""
        return self.length_m / (self.speed_kph / 3.6)

    @property
    def storage(self) -> Floats:
        """How many cars fit on each segment."""
        return self.lanes * self.length_m / CAR_LENGTH_M

    @property
    def midpoints(self) -> Floats:
        return (self.position[self.tail] + self.position[self.head]) / 2

    def plane(self) -> Floats:
        """Positions with one scale on both axes: metres, if the network is geographic."""
        if not self.geographic or np.isnan(self.position).all():
            return self.position
        narrowing = np.cos(np.radians(np.nanmean(self.position[:, 1])))
        metres: Floats = self.position * np.array([narrowing, 1.0]) * METRES_PER_DEGREE
        return metres

    def adjoining(self) -> Ints:
        """Pairs of segment indices where the first leads into the second, U-turns left out."""
        ones, segments = np.ones(len(self)), np.arange(len(self))
        shape = len(self), len(self.node_ids)
        ends = csr_array((ones, (segments, self.head)), shape)
        starts = csr_array((ones, (segments, self.tail)), shape)
        pairs = np.column_stack((ends @ starts.T).nonzero())
        onward: Ints = pairs[self.tail[pairs[:, 0]] != self.head[pairs[:, 1]]]
        return onward

    def both_ways(self, segments: Ints) -> Ints:
        """These segments and all others that join the same two nodes."""
        low, high = np.sort([self.tail, self.head], axis=0).astype(np.int64)
        road = low * len(self.node_ids) + high
        return np.flatnonzero(np.isin(road, road[segments]))

    def components(self, is_open: Bools, connection: str = "strong") -> Ints:
        """A label for each node. In a strong component one can drive from any node to any other."""
        size = len(self.node_ids)
        ends = self.tail[is_open], self.head[is_open]
        graph = csr_array((np.ones(len(ends[0])), ends), (size, size))
        labels: Ints = connected_components(graph, connection=connection)[1]
        return labels


def look_up(index: Mapping[str, int], keys: Iterable[str], kind: str) -> Ints:
    try:
        return np.array([index[key] for key in keys], np.int32)
    except KeyError as error:
        raise UnknownElementError(f"the network has no {kind} {error.args[0]!r}") from None


def _fill_lengths(length: Floats, straight: Floats) -> Floats:
    """Unknown lengths follow the straight line, stretched as much as the known ones are."""
    measured = np.isfinite(length) & (straight > 0)
    stretch = np.median(length[measured] / straight[measured]) if measured.any() else 1.0
    estimate = np.nan_to_num(straight * stretch, nan=DEFAULT_LENGTH_M)
    return np.maximum(np.where(np.isnan(length), estimate, length), 1.0)


def _fill_speeds(speed: Floats, road_class: list[str]) -> Floats:
    """Unknown speeds take the median of their class, or else a usual limit for it."""
    classes, filled = np.array(road_class), speed.copy()
    for name in np.unique(classes[np.isnan(speed)]):
        known = speed[(classes == name) & np.isfinite(speed)]
        usual = CLASS_SPEED_KPH.get(name.lower().removesuffix("_link"), DEFAULT_SPEED_KPH)
        filled[(classes == name) & np.isnan(speed)] = np.median(known) if len(known) else usual
    return filled
