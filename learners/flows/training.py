"""The outer loop that every neural flow learner shares."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

Curve = list[tuple[int, float]]
"""Validation RMSE against the number of steps taken."""
Track = Callable[[range], Iterable[int]]

CHECKS = 10


def descend(
    optimiser: torch.optim.Optimizer,
    loss: Callable[[], Tensor],
    validate: Callable[[], float],
    steps: int,
    track: Track = iter,
) -> Curve:
    """Minimise `loss`, and leave in place the weights that validated best, the first included."""
    weights: Sequence[Tensor] = optimiser.param_groups[0]["params"]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 20, 1.02 - step / steps)
    )
    curve, best = [(0, validate())], [weight.detach().clone() for weight in weights]
    for step in track(range(1, steps + 1)):
        optimiser.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        schedule.step()
        if step * CHECKS // steps > (step - 1) * CHECKS // steps:
            error = validate()
            if error < min(earlier for _, earlier in curve):
                best = [weight.detach().clone() for weight in weights]
            curve.append((step, error))
    with torch.no_grad():
        for weight, kept in zip(weights, best, strict=True):
            weight.copy_(kept)
    return curve
