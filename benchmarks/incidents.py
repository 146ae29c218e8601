"""Incident risk through a running service: taking a history in, fitting it, and answering.

The fleet is a street grid whose risk runs along corridors. The fit's peer is one Hawkes process
for all segments, which is a far simpler model. With the reference data, MathOverflow is fitted too.
"""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import torch

from benchmarks.results import LeftOut, Line, Result, seconds
from benchmarks.running import NO_DATA, data_option, timing
from learners.arrays import Ints
from learners.hawkes.baselines import fit_common
from learners.hawkes.process import simulate
from learners.hawkes.risk import fit_risk
from learners.hawkes.sequences import Sequences
from service.experiments.harmless.real import as_sequences
from service.files import ReadOptions
from service.incidents.files import read_incident_files, read_links_file
from tests.support.processes import Server, eventually

DAYS = 1000
FIRST_SECOND = 1_600_000_000
PEER = "one Hawkes process for all"


def street_grid(segments: int, events: int) -> tuple[Sequences, Ints]:
    """About so many events, and the links."""
    rng, width = np.random.default_rng(0), int(segments**0.5)
    rows = np.arange(segments)
    links = np.concatenate([np.c_[rows[:-step], rows[step:]] for step in (1, width)])
    on_a_corridor = rows // width % 12 < 3
    rates = rng.gamma(3, 1, segments) * np.where(on_a_corridor, 5, 1)
    branching = rng.uniform(0.05, 0.35, segments)
    rates *= events / (rates.sum() * DAYS)
    parameters = np.c_[rates * (1 - branching), branching, rng.uniform(0.2, 2, segments)]
    return simulate(parameters, DAYS, rng), links


def incident(row: int, day: float) -> dict[str, object]:
    return {"segment_id": str(row), "timestamp": round(FIRST_SECOND + 86_400 * day, 3)}


def history(server: Server, sequences: Sequences, links: Ints) -> Iterator[Result]:
    """It is sent in one request, so that the service fits once and on all of it."""
    pairs = [{"from_segment_id": str(a), "to_segment_id": str(b)} for a, b in links.tolist()]
    server.http.put("/segments", json={"links": pairs}).raise_for_status()
    peer = seconds(lambda: fit_common(sequences))
    body = json.dumps(list(map(incident, sequences.owners.tolist(), sequences.times.tolist())))
    events, peak = len(sequences.times), 0

    def is_fitted() -> bool:
        nonlocal peak
        peak = max(peak, *(child.memory_info().rss for child in server.family()[1:]))
        return bool(server.get("/predict/incidents", segment_id="0")["trained_through"])

    server.settle()
    took = seconds(lambda: server.http.post("/incidents", content=body).raise_for_status())
    fitting = seconds(lambda: eventually(is_fitted, seconds=900, every=0.25))
    yield Result("POST /incidents", events, events / took, "incidents/s", size_in="incidents")
    what = f"From {events:,} incidents to a fitted risk"
    yield Result(what, len(sequences), fitting, "s", PEER, peer)
    yield Result("The trainer's peak memory in that fit", len(sequences), peak / 2**20, "MB")


def questions(server: Server, segments: int) -> Iterator[Result]:
    """A new incident voids the answers, so they are timed after one, and when asked again."""
    rows, times = count(), {}
    for _ in range(3):
        for what, work in {
            "POST /incidents, one": lambda: server.post("/incidents", [incident(next(rows), 900)]),
            "GET /predict/incidents after it": lambda: ask(server, segment_id="0"),
            "GET /predict/incidents again": lambda: ask(server, segment_id="1"),
            "GET /predict/incidents, the riskiest, after it": lambda: ask(server),
            "GET /predict/incidents, the riskiest, again": lambda: ask(server),
        }.items():
            times.setdefault(what, []).append(seconds(work))
    for what, taken in times.items():
        yield Result(what, segments, 1000 * float(np.median(taken)), "ms")


def ask(server: Server, **query: str) -> None:
    server.get("/predict/incidents", **query)


def mathoverflow(folder: Path) -> Result:
    events = read_incident_files([folder / "mathoverflow.events.csv"], ReadOptions())
    sequences, graph = as_sequences(events, read_links_file(folder / "mathoverflow.links.csv"))
    ours = seconds(lambda: fit_risk(sequences, graph, np.random.default_rng(0)))
    peer = seconds(lambda: fit_common(sequences))
    return Result("Fitting risk to MathOverflow", len(events), ours, "s", PEER, peer, "events")


@timing
@click.option("--segments", default=50_000)
@click.option("--events", default=500_000)
@data_option()
def main(segments: int, events: int, data: Path | None) -> Iterator[Line]:
    torch.set_num_threads(1)
    fit_common(street_grid(4, 20)[0])  # compiles the likelihood
    with TemporaryDirectory() as folder, Server(Path(folder)) as server:
        yield from history(server, *street_grid(segments, events))
        yield from questions(server, segments)
    yield mathoverflow(data / "events") if data else LeftOut("Risk on MathOverflow", NO_DATA)


if __name__ == "__main__":
    main()
