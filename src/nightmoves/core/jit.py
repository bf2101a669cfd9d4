"""The Numba options shared by all kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compile_kernel(function: Callable[..., Any], *, fastmath: bool | set[str] = True) -> Any:
    """JIT-compile `function`, with a disk cache if Numba finds a writable directory."""
    compile_function = partial(njit, function, nogil=True, fastmath=fastmath, error_model="numpy")
    try:
        return compile_function(cache=True)
    except RuntimeError:
        return compile_function()


compile_ordered_kernel = partial(compile_kernel, fastmath={"contract"})
"""Preserves summation order, which full `fastmath` varies by processor and cache state."""
