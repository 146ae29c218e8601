import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from service.backtest.outcomes import Outcomes, Scope, backtest
from service.calendar import Calendar
from service.cli.commands.backtest import command
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.policy import Policy
from service.files.writing import counts_frame
from service.report.findings import Findings, means
from tests.support.browser import (
    CHROMIUM,
    MARKUP,
    assert_fits,
    assert_markup_is_inert,
    chromium,
    tile,
    watched_page,
)
from tests.support.counts import MONDAY, START, calm_city
from tests.support.processes import require


def run(folder, ids, grid, *options, report="report.html"):
    source = folder / "<b>counts.parquet"
    counts_frame(CountBatch.from_grid(ids, START, grid)).write_parquet(source)
    arguments = [str(source), "--timezone", "UTC", "--report", str(folder / report), *options]
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_sums_by_hour_day_and_segment_match_the_forecasts_across_a_clock_change():
    calendar, first_day = Calendar("Australia/Melbourne"), MONDAY + 88  # 6 April has 25 hours
    ids, grid = calm_city(3, 4, calendar=calendar, first_day=first_day)
    grid[np.random.default_rng(0).random(grid.shape) < 0.1] = np.nan
    batch = CountBatch.from_grid(ids, calendar.start_of(first_day), grid)
    fleet, findings, frames = Fleet(calendar), Findings(calendar, 8), []
    for found in backtest(fleet, Policy(), [batch], Scope()):
        findings.add(found)
        frames += [found.frame()] if isinstance(found, Outcomes) else []

    count, actual = 4 * pl.col("count"), 4 * pl.col("actual")
    scored = (
        pl.concat(frames)
        .drop_nulls("actual")
        .with_columns(
            pl.col("origin", "timestamp").dt.convert_time_zone(calendar.zone.key),
            roadcast=(count - actual).abs() / 4,
            roadcast_geh=2 * (count - actual) ** 2 <= 25 * (count + actual),
            covered=pl.col("actual").is_between("lower", "upper"),
        )
    )
    by_segment = findings.segments.records["sums"][np.argsort(fleet.segments.ids)]
    for key, sums in (
        (pl.col("step"), findings.by_step),
        (pl.col("timestamp").dt.hour(), findings.by_hour),
        (pl.col("origin").dt.date(), np.array([day.sums for day in findings.days.values()])),
        (pl.col("segment_id"), by_segment),
    ):
        names = ["roadcast", "roadcast_geh", "covered"]
        expected = scored.group_by(key.alias("key")).agg(pl.mean(*names)).sort("key")
        for name in names:
            np.testing.assert_allclose(means(sums)[name], expected[name], rtol=1e-4)

    long_day = findings.days[first_day + 2]
    columns = np.array(long_day.intervals) - calendar.start_of(first_day)
    assert len(columns) == 100
    np.testing.assert_array_equal(
        long_day.busiest[0], grid[ids.index(long_day.busiest_id), columns]
    )


def test_the_page_stands_alone_agrees_with_the_table_and_keeps_ids_as_text(tmp_path):
    require(CHROMIUM, "Chromium")
    _, grid = calm_city(3, 10)
    grid = np.rint(grid * [[300], [100], [100]] / grid.mean(1, keepdims=True))
    grid[1, 8 * 96 + 30 : 8 * 96 + 80] = 0
    grid[2, 200:296] = np.nan
    printed = json.loads(run(tmp_path, [MARKUP, "dead", "gappy"], grid, "--json").stdout)

    assert str(tmp_path) not in (tmp_path / "report.html").read_text()
    with chromium() as browser, watched_page(browser) as page:
        page.set_viewport_size({"width": 380, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())

        error = tile(page, "Mean error, in vehicles per 15 min").inner_text()
        assert float(error) == pytest.approx(printed["roadcast"]["mae"], abs=0.0051)
        assert tile(page, "Retrains").inner_text() == str(printed["retrains"])
        assert page.locator("h1").inner_text().startswith("After the first week, its error was")
        assert page.locator("#steps tbody tr").count() == 8
        assert page.locator("figure svg").count() == 10
        assert page.get_by_text("Worst day").inner_text() == "Worst day: Tuesday 14 January 2025"
        intervals = page.locator("#quality td:nth-child(2)").all_inner_texts()
        assert intervals[1:3] == ["96", str(printed["counts"]["dead"])]
        assert page.locator("#sensors td.name").all_inner_texts()[:2] == ["gappy", "dead"]
        assert page.get_by_role("heading", name=MARKUP).count() == 2
        assert page.locator("script, link, main b").count() == 0
        assert_markup_is_inert(page)
        assert_fits(page)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(
    ("counts", "options"),
    [
        ([5, 7], []),
        ([0] * 100, []),
        ([9, 8, 12, 7], ["--steps", "1"]),
        ([9, 8, *[np.nan] * 1000, 12, 7], ["--steps", "12"]),
    ],
)
def test_a_scrap_of_a_file_still_gets_a_page(tmp_path, counts, options):
    run(tmp_path, ["A"], np.array([counts], float), *options)
    page = (tmp_path / "report.html").read_text()
    assert "for 1 segment," in page
    assert "nan" not in page.split("</style>", 1)[1]


@pytest.mark.parametrize(
    ("report", "cause"),
    [("counts.csv", "must end in .html"), ("absent/a.html", "no folder"), ("a.html", "nothing to")],
)
def test_a_report_that_cannot_be_made_is_refused(tmp_path, report, cause):
    with pytest.raises(ValueError, match=cause):
        run(tmp_path, ["A"], np.array([[5.0]]), report=report)
    assert not (tmp_path / report).exists()
