"""Unicorn hooks in compiled code. Python's would cost microseconds for every instruction.

Unicorn's binding has no public way to do this: `Uc.hook_add` wraps whatever it is given in a Python
function, and keeps the user data on the Python side. So the hooks go in through the documented C
interface, which takes two of the binding's own names: its library `uclib`, and the handle `_uch`.
"""

import ctypes
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import unicorn
from numba import types
from unicorn.unicorn_py3.unicorn import uclib

from sidelock.captures.firmware.emulation.events import Words
from sidelock.harness.compiled import kernel

for _name in ("uc_reg_read", "uc_emu_stop"):
    llvmlite.binding.add_symbol(_name, ctypes.cast(getattr(uclib, _name), ctypes.c_void_p).value)
_types: Any = types
_carray = vars(numba)["carray"]  # public, but not exported to type checkers
_read = _types.ExternalFunction("uc_reg_read", types.intc(types.voidptr, types.intc, types.uintp))
stop = _types.ExternalFunction("uc_emu_stop", types.intc(types.voidptr))
_SHARED = _types.CPointer(types.uint32)
ON_CODE = types.void(types.voidptr, types.uint64, types.uint32, _SHARED)
ON_MEMORY = types.void(types.voidptr, types.intc, types.uint64, types.intc, types.int64, _SHARED)


@kernel
def read_register(engine: Any, state: Any, register: int, at: Any) -> None:
    """Into the shared array. A 64-bit register fills the next word too."""
    _read(engine, register, _carray(state, 1).ctypes.data + np.uintp(4 * at))


def add_hooks(
    engine: Any,
    state: Words,
    on_block: Any,
    on_instruction: Any,
    on_access: Any,
    reads: int = unicorn.UC_HOOK_MEM_READ,
) -> None:
    """Each is called with `state`, which must outlive the engine's use."""
    for kinds, hook in (
        (unicorn.UC_HOOK_BLOCK, on_block),
        (unicorn.UC_HOOK_CODE, on_instruction),
        (reads | unicorn.UC_HOOK_MEM_WRITE, on_access),
    ):
        pointers = map(ctypes.c_void_p, (hook.address, state.ctypes.data))
        everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
        handle = ctypes.byref(ctypes.c_size_t())
        if status := uclib.uc_hook_add(engine._uch, handle, kinds, *pointers, *everywhere):
            raise RuntimeError(f"Unicorn refused a hook, with status {status}")
