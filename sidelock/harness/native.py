"""Compiled code that loads without numba, whose import alone outlasts a short job.

numba compiles the function once. Its machine code is kept, and from then on only LLVM's linker is
needed. So the function may use nothing of numba's run-time library: only integers, `inlined`
helpers and `pointers`.
"""

import hashlib
import importlib
import importlib.util
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding

from sidelock.harness.errors import InputError
from sidelock.harness.files import cache_folder, write_atomic

_llvm: Any = llvmlite.binding
_ENTRY = "sidelock_entry"
_engines: list[object] = []  # each owns the memory of its code


def _target_machine() -> Any:
    _llvm.initialize_native_target()
    _llvm.initialize_native_asmprinter()
    return _llvm.Target.from_triple(_llvm.get_process_triple()).create_target_machine(jit=True)


def _compile(module: str, name: str) -> bytes:
    import numba

    function = getattr(importlib.import_module(module), name)
    signature = numba.void(*[numba.int64] * function.__code__.co_argcount)
    compiled: Any = numba.cfunc(signature, error_model="numpy")(function)
    code = _llvm.parse_assembly(compiled.inspect_llvm())
    code.get_function(compiled.native_name).name = _ENTRY
    outside = [f.name for f in code.functions if f.is_declaration and f.name[:5] != "llvm."]
    assert not outside, f"{name} needs {outside}"
    return bytes(_target_machine().emit_object(code))


@cache
def load(module: str, name: str, siblings: tuple[str, ...]) -> int:
    """The address of a function of integers that C can call. It uses the modules `siblings`."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    source, here = Path(spec.origin), Path(__file__)
    sources = [source, *map(source.with_stem, siblings), here, here.with_stem("pointers")]
    tools = f"{llvmlite.__version__} {_llvm.get_process_triple()}".encode()
    digest = hashlib.sha256(b"".join([tools, *map(Path.read_bytes, sources)])).hexdigest()
    kept = cache_folder("native") / f"{name}-{digest[:16]}.o"
    try:
        code = kept.read_bytes()
    except OSError:
        code = _compile(module, name)
        with suppress(OSError, InputError):  # then the next process compiles it again
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(kept, code)
    engine = _llvm.create_mcjit_compiler(_llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(_llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(_ENTRY))
