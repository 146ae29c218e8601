"""The vehicle simulator against SUMO's mesoscopic mode: speed, and agreement after a closure.

Both drive the same fleet from one random destination to the next, on two towns joined by bridges.
SUMO is handed finished routes, and the time it takes to load them is not counted. With
ROADCAST_REFERENCE_DATA set the towns are Piedmont and Metula, and otherwise they are generated.
"""

import json
import resource
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import click
import numpy as np
import polars as pl

from service.whatif import load_network
from sim.network.bridges import join_towns
from sim.network.roads import Bools, Floats, RoadNetwork
from sim.network.routes import find_routes
from sim.network.town import generate_town
from sim.vehicles.demand import Conditions, Demand
from sim.vehicles.queues import draw_zones
from sim.vehicles.runs import CARS, STEPS, simulate

TOWNS = ("networks/osm-piedmont-ca/piedmont.graphml", "networks/osm-metula/Metula.graphml")
BRIDGES = [0, 3, 6]
TOP = 100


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
            flows[int(edge.attrib["id"])] = int(edge.attrib["entered"]) + int(
                edge.attrib["departed"]
            )
        return flows, spent

    def _write(self, root: str, elements: list[str]) -> None:
        (self._folder / root).write_text("\n".join([f"<{root}>", *elements, f"</{root}>"]))

    def _run(self, command: str) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        arguments = [*command.split(), "--no-warnings", "--xml-validation", "never"]
        subprocess.run(arguments, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def agreement(ours: Floats, theirs: Floats) -> dict[str, float]:
    """Between two changes in flow. The last two look at the segments that gain most in SUMO."""
    our_top, their_top = (np.argsort(-change)[:TOP] for change in (ours, theirs))
    return {
        "correlation": float(np.corrcoef(ours, theirs)[0, 1]),
        "also_gain": float(np.mean(ours[their_top] > 0)),
        "also_top_100": len(np.intersect1d(our_top, their_top)) / TOP,
    }


@click.command()
@click.option("--data", envvar="ROADCAST_REFERENCE_DATA", type=Path)
@click.option("--json", "json_path", type=Path)
def main(data: Path | None, json_path: Path | None) -> None:
    if not shutil.which("sumo"):
        raise click.ClickException("this benchmark needs sumo and netconvert")
    if data:
        joined = join_towns(*(load_network(data / town) for town in TOWNS))
    else:
        joined = join_towns(generate_town(15, 15, 1), generate_town(15, 15, 2))
    network, conditions = joined.network, Conditions()
    demand = Demand.of(network, joined.open_with([]))
    simulate(network, network.open_except(), demand, [conditions], 1, 1)
    speeds, agreements = [], []
    with TemporaryDirectory() as folder:
        sumo = Sumo(network, Path(folder))
        for cars in (CARS, CARS // 6):
            for closed in (None, *BRIDGES):
                is_open = joined.open_with([bridge for bridge in BRIDGES if bridge != closed])
                started = time.process_time()
                ours = simulate(network, is_open, demand, [conditions] * 5, cars).flows[0]
                seconds = (time.process_time() - started) / 5
                theirs, sumo_seconds = sumo.drive(is_open, demand.shares(conditions), cars)
                case = {"cars": cars, "closed": closed}
                moves = {"moves": int(ours.sum()), "sumo_moves": int(theirs.sum())}
                times = {"seconds": seconds, "sumo_seconds": sumo_seconds}
                # SUMO jams harder, and a car that stands still costs it nothing.
                ratio = sumo_seconds / seconds
                ratios = {"speed_up": ratio, "per_move": float(ratio * ours.sum() / theirs.sum())}
                speeds.append(case | moves | times | ratios)
                if closed is None:
                    our_usual, their_usual = ours, theirs
                else:
                    agreements.append(case | agreement(ours - our_usual, theirs - their_usual))
    with pl.Config(float_precision=3, tbl_hide_dataframe_shape=True):
        print(pl.DataFrame(speeds), pl.DataFrame(agreements), sep="\n")
    if json_path:
        json_path.write_text(json.dumps({"speed": speeds, "agreement": agreements}, indent=2))


if __name__ == "__main__":
    main()
