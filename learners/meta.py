"""MAML, first-order MAML and Reptile, for any model whose weights are a tuple of tensors.

To treat many tasks at once, give the start a leading task axis with `expand` and let each loss be
a sum over tasks. Every task then follows its own gradient, and `expand` adds up the meta-gradients.
"""

from collections.abc import Callable
from enum import StrEnum

import torch
from torch import Tensor

Weights = tuple[Tensor, ...]
Loss = Callable[[Weights], Tensor]


class Method(StrEnum):
    MAML = "maml"
    FOMAML = "fomaml"
    REPTILE = "reptile"


def adapt(
    start: Weights, loss: Loss, steps: int, rate: float | Tensor, *, second_order: bool = False
) -> Weights:
    """Take gradient steps from `start`.

    Gradients flow from the result back to `start`: through the steps themselves if `second_order`,
    and otherwise as though the steps were constants.
    """
    with torch.enable_grad():
        weights = tuple(w if w.requires_grad else w.detach().requires_grad_() for w in start)
        for _ in range(steps):
            gradients = torch.autograd.grad(loss(weights), weights, create_graph=second_order)
            weights = tuple(w - rate * g for w, g in zip(weights, gradients, strict=True))
    return weights


def meta_loss(
    method: Method, start: Weights, support: Loss, query: Loss, steps: int, rate: float | Tensor
) -> Tensor:
    """A scalar whose gradient with respect to `start` is the method's meta-gradient.

    Reptile ignores `query`: it pulls the start towards wherever adaptation ended.
    """
    adapted = adapt(start, support, steps, rate, second_order=method is Method.MAML)
    if method is not Method.REPTILE:
        return query(adapted)
    gaps = [(w - end.detach()).square().sum() for w, end in zip(start, adapted, strict=True)]
    return torch.stack(gaps).sum() / 2
