"""Telling whether an operation left a scheme as it was."""

import io
import pickle
import sys
from types import ModuleType

from sidelock.proofs.schemes.chip import Chip
from sidelock.proofs.schemes.contracts import Driver
from sidelock.proofs.schemes.symbolic import Symbol


class _StatePickler(pickle.Pickler):
    def persistent_id(self, value: object) -> object:
        if isinstance(value, Symbol):
            return str((sorted(value.term.atoms), value.term.constant))
        if isinstance(value, type):
            return str(id(value))
        return "chip" if isinstance(value, Chip) else None


def _shared_values(kind: type) -> list[object]:
    """The class and module variables, where a scheme may keep state too."""
    module = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    return [
        value
        for names in (module, *map(vars, kind.__mro__[:-1]))
        for name, value in names.items()
        if not name.startswith(("__", "_abc_"))
        and not (callable(value) or isinstance(value, ModuleType | property | classmethod))
    ]


def state_of(driver: Driver) -> bytes | None:
    """Equal bytes mean equal state, of the scheme and its contract. None if that can't be told."""
    state = io.BytesIO()
    try:
        _StatePickler(state).dump((driver, _shared_values(type(driver.scheme))))
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return state.getvalue()
