"""The outer loop that every neural flow learner shares."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from learners.flows.tasks import Predictor, Task, rmse

Track = Callable[[range], Iterable[int]]

CHECKS = 8


class Check(NamedTuple):
    """A point on the loss curves. Errors are RMSE."""

    step: int
    training: float
    validation: float


def descend(
    weights: Sequence[Tensor],
    loss: Callable[[], Tensor],
    predict: Predictor,
    training: Sequence[Task],
    validation: Sequence[Task],
    steps: int,
    rate: float,
    track: Track = iter,
) -> list[Check]:
    """Minimise `loss` with Adam, and keep the weights that validated best, the first included."""
    optimiser = torch.optim.Adam(weights, rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 20, 1.02 - step / steps)
    )
    sample = [task[:3] for task in training[:12]]
    curve = [Check(0, rmse(predict, sample), rmse(predict, validation))]
    best = [weight.detach().clone() for weight in weights]
    for step in track(range(1, steps + 1)):
        optimiser.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        schedule.step()
        if step * CHECKS // steps > (step - 1) * CHECKS // steps:
            check = Check(step, rmse(predict, sample), rmse(predict, validation))
            if check.validation < min(earlier.validation for earlier in curve):
                best = [weight.detach().clone() for weight in weights]
            curve.append(check)
    with torch.no_grad():
        for weight, kept in zip(weights, best, strict=True):
            weight.copy_(kept)
    return curve
