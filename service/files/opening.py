"""From the paths a user gives to streams of bytes: folders, archives and compression."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import zstandard

MAX_EXPANSION = 500
"""Real exports shrink 5 to 50 times, and ones of little but error codes about 200 times."""
FREE_BYTES = 64 << 20
"""Any file may unpack to this much, however small it is."""

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(
        zstandard.ZstdDecompressor().stream_reader, read_across_frames=True
    ),
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile)
_PACKED = {".gz", ".bz2", ".xz", ".zst", ".zip"}
_TABLES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".jsonl", ".ndjson", ".parquet"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


@dataclass(frozen=True)
class Source:
    """A file, or a member of a zip archive."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def stem(self) -> str:
        name = PurePath(self.name)
        return PurePath(name.stem).stem if name.suffix.lower() in _PACKED else name.stem

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The unpacked bytes."""
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            limit = unpacked_limit(self.path.stat().st_size)
            if self.member:
                stream = _limited(stack, _member(stream, self.member), limit)
            for magic, decompress in _DECOMPRESSORS.items():
                if stream.peek(8).startswith(magic):
                    stream = _limited(stack, decompress(stream), limit)
                    break
            yield stream


def unpacked_limit(packed_bytes: int) -> int:
    return max(FREE_BYTES, MAX_EXPANSION * packed_bytes)


def find_sources(paths: Iterable[Path]) -> tuple[list[Source], list[str]]:
    """Everything to read, and the names of what was passed over in folders and archives."""
    sources: list[Source] = []
    skipped: list[str] = []

    def take(source: Source, listed_as: PurePath | None) -> None:
        if listed_as and any(part.startswith((".", "~$", "__MACOSX")) for part in listed_as.parts):
            return
        if listed_as and not _is_table(listed_as):
            skipped.append(source.name)
        elif source.member is None and (members := _archive_members(source.path)):
            for member in members:
                take(Source(source.path, member), PurePath(member) if len(members) > 1 else None)
        else:
            sources.append(source)

    for path in paths:
        if path.is_dir():
            for file in sorted(filter(Path.is_file, path.rglob("*"))):
                take(Source(file), file.relative_to(path))
        elif path.is_file():
            take(Source(path), None)
        else:
            raise ValueError(f"{path} is not a file or a folder")
    if not sources:
        raise ValueError("no CSV, Excel, Parquet or JSON Lines file was found there")
    return sources, skipped


def _is_table(name: PurePath) -> bool:
    known = name.suffix.lower() in _TABLES | _WORKBOOKS | _PACKED
    return known and not name.name.lower().startswith(("readme", "licen"))


def _archive_members(path: Path) -> list[str]:
    """Nothing for a workbook, although that is a zip file too."""
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            return []
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
    except zipfile.BadZipFile as fault:
        raise ValueError(f"{path} is damaged or cut short: {fault}") from None
    return [] if {"[Content_Types].xml", "mimetype"} & set(names) else names


def _member(archive: IO[bytes], name: str) -> IO[bytes]:
    try:
        return zipfile.ZipFile(archive).open(name)
    except (RuntimeError, zipfile.BadZipFile) as fault:
        raise ValueError(f"it cannot be unpacked: {fault}") from None


def _limited(stack: ExitStack, stream: AbstractContextManager[Any], limit: int) -> Any:
    return io.BufferedReader(_Limited(stack.enter_context(stream), limit), 1 << 16)


class _Limited(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(buffer)
        except _DAMAGE as fault:
            raise ValueError(f"it is damaged or cut short: {fault}") from None
        self._unpacked += size
        if self._unpacked > self._limit:
            raise ValueError(
                f"it unpacks to over {MAX_EXPANSION} times its size: if that is right, unpack it"
            )
        return size
