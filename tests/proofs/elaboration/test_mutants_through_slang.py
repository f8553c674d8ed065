"""The shipped designs' planted bugs are caught when slang reads the RTL, too."""

import os
from pathlib import Path

import pytest
from proofs.edited_example import EXAMPLE, solve

from sidelock.harness.sources import Sources
from sidelock.proofs.targets import load
from sidelock.proofs.verdicts import Kill
from sidelock.rtl_props import RTL_FOLDER

DESIGNS = {path.parent.name: path for path in RTL_FOLDER.glob("*/proof.toml")}
DESIGNS["line_guard"] = EXAMPLE / "proof.toml"
CHOSEN = os.environ.get("SIDELOCK_SLANG_MUTANTS", "")
"""Designs, of which every mutant is then tried; or `all`."""


def mutants():
    names = sorted(DESIGNS) if CHOSEN == "all" else (CHOSEN or "verification_buffer").split(",")
    every = [
        pytest.param(check, mutant, id=f"{name}-{mutant.name}")
        for name in names
        for check in load(DESIGNS[name]).checks
        if check.layer == "rtl"
        for mutant in check.mutants
    ]
    return every if CHOSEN else every[:3]


@pytest.mark.slow
@pytest.mark.parametrize(("check", "mutant"), mutants())
def test_it_is_killed(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, check, mutant) -> None:
    monkeypatch.setattr(Sources, "uses_slang", True)
    flow, finding = check.hunt(mutant), None
    with pytest.raises(StopIteration) as end:
        while True:
            step = flow.send(finding)
            finding = step and solve(step, check, tmp_path)
    assert isinstance(end.value.value, Kill), end.value.value.reason
