"""How long a what-if model takes to train and to answer, and how exactly its flows balance.

The network is Lima's 6,095 links with ROADCAST_REFERENCE_DATA set, or else a generated town of
5,000. Questions go through the HTTP application, in this process. For comparison, the same
closures are also answered by one fresh run of the simulator.
"""

import gc
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np

from benchmarks.results import Result, seconds
from benchmarks.running import data_option, timing
from service.whatif import load_network, storage, training
from service.whatif.study import Layout, Study
from sim.network.roads import RoadNetwork
from sim.network.town import generate_town
from sim.vehicles.demand import Conditions
from tests.support.local import LocalService

Question = dict[str, Any]
QUESTIONS = 20
DETECTORS = 300


def imbalance(network: RoadNetwork, reply: dict[str, Any]) -> float:
    """The worst node's, as a share of the largest flow."""
    flows = np.array([row["flow"] for row in reply["flows"]])
    surplus = -np.array([reply["net_departures"][node] for node in network.node_ids])
    for end, sign in [("from_node", 1), ("to_node", -1)]:
        np.add.at(surplus, network.find_nodes(row[end] for row in reply["flows"]), sign * flows)
    return float(np.abs(surplus).max() / flows.max())


def ask(local: LocalService, questions: list[Question]) -> tuple[list[float], float]:
    """The milliseconds that each took, and the worst imbalance in the replies."""
    milliseconds, worst = [], 0.0
    for question in questions:
        started = time.perf_counter()
        response = local.http.post("/predict/network", json=question).raise_for_status()
        milliseconds.append(1000 * (time.perf_counter() - started))
        worst = max(worst, imbalance(local.service.network.network, response.json()))
    return milliseconds, worst


def answers(local: LocalService, network: RoadNetwork) -> Iterator[Result]:
    study, rng, ids = Study.of(network), np.random.default_rng(0), network.segment_ids
    busiest = np.argsort(-study.usual_loads)[:QUESTIONS]
    anywhere = rng.choice(ids, (QUESTIONS, 10)).tolist()
    ends = rng.choice(network.node_ids, (QUESTIONS, 2), replace=False).tolist()
    kinds = {
        "any road": [{"close": roads[:1], "both_ways": True} for roads in anywhere],
        "a busiest road": [{"close": [ids[row]], "both_ways": True} for row in busiest],
        "ten roads": [{"close": roads, "both_ways": True} for roads in anywhere],
        "a new link": [{"add": [{"from_node": a, "to_node": b}]} for a, b in ends],
    }
    local.post("/predict/network", {})
    gc.freeze()  # as the server does
    asked = {name: ask(local, questions) for name, questions in kinds.items()}
    counted = rng.choice(len(ids), DETECTORS, replace=False)
    levels = 5 + 40 * study.usual_loads[counted] / study.usual_loads.mean()
    local.send([ids[row] for row in counted], rng.poisson(levels, (96, DETECTORS)).T)
    asked[f"any road, {DETECTORS} detectors"] = ask(local, kinds["any road"])

    gc.unfreeze()
    layout = Layout(network, network.open_except(network.both_ways(busiest[:1])))
    peer = 1000 * seconds(lambda: study.simulate(layout, [Conditions()], 0), repeats=3)
    for name, (milliseconds, _) in asked.items():
        what, median = f"POST /predict/network, {name}", float(np.median(milliseconds))
        yield Result(what, len(ids), median, "ms", "one run of the simulator", peer)
    times, imbalances = zip(*asked.values(), strict=True)
    yield Result("The slowest of those answers", len(ids), float(np.max(times)), "ms")
    yield Result("Their worst imbalance at a node", len(ids), max(imbalances), "of the top flow")


@timing
@data_option()
@click.option("--layouts", type=int, help="Train on so many.  [default: as whatif train does]")
@click.option("--steps", type=int, help="Train for so many.  [default: as whatif train does]")
def main(data: Path | None, **effort: int | None) -> Iterator[Result]:
    network = load_network(data / "networks/gmns-lima") if data else generate_town(40, 40)
    given = {name: value for name, value in effort.items() if value}
    with TemporaryDirectory() as folder:
        model, started = Path(folder, "model"), time.perf_counter()
        storage.save_model(model, network, training.train(network, **given).model)
        what = f"whatif train, on {'Lima' if data else 'a generated town'}"
        what += "".join(f", {value} {name}" for name, value in given.items())
        yield Result(what, len(network), time.perf_counter() - started, "s")
        with LocalService(Path(folder, "data"), network=str(model)) as local:
            yield from answers(local, network)


if __name__ == "__main__":
    main()
