"""Proofs with no invariants, beside plain SymbiYosys with `abc pdr` and with `smtbmc`.

Each is given the same netlist, in which the ideal MAC's slot follows the watched address. Times are
CPU seconds, with the programs that each starts. Building the netlist is left out of all three, and
Z3's check of the invariant is counted. `abc pdr` needs Yosys's own build of ABC, as `--abc`.
The whole command is `prove`: of all six properties of the example, and of `soundness` for the rest.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sidelock.cli.text import table
from sidelock.harness.yosys import run_sby
from sidelock.proofs.elaboration.netlist import NETLIST, Compiled
from sidelock.proofs.invariants.portfolio import Portfolio
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.model import INDUCTION
from sidelock.proofs.tag_check import binding
from sidelock.proofs.targets import load

ROOT = Path(__file__).parents[1]
GUARDS = ROOT / "tests/proofs/invariants/guards"
PEERS = ("abc pdr", "smtbmc z3")
SECONDS = 300


def cpu() -> float:
    return sum(os.times()[:4])


def mended_example(folder: Path) -> Path:
    copy = shutil.copytree(ROOT / "examples/line_guard", folder / "line_guard")
    source = copy / "line_guard.v"
    source.write_text(re.sub(r"bump = .*;", "bump = 1;", source.read_text()))
    return copy / "proof.toml"


def ours(folder: Path, netlist: Compiled, choice: str | None) -> str:
    started = cpu()
    found = Portfolio(folder, netlist, choice, lambda _: None).infer(SECONDS)
    return f"{cpu() - started:.1f}" if found.invariant else "no proof"


def plain(folder: Path, netlist: Compiled, choice: str | None, engine: str, given) -> str:
    """In a process of its own, whose limit on CPU time each program inherits."""
    resource.setrlimit(resource.RLIMIT_CPU, (given.limit, given.limit))
    script = [f"read_rtlil {NETLIST}", f"connect -set {choice} 0"]
    script += [f"chformal -assert -remove c:{name}" for name in netlist.guesses]
    lines = ["[options]", "mode prove", "[engines]", engine, "[script]", *script, "[files]"]
    (folder / "plain.sby").write_text("\n".join([*lines, NETLIST]))
    started = cpu()
    log = run_sby(folder, ["-f", "--abc", given.abc, "plain.sby"]).stdout
    if "DONE (PASS" in log:
        return f"{cpu() - started:.1f}"
    if "returned FAIL for induction" in log:
        return "not inductive"
    return f">{given.limit}" if cpu() - started >= given.limit else "error"


def beside_peers(manifest: Path, name: str, folder: Path, given) -> list[str]:
    [check] = (check for check in load(manifest).checks if check.name == name)
    model = check.step(check.model, Question("infer", 1)).model
    folder.mkdir()
    design = binding.BoundDesign(model, folder, check.origins)
    problem = folder, binding.build(design, INDUCTION, folder), model.choice
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        peers = [pool.submit(plain, *problem, engine, given).result() for engine in PEERS]
    return [ours(*problem), *peers]


def whole_command(manifest: Path, folder: Path, *options: str) -> str:
    command = [sys.executable, "-m", "sidelock", "prove", manifest, "--no-cache", *options]
    started = cpu()
    done = subprocess.run([*command, "--out", folder], capture_output=True)
    return f"{cpu() - started:.0f}" if done.returncode == 0 else "no proof"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abc", default="yosys-abc", help="the program")
    parser.add_argument("--limit", type=int, default=20, help="CPU seconds for each peer")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        designs = {"line_guard": mended_example(scratch)}
        designs |= {path.stem: path for path in sorted(GUARDS.glob("*.toml"))}
        for name, manifest in designs.items():
            only = [] if name == "line_guard" else ["--properties", "soundness"]
            times = beside_peers(manifest, "soundness", scratch / f"{name}-model", given)
            rows.append([name, *times, whole_command(manifest, scratch / f"{name}-run", *only)])
            print(*rows[-1], sep=", ", file=sys.stderr)
    print(table(["design", "soundness, s", "abc pdr", "smtbmc", "whole command"], rows))


if __name__ == "__main__":
    main()
