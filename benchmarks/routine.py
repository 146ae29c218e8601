"""A traffic centre's routine: importing history, swapping detectors and forecasting a whole day.

`accuracy` needs the reference counts, from ROADCAST_REFERENCE_DATA or --data. `year` needs nothing.
"""

import copy
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.cost import python
from benchmarks.reference import WARM_UP_DAYS, Reference
from benchmarks.running import Row, Tables, data_option, study
from learners.timeline import SLOTS_PER_DAY, STEPS
from service.backtest.outcomes import Outcomes, Scope, backtest
from service.backtest.tally import Tally
from service.calendar import Calendar
from service.counts import CountBatch
from service.engine.caretaker import Caretaker
from service.engine.fleet import Fleet
from service.engine.issuing import issue
from service.engine.offline import walk
from service.engine.policy import Policy
from service.engine.segments import Segment
from service.files import counts_frame, write_table
from service.runtime import Service
from service.settings import Settings
from tests.support.processes import environment

ORIGIN_STRIDE = 13
"""Shares no factor with a day's 96 intervals, so every time of day is sampled."""
GAINS = (1.0, 0.9, 0.7, 1.3)
"""What the new detector counts, over what the old one did."""


class Counts:
    """The start of a reference set. Intervals are counted from its first midnight."""

    def __init__(self, data: Path, name: str, days: int) -> None:
        file, width = Reference.read(data / f"counts/{name}.parquet"), days * SLOTS_PER_DAY
        self.name, self.zone, self.first, self.ids = name, file.zone, file.first, file.segment_ids
        self.grid = np.pad(file.counts, ((0, 0), (0, width)), constant_values=np.nan)[:, :width]

    def batches(self, stop: int | None = None) -> Iterator[CountBatch]:
        return CountBatch.from_grid(self.ids, self.first, self.grid[:, :stop]).split(50_000)

    def fleet(self) -> Fleet:
        return Fleet(Calendar(self.zone))


def roadcast(*arguments: object, data_dir: Path) -> Row:
    """Run a command to its end, and say what it cost."""
    return python("-m", "service", *arguments, environment=environment(data_dir=data_dir))._asdict()


def import_against_backtest(counts: Counts) -> Row:
    """The history ends at 14:00, and its last forecasts are compared."""
    stop = counts.grid.shape[1] - 40
    scope = Scope(origins=range(counts.first + stop - 1, counts.first + stop))
    found = backtest(counts.fleet(), Policy(), counts.batches(stop), scope)
    (scored,) = (each for each in found if isinstance(each, Outcomes))
    with TemporaryDirectory() as folder:
        file, data_dir = Path(folder, "counts.parquet"), Path(folder, "data")
        write_table(file, map(counts_frame, counts.batches(stop)))
        roadcast("import", file, "--timezone", counts.zone, data_dir=data_dir)
        service = Service(Settings(_env_file=None, data_dir=data_dir))
        rows = np.array([service.fleet.segments.rows[name] for name in scored.segment_ids])
        served = service.board.renew(rows)[0]["tenths"] / 10
        service.close()
    difference = np.abs(served - np.concatenate(list(vars(scored.forecast).values()), axis=1))
    return {
        "set": counts.name,
        "days": stop // SLOTS_PER_DAY,
        "values": difference.size,
        "largest_difference": difference.max(),
    }


def swaps(counts: Counts, days: Iterable[int]) -> Iterator[Row]:
    """At 10:00 on each day, every detector gets replacements, and carries on as a twin."""
    fleet, sent, errors = counts.fleet(), 0, []
    for day in days:
        swapped = day * SLOTS_PER_DAY + 40
        history = CountBatch.from_grid(
            counts.ids, counts.first + sent, counts.grid[:, sent:swapped]
        )
        list(walk(fleet, Policy(), history.split(50_000)))
        errors.append(_first_day_errors(copy.deepcopy(fleet), counts, swapped))
        sent = swapped
    twin, *replacements, undeclared = np.sum(errors, axis=0)
    cases = [*zip(GAINS, replacements, strict=True), ("1.0, swap not declared", undeclared)]
    for gain, error in cases:
        yield {"set": counts.name, "new_over_old": str(gain), "error_over_twin": error / twin}


def _first_day_errors(fleet: Fleet, counts: Counts, swapped: int) -> np.ndarray:
    """Summed over steps 1 to 8, each over its gain: the twins', `GAINS`' and undeclared swaps'."""
    ids = list(fleet.segments.ids)
    size, gains = len(ids), np.array([1, *GAINS, 1], np.float32)
    declared = range(size, size * (len(GAINS) + 1))
    rows = np.arange(size * len(gains))
    fleet.put_segments(
        [
            Segment(row, f"new {row}", replaces=row % size if row in declared else None)
            for row in range(size, len(rows))
        ]
    )
    roads = counts.grid[[counts.ids.index(name) for name in ids]]
    grid = np.round(gains[:, None, None] * roads).reshape(len(rows), -1)
    errors, caretaker = np.zeros(len(rows)), Caretaker(fleet, Policy())
    for column in range(swapped, swapped + SLOTS_PER_DAY):
        origin = counts.first + column
        reporting = rows[~np.isnan(grid[:, column])]
        fleet.add_counts(reporting, np.full(len(reporting), origin), grid[reporting, column], now=0)
        while caretaker.step(fleet.calendar.start_of(fleet.calendar.day_of(origin))) is not None:
            pass
        forecast = issue(fleet, reporting, now=0)["tenths"][:, 0] / 10
        actual = grid[reporting, column + 1 : column + 1 + STEPS]
        errors[reporting] += np.nansum(np.abs(forecast - actual), axis=1)
    return errors.reshape(len(gains), size).sum(1) / gains


def far_steps(counts: Counts) -> Row:
    """What `roadcast backtest --steps 96` scores, on a sample of the origins."""
    start, stop = counts.first + WARM_UP_DAYS * SLOTS_PER_DAY, counts.first + counts.grid.shape[1]
    scope, tally = Scope(SLOTS_PER_DAY, range(start, stop, ORIGIN_STRIDE)), Tally(SLOTS_PER_DAY)
    for found in backtest(counts.fleet(), Policy(), counts.batches(), scope):
        tally.add(found)
    far = tally.figures(slice(STEPS, None))
    ours, last_week = far["roadcast"]["mae"], far["last_week"]["mae"]
    return {
        "set": counts.name,
        "mae": ours,
        "last_week": last_week,
        "below": 1 - ours / last_week,
        "coverage": far["coverage"],
    }


@study
@data_option(required=True)
def accuracy(data: Path) -> Tables:
    """Errors after an import, after a swap, and a day ahead."""
    melbourne, victoria = Counts(data, "melbourne", 31), Counts(data, "victoria", 45)
    cuts = Counts(data, "toronto", 45), Counts(data, "victoria", 12)
    yield "Import and serve, against the backtest", map(import_against_backtest, cuts)
    yield "A swap's first day", [*swaps(melbourne, (16, 20)), *swaps(victoria, (19, 23))]
    yield "Steps 9 to 96", [far_steps(melbourne), far_steps(victoria)]


@study
@click.option("--days", default=365)
@click.option("--segments", default=3000)
def year(days: int, segments: int) -> Tables:
    """The time and memory of importing and exporting simulated counts."""
    with TemporaryDirectory() as folder:
        file, data_dir = Path(folder, "counts.parquet"), Path(folder, "data")
        size = ("--days", days, "--segments", segments, "--start", "2025-01-06")
        roadcast("simulate", *size, "--out", file, data_dir=data_dir)
        tasks = {
            "import": ("import", file, "--timezone", "UTC"),
            "import again": ("import", file),
            "export": ("export", "--out", file),
        }
        rows = [{"task": task} | roadcast(*line, data_dir=data_dir) for task, line in tasks.items()]
        stored = sum(path.stat().st_size for path in data_dir.iterdir()) / 2**20
    yield f"{days} days of {segments:,} segments, {stored:.0f} MB stored", rows


if __name__ == "__main__":
    click.Group(commands=[accuracy, year], help=__doc__)()
