"""Networks from rows of text: a plain segment table, or GMNS's link, node and config tables."""

import math
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from sim.network.roads import Link, RoadNetwork

Row = Mapping[str, str | None]

KM_PER_MILE = 1.609344
METRES = {
    **dict.fromkeys(["m", "meter", "meters", "metre", "metres"], 1.0),
    **dict.fromkeys(["km", "kilometer", "kilometers", "kilometre", "kilometres"], 1000.0),
    **dict.fromkeys(["ft", "foot", "feet"], 0.3048),
    **dict.fromkeys(["mi", "mile", "miles"], 1000 * KM_PER_MILE),
}
KPH = {"kph": 1.0, "kmh": 1.0, "kmph": 1.0, "km/h": 1.0, "mph": KM_PER_MILE, "m/s": 3.6}
CAR_USES = {"all", "auto", "car", "drive", "hov", "hov2", "hov3+", "sov", "truck"}
IMPLAUSIBLE_MEDIAN_M = 20_000
THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def from_segment_table(rows: Sequence[Row]) -> RoadNetwork:
    """Each row is one direction of a road."""
    links: dict[str, Link] = {}
    positions = {}
    for line, row in _numbered(rows, ["segment_id", "from_node", "to_node"]):
        with blame(f"row {line}", row["segment_id"]):
            link = Link(
                _new_id(row, "segment_id", links),
                _text(row, "from_node"),
                _text(row, "to_node"),
                measure(row, "length_m"),
                measure(row, "speed_kph"),
                measure(row, "lanes"),
                row.get("road_class") or row.get("road_type") or "",
                row.get("name") or row.get("street") or "",
            )
            links[link.segment_id] = link
            for end, node in [("from", link.from_node), ("to", link.to_node)]:
                if row.get(f"{end}_lon") or row.get(f"{end}_lat"):
                    positions[node] = point(row, f"{end}_lon", f"{end}_lat")
    return RoadNetwork.from_links(list(links.values()), positions, is_lon_lat(positions.values()))


def from_gmns(link_rows: Sequence[Row], node_rows: Sequence[Row], config: Row) -> RoadNetwork:
    """Links closed to cars are left out. An undirected link also gives `ID:reverse`."""
    positions: dict[str, tuple[float, float]] = {}
    for line, row in _numbered(node_rows, ["node_id", "x_coord", "y_coord"], "node.csv"):
        with blame(f"node.csv row {line}", row["node_id"]):
            positions[_new_id(row, "node_id", positions)] = point(row, "x_coord", "y_coord")
    kph = _unit(config, "speed", KPH)
    links: dict[str, Link] = {}
    for line, row in _numbered(link_rows, ["link_id", "from_node_id", "to_node_id"], "link.csv"):
        uses = set(re.split(r"[,;\s]+", (row.get("allowed_uses") or "all").lower()))
        if not uses & CAR_USES:
            continue
        with blame(f"link.csv row {line}", row["link_id"]):
            speed = measure(row, "free_speed")
            link = Link(
                _new_id(row, "link_id", links),
                _text(row, "from_node_id"),
                _text(row, "to_node_id"),
                measure(row, "length"),
                speed and speed * kph,
                measure(row, "lanes"),
                row.get("facility_type") or "",
                row.get("name") or "",
            )
            for node in (link.from_node, link.to_node):
                if node not in positions:
                    raise ValueError(f"node {node!r} is not in node.csv")
        links[link.segment_id] = link
        if (row.get("directed") or "").lower() in {"false", "0"}:
            back = link.reversed(f"{link.segment_id}:reverse")
            links[back.segment_id] = back
    in_metres = _in_metres(list(links.values()), config)
    return RoadNetwork.from_links(in_metres, positions, is_lon_lat(positions.values()))


def measure(fields: Mapping[str, object], name: str) -> float | None:
    """A length, speed or number of lanes. Blank and zero both mean unknown."""
    if fields.get(name) in (None, ""):
        return None
    if (result := _number(fields, name)) < 0:
        raise ValueError(f"{name} is {fields[name]!r}, which is negative")
    return result or None


def point(fields: Mapping[str, object], x: str, y: str) -> tuple[float, float]:
    return _number(fields, x), _number(fields, y)


def is_lon_lat(points: Iterable[tuple[float, float]]) -> bool:
    return all(abs(x) <= 180 and abs(y) <= 90 for x, y in points)


@contextmanager
def blame(place: str, row_id: str | None = None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}{f' ({row_id!r})' if row_id else ''}: {error}") from None


def _number(fields: Mapping[str, object], name: str) -> float:
    text = "" if fields.get(name) is None else str(fields[name])
    if THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise ValueError(f"{name} is {text!r}, whose comma may mark thousands or decimals")
    with suppress(ValueError):
        if math.isfinite(result := float(text.replace(",", "."))):
            return result
    raise ValueError(f"{name} is {text!r}, which is not a number")


def _in_metres(links: list[Link], config: Row) -> list[Link]:
    """GMNS puts link lengths in the long unit, yet its own examples use the short one."""
    metres = _unit(config, "long_length", METRES)
    lengths = [link.length_m for link in links if link.length_m]
    if lengths and statistics.median(lengths) * metres > IMPLAUSIBLE_MEDIAN_M:
        metres = _unit(config, "short_length", METRES)
    return [link._replace(length_m=link.length_m and link.length_m * metres) for link in links]


def _unit(config: Row, column: str, units: Mapping[str, float]) -> float:
    name = (config.get(column) or "").lower()
    if name and name not in units:
        raise ValueError(f"config.csv: {column} is {name!r}; use one of {', '.join(units)}")
    return units.get(name, 1.0)


def _numbered(
    rows: Sequence[Row], columns: list[str], table: str = "the table"
) -> Iterable[tuple[int, Row]]:
    """Rows with their numbers in a spreadsheet, where the header is row 1."""
    if rows and (missing := [column for column in columns if column not in rows[0]]):
        raise ValueError(f"{table} has no column {' or '.join(missing)}")
    return enumerate(rows, start=2)


def _text(row: Row, column: str) -> str:
    if not (value := row[column]):
        raise ValueError(f"{column} is empty")
    return value


def _new_id(row: Row, column: str, taken: Mapping[str, object]) -> str:
    if (value := _text(row, column)) in taken:
        raise ValueError(f"an earlier row has the same {column}")
    return value
