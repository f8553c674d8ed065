"""Sources that a manifest has sidelock write."""

import inspect
from importlib import import_module

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.manifest import Generated


def generate(entry: Generated) -> str:
    module, _, name = entry.function.partition(":")
    try:
        function = getattr(import_module(module), name)
    except (ImportError, AttributeError):
        function = None
    # A manifest is data: it may call only our own functions that return text.
    if not (
        inspect.isfunction(function)
        and function.__module__ == module
        and function.__annotations__.get("return") in (str, "str")
    ):
        raise InputError(f"{quoted(entry.function)} is not a generator", place="generated")
    try:
        return str(function(**entry.arguments))
    except TypeError as error:
        raise InputError(str(error), place=f"generated {entry.file}, arguments") from None
