"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops use vector instructions; NaN and infinity keep their meaning.
_FASTMATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the function's signature for type checkers."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", fastmath=_FASTMATH)(function))
