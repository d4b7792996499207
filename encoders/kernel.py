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


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and release the GIL so that I/O overlaps scoring."""
    # Sums may be reordered, which lets them use vector lanes; NaN and infinity keep their meaning.
    options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    return cast(_Function, numba.njit(cache=True, nogil=True, **options)(function))


def inlined(function: _Function) -> _Function:
    """A step of a kernel, which the compiler must merge into the loop that calls it."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy")(function))
