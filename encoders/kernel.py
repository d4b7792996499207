"""How the hot loops are compiled, and the arrays that they pass around."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float32]

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Sums may be reordered, which lets them use vector lanes; NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and release the GIL so that I/O overlaps scoring."""
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def bare(function: _Function) -> _Function:
    """A kernel that makes no array and returns none, and so need not count references.

    Each count is an atomic instruction, and a loop that takes slices spends much time on them.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, _nrt=False, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A step of a kernel, which the compiler must merge into the loop that calls it."""
    return cast(_Function, numba.njit(forceinline=True, _nrt=False, error_model="numpy")(function))
