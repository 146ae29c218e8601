"""How the forecaster's loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

F = np.float32
"""Numba widens to double precision at any bare literal, which halves the speed of a loop."""


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Kernels never see NaN, which fast arithmetic would mishandle."""
    compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function)
    return cast("Callable[P, R]", compiled)


# glibc returns freed memory to the system unless it has seen a block this large freed. Faulting the
# kernels' working arrays back in for every block of roads would take a third of their time.
np.empty(31 << 20, np.uint8)
