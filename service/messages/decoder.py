"""Batches of messages. Clean JSON is decoded in bulk, and everything else one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from learners.arrays import Floats, Ints
from service.counts import INTERVAL_SECONDS, MAX_COUNT, MAX_ID_LENGTH, CountBatch
from service.messages.observations import Observation, Observer
from service.messages.rejects import BadMessage, Reject
from service.messages.settings import MessageSettings
from service.messages.unpacking import UNREADABLE, Outcomes, Unpacker, read_messages, split_json
from service.parts import Parts, numbered


@dataclass(frozen=True)
class Decoded:
    batch: CountBatch
    sources: Ints
    """For each count, the index of its record, or of its place in a request."""
    parts: Parts
    part_sources: Ints
    rejects: list[Reject]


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
        return self._decode(
            quick,
            lambda others: self._unpacker.read_records(
                ((index, values[index]) for index in others), self._observer.observe
            ),
        )

    def decode_request(self, body: bytes) -> Decoded:
        """An HTTP body: an array of messages, one message, or a FIWARE notification."""
        items = split_json(body)
        return self._decode(
            items,
            lambda others: read_messages(
                ((index, items[index]) for index in others), self._observer.observe
            ),
        )

    def _decode(
        self, items: Sequence[Any], read_singly: Callable[[list[int]], Outcomes[Observation]]
    ) -> Decoded:
        ids, sources, intervals, counts = self._clean_counts(items)
        observed, rejects = read_singly(np.delete(np.arange(len(items)), sources).tolist())
        whole = [(index, seen) for index, seen in observed if seen.is_whole]
        partial = [(index, seen) for index, seen in observed if not seen.is_whole]

        rest, rest_sources = _columns(whole)
        segment_ids, segments = numbered(ids + [seen.segment_id for _, seen in whole])
        batch = CountBatch(
            segment_ids,
            segments,
            np.concatenate([intervals, rest.intervals]),
            np.concatenate([counts, rest.counts]),
        )
        sources = np.concatenate([sources, rest_sources])
        order = np.argsort(sources, kind="stable")
        return Decoded(batch[order], sources[order], *_columns(partial), rejects)

    def _clean_counts(self, items: Sequence[Any]) -> tuple[list[str], Ints, Ints, Floats]:
        """Ids, sources, intervals and counts of the items that are plainly valid whole counts."""
        if self._settings.period_seconds != INTERVAL_SECONDS:
            items = []
        messages: list[Any] = []
        clean = np.ones(len(items), bool)
        remaining, failures = iter(items), 0
        while len(messages) + failures < len(items):
            try:
                # `extend` keeps what it had when an item fails, and the iterator moves past it.
                messages.extend(map(self._decode_clean, remaining))
            except UNREADABLE:
                clean[len(messages) + failures] = False
                failures += 1

        ids = list(map(attrgetter("segment"), messages))
        stamps = list(map(attrgetter("stamp"), messages))
        known = {stamp: self._interval(stamp) for stamp in set(stamps)}
        intervals = np.fromiter(map(known.__getitem__, stamps), np.int64, len(stamps))
        counts = np.array(list(map(attrgetter("count"), messages)), float)
        if self._settings.per_hour:
            counts *= INTERVAL_SECONDS / 3600
        counts[counts < 0] = np.nan
        valid = (intervals >= 0) & ~(counts > MAX_COUNT)
        ids = list(map(str, ids))
        if "\0" in "".join(ids) or any(map(str.isspace, ids)):
            valid &= ["\0" not in name and not name.isspace() for name in ids]
        if not valid.all():
            ids = [name for name, keep in zip(ids, valid.tolist(), strict=True) if keep]
        return ids, np.flatnonzero(clean)[valid], intervals[valid], counts[valid].astype(np.float32)

    def _interval(self, stamp: object) -> int:
        try:
            return self._observer.start_of(stamp, INTERVAL_SECONDS) // INTERVAL_SECONDS
        except BadMessage:
            return -1


def _clean_message(settings: MessageSettings) -> type[msgspec.Struct]:
    segment = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
    number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
    return msgspec.defstruct(
        "CleanMessage",
        [
            ("segment", segment | number),
            ("stamp", str | float),
            ("count", float | None),
            ("lane", None, None),
            ("period", None, None),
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


def _columns(observed: Sequence[tuple[int, Observation]]) -> tuple[Parts, Ints]:
    segment_ids, segments = numbered([seen.segment_id for _, seen in observed])
    lane_ids, lanes = numbered([seen.lane for _, seen in observed])
    parts = Parts(
        segment_ids,
        lane_ids,
        segments,
        lanes,
        np.array([seen.start for _, seen in observed], np.int64),
        np.array([seen.seconds for _, seen in observed], np.int64),
        np.array([seen.vehicles for _, seen in observed], np.float32),
    )
    return parts, np.array([source for source, _ in observed], np.int64)
