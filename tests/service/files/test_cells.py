"""Dates and numbers, as they are spelled."""

import math
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.files import cells
from service.files.dates import Moment, parse_clock, parse_moment
from service.files.numbers import parse_number, settle_decimal_mark
from service.stamps import EARLIEST, LATEST

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
MINUTES = st.integers(EARLIEST // 60 + 1440, 3_400_000_000 // 60).map(lambda minute: minute * 60)
LOCAL = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M",
    "%Y/%m/%d %H:%M:%S.%f",
    "%d/%m/%Y %H:%M",
    "%d.%m.%y %H.%M Uhr",
    "%d-%b-%Y %H:%M:%S",
    "%A, %B %d, %Y at %I:%M %p",
    "%d %B %Y %I:%M:%S%p",
    "%d%b%Y %H:%M",
    "%Y%m%d%H%M",
    "%Y%m%d%H%M%S",
    "%Y%m%dT%H%M%S",
    "%Y年%m月%d日 %H:%M",
]


@seeded
@given(MINUTES, st.sampled_from(LOCAL))
def test_local_spellings_round_trip(seconds, spelling):
    text = datetime.fromtimestamp(seconds, UTC).strftime(spelling)
    assert parse_moment(text, lambda: True) == Moment(seconds, True)


@seeded
@given(MINUTES, st.sampled_from([-210, -480, 0, 60, 345, 840]))
def test_absolute_spellings_round_trip(seconds, offset):
    moment = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=offset)))
    texts = [moment.isoformat(), f"{moment:%m/%d/%Y %H:%M %z}", f"{seconds}.0", f"{seconds}000.0"]
    for text in [*texts, f"{moment.astimezone(UTC):%a, %d %b %Y %H:%M:%S} GMT"]:
        assert parse_moment(text, lambda: False) == Moment(seconds, False)


@seeded
@given(st.text() | st.text("0123456789-/.:, TZ+apm²٣", max_size=26))
def test_any_text_is_parsed_or_declined(text):
    moment, clock = parse_moment(text, lambda: True), parse_clock(text)
    assert moment is None or EARLIEST <= moment.seconds < LATEST
    assert clock is None or abs(clock.seconds) < 2 * 86_400
    assert isinstance(parse_number(text, lambda: "."), float | None)


def test_the_end_of_a_day_and_spreadsheet_serials():
    midnight = Moment(1_710_374_400, True)
    for text in ("2024-03-13 24:00:00", "2024-03-14 12:00 AM", "45365", "45364,9999999"):
        assert parse_moment(text, lambda: None) == midnight


@pytest.mark.parametrize(
    "text",
    ["2024-02-30 08:00", "2024-03-13 25:00", "2024-03-13 08:00 EST", "2024-03-13 08:00-08:15", "7"],
)
def test_what_is_not_certainly_a_moment_is_declined(text):
    assert parse_moment(text, lambda: True) is None


@pytest.mark.parametrize(
    "text", ["8:15", "0815", "815", "8.15 am", "08:15 - 08:30", "0.34375", "1899-12-31 08:15:00"]
)
def test_times_of_day(text):
    assert parse_clock(text) == Moment(29_700, True)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["987", "1.234"], 1234),
        (["987", "1,234"], 1234),
        (["12.5", "1.234"], 1.234),
        (["12,5", "1.234"], 1234),
        (["0,125", "1,234"], 1.234),
        (["87.000", "212.000"], 212),
        (["1 234,5"], 1234.5),
        (["1'234"], 1234),
        (["1.2E+3"], 1200),
        (["２１２"], 212),  # noqa: RUF001
        (["12 cars"], None),
    ],
)
def test_a_number_is_read_in_the_light_of_its_column(column, expected):
    assert parse_number(column[-1], lambda: settle_decimal_mark([column])) == expected


@pytest.mark.parametrize("column", [["2.345", "1.234"], ["987", "1500", "1.234"]])
def test_a_number_that_could_be_either_is_refused(column):
    with pytest.raises(ValueError, match="--decimal"):
        parse_number(column[-1], lambda: settle_decimal_mark([column]))


def test_words_for_missing():
    assert all(math.isnan(parse_number(text, lambda: ".")) for text in ("", "N/A", "--", "NULL"))


def test_a_lookup_parses_each_spelling_once_until_it_must_forget(monkeypatch):
    monkeypatch.setattr(cells, "_MAX_REMEMBERED", 3)
    seen = []
    lookup = cells.Lookup(lambda text: seen.append(text) or len(text), int)
    assert lookup(pl.Series(["a", None, "bb", "a"])).tolist() == [1, 0, 2, 1]
    assert lookup(pl.Series(["bb", "ccc"])).tolist() == [2, 3]
    assert seen == ["", "a", "bb", "ccc"]
    assert lookup(pl.Series(["ccc", "a"])).tolist() == [3, 1]
    assert seen[4:] == ["", "ccc", "a"]
