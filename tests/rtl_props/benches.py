"""Runs the test benches of this folder on the shipped RTL, under Icarus or Verilator."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

import cryptography_vectors
import pytest

HERE = Path(__file__).parent
RTL = HERE.parents[1] / "rtl_props"
CORES = [str(path) for core in ("aes", "des", "gcm") for path in sorted((RTL / core).glob("*.sv"))]


def needs(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"{program} is not installed")


def run_bench(
    folder: Path, bench: str, stimulus: Iterable[str], *, verilator: bool = False, **parameters: int
) -> list[list[str]]:
    """The fields of each result that the bench prints."""
    # Copies, since Verilator cuts a path at its first space.
    sources = [Path(shutil.copy(path, folder)).name for path in (HERE / f"{bench}.sv", *CORES)]
    if verilator:
        needs("verilator", "g++")
        build = ["verilator", "--binary", "-Wno-lint", "--top-module", bench, "-o", "bench"]
        build += ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
        build += [f"-G{name}={value}" for name, value in parameters.items()]
        run = [str(folder / "obj_dir" / "bench")]
    else:
        needs("iverilog")
        build = ["iverilog", "-g2012", "-s", bench, "-o", "bench.vvp"]
        build += [f"-P{bench}.{name}={value}" for name, value in parameters.items()]
        run = ["vvp", "-n", "bench.vvp"]
    (folder / "stimulus.txt").write_text("".join(f"{line}\n" for line in stimulus))
    for command in ([*build, *sources], run):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
    return [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("result ")]


def simulate(
    folder: Path, bench: str, designs: Iterable[str], stimulus: Iterable[str], **options
) -> list[tuple[str | int, ...]]:
    """As `run_bench`, for a bench that includes files of `designs` and prints names and hex."""
    for design in designs:
        for path in (RTL / design).glob("*.sv"):
            shutil.copy(path, folder)
    results = run_bench(folder, bench, stimulus, **options)
    return [(name, *(int(field, 16) for field in fields)) for name, *fields in results]


def read_vectors(name: str) -> list[dict[str, str]]:
    """The cases of a NIST response file under ciphers/."""
    with cryptography_vectors.open_vector_file(f"ciphers/{name}", "r") as file:
        cases = re.split(r"(?im)^count = \d+$", file.read())[1:]
    return [dict(re.findall(r"(?m)^(\w+) = ?(\w*)$", case)) for case in cases]
