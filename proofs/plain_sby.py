"""Runs a task of a user's own .sby file as written, with the checks that sby leaves out."""

import re
import shutil
from pathlib import Path

from sidelock.harness.files import write_atomic
from sidelock.harness.sources import Sources
from sidelock.proofs.guards import check_assumptions, require_assertions
from sidelock.proofs.model import Model
from sidelock.proofs.netlist import FlawError, compile_netlist
from sidelock.proofs.sby import run_config
from sidelock.proofs.sby_file import CONFIG, depth_of, option
from sidelock.proofs.steps import Finding
from sidelock.proofs.trace import tabulate


def run_task(model: Model, origins: dict[str, str], folder: Path) -> Finding:
    for name, text in model.files.texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(folder / name, text)
    config = model.files.texts[CONFIG]
    paths = {Path(name).name: Path(origin) for name, origin in origins.items()}
    answer = run_config(folder, config, paths)

    # By now the script may have tied the wire off, so only its log tells.
    log = (folder / "task" / "model" / "design.log").read_text(errors="replace")
    if undriven := re.search(r"Wire (\S+).* is used but has no driver", log):
        raise FlawError("undriven wire: " + undriven[1].replace("\\", ""))
    shutil.copy(folder / "task" / "model" / "design.il", folder)
    multiclock = option(config, "multiclock") == "on"
    sources = Sources()
    sources.origins = paths
    netlist = compile_netlist(sources, ["read_rtlil design.il"], folder, multiclock=multiclock)

    mode = option(config, "mode")
    if answer.status == "FAIL" and (mode != "cover" or answer.failed):
        trace = tabulate(answer.vcd, answer.failed, [], netlist.ports) if answer.vcd else None
        return Finding(status="violated", netlist=netlist, trace=trace)
    if mode == "cover":
        return Finding(status="holds", netlist=netlist, reached=answer.reached)

    require_assertions(netlist)
    depth = depth_of(config)
    check_assumptions(folder, netlist, depth, "multiclock on" if multiclock else "")
    if answer.status == "PASS" and mode == "prove":
        return Finding(status="holds", netlist=netlist)
    why = "induction does not close" if mode == "prove" else "the mode is bmc"
    reason = f"no counterexample in {depth} cycles; {why}"
    return Finding(status="open", reason=reason, netlist=netlist, depth=depth)
