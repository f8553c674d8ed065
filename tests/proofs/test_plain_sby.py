import shutil
from pathlib import Path

import pytest

from sidelock import InputError, Proofs, RunOptions, prove

CONFIG = """{tasks}
[options]
depth 5
{options}
[engines]
{engine}
[script]
read -formal -D{define} wrapping.sv
prep -top wrapping
[files]
../wrapping.sv
"""


def run(
    folder: Path, define: str, tasks: str = "", options: str = "mode prove", engine: str = "smtbmc"
) -> Proofs:
    shutil.copy(Path(__file__).with_name("wrapping.sv"), folder)
    path = folder / "formal checks" / "counter.sby"
    path.parent.mkdir()
    path.write_text(CONFIG.format(define=define, tasks=tasks, options=options, engine=engine))
    return prove(path, cache=False, options=RunOptions(out=folder / "run"))


def test_tasks_become_properties_and_covers(tmp_path: Path) -> None:
    options = "full: mode prove\nshort: mode bmc\nreach: mode cover"
    result = run(tmp_path, "IN_RANGE", "[tasks]\nfull\nshort\nreach", options)
    assert [(each.name, each.status, each.depth, each.covers) for each in result.properties] == [
        ("full", "proved", None, {"reaches_two": 2}),
        ("short", "bounded", 5, {"reaches_two": 2}),
    ]


@pytest.mark.parametrize(
    ("define", "reason"),
    [("NOTHING", "no assertion"), ("UNDRIVEN", "undriven wire"), ("WRONG", "below_three fails")],
)
def test_what_sby_alone_would_let_pass(tmp_path: Path, define: str, reason: str) -> None:
    options = "mode prove\nexpect pass,fail"
    [found] = run(tmp_path, define, options=options).properties
    assert found.status == "failed"
    assert reason in found.reason


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("mode cover", "checks no assertion"),
        ("mode bmc\nskip 4", "skip"),
        ("mode live", "live"),
        ("mode bmc\ndepth 0", "depth 0"),
    ],
)
def test_files_that_cannot_give_a_verdict(tmp_path: Path, options: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        run(tmp_path, "IN_RANGE", options=options)


@pytest.mark.skipif(shutil.which("mathsat") is not None, reason="mathsat is installed")
def test_missing_solver(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="mathsat is not installed"):
        run(tmp_path, "IN_RANGE", engine="smtbmc mathsat")
