"""Every format as the same thing: a grid of cells, with its top in view and the rest in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from service.files.writing import unescaped

HEAD_ROWS = 300
CHUNK_CELLS = 1_000_000


@dataclass(frozen=True)
class Chunk:
    cells: Mapping[int, pl.Series]
    """By column number, from 0. Text, except where Parquet stores a number or a timestamp."""
    first_line: int
    faults: Mapping[str, pl.Series] = field(default_factory=dict)
    """Masks of the rows that are broken as rows, by cause."""

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())))

    def show(self, row: int) -> str:
        cells = [column[row] for column in self.cells.values()][:8]
        shown = " | ".join("" if cell is None else str(cell) for cell in cells)
        return f"line {self.first_line + row}: {shown[:100]!r}"


class Sheet(ABC):
    form: str
    """The format, as the summary names it."""
    head: list[list[str]]
    """The first rows as trimmed text, with any titles and the header."""
    is_typed: bool = False
    """Whether the format itself names the columns, and keeps text exactly as it was given."""
    stores_numbers: bool = True
    """Whether a cell may be a true number, which is spelled with a point in every country."""
    notes: str = ""
    """Text from elsewhere in the file, which may name the site."""

    def text(self, cell: str) -> str:
        """The id or name that a cell stands for."""
        return cell if self.is_typed and not cell.isspace() else unescaped(cell)

    @abstractmethod
    def chunks(self, columns: Sequence[int], skip: int, width: int) -> Iterator[Chunk]:
        """Some columns of a table that starts after `skip` rows and is `width` columns wide."""


def text_rows(frame: pl.DataFrame) -> list[list[str]]:
    rows = frame.head(HEAD_ROWS).rows()
    return [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
