"""Adding a compiled hook to Unicorn. Python's would cost microseconds for every instruction.

Unicorn's binding has no public way to do this: `Uc.hook_add` wraps whatever it is given in a Python
function, and keeps the user data on the Python side. So the hooks go in through the documented C
interface, which takes two of the binding's own names: its library `uclib`, and the handle `_uch`.
"""

import ctypes
from typing import Any

import llvmlite.binding
from unicorn.unicorn_py3.unicorn import uclib

from sidelock.harness import native


def address_of(name: str) -> int:
    """Of a function in Unicorn's C interface."""
    return ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value or 0


def handle_of(engine: Any) -> int:
    return int(engine._uch.value)


for _name in ("uc_reg_read", "uc_emu_stop"):
    llvmlite.binding.add_symbol(_name, address_of(_name))


def add_hook(engine: Any, kinds: int, hook: int, state: int) -> None:
    """The function at `hook` is called with `state`, which must outlive the engine's use."""
    pointers = map(ctypes.c_void_p, (hook, state))
    everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
    handle = ctypes.byref(ctypes.c_size_t())
    if status := uclib.uc_hook_add(engine._uch, handle, kinds, *pointers, *everywhere):
        raise RuntimeError(f"Unicorn refused a hook, with status {status}")


def attach(engine: Any, kinds: int, module: str, name: str, state: int) -> None:
    """The same for an `exported` function, which needs no numba once it has been compiled."""
    add_hook(engine, kinds, native.load(module, name), state)
