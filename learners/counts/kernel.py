"""How the forecaster's loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

F = np.float32
"""Numba widens to double precision at any bare literal, which halves the speed of a loop."""


_compile = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Kernels never see NaN, which fast arithmetic would mishandle."""
    return cast("Callable[P, R]", _compile(function, cache=True))


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A step of a kernel in the same file: Numba's cache does not notice changes in other files."""
    return cast("Callable[P, R]", _compile(function, forceinline=True))


# glibc returns freed memory to the system unless it has seen a block this large freed. Faulting the
# kernels' working arrays back in for every block of roads would take a third of their time.
np.empty(31 << 20, np.uint8)
