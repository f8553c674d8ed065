"""Whether something can ever happen, decided by the ABC inside Yosys. It needs no invariants.

The netlist becomes an and-inverter graph whose outputs are the events. ABC either finds a run in
which one is high, or an inductive invariant that excludes it, mostly by property-directed
reachability (Een, Mishchenko and Brayton, 2011).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.yosys import identifier, run_yosys
from sidelock.proofs.elaboration.netlist import NETLIST, Compiled

_HAPPENS, _NEVER = "snl_SAT", "snl_UNSAT"
MOST_CYCLES = 300
"""Of a search whose depth nobody chose."""
_COVER_SECONDS = 60
"""Effort on covers that nobody asked for. The seconds are shared among all of them."""
EFFORTS = (2, 30)
"""Seconds for each engine in a first try, which is mostly ten times too many, and in a second."""
_TO_GATES = [
    "dffunmap; formalff -setundef -clk2ff -ff2anyinit; setundef -undriven -anyseq; opt -fast",
    "techmap; opt -fast; dffunmap; aigmap; opt_clean",
]
_COVER_AS_ASSERTION = """module \\$cover (input A, EN);
  \\$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
"""


def stays_low(folder: Path, wire: str, width: int) -> list[bool]:
    """For each bit of a wire of the NETLIST in `folder`. Its formal statements are left out."""
    script = [
        f"read_rtlil {NETLIST}",
        f"chformal -remove; delete t:$print; setattr -unset keep; expose w:{identifier(wire)}",
        "opt_clean; memory_nordff; memory_map; async2sync",
        *_TO_GATES,
        "write_aiger -zinit model.aig",
    ]
    questions = [
        "read_aiger model.aig; "
        + "".join(f"zeropo -N {other}; " for other in range(width) if other != bit)
        + "dprove"
        for bit in range(width)
    ]
    answers = [words[0] for words in _ask(folder, script, questions)]
    if not set(answers) <= {_HAPPENS, _NEVER}:
        raise NoAnswerError("ABC gave no verdict")
    return [answer == _NEVER for answer in answers]


def reach_covers(
    folder: Path,
    netlist: Compiled,
    names: Sequence[str],
    engine: str = "pdr",
    depth: int = MOST_CYCLES,
    seconds: int = _COVER_SECONDS,
) -> tuple[dict[str, int], list[str]]:
    """A cycle for each of these covers that is reached, and those that never can be.

    The netlist's assumptions hold. A cover that is in neither was too hard. The engine `bmc3`
    reaches one sooner, but shows only that it cannot be reached within `depth`.
    """
    write_atomic(folder / "covers.v", _COVER_AS_ASSERTION)
    script = [
        f"read_rtlil {NETLIST}",
        "chformal -assert -remove; delete t:$print; delete -output; setattr -unset keep w:*",
        f"opt_clean; memory_nordff; memory_map -formal; {_clocks(netlist.multiclock)}",
        "design -save whole",
    ]
    for number, name in enumerate(names):
        pattern = re.sub(r"[\[\]*?]", r"\\\g<0>", name)
        script += [
            f"design -load whole; chformal -cover -remove t:$cover c:{pattern} %d",
            "techmap -map covers.v; opt_clean",
            *_TO_GATES,
            f"write_aiger -zinit -I -B {number}.aig",
        ]
    limits = f"-F {depth} -T {max(1, seconds // len(names))}"
    # Without a register, pdr would not answer.
    questions = [f"read_aiger {n}.aig; addflop; fold; {engine} {limits}" for n in range(len(names))]
    answers = dict(zip(names, _ask(folder, script, questions), strict=True))
    reached = {name: int(words[4]) for name, words in answers.items() if words[0] == _HAPPENS}
    return reached, [
        name
        for name, words in answers.items()
        if words[0] == _NEVER
        or (engine == "bmc3" and name not in reached and int(words[1]) + 1 >= depth)
    ]


def try_assertions(
    folder: Path,
    readings: Sequence[str],
    depth: int,
    seconds: int = EFFORTS[0],
    *,
    multiclock: bool = False,
    unbounded: bool = True,
) -> list[tuple[int | None, int | None]]:
    """A look at the netlist that each of these commands reads, for `seconds` with each engine.

    For each, the cycle in which an assertion fails; and if none is found, the cycles in which none
    does, or None if none ever can.
    """
    script = []
    for number, reading in enumerate(readings):
        script += [
            f"design -reset; {reading}; hierarchy -auto-top",
            "chformal -cover -remove; delete t:$print; delete -output; setattr -unset keep w:*",
            f"opt_clean; memory_nordff; memory_map -formal; {_clocks(multiclock)}",
            *_TO_GATES,
            f"write_aiger -zinit -I -B {number}.aig",
        ]
    engines = [f"bmc3 -F {depth}", *(["pdr"] if unbounded else [])]
    questions = [
        f"read_aiger {number}.aig; addflop; fold; {engine} -T {seconds}"
        for number in range(len(readings))
        for engine in engines
    ]
    answers = _ask(folder, script, questions)
    found: list[tuple[int | None, int | None]] = []
    for start in range(0, len(answers), len(engines)):
        both = answers[start : start + len(engines)]
        if failures := [int(words[4]) for words in both if words[0] == _HAPPENS]:
            found.append((min(failures), 0))
        elif any(words[0] == _NEVER for words in both):
            found.append((None, None))
        else:
            found.append((None, max(int(words[1]) + 1 for words in both)))
    return found


def _clocks(multiclock: bool) -> str:
    """As in SymbiYosys, where a clocked assumption already binds the cycle that it samples."""
    return (
        f"{'clk2fflogic' if multiclock else 'async2sync; chformal -assume -early'}; chformal -lower"
    )


@dataclass(frozen=True)
class Reachability:
    failing_cycle: int | None = None
    safe_cycles: int = 0
    unreachable: list[dict[int, bool]] | None = None
    """If the output is never high: cubes, by latch number, outside which every run stays."""


def reachability(folder: Path, aiger: bytes, seconds: int) -> Reachability:
    """Whether the one output of a sequential AIGER model can be high. Latch n is named `lon`."""
    write_atomic(folder / "system.aig", aiger)
    [status] = _ask(folder, [], [f"read_aiger system.aig; pdr -T {seconds} -d -I invariant.pla"])
    if status[0] == _HAPPENS:
        return Reachability(failing_cycle=int(status[4]))
    if status[0] != _NEVER:
        return Reachability(safe_cycles=max(0, int(status[1])))
    text = (folder / "invariant.pla").read_text()
    latches = [int(number) for number in re.findall(r" lo(\d+)", text)]
    cubes = [
        {latch: value == "1" for latch, value in zip(latches, row, strict=True) if value != "-"}
        for row in re.findall(r"^([01-]+) 1$", text, re.MULTILINE)
    ]
    return Reachability(unreachable=cubes)


def _ask(folder: Path, script: Sequence[str], questions: Sequence[str]) -> list[list[str]]:
    """Run Yosys's commands and then ABC's. The words of the status after each question."""
    lines = [f"{question}; write_status {n}.status" for n, question in enumerate(questions)]
    # Yosys starts ABC only to map some logic, which it wants back afterwards.
    write_atomic(folder / "ask.abc", "\n".join(["strash; &get -n", *lines, "&put; map\n"]))
    write_atomic(folder / "gate.v", "module gate(input a, b, output y); and (y, a, b); endmodule\n")
    start = "design -reset; read_verilog gate.v; techmap; abc -script ask.abc"
    run_yosys(folder, [*script, start], {})
    return [(folder / f"{n}.status").read_text().split() for n in range(len(questions))]
