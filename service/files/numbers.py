"""Counts as people and spreadsheets spell them, one cell at a time."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

_MISSING = {"", "-", "--", "---", "–", "—", ".", "?", "*", "x", r"\n"}
_MISSING |= {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "missing"}
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DECIMAL = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d{1,3})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}

DecimalMark = Callable[[], str | None]
"""Says which decimal mark the file uses. It is asked only if that matters, since it may scan."""


def parse_number(text: str, decimal_mark: DecimalMark) -> float | None:
    """NaN for a cell that says "missing", and None for one that is not a number."""
    text = tidy(text)
    if text in _MISSING:
        return math.nan
    marks: Iterable[str] = ".,"
    if _EITHER.fullmatch(text):
        marks = decimal_mark() or ""
        if not marks:
            raise ValueError(f"{text} may be a fraction or thousands: give --decimal . or ,")
    for mark in marks:
        if _DECIMAL[mark].fullmatch(text):
            return float(re.sub(rf"[^\d{mark}e+-]", "", text).replace(mark, "."))
    return None


def settle_decimal_mark(batches: Iterable[Iterable[str]]) -> str | None:
    """The mark that explains numbers such as 1.234, from the others around them."""
    doubtful: set[str] = set()
    bare_small = bare_large = fractions = padded = False
    for texts in batches:
        for text in map(tidy, texts):
            if text.isdecimal():
                bare_small |= len(text) <= 3
                bare_large |= len(text) > 3
            elif either := _EITHER.fullmatch(text):
                doubtful.add(either[1])
                fractions |= not text.endswith("000")
                padded |= text.endswith("0")
            elif not text.startswith("-"):
                fitting = [mark for mark, pattern in _DECIMAL.items() if pattern.fullmatch(text)]
                if len(fitting) == 1:
                    return fitting[0]
    if len(doubtful) != 1:
        return None
    mark = doubtful.pop()
    if bare_small and (padded or not bare_large):  # 987 beside 1.234
        return "," if mark == "." else "."
    return None if fractions or bare_small else mark  # nothing but 87.000 and the like


def tidy(text: str) -> str:
    """A cell without the differences of case, spacing and script that change no value."""
    text = unicodedata.normalize("NFKC", text[:80]).lower().replace("−", "-")
    return " ".join(text.split()).removeprefix("'")
