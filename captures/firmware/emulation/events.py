"""A trace: an array of uint32, with one row for each thing that the processor did."""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]
Indices = NDArray[np.int64]

KIND, PC, CONTEXT, ADDRESS, SIZE, VALUE, REGISTERS = range(7)
"""The columns. CONTEXT is the stack pointer as the basic block began, which tells one caller's
use of a function from another's. Only a detailed trace has the registers, from that column on:
the low word of each general one, and then the XOR of the words of each of the others."""

LOAD, STORE, JUMP, PUSH, FETCH = range(5)
"""The kinds.

JUMP: a basic block began at ADDRESS. The one before it ended at VALUE, with the instruction at PC.
PUSH: an interrupt saved register number ADDRESS, which held VALUE.
FETCH: the instruction at ADDRESS ran, or an IT block skipped it. Only a run that asks has these.
"""
