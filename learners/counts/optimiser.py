"""Adam, without `torch.optim`, whose first use imports the compiler and costs over a second."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9
_MEMORY = 0.99


class Adam:
    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._weights = weights
        self._means = [torch.zeros_like(weight) for weight in weights]
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self._steps = 0

    def step(self, loss: Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._weights)
        self._steps += 1
        rate *= (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        state = zip(self._weights, gradients, self._means, self._squares, strict=True)
        with torch.no_grad():
            for weight, gradient, mean, square in state:
                mean.lerp_(gradient, 1 - _MOMENTUM)
                square.lerp_(gradient.square(), 1 - _MEMORY)
                weight.addcdiv_(mean, square.sqrt().add_(1e-8), value=-rate)
