"""CSV and its relatives."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

import chardet
import polars as pl

from service.files.dates import is_date
from service.files.opening import Source
from service.files.sheets import HEAD_ROWS, Chunk, Sheet

BLOCK_CHARACTERS = 8 << 20
MAX_LINE_CHARACTERS = 4 << 20
_SAMPLE_BYTES = 8 << 20
_LINES_PER_CELL = 50
# A few accents cannot tell one code page from another, so any but the commonest must be named.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


class TextFile:
    def __init__(self, source: Source, encoding: str | None) -> None:
        self._source = source
        self.encoding = encoding or self._detect()

    def _detect(self) -> str:
        with self._source.open() as stream:
            sample = stream.read(_SAMPLE_BYTES)
        found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise ValueError("it is not CSV, Excel, Parquet or JSON Lines")
        return found["encoding"].lower().replace("ascii", "utf-8")

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self._source.open() as stream:
                yield io.TextIOWrapper(stream, encoding, newline="")
        except UnicodeError:
            raise ValueError(f"its text is not all {self.encoding}: give --encoding") from None
        except LookupError:
            raise ValueError(f"there is no text encoding called {self.encoding!r}") from None


def lines_of(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"it has a line of over {MAX_LINE_CHARACTERS:,} characters")
        yield line


class DelimitedSheet(Sheet):
    stores_numbers = False

    def __init__(self, file: TextFile) -> None:
        self._file = file
        with file.open() as text:
            lines = list(islice(lines_of(text), HEAD_ROWS))
        self._separator = _separator(lines)
        self.form = f"{file.encoding} text with {_SEPARATORS[self._separator]}"
        self.head = []
        self._lines_before = [0]
        for row, line in _rows(lines, self._separator):
            self.head.append([cell.strip() for cell in row])
            self._lines_before.append(line)
        self._line_end = "\r" if lines and lines[0].endswith("\r") else "\n"
        self._padded = self._separator == " " or f'{self._separator} "' in "".join(lines)

    def chunks(self, columns: Sequence[int], skip: int, width: int) -> Iterator[Chunk]:
        line = self._lines_before[skip] + 1
        with self._file.open() as text:
            for _ in range(line - 1):
                text.readline()
            for block in _blocks(text, self._line_end):
                # One column more than the header has shows up a row with a stray separator.
                frame = self._parse(block, sorted({*columns, width}), line)[1:]
                faults = {}
                if (extra := frame[str(width)]).null_count() < len(frame):
                    faults["more cells than the header"] = extra.str.contains(r"[^\s\x1a]")
                yield Chunk({column: frame[str(column)] for column in columns}, line, faults)
                line += len(frame)

    def _parse(self, block: str, columns: list[int], line: int) -> pl.DataFrame:
        if not self._padded:
            try:
                return (
                    pl.scan_csv(
                        block.encode(),
                        has_header=False,
                        separator=self._separator,
                        eol_char=self._line_end,
                        schema={str(column): pl.String for column in range(columns[-1] + 1)},
                        truncate_ragged_lines=True,
                        missing_columns="insert",
                        extra_columns="ignore",
                        raise_if_empty=False,
                    )
                    .select(map(str, columns))
                    .collect()
                )
            except pl.exceptions.ComputeError:
                pass  # Polars takes no quote inside a bare cell, as in: 12" loop.
        lines = io.StringIO(block, newline="")
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        try:
            rows = [[row[at] if at < len(row) else None for at in columns] for row in reader]
        except csv.Error as fault:
            where = line + reader.line_num - 2
            raise ValueError(f"its quotes do not pair up by line {where}: {fault}") from None
        return pl.DataFrame(rows, {str(column): pl.String for column in columns}, orient="row")


def _blocks(text: TextIO, line_end: str) -> Iterator[str]:
    """Whole rows, although a quoted cell may hold line breaks.

    Each block opens with a blank line, or polars could take its first cell for a file signature.
    """
    while block := text.read(BLOCK_CHARACTERS):
        pieces = [line_end, block]
        quotes = block.count('"') if '"' in block else 0
        for line in islice(lines_of(text), _LINES_PER_CELL):
            pieces.append(line)
            quotes += line.count('"')
            if quotes % 2 == 0:
                break
        yield "".join(pieces)


def _rows(lines: Sequence[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row, with the number of lines read so far."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield row, reader.line_num
    except csv.Error:
        return  # The wrong separator can make one enormous cell.


def _separator(lines: Sequence[str]) -> str:
    """Of those that give most rows one width: the one that sets a date apart, else the widest."""
    fits: dict[str, tuple[int, bool, int]] = {}
    for separator in _SEPARATORS:
        rows = [row for row, _ in _rows(lines, separator) if row]
        widths = Counter(map(len, rows))
        if separator == " " and (fits or len(widths) > 1):
            break
        del widths[1]
        if widths:
            agreeing, width = max((times, width) for width, times in widths.items())
            typical = [row for row in rows if len(row) == width][agreeing // 2]
            fits[separator] = agreeing, any(map(is_date, typical[:40])), width
    most = max((fit[0] for fit in fits.values()), default=0)
    likely = {separator: fit[1:] for separator, fit in fits.items() if fit[0] >= 0.7 * most}
    return max(likely, key=likely.__getitem__, default=",")
