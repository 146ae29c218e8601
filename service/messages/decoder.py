"""Batches of messages. Clean JSON is decoded in bulk, and everything else one at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import attrgetter
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from learners.arrays import Floats, Ints
from service.counts import HOUR_SECONDS, INTERVAL_SECONDS, MAX_COUNT, MAX_ID_LENGTH, CountBatch
from service.messages.observations import Observation, Observer, Slot, Stray
from service.messages.rejects import BadMessage, Reject
from service.messages.settings import MessageSettings
from service.messages.unpacking import UNREADABLE, Outcomes, Unpacker, read_messages, split_json
from service.parts import Parts, numbered

_NO_SLOT = Slot("", 0, 0)


@dataclass(frozen=True)
class Decoded:
    batch: CountBatch
    sources: Ints
    """For each count, the index of its record, or of its place in a request."""
    parts: Parts
    part_sources: Ints
    rejects: list[Reject]
    strays: Parts
    """Where rejects suggest that a segment counts less than an interval without saying so."""


class _Columns(NamedTuple):
    """Observations, of which many share a slot."""

    sources: Ints
    ids: list[str]
    slots: list[Slot]
    slot_numbers: Ints
    counts: Floats


class CountDecoder:
    def __init__(self, settings: MessageSettings, zone: ZoneInfo | None) -> None:
        self._settings = settings
        self._observer = Observer(settings, zone)
        self._unpacker = Unpacker(settings)
        self._decode_clean = msgspec.json.Decoder(_clean_message(settings)).decode

    def decode_records(self, records: Sequence[bytes | None]) -> Decoded:
        """Kafka values. Raises RegistryUnavailable if one needs a schema that is out of reach."""
        values = [record or b"" for record in records]
        limit = self._settings.max_record_bytes
        oversized = max(map(len, values), default=0) > limit
        quick = [b"" if len(value) > limit else value for value in values] if oversized else values
        return self._decode(values, self._read_clean(quick), self._unpacker.read_records)

    def decode_request(self, body: bytes) -> Decoded:
        """An HTTP body: an array of messages, one message, or a FIWARE notification."""
        items = split_json(body)
        return self._decode(items, self._read_clean(items), read_messages)

    def _decode(
        self,
        items: Sequence[Any],
        clean: _Columns,
        read_singly: Callable[..., Outcomes[Observation]],
    ) -> Decoded:
        strays: list[Stray] = []
        others = np.delete(np.arange(len(items)), clean.sources).tolist()
        observed, rejects = read_singly(
            ((index, items[index]) for index in others),
            lambda message: self._observer.observe(message, strays),
        )
        parts, sources = _in_order(clean, observed)
        is_laned = np.array([lane != "" for lane in parts.lane_ids], bool)[parts.lanes]
        is_whole = ~is_laned & (parts.seconds == INTERVAL_SECONDS)
        batch = CountBatch(parts.segment_ids, parts.segments, parts.intervals, parts.counts)
        return Decoded(
            batch[is_whole],
            sources[is_whole],
            parts[~is_whole],
            sources[~is_whole],
            rejects,
            _as_parts(strays),
        )

    def _read_clean(self, items: Sequence[Any]) -> _Columns:
        """The items that are plainly valid. The others are left to be read, or refused, singly."""
        messages: list[Any] = []
        decoded = np.ones(len(items), bool)
        remaining, failures = iter(items), 0
        while len(messages) + failures < len(items):
            try:
                # `extend` keeps what it had when an item fails, and the iterator moves past it.
                messages.extend(map(self._decode_clean, remaining))
            except UNREADABLE:
                decoded[len(messages) + failures] = False
                failures += 1

        spellings: defaultdict[Any, int] = defaultdict(count().__next__)
        spelled = map(attrgetter("lane", "stamp", "period"), messages)
        numbers = np.fromiter(map(spellings.__getitem__, spelled), np.int64, len(messages))
        slots = [self._slot(*spelling) for spelling in spellings]
        seconds = np.array([slot.seconds for slot in slots], np.int64)[numbers]
        counts = np.array(list(map(attrgetter("count"), messages)), float)
        if self._settings.per_hour:
            counts *= seconds / HOUR_SECONDS
        counts[counts < 0] = np.nan
        valid = (seconds != _NO_SLOT.seconds) & ~(counts > MAX_COUNT)
        ids = list(map(str, map(attrgetter("segment"), messages)))
        if "\0" in "".join(ids) or any(map(str.isspace, ids)):
            valid &= ["\0" not in name and not name.isspace() for name in ids]
        if not valid.all():
            ids = list(compress(ids, valid.tolist()))
        return _Columns(np.flatnonzero(decoded)[valid], ids, slots, numbers[valid], counts[valid])

    def _slot(self, lane: object, stamp: object, period: object) -> Slot:
        try:
            return self._observer.slot(lane, stamp, period)
        except BadMessage:
            return _NO_SLOT


def _clean_message(settings: MessageSettings) -> type[msgspec.Struct]:
    segment = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
    number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
    return msgspec.defstruct(
        "CleanMessage",
        [
            ("segment", segment | number),
            ("stamp", str | float),
            ("count", float | None),
            ("lane", str | int | None, None),
            ("period", float | None, None),
        ],
        rename={
            "segment": settings.segment_field,
            "stamp": settings.time_field,
            "count": settings.count_field,
            "lane": settings.lane_field,
            "period": settings.period_field,
        },
        gc=False,
    )


def _in_order(clean: _Columns, observed: Sequence[tuple[int, Observation]]) -> tuple[Parts, Ints]:
    """What was read in bulk and singly, with its sources, in the order that it was sent."""
    slots = clean.slots + [seen.slot for _, seen in observed]
    slot_numbers = np.concatenate([clean.slot_numbers, np.arange(len(clean.slots), len(slots))])
    segment_ids, segments = numbered(clean.ids + [seen.segment_id for _, seen in observed])
    lane_ids, lanes = numbered([slot.lane for slot in slots])
    parts = Parts(
        segment_ids,
        lane_ids,
        segments,
        lanes[slot_numbers],
        np.array([slot.start for slot in slots], np.int64)[slot_numbers],
        np.array([slot.seconds for slot in slots], np.int64)[slot_numbers],
        np.append(clean.counts, [seen.vehicles for _, seen in observed]).astype(np.float32),
    )
    sources = np.append(clean.sources, [source for source, _ in observed]).astype(np.int64)
    order = np.argsort(sources, kind="stable")
    return parts[order], sources[order]


def _as_parts(strays: Sequence[Stray]) -> Parts:
    """Each as a minute with no count."""
    segment_ids, segments = numbered([stray.segment_id for stray in strays])
    starts = 60 * np.array([stray.minute for stray in strays], np.int64)
    lanes, missing = np.zeros_like(starts), np.full(len(strays), np.nan, np.float32)
    return Parts(segment_ids, [""], segments, lanes, starts, np.full_like(starts, 60), missing)
