"""Keeps the multiplexer of an `if` or a `case` whose branches assign the same value.

Yosys's `proc_mux` builds none if both sides are the same signal, though a glitch on the condition
would pass through one. It compares signals by name, so each assignment in a branch is given a wire
of its own. Those wires are only further names.
"""

import re
from pathlib import Path

from sidelock.harness.hdl.rtlil import BRANCH_ASSIGNMENT, ModuleText, rewrite

BEFORE = "proc_clean; proc_rmdead; proc_prune; proc_init; proc_arst; proc_rom"
"""What `proc` does before `proc_mux`. Some of it needs to see constants as they were written."""

_UNDEFINED = re.compile(r"\d+'x+")


def keep_multiplexers(path: Path) -> None:
    """Rewrite the RTLIL in this file."""
    rewrite(path, _give_own_wires)


def _give_own_wires(module: ModuleText) -> None:
    def through_a_wire(assignment: re.Match[str]) -> str:
        start, target, value = assignment.group("start", "target", "value")
        if _UNDEFINED.fullmatch(value):
            return assignment[0]
        wire = module.add_wire("branch", module.width(target))
        module.items.append(f"  connect {wire} {value}\n")
        return f"{start}{target} {wire}"

    module.body = BRANCH_ASSIGNMENT.sub(through_a_wire, module.body)
