"""Single values of a message. Each parser returns the value or raises BadMessage."""

import math
import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from functools import lru_cache
from uuid import UUID

from service.counts import id_fault
from service.messages.rejects import BadMessage, Cause, bad_value
from service.stamps import EARLIEST, LATEST, epoch_seconds

_LONGEST_SPELLING = 64
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DATE_AND_TIME = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d", re.ASCII)


def required(message: Mapping[str, object], field: str, cause: Cause) -> object:
    if field not in message:
        raise BadMessage(cause, f"the message has no {field} field")
    return message[field]


def parse_segment_id(
    value: object, field: str = "segment_id", cause: Cause = Cause.SEGMENT_ID
) -> str:
    """Text as it stands, or an integer's digits."""
    text = str(value) if type(value) in (int, UUID) else value
    if not isinstance(text, str):
        raise bad_value(cause, field, value, "is neither text nor an integer")
    if fault := id_fault(text):
        raise bad_value(cause, field, value, fault)
    return text


def as_number(value: object) -> float | None:
    """A number, whether sent as one or as text. None for anything else."""
    if isinstance(value, str):
        is_number = len(value) < _LONGEST_SPELLING and _NUMBER.fullmatch(value.strip())
        return float(value) if is_number else None
    if type(value) is int:
        return float(value) if value.bit_length() < 1000 else math.inf
    return float(value) if isinstance(value, float | Decimal) else None


def parse_timestamp(value: object, zone: tzinfo | None, field: str = "timestamp") -> float:
    """Seconds since 1970, from ISO 8601, a datetime, or epoch seconds or milliseconds."""
    try:
        is_brief = isinstance(value, str) and len(value) < _LONGEST_SPELLING
        seconds = (_remembered_seconds if is_brief else _seconds)(value, zone)
    except ValueError as fault:
        raise bad_value(Cause.TIMESTAMP, field, value, str(fault)) from None
    if seconds is None or not EARLIEST <= seconds < LATEST:
        raise bad_value(Cause.TIMESTAMP, field, value, "is not between 1980 and 2100")
    return seconds


def _seconds(value: object, zone: tzinfo | None) -> float | None:
    if (number := as_number(value)) is not None:
        return epoch_seconds(number)
    moment = value if isinstance(value, datetime) else _from_iso(value)
    if moment.tzinfo:
        return moment.timestamp()
    if zone is None:
        raise ValueError("has no UTC offset, and no time zone is set (ROADCAST_TIMEZONE)")
    early, late = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if early != late:
        happens = "happens twice" if early < late else "does not exist"
        raise ValueError(f"{happens} in {zone}, as the clocks change: send its UTC offset")
    return early


_remembered_seconds = lru_cache(maxsize=1024)(_seconds)
"""A feed's messages share a few timestamps."""


def _from_iso(value: object) -> datetime:
    if isinstance(value, str) and _DATE_AND_TIME.match(text := value.strip().upper()):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    raise ValueError("is neither an ISO 8601 date and time nor epoch seconds or milliseconds")
