"""Adding a compiled hook to Unicorn. Python's would cost microseconds for every instruction.

Unicorn's binding has no public way to do this: `Uc.hook_add` wraps whatever it is given in a Python
function, and keeps the user data on the Python side. So the hooks go in through the documented C
interface, which takes two of the binding's own names: its library `uclib`, and the handle `_uch`.
No other module may use them, and pyproject.toml admits only the releases that are known to.
"""

import ctypes
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary, finalize

import llvmlite.binding
import numpy as np
from numpy.typing import NDArray
from unicorn import UC_ARCH_ARM, UC_HOOK_MEM_READ_AFTER, UC_HOOK_MEM_VALID
from unicorn.unicorn_py3.unicorn import uclib

from sidelock.captures.firmware.emulation.events import Words
from sidelock.harness import native

_WIDEST_REGISTER = 16  # bytes
_MOST_WATCHERS = 8  # a monitor has one or two
_watchers = WeakKeyDictionary[Any, NDArray[np.int64]]()
_EVERYWHERE = range(1, 1)  # to Unicorn, since it ends before it begins
_ON_MEMORY = UC_HOOK_MEM_VALID | UC_HOOK_MEM_READ_AFTER
_PLAIN_EPSR = ctypes.c_uint32(1 << 24)


def address_of(name: str) -> int:
    """Of a function in Unicorn's C interface."""
    return ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value or 0


def handle_of(engine: Any) -> int:
    return int(engine._uch.value)


for _name in (
    *("uc_reg_read", "uc_reg_write", "uc_mem_read", "uc_mem_write"),
    *("uc_emu_start", "uc_emu_stop", "uc_context_save", "uc_context_restore"),
):
    llvmlite.binding.add_symbol(_name, address_of(_name))


def watchers(engine: Any) -> NDArray[np.int64]:
    """The hooks on memory so far, for code that makes an access in Unicorn's place.

    After their count come the kinds, address and state of each, and the ends of its area.
    """
    return _watchers.setdefault(engine, np.zeros(1 + 5 * _MOST_WATCHERS, np.int64))


def new_context(engine: Any, owner: object) -> int:
    """Room for the processor's state, for compiled code. It lasts as long as its owner."""
    context = ctypes.c_void_p()
    if status := uclib.uc_context_alloc(ctypes.c_void_p(handle_of(engine)), ctypes.byref(context)):
        raise RuntimeError(f"Unicorn refused a context, with status {status}")
    finalize(owner, uclib.uc_context_free, context)
    return context.value or 0


def add_hook(engine: Any, kinds: int, hook: int, state: int, area: range = _EVERYWHERE) -> None:
    """The function at `hook` is called with `state`, which must outlive the engine's use."""
    _add(engine, kinds, hook, state, area)
    mend_it_state(engine, kinds, area)
    if kinds & _ON_MEMORY:
        table = watchers(engine)
        watched = area or range(1 << 32)
        table[1 + 5 * table[0] :][:5] = kinds, hook, state, watched.start, watched.stop
        table[0] += 1


def mend_it_state(engine: Any, kinds: int, area: range) -> None:
    """Every hook on memory needs this beside it. it_state.py says why."""
    if kinds & _ON_MEMORY and engine.ctl_get_arch() == UC_ARCH_ARM:
        clear = native.load(f"{__package__}.it_state", "clear")
        _add(engine, kinds & _ON_MEMORY, clear, ctypes.addressof(_PLAIN_EPSR), area)


def _add(engine: Any, kinds: int, hook: int, state: int, area: range) -> None:
    pointers = map(ctypes.c_void_p, (hook, state))
    bounds = ctypes.c_uint64(area.start), ctypes.c_uint64(area.stop - 1)
    handle = ctypes.byref(ctypes.c_size_t())
    if status := uclib.uc_hook_add(
        ctypes.c_void_p(handle_of(engine)), handle, kinds, *pointers, *bounds
    ):
        raise RuntimeError(f"Unicorn refused a hook, with status {status}")


def attach(engine: Any, kinds: int, module: str, name: str, state: int) -> None:
    """The same for an `exported` function, which needs no numba once it has been compiled."""
    add_hook(engine, kinds, native.load(module, name), state)


class RegisterReader:
    """Reads many registers in one C call. The binding's own way costs more than a short run."""

    def __init__(self, engine: Any, ids: Sequence[int]) -> None:
        self._words = np.zeros((len(ids), _WIDEST_REGISTER // 4), np.uint32)
        places = (self._words[at].ctypes.data for at in range(len(ids)))
        arrays = (ctypes.c_int * len(ids))(*ids), (ctypes.c_void_p * len(ids))(*places)
        self._arguments = ctypes.c_void_p(handle_of(engine)), *arrays, len(ids)

    def read(self) -> Words:
        """A row for each register, with its words from the lowest. The next read overwrites it."""
        if status := uclib.uc_reg_read_batch(*self._arguments):
            raise RuntimeError(f"Unicorn refused to read registers, with status {status}")
        return self._words
