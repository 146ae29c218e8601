"""Backups. One is a SQLite store in a single file, whichever database it was taken from.

It is one snapshot, so its Kafka offsets are exactly those of its counts. Tables are copied as they
are found, so any version can back up and restore the formats that came before it.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import (
    URL,
    Connection,
    LargeBinary,
    MetaData,
    NullPool,
    Table,
    create_engine,
    exc,
    func,
    select,
)

from service.store.database import Store, cause_of
from service.store.formats import format_of, upgrade


def back_up(store: Store, path: Path) -> None:
    """The file appears only once it is whole."""
    if path.exists():
        raise ValueError(f"{path} exists already, and a backup replaces nothing")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}")
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        engine = create_engine(URL.create("sqlite", database=str(partial)), poolclass=NullPool)
        with store.read() as source, engine.begin() as target:
            if (found := format_of(source)) is None:
                raise ValueError("there is no store to back up: check the ROADCAST_ settings")
            _copy(source, target, found)
        partial.rename(path)


def restore(path: Path, store: Store) -> None:
    """All or nothing. The store keeps the backup's format until a service opens it."""
    with _opened(path) as (source, found), store.restructure() as target:
        if format_of(target) is not None:
            raise ValueError(
                "there is a store here already, and a restore replaces nothing: "
                "use an empty ROADCAST_DATA_DIR, or on PostgreSQL rename the old schema"
            )
        _copy(source, target, found)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Connection, str]]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as file:
        try:
            source = create_engine("sqlite://", creator=lambda: file).connect()
            if source.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
                raise ValueError(f"{path} is damaged")
            found = format_of(source)
        except exc.DatabaseError as error:
            raise ValueError(f"{path} is not an intact backup: {cause_of(error)}") from None
        if found is None:
            raise ValueError(f"{path} is not a Roadcast backup")
        with source:
            yield source, found


def _copy(source: Connection, target: Connection, store_format: str) -> None:
    upgrade(target, store_format)
    tables = MetaData()
    tables.reflect(target, only=lambda name, _: name != "alembic_version")
    for table in tables.sorted_tables:
        original = Table(table.name, MetaData(), autoload_with=source)
        has_payloads = any(isinstance(column.type, LargeBinary) for column in table.c)
        query = select(original).execution_options(yield_per=16 if has_payloads else 10_000)
        target.execute(table.delete())
        for rows in source.execute(query).mappings().partitions():
            target.execute(table.insert(), list(map(dict, rows)))
        if target.dialect.name == "postgresql" and (key := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, key.name)
            target.execute(select(func.setval(sequence, func.max(key))))
