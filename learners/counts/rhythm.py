"""The beat between a signal's cycle and the counting interval.

A 140-second cycle fits 6.4 times into 15 minutes, so intervals hold six or seven green phases in a
pattern that repeats. Its phase drifts from day to day, which hides it from the profiles.
"""

import numpy as np

from learners.arrays import Floats
from learners.counts.kernel import F
from learners.counts.observations import LOOKBACK
from learners.timeline import STEPS

_ANGLES = 2 * np.pi * np.linspace(0.17, 0.5, 16)
BEATS = len(_ANGLES)
CONTINUATIONS = 2


def _waves(times: Floats) -> Floats:
    return np.hstack([np.cos(times[:, None] * _ANGLES), np.sin(times[:, None] * _ANGLES)])


def _analysis(window: Floats) -> Floats:
    """Turns LOOKBACK residuals into waves' amplitudes, blind to their mean."""
    waves = _waves(np.arange(1.0 - LOOKBACK, 1))
    waves -= window @ waves / window.sum()
    return np.asarray(waves * window[:, None] / np.sqrt(window @ window), F)


_LATELY = _analysis(0.5 ** (np.arange(LOOKBACK)[::-1] / 7))
_EVENLY = _analysis(np.ones(LOOKBACK))
_AHEAD = _waves(np.arange(1.0, STEPS + 1)).T.astype(F) * F(0.1)


def usual_beats(errors: Floats) -> Floats:
    """How far each frequency stands out in errors given by segment, day and slot."""
    rows, days, slots = errors.shape
    amplitudes = errors.reshape(-1, LOOKBACK) @ _EVENLY
    amplitudes = amplitudes.reshape(rows, 2 * days * slots // LOOKBACK, BEATS)
    power = np.einsum("swb,swb->sb", amplitudes, amplitudes)
    return np.asarray((power + 3) / (power.mean(1, keepdims=True) + 3) - 1)


def continuations(residuals: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Continues the last LOOKBACK residuals by the road's usual beats, and by today's strongest.

    Also gives the strength of each. All arrays are by segment and origin.
    """
    amplitudes = residuals.clip(-3, 3) @ _LATELY
    squares = np.square(amplitudes)
    power = squares[..., :BEATS] + squares[..., BEATS:]
    power /= power.mean(-1, keepdims=True) + F(0.2)
    weights = np.stack(np.broadcast_arrays(2 * usual[:, None], F(0.5) * power), axis=2)
    ahead = (np.tile(weights, 2) * amplitudes[:, :, None]).reshape(-1, 2 * BEATS) @ _AHEAD
    strength = np.stack([(power * usual[:, None]).mean(-1) * 4, np.square(power).mean(-1) - 1], -1)
    return ahead.reshape(*weights.shape[:3], STEPS), strength
