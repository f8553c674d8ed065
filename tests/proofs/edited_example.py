"""Single solver steps on edited copies of examples/line_guard."""

import shutil
from pathlib import Path

from sidelock.proofs import steps
from sidelock.proofs.kinds.check import ProofCheck
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.kinds.tag_check import check_unit
from sidelock.proofs.steps import ProofStep, StepFinding, Workspace
from sidelock.proofs.targets import load

EXAMPLE = Path(__file__).parents[2] / "examples" / "line_guard"
FIX = ("line_guard.v", "asked == 0 || addr != ram_addr", "1")
BY_HAND = ("proof.toml", "[tag_check]\n", '[tag_check]\ninvariants = "invariants.svh"\nslots = 1\n')


def solve(step: ProofStep, check: ProofCheck, folder: Path) -> StepFinding:
    work = Workspace(folder / "work", check.origins, Path("proof.toml"))
    return step.task(work, step.model, *step.arguments)


def ask(folder: Path, name: str, kind: str, *edits: tuple[str, str, str]) -> StepFinding:
    """One solver step for one property, on an edited copy of the example."""
    copy = shutil.copytree(EXAMPLE, folder / "copy")
    for file, old, new in edits if kind == "infer" else (BY_HAND, *edits):
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
    manifest = copy / "proof.toml"
    (copy / "line_guard.v").rename(copy / "line_guard.sv")  # so that an edit may assume
    manifest.write_text(manifest.read_text().replace("line_guard.v", "line_guard.sv"))
    [check] = (check for check in load(manifest).checks if check.name == name)
    if kind == "unit":
        return solve(steps.ask(check_unit, check.unit), check, folder)
    question = Question(kind, 16, prompt=True) if kind == "search" else Question(kind, 1, share=1)
    return solve(check.step(check.model, question), check, folder)
