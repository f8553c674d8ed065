import ast
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

# What each folder may import, besides itself and the harness.
LAYERS = {
    "sidelock/harness": set(),
    "rtl_props": set(),
    "reports": set(),
    "cnf_gen": set(),
    "captures": {"cnf_gen", "rtl_props"},
    "attacks": {"captures", "cnf_gen"},
    "proofs": {"cnf_gen", "rtl_props"},
    "costs": {"proofs", "captures", "cnf_gen", "rtl_props"},
}


@pytest.mark.parametrize("folder", LAYERS)
def test_import_directions(folder):
    nodes = [
        n for path in (ROOT / folder).rglob("*.py") for n in ast.walk(ast.parse(path.read_text()))
    ]
    names = [
        f"{n.module}.{a.name}" for n in nodes if isinstance(n, ast.ImportFrom) for a in n.names
    ]
    names += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    used = {f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "sidelock"}
    assert used <= LAYERS[folder] | {"harness", folder}


def test_the_wheel_is_complete_and_runs_outside_the_checkout(tmp_path):
    folders = ["sidelock", *(folder for folder in LAYERS if "/" not in folder)]
    for folder in folders:
        shutil.copytree(
            ROOT / folder,
            tmp_path / "source" / folder,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    files = [
        p.relative_to(tmp_path / "source") for p in (tmp_path / "source").rglob("*") if p.is_file()
    ]
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./source"]
    subprocess.run(build, cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        expected = {"sidelock/" + str(path).removeprefix("sidelock/") for path in files}
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
    script = """import sys, sidelock, sidelock.attacks
print(sidelock.attacks.__file__, sidelock.recover(sys.argv[1]).key)"""
    said = subprocess.check_output(
        [sys.executable, "-c", script, ROOT / "examples/des-leaks.json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert said == f"{tmp_path}/site/sidelock/attacks/__init__.py 133457799bbcdff1\n"
