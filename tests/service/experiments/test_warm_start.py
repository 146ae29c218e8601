import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from service.calendar import Calendar
from service.cli.main import roadcast
from service.experiments.warm_start.weekdays import busiest_segment, weekdays_of
from service.files.options import ReadOptions
from service.files.reading import read_counts

MONDAY_IN_BERLIN = datetime(2026, 1, 4, 23, tzinfo=UTC)


def write_counts(path, days):
    quarters = np.arange(96 * days)
    counts = np.random.default_rng(0).poisson(110 - 100 * np.cos(quarters * np.pi / 48))
    stamps = [MONDAY_IN_BERLIN + timedelta(minutes=15 * int(at)) for at in quarters]
    pl.concat(
        pl.DataFrame({"segment_id": name, "timestamp": stamps, "count": counts * size})
        for name, size in (("lane", 1), ("motorway", 3))
    ).write_parquet(path)
    return counts.reshape(days, 96)


def run(*arguments):
    arguments = ["experiment", "warm-start", *map(str, arguments)]
    return CliRunner().invoke(roadcast, arguments, catch_exceptions=False)


def test_weekdays_are_local_and_leave_out_the_weekend(tmp_path):
    days = write_counts(tmp_path / "counts.parquet", 9)
    reading = read_counts([tmp_path / "counts.parquet"], ReadOptions(timezone="Europe/Berlin"))
    assert busiest_segment(reading) == "motorway"
    found = weekdays_of(reading, "lane", Calendar("Europe/Berlin"))
    assert np.array_equal(found, days[[0, 1, 2, 3, 4, 7, 8]])


def test_the_command_gives_every_table_and_the_plots(tmp_path):
    file, plot = tmp_path / "counts.parquet", tmp_path / "curves.png"
    write_counts(file, 16)
    result = run(file, "--timezone", "Europe/Berlin", "--seeds", 3, "--plot", plot, "--json")
    tables = list(json.loads(result.stdout)["tables"].values())
    assert [len(rows) for rows in tables] == [4, 18, 18, 18, 6, 10]
    undisturbed, disturbed = tables[3]["warm start"], tables[3]["λ=0.01, σ=1"]
    assert undisturbed["mean"] < disturbed["mean"]
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_drawn_is_refused_at_once():
    result = run("--plot", "curves.txt")
    assert result.exit_code == 2
    assert ".png, .svg or .pdf" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--timezone", "UTC"], "needs 11 weekdays"),
        (["--timezone", "UTC", "--segment", "bridge"], "no segment 'bridge'"),
        ([], "--timezone"),
    ],
)
def test_bad_input_is_refused_before_any_training(tmp_path, options, message):
    write_counts(tmp_path / "counts.parquet", 5)
    with pytest.raises(ValueError, match=message):
        run(tmp_path / "counts.parquet", *options)
