"""The record of decisions, the engine's and the operators'."""

import math
from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    RETRAIN = "retrain"
    FALLBACK = "fallback"
    REPAIR = "repair"
    CHANGE = "change"
    OPERATOR = "operator"
    KAFKA = "kafka"


@dataclass(frozen=True)
class Event:
    kind: Kind
    reason: str
    row: int | None = None
    """None for the whole fleet."""
    interval: int | None = None
    """Stream time, for the engine's own decisions."""
    actor: str | None = None
    figures: dict[str, float | str | None] = field(default_factory=dict)


def figure(value: float, digits: int = 4) -> float | None:
    """A number fit for JSON."""
    return round(float(value), digits) if math.isfinite(value) else None
