"""How the numerical kernels are compiled, cached and spread over threads."""

import inspect
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[np.float64]

# Fused multiply-add only: sums keep their order, and NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_MOST_THREADS = 8


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cached(function, _OPTIONS)


def cached[Function: Callable[..., Any]](function: Function, options: dict[str, Any]) -> Function:
    """`kernel`, with other options for the compiler."""
    # Numba checks only a kernel's own file for changes, but kernels contain code from their neighbours.
    # It names the cache after the function, so a new name is a new cache.
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):x}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(nogil=True, **options)(function))


@cache
def _checksum(folder: Path) -> int:
    """Of the source in a folder, and of this file, whose options shape the machine code too."""
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, which spares it counting references to views."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)(function))


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in order. Items own their random streams, so results do not depend on NUMBA_NUM_THREADS."""
    with ThreadPoolExecutor(min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS)) as pool:
        return list(pool.map(work, items))


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def small_algebra() -> AbstractContextManager[object]:
    """On a busy machine BLAS's threads wait for each other, which slows small matrices a hundredfold."""
    return cast(AbstractContextManager[object], _pools().limit(limits=1, user_api="blas"))
