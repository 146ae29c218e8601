"""Telling a file's format from its first bytes, and the formats other than CSV."""

import fnmatch
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
import polars as pl

from service.files.delimited import DelimitedSheet, TextFile, lines_of
from service.files.opening import Source, unpacked_limit
from service.files.options import ReadOptions
from service.files.sheets import CHUNK_CELLS, HEAD_ROWS, Chunk, Sheet, text_rows

MAX_WHOLE_BYTES = 1 << 30
"""Workbooks and JSON arrays cannot be streamed, so this limits their unpacked size."""
MAX_SHEET_CELLS = 100_000_000


def open_sheets(source: Source, options: ReadOptions) -> list[Sheet]:
    """One sheet for most files. For a workbook, those chosen or else all that are visible.

    Empty sheets are left out.
    """
    return [sheet for sheet in _sheets(source, options) if any(map(any, sheet.head))]


def _sheets(source: Source, options: ReadOptions) -> list[Sheet]:
    with source.open() as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return [ParquetSheet(source)]
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _workbook(source, options.sheets)
    file = TextFile(source, options.encoding)
    with file.open() as text:
        opening = re.search(r'^\s*(\[\s*)?\{\s*"', text.read(1000), re.MULTILINE)
    return [JsonSheet(file, is_array=bool(opening[1])) if opening else DelimitedSheet(file)]


class ParquetSheet(Sheet):
    form = "Parquet"
    is_typed = True

    def __init__(self, source: Source) -> None:
        self._source = source
        with self._open() as file:
            self._names = file.schema_arrow.names
            top = next(file.iter_batches(HEAD_ROWS), None)
        self.head = [self._names, *(text_rows(pl.DataFrame(top)) if top else [])]

    def chunks(self, columns: Sequence[int], skip: int, width: int) -> Iterator[Chunk]:
        line = 1
        names = [self._names[column] for column in columns]
        with self._open() as file:
            for batch in file.iter_batches(max(1, CHUNK_CELLS // len(names)), columns=names):
                frame = pl.DataFrame(batch)
                if nested := [name for name, kind in frame.schema.items() if kind.is_nested()]:
                    raise ValueError(f"the column {nested[0]!r} holds lists or records")
                yield Chunk({column: frame[self._names[column]] for column in columns}, line)
                line += len(frame)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import pyarrow
        import pyarrow.parquet

        with self._source.open() as stream, TemporaryFile() as unpacked:
            file: IO[bytes] = stream if stream.seekable() else unpacked
            if file is unpacked:
                shutil.copyfileobj(stream, unpacked)
            try:
                yield pyarrow.parquet.ParquetFile(file, pre_buffer=False)
            except (pyarrow.ArrowException, OSError) as fault:
                raise ValueError(f"it is damaged or cut short: {fault}") from None


class WorkbookSheet(Sheet):
    def __init__(self, name: str, cells: pl.DataFrame) -> None:
        self.form = f"sheet {name!r}"
        self.head = text_rows(cells)
        self._cells = cells

    def chunks(self, columns: Sequence[int], skip: int, width: int) -> Iterator[Chunk]:
        rows = max(1, CHUNK_CELLS // len(columns))
        for start in range(skip, len(self._cells), rows):
            frame = self._cells.slice(start, rows)
            yield Chunk({column: frame.to_series(column) for column in columns}, start + 1)


def _workbook(source: Source, chosen: Sequence[str]) -> list[Sheet]:
    import fastexcel

    with source.open() as stream:
        content = stream.read(MAX_WHOLE_BYTES)
    try:
        if content.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(content)), unpacked_limit(len(content)))
        book = fastexcel.read_excel(content)
        loaded = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        ]
        sheets = {sheet.name: WorkbookSheet(sheet.name, sheet.to_polars()) for sheet in loaded}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as fault:
        raise ValueError(f"it is not a readable workbook: {str(fault).splitlines()[0]}") from None
    notes = "\n".join("\t".join(row) for sheet in sheets.values() for row in sheet.head[:40])
    for sheet in sheets.values():
        sheet.notes = notes

    by_name = {str(number): sheet for number, sheet in enumerate(sheets.values(), 1)}
    by_name |= {name.casefold(): sheet for name, sheet in sheets.items()}
    if unknown := [name for name in chosen if name.casefold() not in by_name]:
        raise ValueError(f"it has no sheet {unknown[0]!r}, only {', '.join(map(repr, sheets))}")
    visible: list[Sheet] = [sheets[sheet.name] for sheet in loaded if sheet.visible == "visible"]
    return [by_name[name.casefold()] for name in chosen] or visible


def _check_size(workbook: zipfile.ZipFile, limit: int) -> None:
    limit = min(limit, MAX_WHOLE_BYTES)
    if sum(entry.file_size for entry in workbook.infolist()) > limit:
        raise ValueError(f"the workbook unpacks to over {limit:,} bytes: save it as CSV")
    # A sheet is loaded as a full rectangle, so one stray cell far away would exhaust the memory.
    for name in fnmatch.filter(workbook.namelist(), "xl/worksheets/*.xml"):
        columns, last_row = {b"A"}, b"0"
        for filled in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', workbook.read(name)):
            column, last_row = filled.groups()
            columns.add(column)
        if max(map(_column_number, columns)) * int(last_row) > MAX_SHEET_CELLS:
            raise ValueError(f"a sheet spans over {MAX_SHEET_CELLS:,} cells: save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


class JsonSheet(Sheet):
    is_typed = True

    def __init__(self, file: TextFile, is_array: bool) -> None:
        self.form = "a JSON array" if is_array else "JSON Lines"
        self._file = file
        self._is_array = is_array
        top = [record or {} for record in islice(self._records(), HEAD_ROWS)]
        self._names = list(dict.fromkeys(name for record in top for name in record))
        rows = [[(_text(record.get(name)) or "").strip() for name in self._names] for record in top]
        self.head = [self._names, *rows]

    def chunks(self, columns: Sequence[int], skip: int, width: int) -> Iterator[Chunk]:
        line = 1
        records = self._records()
        while block := list(islice(records, max(1, CHUNK_CELLS // 4 // len(self._names)))):
            cells = {
                column: pl.Series(
                    [
                        _text(record.get(self._names[column])) if record else None
                        for record in block
                    ],
                    dtype=pl.String,
                )
                for column in columns
            }
            broken = pl.Series([record is None for record in block])
            yield Chunk(cells, line, {"no JSON object": broken})
            line += len(block)

    def _records(self) -> Iterator[dict[str, Any] | None]:
        decode = msgspec.json.Decoder(dict[str, Any]).decode
        with self._file.open() as text:
            items = _array_items(text.read(MAX_WHOLE_BYTES)) if self._is_array else lines_of(text)
            for item in items:
                try:
                    yield decode(item)
                except (msgspec.DecodeError, RecursionError):
                    yield {} if isinstance(item, str) and item.isspace() else None


def _array_items(text: str) -> list[msgspec.Raw]:
    try:
        return msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as fault:
        raise ValueError(f"it is not a JSON array of up to 1 GiB: {fault}") from None


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else str(value)
