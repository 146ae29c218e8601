"""Blocks of segments run side by side. Each uses one thread, so results never depend on cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from learners.arrays import Ints
from service.engine.tables import BLOCK, blocks_of

Result = TypeVar("Result")
MAX_THREADS = 8
"""Each holds a block's working memory, and a container's CPU quota may be far below the host's."""

torch.set_num_threads(1)
_pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS), "block")


def map_blocks(work: Callable[[Ints], Result], rows: Ints) -> list[Result]:
    blocks = blocks_of(rows)
    return list(map(work, blocks) if len(rows) <= BLOCK else _pool.map(work, blocks))
