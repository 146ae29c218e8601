"""Blocks of segments run side by side. Each uses one thread, so results never depend on cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from learners.arrays import Ints
from service.engine.tables import BLOCK, blocks_of

Result = TypeVar("Result")
MAX_THREADS = 8
"""Each holds a block's working memory, and a container's CPU quota may be far below the host's."""

torch.set_num_threads(1)
threadpool_limits(1, "blas")  # its idle threads spin, taking the core from the next block
_pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS), "block")


def map_blocks(work: Callable[[Ints], Result], rows: Ints, is_heavy: bool = False) -> list[Result]:
    """Heavy work is cut finer, so that all the threads together hold one block's memory."""
    if len(rows) <= BLOCK:
        return list(map(work, blocks_of(rows)))
    return list(_pool.map(work, blocks_of(rows, BLOCK // MAX_THREADS if is_heavy else BLOCK)))
