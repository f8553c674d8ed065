"""Files as each release wrote or read them. Add a folder for a new release, and never edit one.

Run folders are kept in tests/reports/runs/.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives.ciphers import Cipher, modes

from sidelock.attacks.audit.gate import Baseline
from sidelock.captures.leaks.read import read_leaks
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.cnf_gen.netlist.manifest import read_core
from sidelock.costs.parameters import read_parameters
from sidelock.project.file import read_checks
from sidelock.proofs.schemes.image import load_image
from sidelock.proofs.schemes.real import to_bytes
from sidelock.proofs.targets import load
from support import ROOT, attack

KEY = "133457799bbcdff1"
RELEASES = sorted(Path(__file__).parent.glob("*.*.*/"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.mark.parametrize("name", ["leaks.json", "leaks.csv", "leaks.npz", "noisy-message.json"])
def test_leaks_give_their_key(release, name):
    assert attack(read_leaks(release / name, "des").evidence).key == KEY


@pytest.mark.parametrize("name", ["traces.npz", "traces.trs", "traces.h5"])
def test_traces_are_whole(release, name):
    traces = open_traces(Source(str(release / name)))
    assert (traces.metadata["cipher"], traces.metadata["simulated"]) == ("des", True)
    (arrays,) = traces.chunks()
    with np.load(release / "traces.npz") as stored:
        for role in ("traces", "plaintext", "ciphertext", "group"):
            assert np.array_equal(arrays[role], stored[role])
    des = Cipher(TripleDES(bytes.fromhex(3 * KEY)), modes.ECB()).encryptor()
    assert des.update(arrays["plaintext"].tobytes()) == arrays["ciphertext"].tobytes()


def test_an_installed_image_loads(release):
    _, scheme = load_image((release / "app.slk").read_bytes(), bytes.fromhex(2 * KEY))
    assert to_bytes(scheme.load(0)).startswith(f"the program of release {release.name}".encode())


def test_a_baseline_accepts_the_findings_that_it_was_made_from(release):
    record = ROOT / "tests/reports/runs" / release.name / "audit-recovered/run.json"
    observers = json.loads(record.read_text())["result"]["observers"].values()
    baseline = Baseline(release / "baseline.json")
    assert {baseline.accepts(each) for o in observers for each in o["findings"]} == {True}


def test_manifests_are_read(release, tmp_path):
    shutil.copytree(ROOT / "examples/line_guard", tmp_path, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/cnf_gen/netlist/toy.v", tmp_path)
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    assert load(tmp_path / "proof.toml").name == "line-guard"
    assert read_core(tmp_path / "core.toml")[0].parameters == {"ROUNDS": 3}
    assert len(read_checks(tmp_path / "sidelock.toml")) == 9
    assert read_parameters(tmp_path / "parameters.toml").version == 1
