"""The Hawkes process with an exponential kernel: its likelihood, and simulation.

Parameters are arrays whose last axis holds the base rate μ, the branching ratio δ (how many events
each event sets off) and the decay rate ω. The intensity is μ + δω Σ exp(−ω(t − tₘ)), summed over
events strictly before t, so simultaneous events do not excite each other.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from learners.arrays import Floats, Ints
from learners.hawkes.sequences import Moments, Sequences

MAX_BRANCHING = 0.98
"""No fit goes above this. From 1 upwards a process explodes."""


class Likelihood(NamedTuple):
    value: Floats
    gradient: Floats
    hessian: Floats


def log_likelihood(
    sequences: Sequences, parameters: Floats, begin: Moments, end: Moments, order: int = 0
) -> Likelihood:
    """The exact log-density of the events in (begin, end], given those before, in linear time.

    `parameters` is sequences by candidates by 3, and may be 1 long on the first axis. Derivatives
    past `order` are left empty.
    """
    shape = (len(sequences), parameters.shape[1])
    gradient = np.empty((*shape, 3 if order >= 1 else 0))
    hessian = np.empty((*shape, 3, 3 if order >= 2 else 0))
    result = Likelihood(np.empty(shape), gradient, hessian)
    _fill(
        sequences.times,
        sequences.offsets,
        np.full((*shape, 3), parameters, np.float64),
        sequences.each(begin),
        sequences.each(end),
        *result,
    )
    return result


def excitation(sequences: Sequences, decay: Floats, at: Moments) -> Floats:
    """Σ exp(−ω(at − tₘ)) over the events up to and including `at`, as sequences by candidates."""
    past = sequences.keep(sequences.between(-np.inf, at))
    age = past.each(at)[past.owners] - past.times
    return np.stack([past.total(np.exp(-rate[past.owners] * age)) for rate in decay.T], axis=1)


def simulate(parameters: Floats, end: float, rng: np.random.Generator) -> Sequences:
    """Draw a sequence on (0, end] for each row of parameters, by Ogata's thinning."""
    if not ((parameters >= 0).all() and np.isfinite(parameters).all()):
        raise ValueError("Hawkes parameters must be finite and not negative")
    if (parameters[:, 1] >= 1).any():
        raise ValueError("a branching ratio of 1 or more makes the process explode")
    owners, times = [], []
    for owner, (base, branching, decay) in enumerate(parameters.tolist()):
        now = excess = 0.0
        # The intensity only falls between events, so its present value bounds it.
        while (bound := base + excess) > 0:
            wait = rng.exponential() / bound
            if (now := now + wait) > end:
                break
            excess *= math.exp(-decay * wait)
            if rng.random() * bound <= base + excess:
                owners.append(owner)
                times.append(now)
                excess += branching * decay
    return Sequences.from_events(np.array(owners, int), np.array(times), len(parameters), 0, end)


@njit(cache=True, inline="always")
def _age(r: float, q: float, p: float, decay: float, wait: float) -> tuple[float, float, float]:
    """Move on in time the sums over past events of e, age·e and age²·e, for e = exp(−ω·age)."""
    fade = math.exp(-decay * wait)
    return fade * r, fade * (q + wait * r), fade * (p + wait * (2 * q + wait * r))


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(
    times: Floats,
    offsets: Ints,
    parameters: Floats,
    begin: Floats,
    end: Floats,
    values: Floats,
    gradients: Floats,
    hessians: Floats,
) -> None:
    """One pass over the events. See `_age` for r, q and p; g and h are the derivatives' sums."""
    for i in range(parameters.shape[0]):
        for k in range(parameters.shape[1]):
            base, branching, decay = parameters[i, k, 0], parameters[i, k, 1], parameters[i, k, 2]
            event, stop = offsets[i], offsets[i + 1]
            r = q = p = 0.0
            now = min(times[event], begin[i]) if event < stop else begin[i]
            while event < stop and times[event] <= begin[i]:
                r, q, p = _age(r, q, p, decay, times[event] - now)
                r, now, event = r + 1, times[event], event + 1
            if r > 0:
                r, q, p = _age(r, q, p, decay, begin[i] - now)
            now, first = begin[i], event
            r_begin, q_begin, p_begin = r, q, p

            value = g0 = g1 = g2 = h00 = h01 = h02 = h11 = h12 = h22 = tied = 0.0
            while event < stop and times[event] <= end[i]:
                if times[event] > now:
                    r, q, p = _age(r + tied, q, p, decay, times[event] - now)
                    now, tied = times[event], 0.0
                intensity = base + branching * decay * r
                value += math.log(intensity)
                tied, event = tied + 1, event + 1
                if not gradients.size:
                    continue
                d0 = 1 / intensity
                cross = (r - decay * q) * d0
                d1, d2 = decay * r * d0, branching * cross
                g0, g1, g2 = g0 + d0, g1 + d1, g2 + d2
                h00, h01, h02 = h00 - d0 * d0, h01 - d0 * d1, h02 - d0 * d2
                h11, h12 = h11 - d1 * d1, h12 + cross - d1 * d2
                h22 += branching * (decay * p - 2 * q) * d0 - d2 * d2
            if r + tied > 0:
                r, q, p = _age(r + tied, q, p, decay, end[i] - now)

            # The integral of the intensity is μ·span + δ·spent.
            span, spent = end[i] - begin[i], event - first + r_begin - r
            values[i, k] = value - base * span - branching * spent
            if gradients.size:
                gradients[i, k, 0] = g0 - span
                gradients[i, k, 1] = g1 - spent
                gradients[i, k, 2] = g2 - branching * (q - q_begin)
            if hessians.size:
                hessians[i, k, 0, 0], hessians[i, k, 1, 1] = h00, h11
                hessians[i, k, 2, 2] = h22 - branching * (p_begin - p)
                hessians[i, k, 0, 1] = hessians[i, k, 1, 0] = h01
                hessians[i, k, 0, 2] = hessians[i, k, 2, 0] = h02
                hessians[i, k, 1, 2] = hessians[i, k, 2, 1] = h12 - (q - q_begin)
