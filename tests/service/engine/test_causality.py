"""No forecast may depend on anything after its origin."""

import numpy as np
import pytest

from service.backtest.outcomes import Outcomes, Scope, backtest
from service.calendar import Calendar
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.policy import Policy
from service.engine.segments import Segment
from tests.support.counts import START, backtest_forecasts, calm_city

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


def test_a_swapped_detector_is_not_scaled_by_its_later_counts():
    """The swap comes just before the cut, on a fleet whose pulse has heard another heir."""
    ids, grid = calm_city(6, 9)
    cut = 8 * 96 + 41  # the scale is found from the same times of the week before
    swaps = {0: cut - 96 - 9, 1: cut - 9}

    def forecasts(later_gain):
        fleet = Fleet(Calendar())
        heirs = [Segment(6 + old, f"new {old}", replaces=old) for old in swaps]
        fleet.put_segments([*(Segment(*each) for each in enumerate(ids)), *heirs])
        counts = np.vstack([grid, np.round(1.4 * grid[:2])])
        for old, swapped in swaps.items():
            counts[old, swapped:] = counts[6 + old, :swapped] = np.nan
        counts[6:, cut:] *= later_gain
        batches = CountBatch.from_grid(fleet.segments.ids, START, counts).split(1000)
        scope = Scope(origins=range(START + cut - 1, START + cut))
        found = backtest(fleet, Policy(), batches, scope)
        return np.vstack([each.forecast.count for each in found if isinstance(each, Outcomes)])

    unaltered = forecasts(1)
    assert len(unaltered) == 8
    np.testing.assert_allclose(forecasts(1.5), unaltered, rtol=1e-4, atol=1e-3)
