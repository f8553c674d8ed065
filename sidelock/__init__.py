"""Formal verification and side-channel analysis of cryptographic implementations.

The names exported here are the public API. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

from sidelock.harness.version import VERSION

__version__ = VERSION

# Loaded on first use, so that the command line and each worker import only what they need.
_EXPORTS = {
    "sidelock.harness.errors": ["InputError"],
    "sidelock.harness.options": ["RunOptions"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]

if TYPE_CHECKING:
    from sidelock.harness.errors import InputError as InputError
    from sidelock.harness.options import RunOptions as RunOptions
else:

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'sidelock' has no attribute {name!r}")
