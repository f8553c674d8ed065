"""Each long command, on an input that takes a few seconds, and the fields that it decides."""

import importlib.util
import json
import shlex
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from toy_traces import Device

from capture_files import ip, pcap
from profiled_traces import software
from sidelock.captures.leaks import write
from sidelock.captures.leaks.options import Glitching, Simulation
from support import ROOT


@dataclass(frozen=True)
class Case:
    """In `command`, in/ holds the inputs and made/ is for the files that it writes."""

    command: str
    decided: str
    needs: str = ""
    has_cache: bool = False

    @property
    def arguments(self):
        if not all(map(importlib.util.find_spec, self.needs.split())):
            pytest.skip(f"needs {self.needs}")
        return shlex.split(self.command)


RTL, EMULATOR = "yowasp_yosys vcd", "unicorn elftools ziglang"
DES = "--cipher des --setup des_init(ctx,key) --call des_crypt(ctx,in,out,0)"

CASES = {
    "recover": Case("recover in/leaks.json", "key"),
    "recover-slices": Case("recover in/key-bits.json", "key uniqueness"),
    "recover-faults": Case("recover in/glitches.txt --faults --cipher des", "key faults"),
    "leak-faults": Case("leak des --faults R14 --count 40000 -o made/glitches.json", "key faults"),
    "enabling-sets": Case(
        "enabling-sets des --wires L3,R3,L15,R15 --max-size 2 --probes 0 --keys 2 --budget 60",
        "complete enabling protect",
    ),
    "enabling-faults": Case(
        "enabling-sets des --faults --wires R12,R15 --observations 32 --keys 2 --budget 60",
        "complete enabling protect",
    ),
    "experiments": Case("experiments --cases 2 --keys 1 --budget 2", "complete"),
    "prove": Case(
        "prove in/wrapping.toml --properties in-range,wrong --junit made/proofs.xml",
        "properties mutants",
        RTL,
        has_cache=True,
    ),
    "prove-flow": Case(
        "prove in/flow.toml --junit made/flow.xml", "properties", RTL, has_cache=True
    ),
    "prove-faults": Case(
        "prove in/tiny_guard.toml --faults --properties soundness",
        "properties",
        RTL,
        has_cache=True,
    ),
    "probe": Case(
        "probe in/masking/dom_and.toml --order 2 --junit made/probe.xml",
        "reason uniform pini",
        RTL,
        has_cache=True,
    ),
    "forge": Case("forge toeplitz-repaired", "bound claims"),
    "capture": Case(
        "capture --board sim --core des --traces 20000 -o made/set.npz",
        "key traces",
        RTL,
        has_cache=True,
    ),
    "capture-segments": Case(
        "capture --board sim --segments 500 --plan fixed-random --traces 20000 -o made/set.npz",
        "key traces",
        f"{RTL} chipwhisperer",
        has_cache=True,
    ),
    "capture-firmware": Case(
        f"capture --board sim --firmware in/audit/des_rotated.c {DES} --samples 4000"
        " --traces 1600 -o made/set.npz",
        "key traces",
        EMULATOR,
    ),
    "dpa": Case("dpa in/traces.npz --cipher aes128", "key"),
    "dpa-profile": Case(
        "dpa in/few.npz --profile in/known.npz --save-profile made/model.json", "key rank_log2"
    ),
    "tvla": Case("tvla in/traces.npz --align", "orders groups"),
    "snr": Case("snr in/traces.npz", "bytes"),
    "convert": Case("convert in/traces.npz -o made/set.npz", "traces arrays"),
    "convert-hdf5": Case("convert in/traces.npz -o made/set.h5 --force", "traces arrays", "h5py"),
    "audit": Case(
        f"audit in/audit/des_rotated.c {DES} --runs 320 --sarif made/audit.sarif",
        "verdict instructions",
        EMULATOR,
    ),
    "audit-function": Case(
        "audit in/audit/pin.c --secret pin:4 --public guess:4 --call check_pin(pin,guess)"
        " --arch x86-64 --write-baseline made/known.json",
        "verdict untaken_branches gaps",
        EMULATOR,
    ),
    "audit-faults": Case(
        "audit in/audit/pin.c --public guess:4,pin:4 --call check_pin(pin,guess) --faults",
        "verdict faults",
        EMULATOR,
    ),
    "cost": Case("cost --only software,bus", "parts figures", EMULATOR, has_cache=True),
    "cost-ipsec": Case(
        "cost --only ipsec --pcap in/packets.pcap --parameters in/one-design.toml",
        "parts figures notes",
        f"{EMULATOR} {RTL} dpkt",
        has_cache=True,
    ),
    "check": Case("check in --junit made/checks.xml", "checks", RTL, has_cache=True),
}

PROJECT = {
    "capture --board sim --core des --plan fixed-random --traces 2000 -o {run}/set.npz": "written",
    "tvla {run}/set.npz": "leakage",
    "recover leaks.json": "recovered",
}
ONE_DESIGN = """[ipsec]
cache_bytes = [1024]
cache_ways = [1]
cache_lines = [16]
write_slots = [4]
bus_bytes = [4]
chosen = { code = "1k,1way,16", data = "1k,1way,16", write_slots = 4, bus_bytes = 4 }
"""
KNOWN_29_BITS = {
    "plaintext": "0123456789abcdef",
    "ciphertext": "85e813540f0ab405",
    "key": {"value": "133457799bbcdff1", "mask": "fefefefe80000000"},
}


def write_leaks(path, observation):
    path.write_text(json.dumps({"cipher": "des", "observations": [observation]}))


def write_project(folder, expected):
    checks = (
        f'[[check]]\nname = "{run.split()[0]}"\nrun = "{run}"\nexpect = "{status}"\n'
        for run, status in expected.items()
    )
    (folder / "sidelock.toml").write_text("".join(["version = 1\n", *checks]))


def write_inputs(folder):
    shutil.copy(ROOT / "examples/des-leaks.json", folder / "leaks.json")
    shutil.copytree(ROOT / "examples/audit", folder / "audit")
    shutil.copytree(ROOT / "examples/masking", folder / "masking")
    for name in ("wrapping.sv", "wrapping.toml"):
        shutil.copy(ROOT / "tests/proofs" / name, folder)
    for name in ("tiny_guard.sv", "tiny_guard.toml"):
        shutil.copy(ROOT / "tests/proofs/tag_check/designs" / name, folder)
    shutil.copytree(ROOT / "tests/proofs/flow/listed", folder, dirs_exist_ok=True)
    write_leaks(folder / "key-bits.json", KNOWN_29_BITS)
    glitching = Glitching(faults="R14", model="bit", count=30, useless=5)
    write.write_leaks(Simulation("des", folder / "glitches.txt", observations=1), 1, glitching)
    write_project(folder, PROJECT)
    (folder / "packets.pcap").write_bytes(pcap([ip(40), ip(100, 1), b"\x60" * 40], 101))
    (folder / "one-design.toml").write_text(ONE_DESIGN)

    device, groups = Device("aes128", 2000), np.arange(2000, dtype=np.uint8) % 2
    signal = np.hstack([device.weights("r1.s_box"), np.outer(groups, np.arange(400) == 9)])
    np.savez(folder / "traces.npz", **device.arrays(signal), group=groups)
    np.savez(folder / "known.npz", **software(2000, 1))
    np.savez(folder / "few.npz", **software(40, 2, key=bytes(range(16))))
