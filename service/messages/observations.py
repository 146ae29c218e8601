"""One decoded message, plain or FIWARE, as an observation on the time grid."""

import math
from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

from service.counts import INTERVAL_SECONDS, MAX_COUNT
from service.messages.rejects import Cause, bad_value
from service.messages.settings import MessageSettings
from service.messages.values import as_number, parse_segment_id, parse_timestamp, required

LATE_SECONDS = 5
"""A device's clock may stamp a boundary this much late."""

Message = Mapping[str, Any]


class Observation(NamedTuple):
    segment_id: str
    lane: str
    start: int
    seconds: int
    vehicles: float

    @property
    def is_whole(self) -> bool:
        return not self.lane and self.seconds == INTERVAL_SECONDS


class Observer:
    def __init__(self, settings: MessageSettings, zone: tzinfo | None) -> None:
        self._settings = settings
        self._zone = zone

    def observe(self, message: object) -> Observation:
        if not isinstance(message, dict):
            raise bad_value(Cause.MALFORMED, "the message", message, "is not an object")
        if str(message.get("type")).endswith("TrafficFlowObserved"):
            return self._fiware({name: _unwrapped(value) for name, value in message.items()})
        return self._plain(message)

    def start_of(self, stamp: object, seconds: int) -> int:
        """The start of the period that a plain message's timestamp marks."""
        field = self._settings.time_field
        moment = parse_timestamp(stamp, self._zone, field)
        return _on_grid(moment, seconds, self._settings.stamp, field, stamp)

    def _plain(self, message: Message) -> Observation:
        settings = self._settings
        segment = required(message, settings.segment_field, Cause.SEGMENT_ID)
        stamp = required(message, settings.time_field, Cause.TIMESTAMP)
        count = required(message, settings.count_field, Cause.COUNT)
        period = message.get(settings.period_field)
        seconds = (
            settings.period_seconds if period is None else _period(period, settings.period_field)
        )
        return Observation(
            parse_segment_id(segment, settings.segment_field),
            _label(message, settings.lane_field),
            self.start_of(stamp, seconds),
            seconds,
            self._vehicles(count, settings.count_field, seconds),
        )

    def _fiware(self, entity: Message) -> Observation:
        field = "refRoadSegment" if entity.get("refRoadSegment") else "id"
        segment = parse_segment_id(required(entity, field, Cause.SEGMENT_ID), field)
        # A count of one kind of vehicle must neither replace the road's total nor add to it.
        if kind := _label(entity, "vehicleType"):
            segment = parse_segment_id(f"{segment}/{kind}", field)
        lane = f"{_label(entity, 'laneDirection')} {_label(entity, 'laneId')}".strip()
        start, seconds = self._fiware_period(entity)
        count = required(entity, "intensity", Cause.COUNT)
        return Observation(
            segment, lane, start, seconds, self._vehicles(count, "intensity", seconds)
        )

    def _fiware_period(self, entity: Message) -> tuple[int, int]:
        """The data model's times are UTC, whether or not they say so."""
        field = "dateObservedFrom"
        opening, closing = entity.get(field), entity.get("dateObservedTo")
        stamp = "start"
        if not (opening and closing):
            if not opening or "/" in str(entity.get("dateObserved")):
                field, stamp = "dateObserved", self._settings.stamp
                opening = required(entity, field, Cause.TIMESTAMP)
            closing = None
            if isinstance(opening, str) and "/" in opening:
                opening, _, closing = opening.partition("/")
                stamp = "start"
        moment = parse_timestamp(opening, UTC, field)
        seconds = self._settings.period_seconds
        if closing is not None:
            length = parse_timestamp(closing, UTC, "the period's end") - moment
            # A period may end on its last second, as 08:00:00/08:04:59 does.
            seconds = _period(round(length / 5) * 5, "the period in seconds,")
        return _on_grid(moment, seconds, stamp, field, opening), seconds

    def _vehicles(self, value: object, field: str, seconds: int) -> float:
        if value is None or value == "":
            return math.nan
        number = as_number(value)
        if number is None:
            raise bad_value(Cause.COUNT, field, value, "is not a number")
        vehicles = number * seconds / 3600 if self._settings.per_hour else number
        if vehicles > MAX_COUNT:
            raise bad_value(Cause.COUNT, field, value, f"is over {MAX_COUNT:,} vehicles")
        return vehicles if vehicles >= 0 else math.nan


def _label(message: Message, field: str) -> str:
    value = message.get(field)
    return "" if value is None or value == "" else parse_segment_id(value, field, Cause.LANE)


def _period(value: object, field: str) -> int:
    seconds = as_number(value)
    if seconds is None or not seconds >= 1 or seconds % 1 or INTERVAL_SECONDS % seconds:
        raise bad_value(Cause.PERIOD, field, value, f"does not divide {INTERVAL_SECONDS} seconds")
    return int(seconds)


def _on_grid(moment: float, seconds: int, stamp: str, field: str, value: object) -> int:
    # An end stamp may also be the period's last minute or second: 08:14 or 08:14:59.
    early = 0 if stamp == "start" else 60 if seconds > 60 else 1
    boundary = int((moment + early) // seconds) * seconds
    if moment - boundary > LATE_SECONDS:
        raise bad_value(
            Cause.OFF_GRID,
            field,
            value,
            f"is not the {stamp} of a {seconds}-second period: "
            "see ROADCAST_PERIOD_SECONDS and ROADCAST_STAMP",
        )
    return boundary if stamp == "start" else boundary - seconds


def _unwrapped(attribute: object) -> object:
    """The value inside a normalised NGSI-v2 or NGSI-LD attribute."""
    while isinstance(attribute, dict):
        key = next((key for key in ("value", "@value", "object") if key in attribute), None)
        if key is None:
            break
        attribute = attribute[key]
    return attribute
