"""Steps, stamps, lanes, repeats and clock changes."""

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from service.files.local_time import to_utc
from tests.support.tables import read, rows_of, stamps, write

HEADER = "segment_id,timestamp,count"
A, B, C, D = stamps(4)


def series(times, counts=None, id="a"):
    return [f"{id},{at},{n}" for at, n in zip(times, counts or [1] * len(times), strict=True)]


def reading_of(tmp_path, lines, header=HEADER, **options):
    return read(write(tmp_path / "a.csv", header, *lines), **options)


@pytest.mark.parametrize("minutes", [1, 3, 5])
def test_short_steps_are_summed_and_an_incomplete_interval_is_missing(tmp_path, minutes):
    each = 15 // minutes
    lines = series(stamps(4 * each, minutes))
    lines[2 * each] = lines[2 * each].removesuffix("1") + "-1"
    del lines[each + 1]
    reading = reading_of(tmp_path, lines)
    assert rows_of(reading) == [("a", A, each), ("a", D, each)]
    assert "intervals that lack a lane or a sub-interval: 2" in reading.summary


def test_hourly_rates_of_short_steps_are_averaged(tmp_path):
    lines = series(stamps(3, 5), [120, 240, 360])
    assert rows_of(reading_of(tmp_path, lines, per_hour=True)) == [("a", A, 60)]


@pytest.mark.parametrize(
    ("clocks", "options"),
    [
        (["08:15", "08:30", "08:45"], {"stamp": "end"}),
        (["08:14", "08:29", "08:44"], {}),
        (["08:14:59", "08:29:59", "08:44:59"], {"stamp": "end"}),
        (["08:00:02", "08:14:58", "08:30:40"], {}),
    ],
)
def test_stamps_at_the_end_or_near_the_boundary(tmp_path, clocks, options):
    lines = series([f"2024-03-13 {clock}" for clock in clocks], [1, 2, 3])
    assert rows_of(reading_of(tmp_path, lines, **options)) == [
        ("a", A, 1),
        ("a", B, 2),
        ("a", C, 3),
    ]


@pytest.mark.parametrize(
    ("minutes", "reason"),
    [(10, "10 minutes"), (20, "coarse"), (30, "coarse"), (60, "coarse"), (1440, "coarse")],
)
def test_steps_that_do_not_make_quarter_hours_are_refused(tmp_path, minutes, reason):
    with pytest.raises(ValueError, match=reason):
        reading_of(tmp_path, series(stamps(8, minutes)))


def test_each_segment_has_its_own_step(tmp_path):
    lines = series(stamps(30)) + series(stamps(90, 5), id="b") + series(stamps(30, 60), id="c")
    reading = reading_of(tmp_path, lines)
    assert rows_of(reading) == [(id, at, n) for at in stamps(30) for id, n in (("a", 1), ("b", 3))]
    assert "step does not divide 15 minutes: 30" in reading.summary


def test_files_of_one_moment_each_share_a_step(tmp_path):
    for number, at in enumerate(stamps(6, 5)):
        write(tmp_path / f"{number}.csv", HEADER, f"a,{at},2")
    assert rows_of(read(tmp_path)) == [("a", A, 6), ("a", B, 6)]


def test_a_spell_of_shorter_steps_is_missing_and_not_low(tmp_path):
    reading = reading_of(tmp_path, series([*stamps(20), "2024-03-13 08:05", "2024-03-13 08:10"]))
    assert [at for _, at, _ in rows_of(reading)] == stamps(20)[1:]
    assert "off the time grid: 2" in reading.summary


@pytest.mark.parametrize("minutes", [30, 60])
def test_a_spell_of_longer_steps_is_missing_and_not_high(tmp_path, monkeypatch, minutes):
    monkeypatch.setattr("service.files.merge.WINDOW_ROWS", 50)
    coarse = stamps(42 * 60 // minutes, minutes, start="2024-03-01 12:00")
    fine = stamps(1000, start="2024-03-03 06:00")
    lines = series(coarse, [4] * len(coarse)) + series(fine) + series(fine[::3], id="sparse")
    reading = reading_of(tmp_path, lines)
    rows = rows_of(reading)
    assert [row for row in rows if row[0] == "a"] == [("a", at, 1) for at in fine[72:]]
    assert [at for id, at, _ in rows if id == "sparse"] == fine[::3]
    assert f"half-hourly ones: {len(coarse) + 72}, such as 'a' at {coarse[0]}" in reading.summary


def test_a_date_with_an_offset_is_the_date_written(tmp_path):
    lines, header = ["a,2024-03-13T00:00:00+01:00,09:00,1"], "id,date,time,count"
    reading = reading_of(tmp_path, lines, header, time_columns=("2", "3"), timezone="Europe/Berlin")
    assert rows_of(reading) == [("a", A, 1)]


def test_lanes_are_summed_once_all_are_in(tmp_path):
    lines = [f"a,1,{A},1", f"a,2,{A},2", f"a,Total,{A},3", f"a,1,{B},4", f"b,1,{B},5"]
    lines += [f"a,1,{C},1", f"a,2,{C},"]
    reading = reading_of(tmp_path, lines, "site,lane,time,count")
    assert rows_of(reading) == [("a", A, 3), ("b", B, 5)]


def test_a_file_of_totals_is_not_added_to_a_file_of_lanes(tmp_path):
    write(tmp_path / "lanes.csv", "site,lane,time,count", f"a,1,{A},1", f"a,2,{A},2")
    write(tmp_path / "totals.csv", "site,time,count", f"a,{A},3", f"b,{A},4")
    reading = read(tmp_path)
    assert rows_of(reading) == [("a", A, 3), ("b", A, 4)]
    assert "also given singly: 1" in reading.summary


def test_a_lane_that_stops_for_good_is_pointed_out(tmp_path):
    lines = [f"a,1,{at},1" for at in stamps(100)] + [f"a,2,{A},2"]
    reading = reading_of(tmp_path, lines, "site,lane,time,count")
    assert [count for _, _, count in rows_of(reading)] == [3, 1, 1, 1]
    assert "stop early: 1" in reading.summary


def test_repeats_and_bad_rows_are_reported_with_a_line(tmp_path):
    lines = series([A, A, B, B, C, C], [1, 1, 2, 3, "", 4]) + series([D], [0])
    lines += [f"b,{A},1,234", f"b,{B},many", f"b,{C},65535", "b,soon,1", f",{A},1"]
    reading = reading_of(tmp_path, lines)
    assert rows_of(reading) == [("a", A, 1), ("a", C, 4), ("a", D, 0)]
    assert reading.segment_ids == ["a"]
    for loss in (
        f"different counts for one segment: 1, such as 'a' at {B} UTC",
        "more cells than the header: 1, such as a.csv line 9",
        "not numbers: 1, such as a.csv line 10",
        "over 60,000: 1",
        "no readable time: 1, such as a.csv line 12: 'b | soon | 1'",
        "no segment id: 1",
    ):
        assert loss in reading.summary


def autumn():
    """Berlin's clock from 01:00 to 03:45 on the night that 02:00 comes twice, and the UTC times."""
    utc = stamps(16, start="2024-10-26 23:00")
    moments = [datetime.fromisoformat(at).replace(tzinfo=UTC) for at in utc]
    return [f"{at.astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M}" for at in moments], utc


@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_hour_is_placed_by_the_order_of_its_rows(tmp_path, order):
    local, utc = autumn()
    reading = reading_of(tmp_path, series(local, range(16))[::order], timezone="Europe/Berlin")
    assert rows_of(reading) == [("a", at, n) for n, at in enumerate(utc)]


@pytest.mark.parametrize(
    "arrange",
    [
        sorted,
        lambda lines: lines[:8] + lines[12:],
        lambda lines: (lines[:8] + lines[12:]) * 2,
        lambda lines: random.Random(0).sample(lines, 16),
    ],
)
def test_a_repeated_hour_that_cannot_be_placed_is_dropped(tmp_path, arrange):
    local, utc = autumn()
    reading = reading_of(tmp_path, arrange(series(local, range(16))), timezone="Europe/Berlin")
    assert rows_of(reading) == [("a", at, n) for n, at in enumerate(utc) if not 4 <= n < 12]
    assert "happens twice" in reading.summary


def test_a_skipped_hour_is_dropped(tmp_path):
    lines = series(stamps(6, start="2024-03-31 01:45"), range(6))
    reading = reading_of(tmp_path, lines, timezone="Europe/Berlin")
    assert rows_of(reading) == [("a", "2024-03-31 00:45", 0), ("a", "2024-03-31 01:00", 5)]
    assert "the clocks skip: 4" in reading.summary


@pytest.mark.parametrize(
    "name", ["Europe/Dublin", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "UTC"]
)
def test_local_time_agrees_with_zoneinfo(name):
    zone = ZoneInfo(name)
    clock = np.arange(1_704_067_200, 1_735_689_600, 1800)
    moments = [datetime.fromtimestamp(at, UTC) for at in clock.tolist()]
    for fold, found in enumerate(to_utc(clock, zone)):
        assert found.tolist() == [at.replace(tzinfo=zone, fold=fold).timestamp() for at in moments]


def test_day_and_month_are_never_guessed(tmp_path):
    lines = ["a,03/04/2024 08:00,1"]
    with pytest.raises(ValueError, match="--day-first or --month-first"):
        reading_of(tmp_path, lines)
    assert rows_of(reading_of(tmp_path, lines, day_first=True))[0][1] == "2024-04-03 08:00"
    assert rows_of(reading_of(tmp_path, lines, day_first=False))[0][1] == "2024-03-04 08:00"
    with pytest.raises(ValueError, match="some of its dates"):
        reading_of(tmp_path, ["a,13/04/2024 08:00,1", "a,04/13/2024 08:15,1"])
    with pytest.raises(ValueError, match="two-digit year"):
        reading_of(tmp_path, ["a,24-03-04 08:00,1", "a,24-03-05 08:15,1"])


def test_a_later_row_or_another_file_settles_day_and_month(tmp_path, monkeypatch):
    monkeypatch.setattr("service.files.delimited.BLOCK_CHARACTERS", 10)
    reading = reading_of(tmp_path, ["a,03/04/2024 08:00,1"] * 3 + ["a,03/14/2024 08:15,1"])
    assert rows_of(reading)[0][1] == "2024-03-04 08:00"
    write(tmp_path / "0.csv", HEADER, "b,03/02/2024 08:00,1")
    assert rows_of(read(tmp_path))[0][1] == "2024-03-02 08:00"
