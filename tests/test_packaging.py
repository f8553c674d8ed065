import ast
import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib
import zipfile

import pytest

from checkout import copy_of_checkout
from sidelock.harness.version import EXTRAS
from support import ROOT

# What each folder may import, besides itself and the harness.
LAYERS = {
    "sidelock/harness": set(),
    "sidelock/project": set(),
    "sidelock/cli": {"api"},
    "rtl_props": set(),
    "reports": set(),
    "cnf_gen": set(),
    "captures": {"cnf_gen", "rtl_props"},
    "attacks": {"captures", "cnf_gen"},
    "proofs": {"cnf_gen", "rtl_props"},
    "costs": {"proofs", "captures", "cnf_gen", "rtl_props"},
}
# The name under which each folder at the root is installed.
INSTALLED = {"sidelock": "sidelock", "examples": "sidelock/example_files"}
INSTALLED |= {folder: f"sidelock/{folder}" for folder in LAYERS if "/" not in folder}


def modules_named(path):
    """In imports, and in strings such as the names of tasks."""
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.ImportFrom(module, names, level):
                assert not level, f"{path} has a relative import"
                yield from (f"{module}.{alias.name}" for alias in names)
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.Constant(str(text)) if text.count(".") > 1:  # less is a package, for its data
                yield text


@pytest.mark.parametrize("folder", LAYERS)
def test_import_directions(folder):
    parts = "|".join(["api", *(name.removeprefix("sidelock/") for name in LAYERS)])
    allowed = LAYERS[folder] | {"harness", folder.removeprefix("sidelock/")}
    for path in (ROOT / folder).rglob("*.py"):
        found = (re.match(rf"sidelock\.({parts})\b", name) for name in modules_named(path))
        assert {match[1] for match in found if match} <= allowed, path
        if folder != "sidelock/cli":  # the public API is made of all the others
            assert not re.search(r"^ *(import sidelock$|from sidelock )", path.read_text(), re.M)


def test_doctor_looks_for_all_that_each_extra_brings():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    del extras["dev"]
    brought = {
        extra: {name for line in lines for name in re.findall(r"(?:^|\[)([\w-]+)", line.lower())}
        for extra, lines in extras.items()
    }
    assert {extra: set(packages) for extra, packages in EXTRAS.items()} == brought


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the repository, with its wheel in dist/."""
    folder = copy_of_checkout(tmp_path_factory.mktemp("wheel") / "my checkout")
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "dist", "."]
    subprocess.run(build, cwd=folder, check=True)
    return folder


def test_the_wheel_is_complete_and_runs_outside_the_checkout(source, workdir, tmp_path):
    expected = {
        f"{name}/{path.relative_to(source / folder)}"
        for folder, name in INSTALLED.items()
        for path in (source / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
    script = """import sidelock, sidelock.attacks
sidelock.examples()
print(sidelock.attacks.__file__, sidelock.recover("examples/des-leaks.json").key)"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert said == f"{tmp_path}/site/sidelock/attacks/__init__.py 133457799bbcdff1\n"


@pytest.mark.slow
def test_a_missing_extra_names_a_command_that_installs_it(source, workdir, monkeypatch):
    monkeypatch.setenv("PIP_CONSTRAINT", (ROOT / "constraints.txt").as_uri())
    monkeypatch.setenv("PIP_COMPILE", "0")
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "-q", *source.glob("dist/*.whl")], check=True)

    def sidelock(words):
        return subprocess.run(["env/bin/sidelock", *words.split()], capture_output=True, text=True)

    (workdir / "aes.c").touch()
    with socket.create_server(("127.0.0.1", 0)) as server:
        for words, extra in [
            ("audit aes.c --cipher aes128 --call f(key,in,out)", "audit"),
            (f"doctor --scheduler 127.0.0.1:{server.getsockname()[1]}", "cluster"),
            ("capture --board sim --traces 10 -o traces.npz", "rtl"),
            ("prove verification-buffer", "rtl"),
        ]:
            refused = sidelock(words)
            hint = re.fullmatch(rf".* {extra} extra\. Install it with: (.*)\n", refused.stderr)
            assert refused.returncode == 2 and hint, refused.stderr
    subprocess.run(shlex.split(hint[1]), check=True)
    assert re.search(r"extra rtl +ok", sidelock("doctor").stdout)
