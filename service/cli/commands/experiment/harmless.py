"""`roadcast experiment harmless`."""

import json
from pathlib import Path

import click

from service.cli.outputs import check_picture

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("harmless")
@click.option("--events", multiple=True, type=_FILE, help="segment_id, timestamp. May repeat.")
@click.option("--links", type=_FILE, help="from_segment_id, to_segment_id.")
@click.option(
    "--timezone",
    envvar="ROADCAST_TIMEZONE",
    metavar="ZONE",
    help="For times with no offset, and for the hours of the week's rhythm, which are else UTC's.",
)
@click.option(
    "--cut",
    metavar="TIME",
    help="Fit up to this date or time and score the days after it, instead of each last event.",
)
@click.option("--days", default=30, show_default=True, type=click.IntRange(1), help="After --cut.")
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Run only these.")
@click.option(
    "--communities",
    default=4,
    show_default=True,
    type=click.IntRange(1, 32),
    help="For the methods that do not choose their own.",
)
@click.option(
    "--repeats",
    default=1,
    show_default=True,
    type=click.IntRange(1, 1000),
    help="Synthetic worlds for each setting.",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=check_picture,
    help="Draw the synthetic study in this .png, .svg or .pdf file.",
)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def command(
    events: tuple[Path, ...],
    links: Path | None,
    timezone: str | None,
    cut: str | None,
    days: int,
    methods: tuple[str, ...],
    communities: int,
    repeats: int,
    plot: Path | None,
    seed: int,
    as_json: bool,
) -> None:
    """Compare HARMLESS with its baselines on --events, or repeat the poster's synthetic study."""
    if events and plot:
        raise ValueError("--plot draws the synthetic study, which runs without --events")
    if not events and (links or cut or methods):
        raise ValueError("--links, --cut and --method need --events")

    import torch
    from rich.console import Console

    from service.calendar import time_zone
    from service.cli.progress import progress
    from service.experiments.harmless import real, report, synthetic
    from service.experiments.harmless.methods import Problem, chosen_methods
    from service.files import ReadOptions
    from service.incidents.files import read_incident_files, read_links_file

    torch.set_num_threads(1)  # the tensors are too small to gain from more
    outcome: object
    if events:
        names = progress(chosen_methods(methods), "Fitting")
        zone = time_zone(timezone or "UTC")
        cut_day = real.parse_cut(cut, zone) if cut else None
        batch = read_incident_files(events, ReadOptions(timezone))
        sequences, graph = real.as_sequences(batch, read_links_file(links) if links else [])
        problem = Problem(sequences, graph, communities, seed, zone.key)
        title = f"{len(batch):,} events, {len(sequences):,} segments, {graph.nnz // 2:,} links"
        title += f", rhythm in {zone.key}"
        if cut_day is None:
            outcome = figures = real.last_event_test(problem, names)
            tables = [report.table_of(figures, f"Last events: {title}", report.AUTHORS_NOTE)]
        else:
            outcome = figures = real.window_test(problem, names, cut_day, days)
            tables = [report.table_of(figures, f"{days} days after the cut: {title}")]
    else:
        outcome = results = synthetic.run_study(progress(synthetic.cases(repeats, seed), "Fitting"))
        tables = list(report.synthetic_tables(results))
        if plot:
            report.plot(results, plot)

    if as_json:
        click.echo(json.dumps(outcome, indent=2))
    else:
        Console(width=120).print(*tables, sep="\n")
