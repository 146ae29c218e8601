"""One decoded message, plain or FIWARE, as an observation on the time grid."""

import math
from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

from service.counts import HOUR_SECONDS, INTERVAL_SECONDS, MAX_COUNT
from service.messages.rejects import BadMessage, Cause, bad_value
from service.messages.settings import MessageSettings
from service.messages.values import as_number, parse_segment_id, parse_timestamp, required

LATE_SECONDS = 5
"""A device's clock may stamp a boundary this much late."""
STRAY_SECONDS = 60
"""A stamp nearer than this to a quarter-hour shows a poor clock, rather than a shorter period."""

Message = Mapping[str, Any]


class Slot(NamedTuple):
    """What a count covers. The empty lane is the whole road."""

    lane: str
    start: int
    seconds: int


class Observation(NamedTuple):
    segment_id: str
    slot: Slot
    vehicles: float


class Stray(NamedTuple):
    """A message of unknown length, stamped well inside an interval."""

    segment_id: str
    minute: int


class _StrayStamp(BadMessage):
    def __init__(self, reason: str, minute: int) -> None:
        super().__init__(Cause.OFF_GRID, reason)
        self.minute = minute


class Observer:
    def __init__(self, settings: MessageSettings, zone: tzinfo | None) -> None:
        self._settings = settings
        self._zone = zone

    def observe(self, message: object, strays: list[Stray]) -> Observation:
        """Raises BadMessage. If the message is a stray, it is first added to `strays`."""
        if not isinstance(message, dict):
            raise bad_value(Cause.MALFORMED, "the message", message, "is not an object")
        if str(message.get("type")).endswith("TrafficFlowObserved"):
            message = {name: _unwrapped(value) for name, value in message.items()}
            segment_id = _fiware_segment(message)
            slot_of, count_field = self._fiware_slot, "intensity"
        else:
            field = self._settings.segment_field
            segment_id = parse_segment_id(required(message, field, Cause.SEGMENT_ID), field)
            slot_of, count_field = self._plain_slot, self._settings.count_field
        try:
            slot = slot_of(message)
        except _StrayStamp as fault:
            strays.append(Stray(segment_id, fault.minute))
            raise
        return Observation(segment_id, slot, self._vehicles(message, count_field, slot.seconds))

    def slot(self, lane: object, stamp: object, period: object) -> Slot:
        """From the values of a plain message's fields."""
        settings, field = self._settings, self._settings.time_field
        moment = parse_timestamp(stamp, self._zone, field)
        seconds = None if period is None else _period(period, settings.period_field)
        label = _label(lane, settings.lane_field)
        return Slot(label, *self._on_grid(moment, seconds, settings.stamp, field, stamp))

    def _plain_slot(self, message: Message, /) -> Slot:
        settings = self._settings
        stamp = required(message, settings.time_field, Cause.TIMESTAMP)
        lane, period = message.get(settings.lane_field), message.get(settings.period_field)
        return self.slot(lane, stamp, period)

    def _fiware_slot(self, entity: Message, /) -> Slot:
        """The data model's times are UTC, whether or not they say so."""
        lane = " ".join(_label(entity.get(name), name) for name in ("laneDirection", "laneId"))
        field, stamp = "dateObservedFrom", "start"
        opening, closing = entity.get(field), entity.get("dateObservedTo")
        observed = entity.get("dateObserved")
        if not (opening and closing):
            closing = None
            if isinstance(observed, str) and "/" in observed:
                field, (opening, _, closing) = "dateObserved", observed.partition("/")
            elif not opening:
                field, stamp = "dateObserved", self._settings.stamp
                opening = required(entity, field, Cause.TIMESTAMP)
        moment, seconds = parse_timestamp(opening, UTC, field), None
        if closing is not None:
            length = parse_timestamp(closing, UTC, "the period's end") - moment
            # A period may end on its last second, as 08:00:00/08:04:59 does.
            seconds = _period(round(length / 5) * 5, "the period in seconds,")
        return Slot(lane.strip(), *self._on_grid(moment, seconds, stamp, field, opening))

    def _on_grid(
        self, moment: float, stated: int | None, stamp: str, field: str, value: object
    ) -> tuple[int, int]:
        """The start and length of the period that a moment marks."""
        stated = stated or self._settings.period_seconds
        seconds = stated or INTERVAL_SECONDS
        # An end stamp may also be the period's last minute or second: 08:14 or 08:14:59.
        early = 0 if stamp == "start" else 60 if seconds > 60 else 1
        boundary = int((moment + early) // seconds) * seconds
        if moment - boundary <= LATE_SECONDS:
            return boundary if stamp == "start" else boundary - seconds, seconds
        fault = bad_value(
            Cause.OFF_GRID, field, value, f"is not the {stamp} of a {seconds}-second period"
        )
        reason = f"{fault}: see ROADCAST_PERIOD_SECONDS and ROADCAST_STAMP"
        if not stated and STRAY_SECONDS <= moment - boundary < seconds - STRAY_SECONDS:
            raise _StrayStamp(reason, round(moment / 60))
        raise BadMessage(fault.cause, reason)

    def _vehicles(self, message: Message, field: str, seconds: int) -> float:
        value = required(message, field, Cause.COUNT)
        if value is None or value == "":
            return math.nan
        number = as_number(value)
        if number is None:
            raise bad_value(Cause.COUNT, field, value, "is not a number")
        vehicles = number * (seconds / HOUR_SECONDS) if self._settings.per_hour else number
        if vehicles > MAX_COUNT:
            raise bad_value(Cause.COUNT, field, value, f"is over {MAX_COUNT:,} vehicles")
        return vehicles if vehicles >= 0 else math.nan


def _fiware_segment(entity: Message) -> str:
    field = "refRoadSegment" if entity.get("refRoadSegment") else "id"
    segment_id = parse_segment_id(required(entity, field, Cause.SEGMENT_ID), field)
    # A count of one kind of vehicle must neither replace the road's total nor add to it.
    kind = _label(entity.get("vehicleType"), "vehicleType")
    return parse_segment_id(f"{segment_id}/{kind}", field) if kind else segment_id


def _label(value: object, field: str) -> str:
    return "" if value is None or value == "" else parse_segment_id(value, field, Cause.LANE)


def _period(value: object, field: str) -> int:
    seconds = as_number(value)
    if seconds is None or not seconds >= 1 or seconds % 1 or INTERVAL_SECONDS % seconds:
        raise bad_value(Cause.PERIOD, field, value, f"does not divide {INTERVAL_SECONDS} seconds")
    return int(seconds)


def _unwrapped(attribute: object) -> object:
    """The value inside a normalised NGSI-v2 or NGSI-LD attribute."""
    while isinstance(attribute, dict):
        key = next((key for key in ("value", "@value", "object") if key in attribute), None)
        if key is None:
            break
        attribute = attribute[key]
    return attribute
