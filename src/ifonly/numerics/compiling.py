"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` without the GIL, cached on disk wherever a folder can be written.

    Use it bare, or with more of numba's options: `@compiled(error_model="numpy")`.
    """
    if function is None:
        return partial(compiled, **options)
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # a read-only install with no home folder, as in many containers
        return njit(nogil=True, **options)(function)
