"""Named arrays, as checksummed NumPy archives. The previous version of each is kept as a spare."""

import io
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from zipfile import BadZipFile

import numpy as np
import zstandard
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from service.store.database import Transaction
from service.store.schema import arrays

Arrays = Mapping[str, NDArray[Any]]
log = logging.getLogger(__name__)


def pack(named: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **named)
    return zstandard.compress(buffer.getbuffer(), 1)


def unpack(payload: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(zstandard.decompress(payload)), allow_pickle=False) as archive:
        return dict(archive)


def save_arrays(transaction: Transaction, name: str, payload: bytes, block: int = 0) -> None:
    """Pack the payload before the transaction begins, so that other writers do not wait for it."""
    same = (arrays.c.name == name) & (arrays.c.block == block)
    spare = select(func.max(arrays.c.revision)).where(same).scalar_subquery()
    transaction.connection.execute(arrays.delete().where(same, arrays.c.revision < spare))
    transaction.connection.execute(
        arrays.insert(),
        {"name": name, "block": block, "revision": transaction.revision, "payload": payload},
    )


def has_arrays(connection: Connection, name: str) -> bool:
    return (
        connection.scalar(select(arrays.c.block).where(arrays.c.name == name).limit(1)) is not None
    )


def load_arrays(
    connection: Connection,
    name: str,
    after: int = 0,
    check: Callable[[Arrays], object] = lambda saved: None,
) -> Iterator[tuple[int, Arrays]]:
    """Each block saved since revision `after`, in its newest version that is intact.

    `check` raises ValueError for one that unpacks but is of no use.
    """
    changed = select(arrays.c.block).where(arrays.c.name == name, arrays.c.revision > after)
    for block in connection.scalars(changed.distinct()).all():
        same = (arrays.c.name == name) & (arrays.c.block == block)
        versions = select(arrays.c.revision).where(same).order_by(arrays.c.revision.desc())
        for revision in connection.scalars(versions).all():
            payload = select(arrays.c.payload).where(same, arrays.c.revision == revision)
            try:
                intact = unpack(connection.execute(payload).scalar_one())
                check(intact)
            except (zstandard.ZstdError, BadZipFile, ValueError, EOFError) as error:
                log.error(
                    "passing over %s block %d of revision %d: %s", name, block, revision, error
                )
            else:
                yield block, intact
                break
