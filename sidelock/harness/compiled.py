"""Compiling a loop with numba. Importing this takes most of a second, so do it late."""

import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _load_without_blas() -> None:
    """numba's first call imports SciPy, only to see if BLAS is there. No kernel needs it."""
    if (blas := "scipy.linalg.cython_blas") not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


_load_without_blas()


def _cached(compiler: Any, function: object, *signature: object, **settings: object) -> Any:
    try:
        return compiler(*signature, cache=True, **settings)(function)
    except RuntimeError:  # nowhere to write the cache
        return compiler(*signature, **settings)(function)


def kernel(function: F, **more: Any) -> F:
    """Compiled at first use, then cached on disk. Threads can run it side by side."""
    settings = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}} | more
    return cast(F, _cached(numba.njit, function, **settings))


def callback(signature: object) -> Callable[[Callable[..., None]], Any]:
    """A function that C can call, at its `address`."""
    return lambda function: _cached(numba.cfunc, function, signature)


def part(function: F, *signature: Any) -> F:
    """A helper of `exported` functions, which is compiled into them."""
    return cast(F, numba.njit(*signature, error_model="numpy", forceinline=True)(function))


def inlined(function: F) -> F:
    """A `part` whose parameters are all 64-bit integers, so that it is compiled only once."""
    return part(function, (numba.int64,) * function.__code__.co_argcount)


def exported(signature: object) -> Callable[[Callable[..., None]], Callable[[], Any]]:
    """A function for `native.load`, which calls the result to compile it."""
    return lambda function: lambda: numba.cfunc(signature, error_model="numpy")(function)
