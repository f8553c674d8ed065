"""Runs a task of a user's own .sby file as written, with the checks that sby leaves out."""

import re
import shutil
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from sidelock.harness.files import write_atomic
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.flattening import (
    FLATTEN,
    LIST_DRIVERS,
    FlawError,
    check_drivers,
    run_checked,
)
from sidelock.proofs.elaboration.netlist import compile_netlist
from sidelock.proofs.engines.symbiyosys import run_config
from sidelock.proofs.engines.trace import tabulate
from sidelock.proofs.kinds.guards import check_assumptions, require_assertions
from sidelock.proofs.kinds.sby_file import CONFIG, DEFAULT_DEPTH, depth_of, option, script_of
from sidelock.proofs.model import Model
from sidelock.proofs.steps import Finding

_LOWERS = ("prep", "proc", "synth", "flatten", "opt", "memory", "techmap")
_CHANGES_THE_MODULES = ("read", "verific", "design", "rename", "miter")
_TOP = re.compile(r"\s-top\s+\S+")
_UNDRIVEN = re.compile(r"Wire (\S+).* is used but has no driver")


def run_task(model: Model, origins: dict[str, str], folder: Path) -> Finding:
    for name, text in model.files.texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(folder / name, text)
    config = model.files.texts[CONFIG]
    paths = {Path(name).name: Path(origin) for name, origin in origins.items()}
    answer = run_config(folder, config, paths)

    sources = Sources()
    sources.origins = paths
    _check_wiring(sources, script_of(config), folder / "task")
    shutil.copy(folder / "task" / "model" / "design.il", folder)
    multiclock = option(config, "multiclock") == "on"
    netlist = compile_netlist(sources, ["read_rtlil design.il"], folder, multiclock=multiclock)

    mode = option(config, "mode")
    if answer.status == "FAIL" and (mode != "cover" or answer.failed):
        trace = tabulate(answer.vcd, answer.failed, [], netlist.ports) if answer.vcd else None
        return Finding(status="violated", netlist=netlist, trace=trace)
    if mode == "cover":
        return Finding(status="holds", netlist=netlist, reached=answer.reached)

    require_assertions(netlist)
    depth = depth_of(config)
    # The depth of an induction says nothing of how long a run should be able to last.
    cycles = max(depth, DEFAULT_DEPTH) if mode == "prove" else depth
    check_assumptions(folder, netlist, cycles, "multiclock on" if multiclock else "")
    if answer.status == "PASS" and mode == "prove":
        return Finding(status="holds", netlist=netlist)
    why = "induction does not close" if mode == "prove" else "the mode is bmc"
    reason = f"no counterexample in {depth} cycles; {why}"
    return Finding(status="open", reason=reason, netlist=netlist, depth=depth)


def _check_wiring(sources: Sources, script: Sequence[str], task: Path) -> None:
    """By its end a script may have tied a wire off, or optimised one of two drivers away.

    So the design is read again, as far as the first command that could do either. For any design
    that the script reads later, there is its log.
    """
    reading = list(takewhile(lambda command: not command.startswith(_LOWERS), script))
    rest = takewhile(lambda c: not c.startswith(_CHANGES_THE_MODULES), script[len(reading) :])
    logs = [task / "model" / "design.log"]
    if not _TOP.search(" ".join(reading)):
        top = _TOP.search(" ".join(rest))
        reading.append(f"hierarchy {top[0] if top else '-auto-top'}")
    if len(reading) > 1:
        logs.append(task / "src" / "wiring.log")
        checks = ["proc -noopt", LIST_DRIVERS, "opt_expr -keepdc", FLATTEN]
        run_checked(sources, task / "src", [*reading, *checks, "tee -q -o wiring.log check"])

    log = "".join(path.read_text(errors="replace") for path in logs)
    check_drivers(log)
    if undriven := _UNDRIVEN.search(log):
        raise FlawError("undriven wire: " + undriven[1].replace("\\", ""))
