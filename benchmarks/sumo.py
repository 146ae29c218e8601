"""SUMO's mesoscopic mode, and the two towns joined by bridges on which it is compared.

SUMO drives the same fleet as the vehicle simulator, from one random destination to the next. It is
handed finished routes, and the time that it takes to load them is not counted.
"""

import resource
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from service.whatif import load_network
from sim.network.bridges import JoinedTowns, join_towns
from sim.network.roads import Bools, Floats, RoadNetwork
from sim.network.routes import find_routes
from sim.network.town import generate_town
from sim.vehicles.queues import draw_zones
from sim.vehicles.runs import CARS, STEPS

TOWNS = ("networks/osm-piedmont-ca/piedmont.graphml", "networks/osm-metula/Metula.graphml")
BRIDGES = [0, 3, 6]
FLEETS = (CARS, CARS // 6)
NO_SUMO = "it needs sumo and netconvert"


def has_sumo() -> bool:
    return bool(shutil.which("sumo") and shutil.which("netconvert"))


def two_towns(data: Path | None) -> JoinedTowns:
    """Piedmont and Metula, or without the reference data two generated towns."""
    if data:
        return join_towns(*(load_network(data / town) for town in TOWNS))
    return join_towns(generate_town(15, 15, 1), generate_town(15, 15, 2))


class Sumo:
    def __init__(self, network: RoadNetwork, folder: Path) -> None:
        self._network, self._folder = network, folder
        tail, head, speed = network.tail, network.head, network.speed_kph / 3.6
        roads = np.flatnonzero(tail != head)
        nodes = enumerate(3000 * network.position)
        self._write("nodes", [f'<node id="{n}" x="{x}" y="{y}"/>' for n, (x, y) in nodes])
        edges = [
            f'<edge id="{r}" from="{tail[r]}" to="{head[r]}" length="{network.length_m[r]}" '
            f'speed="{speed[r]}" numLanes="{round(network.lanes[r])}"/>'
            for r in roads
        ]
        self._write("edges", edges)
        turns = [(r, onward) for r in roads for onward in roads[tail[roads] == head[r]]]
        self._write("connections", [f'<connection from="{a}" to="{b}"/>' for a, b in turns])
        self._write("additional", ['<edgeData id="flows" file="flows.xml"/>'])
        self._run("netconvert -n nodes -e edges -x connections --no-internal-links -o net")

    def drive(self, is_open: Bools, shares: Floats, cars: int) -> tuple[Floats, float]:
        """Flows, and the CPU seconds spent beyond loading the network and routes."""
        routes, rng = find_routes(self._network, is_open), np.random.default_rng(0)
        onward, head = routes.next_segment.tolist(), self._network.head.tolist()
        vehicles = []
        for car in range(cars):
            origin, *stops = draw_zones(shares, 200, rng)
            node, path, seconds = routes.zones[origin], [], 0.0
            while seconds < STEPS:
                seconds += routes.seconds[zone := stops.pop(), node]
                while (segment := onward[zone][node]) >= 0:
                    path.append(str(segment))
                    node = head[segment]
            route = f'<route edges="{" ".join(path)}"/>'
            vehicles.append(f'<vehicle id="{car}" depart="0">{route}</vehicle>')
        self._write("routes", vehicles)
        command = "sumo --mesosim -n net -r routes -a additional --no-step-log --end"
        loading = self._run(f"{command} 1")
        spent = self._run(f"{command} {STEPS}") - loading
        flows = np.zeros(len(self._network))
        for edge in ElementTree.parse(self._folder / "flows.xml").iter("edge"):
            row, entered, departed = (int(edge.attrib[k]) for k in ("id", "entered", "departed"))
            flows[row] = entered + departed
        return flows, spent

    def _write(self, root: str, elements: list[str]) -> None:
        (self._folder / root).write_text("\n".join([f"<{root}>", *elements, f"</{root}>"]))

    def _run(self, command: str) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        arguments = [*command.split(), "--no-warnings", "--xml-validation", "never"]
        subprocess.run(arguments, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
