"""How long a what-if model takes to train and to answer, and how exactly its flows balance.

The network is Lima's 6,095 links with ROADCAST_REFERENCE_DATA set, or else a generated town of
5,000. Questions go through the HTTP application, in this process. For comparison, the same
closures are also answered by one fresh run of the simulator.
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import polars as pl

from service.whatif import load_network, storage, training
from service.whatif.study import Layout, Study
from sim.network.roads import RoadNetwork
from sim.network.town import generate_town
from sim.vehicles.demand import Conditions
from tests.support.local import LocalService

QUESTIONS = 20
DETECTORS = 300


def imbalance(network: RoadNetwork, reply: dict[str, Any]) -> float:
    """The worst node's, as a share of the largest flow."""
    flows = np.array([row["flow"] for row in reply["flows"]])
    surplus = -np.array([reply["net_departures"][node] for node in network.node_ids])
    for end, sign in [("from_node", 1), ("to_node", -1)]:
        np.add.at(surplus, network.find_nodes(row[end] for row in reply["flows"]), sign * flows)
    return float(np.abs(surplus).max() / flows.max())


def ask(service: LocalService, name: str, questions: list[dict[str, Any]]) -> dict[str, Any]:
    milliseconds, replies = [], []
    for question in questions:
        started = time.process_time()
        response = service.http.post("/predict/network", json=question).raise_for_status()
        milliseconds.append(1000 * (time.process_time() - started))
        replies.append(response.json())
    return {
        "question": name,
        "median_ms": float(np.median(milliseconds)),
        "worst_ms": max(milliseconds),
        "imbalance": max(imbalance(service.service.network.network, reply) for reply in replies),
        "least_flow": min(row["flow"] for reply in replies for row in reply["flows"]),
    }


@click.command()
@click.option("--data", envvar="ROADCAST_REFERENCE_DATA", type=Path)
@click.option("--model", type=Path, help="Keep the model here. If it exists, skip training.")
@click.option("--json", "json_path", type=Path)
def main(data: Path | None, model: Path | None, json_path: Path | None) -> None:
    network = load_network(data / "networks/gmns-lima") if data else generate_town(40, 40)
    summary: dict[str, float] = {"segments": len(network)}
    with TemporaryDirectory() as folder:
        model = model or Path(folder, "model")
        if not model.exists():
            wall, cpu = time.monotonic(), time.process_time()
            trained = training.train(network)
            storage.save_model(model, network, trained.model)
            summary["training_seconds"] = time.monotonic() - wall
            summary["training_cpu_seconds"] = time.process_time() - cpu
            summary |= {"rmse": trained.error, "assignment_rmse": trained.assignment_error}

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
        with LocalService(Path(folder, "data"), network=str(model)) as service:
            service.post("/predict/network", {})
            rows = [ask(service, name, questions) for name, questions in kinds.items()]
            counted = rng.choice(len(ids), DETECTORS, replace=False)
            levels = 5 + 40 * study.usual_loads[counted] / study.usual_loads.mean()
            service.send([ids[row] for row in counted], rng.poisson(levels, (96, DETECTORS)).T)
            rows.append(ask(service, f"any road, {DETECTORS} detectors", kinds["any road"]))

    layout = Layout(network, network.open_except(network.both_ways(busiest[:1])))
    study.simulate(layout, [Conditions()], 0)
    started = time.process_time()
    study.simulate(layout, [Conditions()], 0)
    summary["one_simulation_ms"] = 1000 * (time.process_time() - started)
    with pl.Config(tbl_hide_dataframe_shape=True):
        print(pl.DataFrame([summary]), pl.DataFrame(rows), sep="\n")
    if json_path:
        json_path.write_text(json.dumps({**summary, "questions": rows}, indent=2))


if __name__ == "__main__":
    main()
