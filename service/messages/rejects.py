"""Why a message was not taken."""

import reprlib
from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    """Few and fixed, since they label a metric."""

    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    SCHEMA = "schema"
    SEGMENT_ID = "segment_id"
    LANE = "lane"
    TIMESTAMP = "timestamp"
    OFF_GRID = "off_grid"
    PERIOD = "period"
    COUNT = "count"


class Reject(NamedTuple):
    index: int  # type: ignore[assignment]
    cause: str
    reason: str


class BadMessage(ValueError):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60
_brief.maxlevel = 2


def bad_value(cause: Cause, field: str, value: object, fault: str) -> BadMessage:
    return BadMessage(cause, f"{field} {_brief.repr(value)} {fault}")
