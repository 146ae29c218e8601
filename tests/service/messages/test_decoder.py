import json
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.messages import BadMessage, CountDecoder, MessageSettings, parse_timestamp

BERLIN = ZoneInfo("Europe/Berlin")
START = 1_800_000_000  # 2027-01-15T08:00:00Z
GOOD = {"segment_id": "a", "timestamp": "2027-01-15T09:00:00+01:00", "count": 7}
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def decode(*messages, zone=BERLIN, **given):
    records = [
        each if isinstance(each, bytes | None) else json.dumps(each).encode() for each in messages
    ]
    return CountDecoder(MessageSettings(**given), zone).decode_records(records)


def counts_of(decoded):
    batch = decoded.batch
    return [
        (batch.segment_ids[segment], interval * 900 - START, None if np.isnan(count) else count)
        for segment, interval, count in zip(
            batch.segments, batch.intervals, batch.counts, strict=True
        )
    ]


def parts_of(decoded):
    parts = decoded.parts
    columns = parts.segments, parts.lanes, parts.starts - START, parts.seconds, parts.counts
    return [
        (parts.segment_ids[segment], parts.lane_ids[lane], *rest)
        for segment, lane, *rest in zip(*columns, strict=True)
    ]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ("a", 0, 7)),
        ({"segment_id": 970}, ("970", 0, 7)),
        ({"segment_id": " 道/1 "}, (" 道/1 ", 0, 7)),
        *(
            ({"timestamp": stamp}, ("a", 0, 7))
            for stamp in (START, START * 1000, str(START), "2027-01-15 09:00", START + 2.5)
        ),
        ({"count": " 7.5"}, ("a", 0, 7.5)),
        *(({"count": missing}, ("a", 0, None)) for missing in (None, -1, "-1", "")),
        ({"lane": None, "speed": 50, "period_seconds": "900"}, ("a", 0, 7)),
    ],
)
def test_forms_of_a_count(change, expected):
    assert counts_of(decode(GOOD | change)) == [expected]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        *(
            ("segment_id", bad, "segment_id")
            for bad in ("", " ", "a\0", "x" * 201, 1.5, True, None)
        ),
        *(("count", bad, "count") for bad in ("NaN", "1e999", "1,234", 60_001, 10**400, True, [])),
        *(
            ("timestamp", bad, "timestamp")
            for bad in ("2027-01-15", "15/01/2027 08:00", 0, 20270115, None, "0001-01-01T00:00")
        ),
        ("timestamp", "2026-10-25T02:30:00", "timestamp"),
        ("timestamp", "2026-03-29T02:30:00", "timestamp"),
        ("timestamp", "2027-01-15T08:05:00Z", "off_grid"),
        ("timestamp", "2027-01-15T08:14:59Z", "off_grid"),
        *(("period_seconds", bad, "period") for bad in (3600, 600, 0, -300, 7.5, "1e999")),
        ("lane", {}, "lane"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_value_is_rejected_by_name(field, value, cause):
    decoded = decode(GOOD, GOOD | {field: value}, GOOD)
    ((index, found, reason),) = decoded.rejects
    assert (index, found, decoded.sources.tolist()) == (1, cause, [0, 2])
    assert reason.startswith(field) or "out of range" in reason
    assert len(reason) < 200


def test_local_time_needs_a_zone():
    (reject,) = decode(GOOD | {"timestamp": "2027-01-15T09:00"}, zone=None).rejects
    assert "ROADCAST_TIMEZONE" in reject.reason


def test_broken_records_spoil_only_themselves():
    good = json.dumps(GOOD).encode()
    broken = [b"\xff", None, b"[]", b"7", b"{}", good * 2, good[:-1], b'{"a":' + b"[" * 9000]
    broken += [good.replace(b"7}", b"NaN}"), good.replace(b"7}", b"1e999}"), good + b" " * 10_000]
    decoded = decode(*broken, GOOD, max_record_bytes=10_000)
    assert [reject.index for reject in decoded.rejects] == list(range(len(broken)))
    assert decoded.rejects[-1].cause == "too_large"
    assert counts_of(decoded) == [("a", 0, 7)]


def test_counts_keep_their_order_so_that_the_last_wins():
    decoded = decode(
        GOOD | {"count": "1"}, GOOD, [GOOD | {"count": 2}, 5, GOOD | {"count": 3}], GOOD
    )
    assert decoded.batch.counts.tolist() == [1, 7, 2, 3, 7]
    assert decoded.sources.tolist() == [0, 1, 2, 2, 3]
    assert decoded.rejects[0].reason.startswith("item 1:")


def test_a_record_of_many_bad_items_gives_few_rejects():
    assert decode([0] * 500).rejects[10:] == [(0, "malformed", "and 490 more items, from 10 on")]


def test_requests():
    decoder = CountDecoder(MessageSettings(), None)
    decoded = decoder.decode_request(json.dumps([GOOD, [GOOD], GOOD | {"lane": 2}]).encode())
    assert (decoded.sources.tolist(), decoded.part_sources.tolist()) == ([0], [2])
    assert [reject.index for reject in decoded.rejects] == [1]
    assert len(decoder.decode_request(b"\xef\xbb\xbf" + json.dumps(GOOD).encode()).batch) == 1
    for body in (b"", b"null", b"[{}", b"\xff"):
        with pytest.raises(ValueError, match="JSON"):
            decoder.decode_request(body)


def test_a_feed_with_its_own_names_stamps_and_units():
    names = {"segment_field": "det", "time_field": "t", "count_field": "q"}
    messages = [{"det": "a", "t": START + late, "q": 400} for late in (900, 899, 840)]
    decoded = decode(*messages, stamp="end", per_hour=True, **names)
    assert counts_of(decoded) == [("a", 0, 100)] * 3
    decoded = decode(messages[0], stamp="end", per_hour=True, period_seconds=180, **names)
    assert parts_of(decoded) == [("a", "", 720, 180, 20)]


@pytest.mark.parametrize("bad", [{"period_seconds": 600}, {"lane_field": "count"}])
def test_settings_that_cannot_work_are_refused(bad):
    with pytest.raises(ValueError, match="must divide|name of its own"):  # noqa: RUF043
        MessageSettings(**bad)


ENTITY = {"id": "urn:flow:1", "type": "TrafficFlowObserved"}
PERIOD = "2027-01-15T08:05:00/2027-01-15T08:10:00"


@pytest.mark.parametrize(
    "attributes",
    [
        {"dateObserved": PERIOD, "laneId": 2, "intensity": 9, "refRoadSegment": "road"},
        {
            "dateObserved": {"type": "DateTime", "value": "2027-01-15T08:10:00Z"},
            "dateObservedFrom": {"type": "DateTime", "value": "2027-01-15T08:05:00Z"},
            "dateObservedTo": {"type": "DateTime", "value": "2027-01-15T08:09:59Z"},
            "laneId": {"type": "Number", "value": 2},
            "intensity": {"type": "Number", "value": 9},
            "refRoadSegment": {"type": "Relationship", "value": "road"},
        },
        {
            "dateObserved": {"type": "Property", "value": {"@type": "DateTime", "@value": PERIOD}},
            "laneId": {"type": "Property", "value": 2},
            "intensity": {"type": "Property", "value": 9},
            "refRoadSegment": {"type": "Relationship", "object": "road"},
        },
    ],
)
def test_fiware_in_each_form_is_in_utc(attributes):
    entity = ENTITY | attributes
    decoded = decode(entity, {"subscriptionId": "s", "data": [entity]})
    assert parts_of(decoded) == [("road", "2", 300, 300, 9)] * 2


def test_fiware_instants_kinds_of_vehicle_and_long_periods():
    entity = ENTITY | {"dateObserved": "2027-01-15T08:00:00", "intensity": 9}
    hour = {"dateObserved": "2027-01-15T08:00:00Z/2027-01-15T09:00:00Z"}
    decoded = decode(entity, entity | {"vehicleType": "lorry"}, entity | hour)
    assert counts_of(decoded) == [("urn:flow:1", 0, 9), ("urn:flow:1/lorry", 0, 9)]
    assert [reject.cause for reject in decoded.rejects] == ["period"]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS | st.sampled_from([*GOOD.values(), START, 300, PERIOD, "TrafficFlowObserved"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("value"), inner),
    max_leaves=3,
)
FIELDS = [*GOOD, "lane", "period_seconds", "dateObserved", "dateObservedFrom", "dateObservedTo"]
MESSAGES = st.builds(
    dict.__or__,
    st.sampled_from([GOOD, GOOD | {"lane": 1}, ENTITY | {"dateObserved": PERIOD, "intensity": 1}]),
    st.dictionaries(st.sampled_from([*FIELDS, "id", "intensity", "laneId"]), VALUES, max_size=2),
)


@seeded
@given(st.lists(MESSAGES, max_size=6), st.booleans())
def test_each_message_has_one_outcome_and_the_same_in_bulk_as_singly(messages, per_hour):
    bulk = decode(*messages, per_hour=per_hour)
    singly = decode(*([message] for message in messages), per_hour=per_hour)
    assert (counts_of(bulk), bulk.sources.tolist()) == (counts_of(singly), singly.sources.tolist())
    np.testing.assert_equal(parts_of(bulk), parts_of(singly))
    outcomes = [*bulk.sources, *bulk.part_sources, *(reject.index for reject in bulk.rejects)]
    assert sorted(outcomes) == list(range(len(messages)))


@seeded
@given(st.lists(st.binary(max_size=30), max_size=5))
def test_any_bytes_are_rejected(records):
    assert {reject.index for reject in decode(*records).rejects} == set(range(len(records)))


@seeded
@given(st.integers(400_000_000, 4_000_000_000), st.integers(-12 * 60, 14 * 60))
def test_timestamps_round_trip(seconds, offset):
    moment = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=offset)))
    for form in (moment, moment.isoformat(), seconds, seconds * 1000, f"{seconds}000"):
        assert parse_timestamp(form, None) == seconds


@seeded
@given(SCALARS | st.datetimes().map(datetime.isoformat))
def test_any_value_is_a_likely_time_or_refused(value):
    try:
        assert 3e8 < parse_timestamp(value, BERLIN) < 4.2e9
    except BadMessage as refusal:
        assert refusal.cause == "timestamp"  # noqa: PT017
