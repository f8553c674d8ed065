"""Proofs with no invariants, beside plain SymbiYosys with `abc pdr` and with `smtbmc`.

Each is given the same netlist, in which the ideal MAC's slot follows the watched address. Times are
CPU seconds, with the programs that each starts. Building the netlist is left out of all three, and
Z3's check of the invariant is counted. `abc pdr` needs Yosys's own build of ABC, as `--abc`.
"""

import argparse
import os
import re
import shutil
import tempfile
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
SOUNDNESS = ["soundness", "nonce", "secrecy"]
"""With what it rests on."""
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
    script = [
        f"read_rtlil {NETLIST}",
        *(f"chformal -assert -remove c:{name}" for name in netlist.guesses),
        *([f"connect -set {choice} 0"] if choice else []),
    ]
    lines = ["[options]", "mode prove", f"timeout {given.limit}", "[engines]", engine]
    (folder / "plain.sby").write_text("\n".join([*lines, "[script]", *script, "[files]", NETLIST]))
    started = cpu()
    log = run_sby(folder, ["-f", "--abc", given.abc, "plain.sby"]).stdout
    [status] = re.findall(r"DONE \((\w+)", log)
    if status == "PASS":
        return f"{cpu() - started:.1f}"
    return {"TIMEOUT": f">{given.limit}", "UNKNOWN": "no proof"}.get(status, status.lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abc", default="yosys-abc", help="the program")
    parser.add_argument("--limit", type=int, default=30, help="wall-clock seconds for each peer")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        designs = {"line_guard": mended_example(Path(scratch))}
        designs |= {path.stem: path for path in sorted(GUARDS.glob("*.toml"))}
        for name, manifest in designs.items():
            for check in load(manifest).checks:
                if name != "line_guard" and check.name not in SOUNDNESS:
                    continue
                model = check.step(check.model, Question("infer", 1)).model
                (folder := Path(scratch, f"{name}-{check.name}")).mkdir()
                design = binding.BoundDesign(model, folder, check.origins)
                problem = folder, binding.build(design, INDUCTION, folder), model.choice
                peers = [plain(*problem, engine, given) for engine in ("abc pdr", "smtbmc z3")]
                rows.append([name, check.name, ours(*problem), *peers])
    print(table(["design", "property", "sidelock, s", "abc pdr, s", "smtbmc, s"], rows))


if __name__ == "__main__":
    main()
