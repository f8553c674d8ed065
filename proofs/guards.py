"""Checks that a pass would mean something, which SymbiYosys leaves out. Each raises FlawError."""

from collections import Counter
from pathlib import Path

from sidelock.proofs.netlist import FlawError, Netlist
from sidelock.proofs.sby import solve


def require_assertions(netlist: Netlist) -> None:
    if not netlist.of_kind("assert"):
        raise FlawError("there is no assertion to prove")


def check_assumptions(folder: Path, netlist: Netlist, depth: int, options: str = "") -> None:
    """Some run of `depth` cycles must meet the assumptions, or all that follows is vacuous."""
    if netlist.of_kind("assume"):
        solve(
            folder,
            netlist,
            "bmc",
            depth,
            check_assumptions=True,
            last_cycle_only=True,
            options=options,
            script="chformal -assert -remove",
        )


def check_only_helpers_were_added(plain: Netlist, inductive: Netlist) -> None:
    def only_in(one: Netlist, other: Netlist, kind: str) -> list[str]:
        # Counted, since every instance of a module gives its statements the same source.
        extra = Counter(each.source for each in one.of_kind(kind))
        extra.subtract(each.source for each in other.of_kind(kind))
        return [each.place for each in one.of_kind(kind) if extra[each.source] > 0]

    if added := only_in(inductive, plain, "assume"):
        raise FlawError(f"the invariants may only assert, but {added[0]} assumes")
    if lost := only_in(plain, inductive, "assert"):
        raise FlawError(f"the assertion at {lost[0]} is left out of the induction")
