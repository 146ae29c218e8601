from itertools import count
from pathlib import Path

import click


@click.command("build-prior")
@click.option("--out", type=Path, required=True, help="The .npz file to write.")
@click.option(
    "--cities", default=700, type=click.IntRange(1), help="Simulated cities to learn from."
)
@click.option("--steps", default=24_000, type=click.IntRange(1), help="Training steps.")
@click.option("--seed", default=0, type=click.IntRange(0))
def command(out: Path, cities: int, steps: int, seed: int) -> None:
    """Train the forecaster's starting weights on simulated traffic.

    The defaults rebuild learners/counts/prior.npz, in several minutes and 4 GB of memory.
    """
    from service.cli.progress import progress_bar
    from service.prior import build_prior, save_prior

    if out.suffix != ".npz" or not out.parent.is_dir():
        raise ValueError(f"--out must be an .npz file in a folder that exists, not {out}")
    done = count(1)
    with progress_bar("Training", 0, cities + steps) as reach:
        prior = build_prior(cities, steps, seed, lambda: reach(next(done)))
    save_prior(prior, out)
    click.echo(f"Wrote {out}")
