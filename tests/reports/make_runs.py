"""Run a small case of every report, and keep the records under runs/next/.

    python tests/reports/make_runs.py [CASE ...]

With no case named, it makes them all, as for a release. That renames the folder to its version,
and its records must then stay as they are: they stand for the run folders that users hold.
"""

import json
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate

ROOT = Path(__file__).resolve().parents[2]
KEPT = Path(__file__).parent / "runs" / "next"

KEY = "133457799bbcdff1"
LEAK = f"leak des --key {KEY} -o leaks.json"
CAPTURE = f"capture --board sim --core des --key {KEY} -o des.npz"
GROUPS = f"{CAPTURE} --plan fixed-random --traces 400"
AUDIT = "audit examples/audit/des_rotated.c --cipher des --runs 320 --budget 2"
AUDIT += " --setup des_init(ctx,key) --call des_crypt(ctx,in,out,0)"
DUMP = f"audit --cipher aes128 --dump ram.bin --plaintext {32 * '0'}"
DUMP += " --ciphertext 66e94bd4ef8a2c3b884cfa59ca342b2e"  # under the key 0
NO_TIME = "--timeout 0.001"

# A case is its last command. The others make its input.
CASES = {
    "audit-nothing-observed": [
        "audit examples/audit/aes_wiped.c --cipher aes128 --runs 320 --cache 64k,4way,32"
        " --interrupts 0 --setup aes_init(ctx,key) --call aes_encrypt(ctx,in,out)"
        " --cleanup aes_wipe(ctx)"
    ],
    "audit-bypassed": [
        "audit examples/audit/pin.c --secret pin:4 --public guess:4 --call check_pin(pin,guess)"
        " --faults --flips --fail-on faults"
    ],
    "audit-recovered": [AUDIT],
    "audit-timeout": [f"{AUDIT} {NO_TIME}"],
    "audit-dump-recovered": [DUMP],
    "audit-dump-timeout": [f"{DUMP} {NO_TIME}"],
    "capture": [f"{CAPTURE} --traces 300 --target simpleserial2 --faults timeout=0.02"],
    "capture-clipped": [f"{CAPTURE} --traces 100 --gain 40"],
    "capture-timeout": [f"{CAPTURE} --traces 100 {NO_TIME}"],
    "check-error": ["check mixed.toml"],
    "check-accepted": ["check accepted.toml"],
    "convert": [f"{CAPTURE} --traces 100", "convert des.npz -o des.trs"],
    "cost": ["cost --only session"],
    "cost-ipsec": ["cost --only ipsec"],
    "cost-timeout": [f"cost --only bus {NO_TIME}"],
    "doctor": ["doctor"],
    "dpa-recovered": [f"{CAPTURE} --traces 3000", "dpa des.npz"],
    "dpa-undecided": [f"{CAPTURE} --traces 40", "dpa des.npz --enumerate 8 --order 1 --no-align"],
    "dpa-profiled": [
        f"{CAPTURE} --traces 300",
        "capture --board sim --core des --traces 3000 -o known.npz",
        "dpa des.npz --profile known.npz",
    ],
    "dpa-timeout": [f"{CAPTURE} --traces 40", f"dpa des.npz {NO_TIME}"],
    "enabling-sets": [
        "enabling-sets des --wires L3,L5,L6,L7,L8,L16 --max-size 2 --observations 1,4"
        " --keys 1 --probes 1 --budget 1"
    ],
    "enabling-sets-faults": [
        "enabling-sets aes128 --faults --decrypt --observations 2,32 --keys 1 --budget 2"
    ],
    "enabling-sets-timeout": [f"enabling-sets des {NO_TIME}"],
    "examples": ["examples copied"],
    "experiments": ["experiments --cases 2 --keys 1 --budget 1"],
    "experiments-timeout": [f"experiments --cases 2 {NO_TIME}"],
    "export": ["export examples/des-leaks.json -o leaks.cnf"],
    "forge-forged": ["forge toeplitz-checked"],
    "forge-none-found": ["forge toeplitz-repaired --depth 2"],
    "forge-pad-reuse": ["forge bus-gcm-sender-iv"],
    "forge-no-pads": ["forge merkle --goal pad-reuse"],
    "forge-with-claims": ["forge keystream"],
    "forge-timeout": [f"forge toeplitz-repaired {NO_TIME}"],
    "init": ["init"],
    "install": ["install app.bin --cpu-key-file cpu.key --base 0x8000 -o app.slk"],
    "leak": [f"{LEAK} --wires L3,L7 --mode cbc"],
    "leak-timeout": [f"{LEAK} --wires L3 {NO_TIME}"],
    "probe-composed": ["probe masked-aes-core"],
    "probe-leakage": ["probe examples/masking/dom_and.toml --mutant no-registers"],
    "probe-proved": ["probe examples/masking/dom_and.toml"],
    "probe-timeout": [f"probe examples/masking/dom_and.toml {NO_TIME}"],
    "prove-proved": ["prove wrapping.toml --properties in-range"],
    "prove-bounded": ["prove wrapping.toml --properties dependent --accept-bounded"],
    "prove-failed": ["prove wrapping.toml --properties wrong,lenient,never-covered"],
    "prove-flips": ["prove tiny_guard.toml --properties flips"],
    "prove-expected": ["prove toeplitz --properties security --expect"],
    "prove-timeout": [f"prove wrapping.toml --properties in-range --no-cache {NO_TIME}"],
    "recover-recovered": ["recover examples/des-leaks.json"],
    "recover-ambiguous": [
        f"{LEAK} --wires L3 --observations 1 --without ciphertext",
        "recover leaks.json",
    ],
    "recover-faults": [
        f"{LEAK} --faults R14,R15 --model bit --count 12 --useless 5 --observations 1",
        "recover leaks.json",
    ],
    "recover-inconsistent": ["recover mistyped.json"],
    "recover-likely": [
        f"{LEAK} --wires L3,L4 --flip 0.1 --observations 32 --without ciphertext",
        "recover leaks.json",
    ],
    "recover-undecided": [f"{LEAK} --wires L7,R7", "recover leaks.json --timeout 6"],
    "recover-timeout": [f"recover examples/des-leaks.json {NO_TIME}"],
    "report": [
        "forge toeplitz-checked --out runs/forge-forged",
        "forge toeplitz-repaired --depth 2 --out runs/forge-none-found",
        "report runs/forge-forged runs/forge-none-found",
    ],
    "snr": [f"{CAPTURE} --traces 3000", "snr des.npz"],
    "snr-timeout": [f"{CAPTURE} --traces 40", f"snr des.npz {NO_TIME}"],
    "tvla-leakage": [GROUPS, "tvla des.npz"],
    "tvla-none-found": [f"{GROUPS} --noise 1000 --gain 10", "tvla des.npz --order 1"],
}
PROJECTS = {
    "mixed.toml": [
        ("The <script>published</script> checker is forged", "forge toeplitz-checked", "forged"),
        ("These words keep the key", "recover examples/des-leaks.json", "ambiguous"),
        ("The repaired checker resists", f"forge toeplitz-repaired {NO_TIME}", "none_found"),
        ("The board does not leak", "tvla absent.npz", "none_found"),
    ],
    "accepted.toml": [
        ("The count stays low", "prove wrapping.toml --properties not-inductive", "bounded")
    ],
}


def write_inputs(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("wrapping.sv", "wrapping.toml"):
        shutil.copy(ROOT / "tests/proofs" / name, folder)
    guard = ROOT / "tests/proofs/tag_check/designs/tiny_guard.toml"
    shutil.copy(guard.with_suffix(".sv"), folder)
    (folder / guard.name).write_text(guard.read_text().replace("HARDENED = 31", "HARDENED = 29"))
    leaks = json.loads((ROOT / "examples/des-leaks.json").read_text())
    leaks["observations"][1]["ciphertext"] = "0" * 16
    (folder / "mistyped.json").write_text(json.dumps(leaks))
    wires = simulate(load_cipher("aes128"), {"key": [0], "plaintext": [0]}, ["r10.start"])
    (folder / "ram.bin").write_bytes(b"some memory" + wires["r10.start"][0].to_bytes(16))
    (folder / "app.bin").write_bytes(random.Random(0).randbytes(4000))
    (folder / "cpu.key").write_text(2 * KEY)
    for name, checks in PROJECTS.items():
        entry = '[[check]]\nname = "{}"\nrun = "{}"\nexpect = "{}"\n'
        (folder / name).write_text(
            "version = 1\n" + "".join(entry.format(*check) for check in checks)
        )


def make(case, folder):
    *preparations, last = CASES[case]
    for command in (*preparations, f"{last} --out runs/{case}"):
        arguments = [*shlex.split(command), "--seed", "1", "--jobs", "1"]
        done = subprocess.run([sys.executable, "-P", "-m", "sidelock", *arguments], cwd=folder)
    if not (folder / "runs" / case / "report.html").exists():
        sys.exit(f"{case} made no report, and ended with {done.returncode}")
    shutil.rmtree(KEPT / case, ignore_errors=True)
    for record in (folder / "runs" / case).rglob("run.json"):
        text = json.dumps(json.loads(record.read_text()), separators=(",", ":"))
        kept = KEPT / record.relative_to(folder / "runs")
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(text.replace(f"{folder}/", "").replace(f"{ROOT}/", "") + "\n")


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(Path(scratch))
            make(case, Path(scratch).resolve())
