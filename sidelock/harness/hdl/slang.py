"""SystemVerilog through slang, which comes inside Yosys: lower it, compile it, mend the result."""

import json
import re
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import write_atomic
from sidelock.harness.hdl import Reading, branches
from sidelock.harness.hdl.cases import free_broken_cases
from sidelock.harness.hdl.lowering import Lowered
from sidelock.harness.hdl.mending import mend
from sidelock.harness.hdl.outline import LENIENCIES, missing_module, outline
from sidelock.harness.hdl.slang_folds import guarded
from sidelock.harness.hdl.words import Parsed, Place, lines_of
from sidelock.harness.yosys import constant, identifier, run_yosys

_LOWERED, _PROCESSES, _NETLIST = "lowered.sv", "lowered.il", "lowered.json"
_UNROLL_LIMIT = 1_000_000
"""Turns of all loops in one block. slang's own 4,000 is too few to fill a memory."""
_OWN_ADVICE = re.compile(r" \[-[^\]]*\]| \((?:ignore|override)[^)]*\)|[;,] (?:see|set) .*")
_FIXES = {
    "unsupported system task": "Leave it out of what is synthesised or proved.",
    "unknown system name": "Write `assign w = $anyseq;`, or leave the call out.",
    "unknown class or package": "Add the package's file to the sources.",
    "unknown package": "Add the package's file to the sources.",
    "interface port on kept": "Name one, as in `bus_if.device bus`, or wrap the module.",
    "simple if-else pattern": "Start the block with `if (reset) … else …`.",
    "reading net state during": "Give such a statement an initial block of its own.",
}


def netlist(folder: Path, reading: Reading, texts: dict[str, str]) -> str:
    """As Yosys's JSON. `texts` has every file, and errors name them as it does."""
    lowered = Lowered(Parsed(folder, reading, texts), reading)
    text, places = lines_of(lowered.words)
    known = outline(text, places, reading)
    write_atomic(folder / _LOWERED, guarded(text, reading) if reading.every_gate else text)
    options = [
        "-j 1",  # it crashes with threads
        f"--top {identifier(reading.top)} --unroll-limit {_UNROLL_LIMIT}",
        *LENIENCIES,
        *(f"-G {identifier(name)}={constant(value)}" for name, value in reading.parameters.items()),
    ]
    commands = f"read_slang {' '.join(options)} {_LOWERED}"
    try:
        if reading.every_gate:
            # Left to lower its own processes, slang would end with `opt_expr`.
            before = f"{commands} --no-proc; tribuf; {branches.BEFORE}"
            run_yosys(folder, [f"{before}; write_rtlil {_PROCESSES}"], {})
            branches.keep_multiplexers(folder / _PROCESSES)
            commands = f"read_rtlil {_PROCESSES}; proc_mux; proc_clean"
        elif reading.free_cases:
            run_yosys(folder, [f"{commands} --no-proc; write_rtlil {_PROCESSES}"], {})
            free_broken_cases(folder / _PROCESSES)
            lowering = f"proc_clean; tribuf; {branches.BEFORE}; proc_mux; proc_clean"
            commands = f"read_rtlil {_PROCESSES}; {lowering}; opt_expr -keepdc"
        run_yosys(folder, [f"{commands}; write_json {_NETLIST}"], {})
    except InputError as error:
        raise _explained(error, places) from None
    design = json.loads((folder / _NETLIST).read_text(encoding="utf-8", errors="replace"))
    mend(design, reading, known, lowered.checks, places)
    return json.dumps(design, ensure_ascii=False)


def _explained(error: InputError, places: list[Place]) -> InputError:
    if error.file != _LOWERED or not error.place:
        return error
    place = places[int(error.place.removeprefix("line ")) - 1]
    cause = _OWN_ADVICE.sub("", error.cause)
    if module := re.fullmatch(r"unknown module '(.*)'", cause):
        return missing_module(module[1], place)
    return place.error(cause, next((f for s, f in _FIXES.items() if cause.startswith(s)), None))
