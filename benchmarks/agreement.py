"""How far the vehicle simulator and SUMO agree on what a bridge's closure changes."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.running import Row, Tables, data_option, study
from benchmarks.sumo import BRIDGES, FLEETS, NO_SUMO, Sumo, has_sumo, two_towns
from learners.arrays import Floats
from sim.vehicles.demand import Conditions, Demand
from sim.vehicles.runs import simulate

TOP = 100


def agreement(ours: Floats, theirs: Floats) -> Row:
    """Between two changes in flow. The last two look at the segments that gain most in SUMO."""
    our_top, their_top = (np.argsort(-change)[:TOP] for change in (ours, theirs))
    return {
        "correlation": float(np.corrcoef(ours, theirs)[0, 1]),
        "also_gain": float(np.mean(ours[their_top] > 0)),
        "also_top_100": len(np.intersect1d(our_top, their_top)) / TOP,
    }


def closures(data: Path | None, folder: Path) -> Iterator[Row]:
    joined, conditions = two_towns(data), Conditions()
    sumo, demand = Sumo(joined.network, folder), Demand.of(joined.network, joined.open_with([]))

    def flows(cars: int, closed: int | None) -> Floats:
        """Ours, then SUMO's."""
        is_open = joined.open_with([bridge for bridge in BRIDGES if bridge != closed])
        ours = simulate(joined.network, is_open, demand, [conditions], cars).flows[0]
        return np.stack([ours, sumo.drive(is_open, demand.shares(conditions), cars)[0]])

    for cars in FLEETS:
        usual = flows(cars, None)
        for closed in BRIDGES:
            yield {"cars": cars, "closed": closed} | agreement(*(flows(cars, closed) - usual))


@study
@data_option()
def main(data: Path | None) -> Tables:
    if not has_sumo():
        raise click.ClickException(NO_SUMO)
    with TemporaryDirectory() as folder:
        yield "Changes in flow, beside SUMO's", closures(data, Path(folder))


if __name__ == "__main__":
    main()
