from dataclasses import replace

import numpy as np
import pytest

from learners.counts import (
    COMMUNITIES,
    CONTEXT_DAYS,
    OWN_SIZE,
    Observations,
    Shared,
    community_shares,
    encode,
    fleet_pulse,
    outlook,
    predict,
    usual,
)
from service.calendar import Calendar
from sim.counts import City, worn
from tests.support.fleets import (
    forecast_last_day,
    last_day,
    last_day_errors,
    observe,
    simulate,
    targets_of,
)

PRIOR = Shared.prior()


def assert_sound(forecast):
    assert forecast.count.dtype == forecast.lower.dtype == forecast.upper.dtype == np.float32
    assert np.isfinite(forecast.upper).all()
    assert (forecast.lower >= 0).all()
    assert (forecast.lower <= forecast.count).all()
    assert (forecast.count <= forecast.upper).all()


def assert_same(left, right):
    np.testing.assert_allclose(left, right, rtol=1e-4, atol=2e-3)


def test_the_prior_beats_last_week_and_its_intervals_hold(counts):
    observations = observe(counts)
    forecast = forecast_last_day(PRIOR, observations)
    targets = targets_of(counts, last_day(observations))
    last_week = np.abs(counts[:, -96:] - counts[:, -8 * 96 : -7 * 96]).mean()
    assert np.nanmean(np.abs(forecast.count - targets)) < 0.75 * last_week
    inside = (forecast.lower <= targets) & (targets <= forecast.upper)
    assert 0.86 < inside[np.isfinite(targets)].mean() < 0.95


def test_on_an_installation_s_first_day_the_prior_beats_the_last_count(counts):
    first = counts[:, :96]
    last_count = np.nanmean(np.abs(targets_of(first, range(96)) - first[..., None]))
    assert last_day_errors(PRIOR, observe(first)).mean() < 0.75 * last_count


# Melbourne's clocks went forward on the first of these days and back on the second.
@pytest.mark.parametrize("today", [20_002, 20_184, 20_185])
@pytest.mark.parametrize("days", [1, 9])
def test_one_origin_alone_gives_what_the_whole_day_gives(today, days):
    timeline = Calendar("Australia/Melbourne").timeline(today - days + 1, today + 2)
    columns = np.count_nonzero(timeline.day <= today)
    counts = worn(simulate(6, days + 1)[:, :columns], np.random.default_rng(1))
    whole = Observations(counts, timeline, fleet_pulse(counts, timeline))
    own = np.random.default_rng(0).normal(0, 0.01, (6, OWN_SIZE)).astype(np.float32)
    expected = forecast_last_day(PRIOR, whole, own)
    origins = last_day(whole)
    for place in (0, 7, 9, 13, 50, len(origins) - 1):
        origin = origins[place]
        known = counts[:, : origin + 1].copy()
        known[3:, -1] = np.nan  # The others' counts for this interval are still on their way.
        live = Observations(known[1:3], timeline, fleet_pulse(known, timeline))
        found = predict(PRIOR, encode(PRIOR, live, range(origin, origin + 1)), own[1:3])
        assert_same(found.count[:, 0], expected.count[1:3, place])
        assert_same(found.upper[:, 0], expected.upper[1:3, place])


def test_counts_from_before_the_context_change_nothing():
    counts = simulate(3, CONTEXT_DAYS + 3)
    observations = observe(counts)
    changed = counts.copy()
    changed[:, : 2 * 96] = 9999
    assert_same(
        forecast_last_day(PRIOR, replace(observations, counts=changed)).count,
        forecast_last_day(PRIOR, observations).count,
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_counts_give_sound_forecasts(seed):
    rng = np.random.default_rng(seed)
    counts = worn(simulate(10, 1 + 2 * seed, seed, City.random(seed)), rng)
    counts[0], counts[1], counts[2], counts[3] = np.nan, 0, 7, 1e30
    counts[4] = rng.choice([0, 1e6, np.nan, np.inf], counts.shape[1])
    counts[5, :-1] = np.nan
    observations = observe(counts)
    assert_sound(forecast_last_day(PRIOR, observations))
    assert_sound(outlook(PRIOR, observations, counts.shape[1] - 1 - seed, None, 96))
    assert np.isfinite(usual(PRIOR, observations)).all()
    assert_same(community_shares(PRIOR, observations).sum(1), 1)


def test_no_segments_and_no_panel_are_both_allowed(counts):
    observations = observe(counts)
    assert forecast_last_day(PRIOR, observations[:0]).count.shape == (0, 96, 8)
    alone = replace(observations, pulse=fleet_pulse(counts[:0], observations.timeline))
    assert last_day_errors(PRIOR, alone).mean() < 1.1 * last_day_errors(PRIOR, observations).mean()


def test_zero_offsets_are_the_shared_weights_and_broken_ones_stay_in_their_row(counts):
    encoded = encode(PRIOR, observe(counts), range(1600, 1602))
    own = np.zeros((len(counts), OWN_SIZE), np.float32)
    own[0] = np.nan
    found = predict(PRIOR, encoded, own).count
    assert np.isnan(found[0]).all()
    assert_same(found[1:], predict(PRIOR, encoded[np.arange(1, len(counts))]).count)


def test_a_registered_road_takes_its_level_and_community_from_its_hints():
    nothing = np.full((3, 96), np.nan, np.float32)
    shares = np.full((3, COMMUNITIES), np.nan, np.float32)
    shares[0] = np.eye(COMMUNITIES)[2]
    levels = np.array([20, 400, np.nan], np.float32)
    observations = observe(nothing, level_hint=levels, share_hint=shares)
    forecast = forecast_last_day(PRIOR, observations)
    np.testing.assert_allclose(forecast.count[:2].mean((1, 2)), levels[:2], rtol=0.35)
    assert (forecast.upper[:, 48] > 2 * forecast.lower[:, 48]).all()
    assert community_shares(PRIOR, observations)[0, 2] > 0.9


def test_a_listed_holiday_is_forecast_as_one_and_spoils_no_weekday():
    counts = simulate(24, 24, holidays=[16])
    holiday = counts[:, : 17 * 96]
    listed = last_day_errors(PRIOR, observe(holiday, [16])).mean()
    assert listed < 0.9 * last_day_errors(PRIOR, observe(holiday)).mean()
    week_later = last_day_errors(PRIOR, observe(counts, [16])).mean()
    assert week_later < 1.04 * last_day_errors(PRIOR, observe(simulate(24, 24))).mean()


def test_a_lasting_rise_is_learned_in_two_days(counts):
    twin, risen = counts.copy(), counts.copy()
    twin[:6] *= 1.5
    risen[:6, -3 * 96 :] *= 1.5
    errors = [last_day_errors(PRIOR, observe(fleet))[:6].mean() for fleet in (risen, twin)]
    assert errors[0] < 1.2 * errors[1]


def test_two_dead_days_leave_no_mark_even_if_nobody_masks_them(counts):
    dead = counts.copy()
    dead[:6, -4 * 96 : -2 * 96] = 0
    errors = [last_day_errors(PRIOR, observe(fleet))[:6].mean() for fleet in (dead, counts)]
    assert errors[0] < 1.1 * errors[1]


def test_the_outlook_continues_the_forecast_and_beats_last_week(counts):
    origin = 15 * 96 + 40
    observations = observe(counts[:, : origin + 1])
    far = outlook(PRIOR, observations, origin, None, 96)
    near = predict(PRIOR, encode(PRIOR, observations, range(origin, origin + 1)))
    assert np.array_equal(far.count[..., :8], near.count)
    assert np.array_equal(outlook(PRIOR, observe(counts), origin, None, 96).count, far.count)
    assert outlook(PRIOR, observations, origin, None, 3).count.shape == (24, 1, 3)
    actual, last_week = (counts[:, start : start + 96] for start in (origin + 1, origin - 671))
    assert np.abs(far.count[:, 0] - actual).mean() < 0.8 * np.abs(last_week - actual).mean()
    assert 0.85 < ((far.lower[:, 0] <= actual) & (actual <= far.upper[:, 0])).mean() < 0.96


def test_origins_outside_the_last_day_are_refused(counts):
    with pytest.raises(ValueError, match="within the last day"):
        encode(PRIOR, observe(counts), range(5, 6))


def test_shared_weights_survive_storage_and_damaged_ones_are_refused(counts):
    arrays = PRIOR.to_arrays()
    restored = forecast_last_day(Shared.from_arrays(arrays), observe(counts))
    assert np.array_equal(restored.upper, forecast_last_day(PRIOR, observe(counts)).upper)
    with pytest.raises(ValueError, match="'head' is not finite"):
        Shared.from_arrays(arrays | {"head": arrays["head"] * np.nan})
    with pytest.raises(ValueError, match="'head' does not fit"):
        Shared.from_arrays(arrays | {"head": arrays["head"][1:]})
