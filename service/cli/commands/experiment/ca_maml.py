"""`roadcast experiment ca-maml`."""

import json
from pathlib import Path

import click

from service.cli.outputs import check_picture


@click.command("ca-maml")
@click.option(
    "--towns", nargs=2, metavar="PATH PATH", help="Two networks to join.  [default: generated]"
)
@click.option("--quick", is_flag=True, help="Small towns, little data and short training.")
@click.option("--seeds", type=click.IntRange(2, 1000), help="[default: 3, or 2 with --quick]")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=check_picture,
    help="Draw the loss curves in this .png, .svg or .pdf file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def command(
    towns: tuple[str, str] | None,
    quick: bool,
    seeds: int | None,
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Repeat Filardi's experiments on two towns joined by bridges."""
    from rich.console import Console

    from service.cli.progress import progress
    from service.experiments.ca_maml.datasets import QUICK, Size, Workshop
    from service.experiments.ca_maml.results import Results
    from service.whatif import load_network
    from sim.network.bridges import join_towns
    from sim.network.town import generate_town

    size, side = (QUICK, 6) if quick else (Size(), 15)
    if towns:
        first, second = map(load_network, towns)
        join_towns(first, second, 30)  # Refuses a town that is too small before any simulation.
    else:
        first, second = (generate_town(side, side, number) for number in (1, 2))
    workshop, results = Workshop((first, second), size, seed, progress), Results(size)
    for make in (workshop.ten_bridges, workshop.thirty_bridges, workshop.closures):
        dataset = make()
        for number in range(seeds or (2 if quick else 3)):
            results.add(dataset, seed + number, progress)
    if plot:
        results.plot(plot)
    if as_json:
        click.echo(json.dumps(results.as_json(), indent=2))
    else:
        Console(width=max(Console().width, 110)).print(results.table())
