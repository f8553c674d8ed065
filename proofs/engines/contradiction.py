"""Narrows assumptions that no run can meet to those that clash, and the cycle in which they do.

The model is the one that smtbmc was given. Each cycle and each assumption is put behind a switch.
Cycles are switched on until Z3 finds no run, and then assumptions off while it still finds none,
so that each one that is left is needed.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sidelock.proofs.elaboration.flattening import FlawError
from sidelock.proofs.elaboration.netlist import Compiled

_EFFORT = 20_000_000
"""Z3's resource units for one question: seconds. The verdict stands without the answer."""


class ContradictionError(FlawError):
    def __init__(self, cycle: int) -> None:
        super().__init__()
        self.cycle = cycle
        self.clashing: Sequence[str] = ()
        """Statements of `netlist`, if they have been narrowed down."""
        self.netlist: Compiled | None = None

    def __str__(self) -> str:
        titles = {each.name: each.title for each in self.netlist.statements} if self.netlist else {}
        if not (shown := list(dict.fromkeys(titles.get(name, name) for name in self.clashing))):
            return f"the assumptions contradict each other by cycle {self.cycle}"
        *others, last = shown
        which = f"{', '.join(others)} and {last} cannot {'all' if others[1:] else 'both'} hold"
        return (
            f"the assumptions contradict each other in cycle {self.cycle}: {which}"
            if others
            else f"the assumptions contradict the design in cycle {self.cycle}: {last} cannot hold"
        )

    def narrow(self, model: Path, netlist: Compiled) -> None:
        """`model` is the flat netlist, as Yosys's write_smt2 gives it."""
        import z3

        self.netlist, text = netlist, model.read_text(errors="replace")
        [top] = re.findall(r"^; yosys-smt2-topmod (\S+)", text, re.MULTILINE)
        names = dict(re.findall(r"^; yosys-smt2-assume (\d+) (\S+)", text, re.MULTILINE))
        lines = [text, *(f"(declare-const use{number} Bool)" for number in names)]
        for n in range(self.cycle + 1):
            step = f"(|{top}_t| s{n - 1} s{n})" if n else f"(|{top}_i| s0)"
            first = f"(= (|{top}_is| s{n}) {'false' if n else 'true'})"
            assumed = " ".join(f"(=> use{number} (|{top}_u {number}| s{n}))" for number in names)
            lines += [
                f"(declare-const s{n} |{top}_s|) (declare-const on{n} Bool)",
                f"(assert (=> on{n} (and {step} {first} (|{top}_h| s{n}) {assumed})))",
            ]
        solver = z3.SimpleSolver()
        solver.set(rlimit=_EFFORT)

        def has_run(cycle: int, numbers: Sequence[str]) -> bool:
            switches = [*(f"on{n}" for n in range(cycle + 1)), *(f"use{n}" for n in numbers)]
            if (answer := solver.check(*map(z3.Bool, switches))) == z3.unknown:
                raise z3.Z3Exception(solver.reason_unknown())
            return bool(answer == z3.sat)

        with suppress(z3.Z3Exception, StopIteration):
            solver.from_string("\n".join(lines))
            cycle = next(n for n in range(self.cycle + 1) if not has_run(n, list(names)))
            core = set(map(str, solver.unsat_core()))
            needed = [number for number in names if f"use{number}" in core]
            for number in list(needed):
                if not has_run(cycle, rest := [each for each in needed if each != number]):
                    needed = rest
            self.cycle, self.clashing = cycle, sorted(names[number] for number in needed)
