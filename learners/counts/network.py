"""The network: a trunk that the fleet shares, and a small head that each road may adjust.

The head gates the candidate corrections and adds one of its own. It has one start for each
community; a road's head is their mixture by its shares, plus its own offset.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from learners.counts.features import FEATURES, SIGNALS, Inputs
from learners.counts.observations import COMMUNITIES, ZERO
from learners.timeline import STEPS

_WIDTHS = 128, 64
_SUMMARY = 21
_HIDDEN = 19
_REFINERS = 16
_GATES = SIGNALS + 1
_OUTPUTS = _GATES + STEPS
HEAD_PARTS = {
    "hidden_weight": (_SUMMARY, _HIDDEN),
    "hidden_bias": (_HIDDEN,),
    "output_weight": (_HIDDEN, _OUTPUTS),
    "output_bias": (_OUTPUTS,),
}
_PART_SIZES = [int(np.prod(shape)) for shape in HEAD_PARTS.values()]
OWN_SIZE = sum(_PART_SIZES)
TAIL = 0.05
"""The share of counts that should fall on each side of the interval."""


class Network(NamedTuple):
    first: Tensor
    first_bias: Tensor
    second: Tensor
    second_bias: Tensor
    last: Tensor
    last_bias: Tensor
    skip: Tensor
    refine: Tensor
    refine_bias: Tensor
    refined: Tensor
    head: Tensor
    community_heads: Tensor
    """Each community's start, as an offset from `head`."""

    @classmethod
    def random(cls, generator: torch.Generator) -> "Network":
        wide, narrow = _WIDTHS
        ends = _SUMMARY + 2 * STEPS + _REFINERS
        return cls(
            _glorot((FEATURES, wide), generator),
            torch.zeros(wide),
            _glorot((wide, narrow), generator),
            torch.zeros(narrow),
            0.5 * _glorot((narrow, ends), generator),
            torch.zeros(ends),
            torch.zeros(FEATURES, _SUMMARY),
            _glorot((SIGNALS, _REFINERS), generator),
            torch.zeros(STEPS, _REFINERS),
            0.2 * torch.randn(_REFINERS, generator=generator),
            0.5 * random_head(generator),
            torch.zeros(COMMUNITIES, OWN_SIZE),
        )

    @property
    def starts(self) -> Tensor:
        return self.head + self.community_heads


@dataclass(frozen=True)
class Encoded:
    """All that is left to do is the head. Every tensor starts with the same one or two axes."""

    summary: Tensor
    reach: Tensor
    """How far the interval extends below and above the forecast, in roots."""
    signals: Tensor
    shares: Tensor
    base: Tensor
    scatter: Tensor
    level: Tensor

    def __len__(self) -> int:
        return len(self.base)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def run_trunk(network: Network, inputs: Inputs) -> Encoded:
    features, scatter = torch.as_tensor(inputs.features), torch.as_tensor(inputs.scatter)
    hidden = functional.linear(features, network.first.T, network.first_bias).relu_()
    hidden = functional.linear(hidden, network.second.T, network.second_bias).relu_()
    ends = functional.linear(hidden, network.last.T, network.last_bias)
    summary, reach, context = ends.split([_SUMMARY, 2 * STEPS, _REFINERS], dim=-1)
    # Gates are the same at every step. This signal can tell a bold step from a slight one.
    signals = torch.as_tensor(inputs.signals)
    steps = signals.transpose(-1, -2) @ network.refine + network.refine_bias + context[..., None, :]
    refined = steps.relu_() @ network.refined
    reach = (0.5 * reach + 0.5).clamp(-4, 5).exp() * scatter[..., None]
    return Encoded(
        summary + features @ network.skip,
        reach.unflatten(-1, (2, STEPS)),
        torch.cat([signals, refined[..., None, :]], dim=-2),
        torch.as_tensor(inputs.shares),
        torch.as_tensor(inputs.base),
        scatter,
        torch.as_tensor(inputs.level),
    )


def run_head(starts: Tensor, encoded: Encoded, own: Tensor | None = None) -> Tensor:
    """Forecast roots. With `own`, `encoded` is by segment and origin."""
    shared = split_head(starts)
    offsets = None if own is None else split_head(own)

    def layer(values: Tensor, name: str) -> Tensor:
        weight, bias = shared[f"{name}_weight"], shared[f"{name}_bias"]
        weighted = (encoded.shares[..., None] * values[..., None, :]).flatten(-2)
        mixed: Tensor = weighted @ weight.flatten(0, 1) + encoded.shares @ bias
        if offsets is None:
            return mixed
        return mixed + values @ offsets[f"{name}_weight"] + offsets[f"{name}_bias"][:, None]

    outputs = layer(layer(encoded.summary, "hidden").relu(), "output")
    gates, direct = outputs.split([_GATES, STEPS], dim=-1)
    refined = encoded.signals[..., -1, :]
    correction: Tensor = (gates[..., None] * encoded.signals).sum(-2) + refined + direct
    roots: Tensor = encoded.base + encoded.scatter[..., None] * correction
    return roots


def misses(roots: Tensor, targets: Tensor) -> Tensor:
    """Targets less forecasts, or 0 where the target is missing or both mean no vehicles."""
    return (targets - roots) * ((targets > ZERO) | ((targets > 0) & (roots > ZERO)))


def split_head(heads: Tensor) -> dict[str, Tensor]:
    parts = heads.split(_PART_SIZES, dim=-1)
    return {
        name: part.unflatten(-1, shape)
        for (name, shape), part in zip(HEAD_PARTS.items(), parts, strict=True)
    }


def random_head(generator: torch.Generator) -> Tensor:
    parts = [
        _glorot(shape, generator).flatten() if len(shape) > 1 else torch.zeros(shape)
        for shape in HEAD_PARTS.values()
    ]
    return torch.cat(parts)


def _glorot(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return torch.nn.init.xavier_uniform_(torch.empty(shape), generator=generator)
