"""The RTL part of `make lint`: Yosys on every module, and Verilator and Icarus if present."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import elaborate, yosys_version

ROOT = Path(__file__).parents[2]
# tag_check holds properties, which only a proof can elaborate; it checks them likewise.
FILES = sorted(file for file in ROOT.glob("rtl_props/*/*.sv") if file.parent.name != "tag_check")
FILES += sorted(ROOT.glob("costs/*/*.sv"))
SETTINGS: list[tuple[str, dict[str, int]]] = [
    *((file.stem, {}) for file in FILES),
    ("des", {"KEYS": 3}),
    ("cw305_top", {"MASKED": 1}),
    ("cache_lookup", {"WAYS": 1, "BUS_BITS": 32}),
    ("write_buffer", {"SLOTS": 32}),
    ("toeplitz", {"REPAIRED": 0}),
    ("signed_data", {"REPAIRED": 0}),
    ("bus_gcm", {"BLOCKS": 1, "ID_BITS": 1, "POOL": 1, "DIGIT": 8}),
    ("gcm_lanes", {"LANES": 3, "BLOCKS": 1, "ROUNDS_PER_CYCLE": 1, "DIGIT": 1}),
]


def complaints(folder: Path, top: str, parameters: dict[str, int]) -> str:
    sources = Sources(FILES)
    script = [elaborate(top, parameters), "proc", "flatten", "check -assert"]
    try:
        found = sources.run_yosys(folder, [*sources.read_commands(), *script])
    except InputError as error:
        found = f"{error}\n"
    verilator = ["verilator", "--lint-only", "-Wall", "--top-module", top]
    verilator += [f"-G{name}={value}" for name, value in parameters.items()]
    icarus = ["iverilog", "-g2012", "-Wall", "-t", "null", "-s", top]
    icarus += [f"-P{top}.{name}={value}" for name, value in parameters.items()]
    for command in (verilator, icarus):
        if shutil.which(command[0]):
            # Verilator cuts a path at its first space.
            names = [file.relative_to(ROOT) for file in FILES]
            done = subprocess.run([*command, *names], cwd=ROOT, capture_output=True, text=True)
            if done.returncode:
                found += done.stdout + done.stderr
    return found


def main() -> int:
    tools = [yosys_version(), *filter(shutil.which, ("verilator", "iverilog"))]
    failures = 0
    for top, parameters in SETTINGS:
        with tempfile.TemporaryDirectory() as folder:
            if found := complaints(Path(folder), top, parameters):
                print(f"{top} {parameters or ''}\n{found}", file=sys.stderr)
                failures += 1
    print(f"{len(SETTINGS) - failures} of {len(SETTINGS)} designs pass {', '.join(tools)}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
