"""The one way that kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# One element of a structured array, or the whole array. Kernels read a field as `record.name`, and Python as
# `record["name"]`. Their shapes are fixed at compile time, and passing one to a kernel costs next to nothing.
Record = Any
Records = Any
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _digest(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk, keeping the function's signature for type checkers."""
    # numba checks only a kernel's own file, and would go on running an old copy of what it calls in another.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent):08x}"
    # No fast-math: the last bits would then depend on how a kernel was inlined, and a replay could differ.
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
