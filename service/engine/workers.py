"""Blocks of segments run side by side. Each uses one thread, so results never depend on cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from learners.arrays import Ints
from service.engine.tables import BLOCK

Result = TypeVar("Result")
MAX_THREADS = 8
"""Each holds a block's working memory, and a container's CPU quota may be far below the host's."""
THREADS = min(os.cpu_count() or 1, MAX_THREADS)
_WORTH_SHARING = 256
"""With fewer segments, a second thread's overhead costs more than it saves."""

torch.set_num_threads(1)
threadpool_limits(1, "blas")  # its idle threads spin, taking the core from the next block
_pool = ThreadPoolExecutor(THREADS, "block")


def map_blocks(work: Callable[[Ints], Result], rows: Ints, most: int = BLOCK) -> list[Result]:
    """Cuts the rows into an even number of like blocks, of at most `most`. A few stay as one."""
    if len(rows) < _WORTH_SHARING:
        return [work(rows)] if len(rows) else []
    pairs = -(-len(rows) // (2 * most))
    return list(_pool.map(work, np.array_split(rows, 2 * pairs)))
