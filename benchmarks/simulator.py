"""The vehicle simulator's speed beside SUMO's, in CPU time."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results import LeftOut, Line, Result, seconds
from benchmarks.running import data_option, timing
from benchmarks.sumo import BRIDGES, FLEETS, NO_SUMO, Sumo, has_sumo, two_towns
from sim.vehicles.demand import Conditions, Demand
from sim.vehicles.runs import STEPS, simulate

PEER = "SUMO, mesoscopic"


@timing
@data_option()
def main(data: Path | None) -> Iterator[Line]:
    if not has_sumo():
        yield LeftOut("The vehicle simulator", NO_SUMO)
        return
    joined, conditions = two_towns(data), Conditions()
    network, is_open = joined.network, joined.open_with(BRIDGES)
    demand = Demand.of(network, joined.open_with([]))
    what = f"Simulating {STEPS:,} steps of {'Piedmont and Metula' if data else 'generated towns'}"
    with TemporaryDirectory() as folder:
        sumo = Sumo(network, Path(folder))
        for cars in FLEETS:
            runs = [conditions] * 5
            drive = partial(simulate, network, is_open, demand, runs, cars)
            moves = float(drive().flows[0].sum())  # this compiles it, too
            ours = seconds(drive, clock=time.process_time) / len(runs)
            flows, theirs = sumo.drive(is_open, demand.shares(conditions), cars)
            yield Result(what, cars, ours, "CPU s", PEER, theirs, "cars")
            # SUMO jams harder, and a car that stands still costs it nothing.
            pace, their_pace = moves / ours, float(flows.sum()) / theirs
            yield Result("The same, by cars moved", cars, pace, "moves/s", PEER, their_pace, "cars")


if __name__ == "__main__":
    main()
