from datetime import datetime
from pathlib import Path

import click


@click.command("simulate")
@click.option("--days", type=click.IntRange(1, 3660), required=True)
@click.option("--out", type=Path, required=True, help="A .csv or .parquet file.")
@click.option("--segments", type=click.IntRange(1, 1_000_000), help="How many.  [default: 100]")
@click.option("--network", metavar="PATH", help="Drive vehicles on this network, or on `town`.")
@click.option("--incidents", type=Path, help="With --network, write its incidents here too.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--start", type=click.DateTime(["%Y-%m-%d"]), help="[default: to end yesterday]")
@click.option("--timezone", envvar="ROADCAST_TIMEZONE", default="UTC", show_default=True)
@click.option("--holidays", envvar="ROADCAST_HOLIDAYS", metavar="REGION", help="Such as AU-VIC.")
def command(
    days: int,
    out: Path,
    segments: int | None,
    network: str | None,
    incidents: Path | None,
    seed: int,
    start: datetime | None,
    timezone: str,
    holidays: str | None,
) -> None:
    """Write simulated counts. The same seed and --start give the same file."""
    from service.calendar import EPOCH, Calendar
    from service.cli.progress import progress
    from service.files import counts_frame, write_table
    from service.files.writing import check_destination
    from service.simulation import Simulator, incidents_frame, simulated_batch

    if incidents and not network:
        raise ValueError("--incidents needs --network")
    if segments and network:
        raise ValueError("give --segments or --network, not both")
    if incidents and incidents.resolve() == out.resolve():
        raise ValueError("give --incidents and --out different names")
    if start and not 1980 <= start.year < 2100:
        raise ValueError("--start must be between 1980 and 2100")
    check_destination(out)
    calendar = Calendar(timezone, holidays)
    today = (datetime.now(calendar.zone).date() - EPOCH).days
    first = (start.date() - EPOCH).days if start else today - days
    span = range(first, first + days)
    simulator: Simulator
    if not network:
        from sim.counts import Traffic

        simulator = Traffic(segments or 100, seed)
    else:
        from service.whatif import load_network
        from sim.vehicles.days import NetworkTraffic

        simulator = traffic = NetworkTraffic(load_network(network), seed)
        if incidents:
            write_table(incidents, (incidents_frame(traffic, calendar, day) for day in span))
    batches = (simulated_batch(simulator, calendar, day) for day in progress(span, "Simulating"))
    write_table(out, (counts_frame(part) for batch in batches for part in batch.split(1_000_000)))
    click.echo(f"Wrote {days} days of {len(simulator.segment_ids):,} segments to {out}.", err=True)
