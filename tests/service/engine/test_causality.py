"""No forecast may depend on anything after its origin."""

import numpy as np
import pytest

from tests.support.counts import backtest_forecasts, calm_city

CUT = 3 * 96 + 41


@pytest.fixture(scope="module")
def city():
    ids, grid = calm_city(12, 5)
    grid[3, : CUT + 9] = np.nan  # one segment joins just after the cut
    return ids, grid, backtest_forecasts(ids, grid)


def changed(ids, grid):
    grid[:, CUT:] = np.round(grid[::-1, CUT:] * 1.7)
    return ids, grid


def removed(ids, grid):
    grid[::2, CUT:] = np.nan
    grid[3] = np.nan
    return ids, grid


def truncated(ids, grid):
    return ids, grid[:, :CUT]


def added(ids, grid):
    newcomers = np.where(np.arange(grid.shape[1]) < CUT, np.nan, grid[:3] * 3)
    return ["!first", "!second", "!third", *ids], np.vstack([newcomers, grid])


@pytest.mark.parametrize("alter", [changed, removed, truncated, added])
def test_altering_the_future_leaves_earlier_forecasts_alone(city, alter):
    ids, grid, before = city
    after = backtest_forecasts(*alter(ids, grid.copy()))
    for name in ids:
        np.testing.assert_allclose(after[name][:CUT], before[name][:CUT], rtol=1e-4, atol=1e-3)


def test_altering_the_future_does_change_later_forecasts(city):
    ids, grid, before = city
    after = backtest_forecasts(*changed(ids, grid.copy()))
    assert not np.allclose(after[ids[0]][CUT:], before[ids[0]][CUT:], rtol=0.01)


def test_other_segments_are_heard_only_from_before_the_origin(city):
    ids, grid, before = city
    altered = grid.copy()
    altered[1:, CUT:] *= 0.5
    after = backtest_forecasts(ids, altered)
    np.testing.assert_allclose(after[ids[0]][CUT], before[ids[0]][CUT], rtol=1e-4, atol=1e-3)


def test_every_count_gets_a_forecast_inside_its_interval(city):
    ids, grid, made = city
    count, lower, upper = np.stack([made[name] for name in ids]).transpose(2, 0, 1, 3)
    present = ~np.isnan(grid)
    assert ((lower >= 0) & (lower <= count) & (count <= upper))[present].all()
