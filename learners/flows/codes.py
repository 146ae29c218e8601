"""Ways to describe a layout to a learner: the thesis's g(C)."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from learners.arrays import Bools, Floats
from learners.flows.tasks import Scenarios, Task

Code = Callable[[Bools], Floats]
"""From which segments are open to a vector."""


def no_code(is_open: Bools) -> Floats:
    return np.empty(0)


def indicators(training: Sequence[Task]) -> Code:
    """Whether each segment is open, for those that training saw both ways: the bridges."""
    seen = np.array([task.scenarios.constraints.is_open for task in training])
    varying = seen.any(axis=0) & ~seen.all(axis=0)
    return lambda is_open: is_open[varying].astype(float)


def standardised(code: Code, training: Sequence[Task]) -> Code:
    """Centred, and on one scale that makes a layout weigh about as much as the conditions."""
    seen = _codes(code, training)
    centre, spread = seen.mean(axis=0), np.sqrt(seen.var(axis=0).sum()) / 2 or 1.0
    return lambda is_open: (code(is_open) - centre) / spread


def autoencoded(code: Code, training: Sequence[Task], size: int = 8, seed: int = 0) -> Code:
    """A short code from which the training layouts' long ones can be rebuilt."""
    seen = torch.from_numpy(_codes(code, training)).float()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        encoder = nn.Sequential(nn.Linear(seen.shape[1], 32), nn.Tanh(), nn.Linear(32, size))
        both = nn.Sequential(encoder, nn.Linear(size, 32), nn.Tanh(), nn.Linear(32, seen.shape[1]))
    optimiser = torch.optim.Adam(both.parameters(), 3e-3, fused=True)
    for _ in range(300):
        optimiser.zero_grad()
        (both(seen) - seen).square().sum(dim=1).mean().backward()
        optimiser.step()

    def encode(is_open: Bools) -> Floats:
        short: Floats = encoder(torch.from_numpy(code(is_open)).float()).detach().numpy()
        return short

    return standardised(encode, training)


def inputs(scenarios: Scenarios, code: Code) -> Floats:
    """[row, feature]: the conditions, then the layout's code."""
    layout = np.tile(code(scenarios.constraints.is_open), (len(scenarios), 1))
    return np.hstack([scenarios.conditions, layout], dtype=np.float32)


def _codes(code: Code, tasks: Sequence[Task]) -> Floats:
    return np.array([code(task.scenarios.constraints.is_open) for task in tasks])
