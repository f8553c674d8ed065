"""Write a sample of each format into a folder named for this release.

Run it once, as a release is made. Most files that users type are copied from the examples.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sidelock import __version__

ROOT = Path(__file__).resolve().parents[2]
KEY = "133457799bbcdff1"
LEAK = f"leak des --key {KEY}"
FAULTS = f"{LEAK} --faults R14,R15 --model bit --count 24 --useless 2 --observations 1"
CAPTURE = f"capture --board sim --core des --key {KEY}"

COMMANDS = [
    *(f"{LEAK} --wires L3 -o kept/leaks.{suffix}" for suffix in ("json", "csv", "npz")),
    f"{LEAK} --wires L3 --flip 0.05 --mode cbc -o kept/noisy-message.json",
    *(f"{FAULTS} -o kept/faults.{suffix}" for suffix in ("json", "csv", "npz", "txt")),
    "export des -o des.aig",
    f"{CAPTURE} --plan fixed-random --traces 8 -o kept/traces.npz",
    *(f"convert kept/traces.npz -o kept/traces.{suffix}" for suffix in ("trs", "h5")),
    "capture --board sim --core des --traces 4000 -o known.npz",
    f"{CAPTURE} --traces 300 --no-store-key -o kept/target.npz",
    "dpa kept/target.npz --profile known.npz --save-profile kept/model.json",
    "snr known.npz --out snr",
    "install app.bin --cpu-key-file cpu.key -o kept/app.slk",
    "audit examples/audit/des_rotated.c --cipher des --runs 320 --budget 2 --fail-on never"
    " --setup des_init(ctx,key) --call des_crypt(ctx,in,out,0) --write-baseline kept/baseline.json",
]
COPIED = {
    "des.aig.map.json": "des.map.json",
    "snr/curves.npz": "curves.npz",
    "examples/line_guard/proof.toml": "proof.toml",
    "examples/masking/dom_and.toml": "masking.toml",
    ROOT / "tests/cnf_gen/netlist/toy.toml": "core.toml",
    ROOT / "costs/parameters.toml": "parameters.toml",
    ROOT / "sidelock.toml": "sidelock.toml",
}
TYPED = {
    "sources.f": "+define+WIDTH=8\ndom_and.v\n",
    "flow.toml": 'version = 1\nsources = ["sources.f"]\n\n[flow]\ntop = "dom_and"\nclock = "clk"\n'
    'secret_inputs = ["a0"]\nsecret_outputs = ["c0"]\n',
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "kept").mkdir()
        (folder / "app.bin").write_text(f"the program of release {__version__}")
        (folder / "cpu.key").write_text(2 * KEY)
        for command in COMMANDS:
            arguments = [*shlex.split(command), "--seed", "1"]
            subprocess.run([sys.executable, "-m", "sidelock", *arguments], cwd=folder, check=True)
        for source, name in COPIED.items():
            shutil.copy(folder / source, folder / "kept" / name)
        for name, text in TYPED.items():
            (folder / "kept" / name).write_text(text)
        shutil.copytree(folder / "kept", Path(__file__).parent / __version__)
