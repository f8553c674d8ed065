"""What hooks in compiled code have in common."""

from typing import Any

import numba
import numpy as np
import unicorn
from numba import types

from sidelock.captures.firmware.emulation.attach import add_hook
from sidelock.captures.firmware.emulation.events import Words
from sidelock.harness.compiled import part

_types: Any = types
_carray = vars(numba)["carray"]  # public, but not exported to type checkers
_read = _types.ExternalFunction("uc_reg_read", types.intc(types.voidptr, types.intc, types.uintp))
stop = _types.ExternalFunction("uc_emu_stop", types.intc(types.voidptr))
_SHARED = _types.CPointer(types.uint32)
ON_CODE = types.void(types.voidptr, types.uint64, types.uint32, _SHARED)
ON_MEMORY = types.void(types.voidptr, types.intc, types.uint64, types.intc, types.int64, _SHARED)


@part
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
        add_hook(engine, kinds, hook.address, state.ctypes.data)
