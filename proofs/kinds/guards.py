"""Checks that a pass would mean something, which SymbiYosys leaves out. Each raises FlawError."""

from pathlib import Path

from sidelock.proofs.elaboration.flattening import FlawError
from sidelock.proofs.elaboration.netlist import Netlist
from sidelock.proofs.engines.symbiyosys import solve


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
