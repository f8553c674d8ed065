"""Single solver steps on edited copies of examples/line_guard."""

import shutil
from pathlib import Path

from sidelock.proofs.checks import Check
from sidelock.proofs.steps import Finding, Step
from sidelock.proofs.targets import load
from sidelock.proofs.tasks import perform

EXAMPLE = Path(__file__).parents[2] / "examples" / "line_guard"
FIX = ("line_guard.v", "asked == 0 || addr != ram_addr", "1")


def solve(step: Step, check: Check, folder: Path) -> Finding:
    answer = perform(step.model_dump(), check.origins, str(folder / "work"), "proof.toml", None)
    return Finding.model_validate(answer)


def ask(folder: Path, name: str, kind: str, *edits: tuple[str, str, str]) -> Finding:
    """One solver step for one property, on an edited copy of the example."""
    copy = shutil.copytree(EXAMPLE, folder / "copy")
    for file, old, new in edits:
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
    manifest = copy / "proof.toml"
    (copy / "line_guard.v").rename(copy / "line_guard.sv")  # so that an edit may assume
    manifest.write_text(manifest.read_text().replace("line_guard.v", "line_guard.sv"))
    [check] = (check for check in load(manifest).checks if check.name == name)
    searching = kind == "search"
    model = check.unit if kind == "unit" else check.model
    step = Step(kind=kind, model=model, depth=16 if searching else 1, prompt=searching)
    return solve(step, check, folder)
