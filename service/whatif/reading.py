"""Road networks from files."""

import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx

from service.files import read_table
from sim.network.graphs import from_graph
from sim.network.roads import RoadNetwork
from sim.network.tables import Row, from_gmns, from_segment_table
from sim.network.town import generate_town

TOWN = "town"
GMNS_FILES = ("link.csv", "node.csv", "config.csv")


def load_network(spec: str | Path) -> RoadNetwork:
    """Read GraphML, a GMNS folder or a segment table. The word `town` generates a network."""
    if spec == TOWN:
        return generate_town()
    path = Path(spec)
    if not path.exists():
        raise ValueError(f"there is no network at {path}: give a file, a GMNS folder or {TOWN!r}")
    try:
        if path.is_dir():
            return _read_gmns(path)
        if path.name in GMNS_FILES and path.with_name("node.csv").exists():
            return _read_gmns(path.parent)
        if {".graphml", ".xml"} & {suffix.lower() for suffix in path.suffixes}:
            return _read_graphml(path)
        return from_segment_table(_rows(path))
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _read_gmns(folder: Path) -> RoadNetwork:
    links, nodes, config = (folder / name for name in GMNS_FILES)
    for table in (links, nodes):
        if not table.exists():
            raise ValueError(f"a GMNS folder needs {table.name}")
    settings = _rows(config) if config.exists() else []
    return from_gmns(_rows(links), _rows(nodes), settings[0] if settings else {})


def _read_graphml(path: Path) -> RoadNetwork:
    try:
        graph = nx.read_graphml(path, force_multigraph=True)
    except KeyError as error:
        raise ValueError(f"not valid GraphML: unknown type or value {error}") from error
    except (ParseError, nx.NetworkXError, EOFError, zlib.error) as error:
        raise ValueError(f"not valid GraphML: {error}") from error
    return from_graph(graph)


def _rows(path: Path) -> list[Row]:
    return list(read_table(path).iter_rows(named=True))


def read_detector_table(path: Path, network: RoadNetwork) -> dict[str, str]:
    """Which segment each detector stands on, from the columns `detector_id` and `segment_id`."""
    table: dict[str, str] = {}
    for line, row in enumerate(_rows(path), start=2):
        detector, segment = row.get("detector_id"), row.get("segment_id")
        if not detector or not segment:
            raise ValueError(f"{path}: row {line} needs a detector_id and a segment_id")
        if segment not in network.segment_index:
            raise ValueError(f"{path}: row {line}: the network has no segment {segment!r}")
        if table.setdefault(detector, segment) != segment:
            raise ValueError(f"{path}: row {line}: detector {detector!r} is on two segments")
    return table
