from datetime import date, time

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from service.calendar import EPOCH, Calendar
from service.cli.main import roadcast
from service.simulation import incidents_frame
from sim.network.town import generate_town
from sim.vehicles.days import Incidents, NetworkTraffic


@pytest.mark.parametrize(("day", "at_night"), [(date(2025, 3, 30), 0), (date(2025, 10, 26), 2)])
def test_incidents_keep_their_local_time_when_the_clocks_change(monkeypatch, day, at_night):
    traffic = NetworkTraffic(generate_town(4, 5))
    incidents = Incidents(*map(np.array, ([0, 1], [9000, 8 * 3600 + 70], [60, 60], [0.1, 0.1])))
    monkeypatch.setattr(traffic, "incidents", lambda day: incidents)
    frame = incidents_frame(traffic, Calendar("Europe/Berlin"), (day - EPOCH).days)
    clocks = frame["timestamp"].dt.convert_time_zone("Europe/Berlin").dt.time().to_list()
    assert clocks == [time(2, 30)] * at_night + [time(8, 1, 10)]


def test_the_holidays_of_the_environment_calm_the_morning_peak(tmp_path):
    def morning(holidays):
        command = f"simulate --days 1 --start 2025-12-25 --out {tmp_path / 'day.parquet'}"
        CliRunner().invoke(
            roadcast, command, env={"ROADCAST_HOLIDAYS": holidays}, catch_exceptions=False
        )
        counts = pl.read_parquet(tmp_path / "day.parquet")
        return counts.filter(pl.col("timestamp").dt.hour() == 7)["count"].sum()

    assert morning("GB") < 0.6 * morning(None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out a.csv --incidents a.csv", "different names"),
        ("--out a.docx --incidents b.csv", ".csv or .parquet"),
        ("--out a.csv --start 9999-12-31", "between 1980 and 2100"),
    ],
)
def test_a_refused_simulation_writes_nothing(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=cause):
        CliRunner().invoke(
            roadcast, f"simulate --days 1 --network town {options}", catch_exceptions=False
        )
    assert not list(tmp_path.iterdir())
