"""The header of NumPy's .npy, read without loading what it describes."""

import math
from typing import IO, Any, NamedTuple

import numpy as np

NPY: Any = np.lib.format  # untyped in NumPy 1.26


class Header(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    """One that `hasobject` is a pickle, which could run code."""

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_header(stream: IO[bytes]) -> Header:
    """Leaves the stream at the data. A single value counts as an array of one."""
    major, _ = NPY.read_magic(stream)
    read = NPY.read_array_header_1_0 if major == 1 else NPY.read_array_header_2_0
    shape, by_column, dtype = read(stream)
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {shape}")
    return Header(shape or (1,), by_column and len(shape) > 1, dtype)
