"""Compiled code that loads without numba, whose import alone outlasts a short job.

numba compiles the function once. Its machine code is kept, and from then on only LLVM's linker is
needed. So the function may use nothing of numba's run-time library: only numbers, pointers,
its own parts, and C functions. It may not raise.
"""

import importlib
import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding

from sidelock.harness.files.cache import cached

_llvm: Any = llvmlite.binding
_ENTRY = "sidelock_entry"
# numba may leave code that reports an exception, though nothing can raise one. What that code
# refers to gets these names.
_UNREACHED, _MOST_UNREACHED = "sidelock_unreached_", 64
_SIBLINGS = ("layout", "rules")  # the modules beside one that may go into its code
_engines: list[object] = []  # each owns the memory of its code


def _target_machine() -> Any:
    _llvm.initialize_native_target()
    _llvm.initialize_native_asmprinter()
    return _llvm.Target.from_triple(_llvm.get_process_triple()).create_target_machine(jit=True)


def _compile(module: str, name: str) -> bytes:
    compiled = getattr(importlib.import_module(module), name)()
    code = _llvm.parse_assembly(compiled.inspect_llvm())
    code.get_function(compiled.native_name).name = _ENTRY
    outside = (each for each in (*code.functions, *code.global_variables) if each.is_declaration)
    for number, each in enumerate(e for e in outside if e.name.startswith(("numba", "Py", "_Py"))):
        each.name = f"{_UNREACHED}{number}"
    return bytes(_target_machine().emit_object(code))


@cache
def load(module: str, name: str) -> int:
    """The address of an `exported` function. A new source or release compiles it again."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    here = Path(__file__)
    source = Path(spec.origin)
    nearby = (source.with_stem(each) for each in _SIBLINGS)
    sources = [source, *filter(Path.exists, nearby), here, here.with_stem("pointers")]
    inputs = [
        name,
        llvmlite.__version__,
        _llvm.get_process_triple(),
        *map(Path.read_bytes, sources),
    ]
    code = cached("native", inputs, lambda: _compile(module, name))
    for number in range(_MOST_UNREACHED):
        _llvm.add_symbol(f"{_UNREACHED}{number}", 1)
    engine = _llvm.create_mcjit_compiler(_llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(_llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(_ENTRY))
