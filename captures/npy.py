"""The header of NumPy's .npy, read without loading what it describes."""

import io
import math
from typing import IO, Any, NamedTuple

import numpy as np

NPY: Any = np.lib.format  # untyped in NumPy 1.26
_MAX_HEADER_BYTES = 1 << 14  # above the longest header that NumPy itself will read


class Header(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    """One that `hasobject` is a pickle, which could run code."""

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_header(stream: IO[bytes]) -> Header:
    """Reads from the start, and stops at the data. A single value counts as an array of one."""
    # NumPy would allocate as long a header as the file claims.
    start = io.BytesIO(stream.read(_MAX_HEADER_BYTES))
    major, _ = NPY.read_magic(start)
    read = NPY.read_array_header_1_0 if major == 1 else NPY.read_array_header_2_0
    shape, by_column, dtype = read(start)
    stream.seek(start.tell())
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {shape}")
    return Header(shape or (1,), by_column and len(shape) > 1, dtype)
