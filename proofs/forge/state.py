"""Telling whether an operation left a scheme as it was."""

import io
import pickle
import sys
from collections.abc import Mapping
from functools import cache
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from sidelock.proofs.schemes.chip import Chip
from sidelock.proofs.schemes.contracts import Driver
from sidelock.proofs.schemes.symbolic import Symbol

_STATELESS = {"sidelock", *sys.stdlib_module_names}
_MEMOISED = type(cache(len))


class _StatePickler(pickle.Pickler):
    """Pickle saves code by name. This looks inside the user's, where state can hide too."""

    def __init__(self, file: io.BytesIO, chip: Chip) -> None:
        super().__init__(file)
        self._chip = chip
        self._opened: set[int] = set()

    def persistent_id(self, value: object) -> object:
        if isinstance(value, Symbol):
            return str((sorted(value.term.atoms), value.term.constant))
        if isinstance(value, _MEMOISED):
            raise pickle.PicklingError("a cache cannot be looked into")
        if value is self._chip or isinstance(value, GetSetDescriptorType | MemberDescriptorType):
            return "fixed"
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, classmethod | staticmethod):
            return [value.__func__]
        if not isinstance(value, type | FunctionType | ModuleType):
            return None
        is_first = id(value) not in self._opened
        self._opened.add(id(value))
        return [id(value), *(_contents(value) if is_first else ())]


def _contents(code: Any) -> list[object]:
    home = code.__name__ if isinstance(code, ModuleType) else code.__module__
    if str(home).partition(".")[0] in _STATELESS:
        return []
    contents = _variables(vars(code))
    if isinstance(code, FunctionType):
        cells = [cell.cell_contents for cell in code.__closure__ or ()]
        contents += [code.__defaults__, code.__kwdefaults__, cells, sys.modules.get(home)]
    return contents + list(getattr(code, "__bases__", ()))


def _variables(names: Mapping[str, object]) -> list[object]:
    return [
        (name, value)
        for name, value in names.items()
        if callable(value) or not name.startswith(("__", "_abc_"))
    ]


def state_of(driver: Driver, chip: Chip, chips_own: frozenset[str]) -> bytes | None:
    """Equal bytes mean equal state, of the scheme and its contract. None if that can't be told.

    `chips_own` names the chip's attributes. The scheme has put any other there.
    """
    state = io.BytesIO()
    added = {name: value for name, value in vars(chip).items() if name not in chips_own}
    try:
        _StatePickler(state, chip).dump((driver, added))
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return None
    return state.getvalue()
