"""Weights and flipped bits of DES, 3DES and AES, from a leak file to the verdict."""

import json
import math

import pytest

from sidelock.attacks.recovery.verdict.fit import binomial_tail
from sidelock.captures.leaks.options import Simulation
from sidelock.captures.leaks.read import read_leaks
from sidelock.captures.leaks.write import write_leaks
from support import attack, sidelock_json

TEXTS = ["plaintext", "ciphertext"]
ROUGH = {"weights": True, "tolerance": 1}


@pytest.fixture
def leaks(tmp_path):
    def make(cipher, wires, count, without=(), edit=None, mode="ecb", **noise):
        path = tmp_path / "leaks.json"
        asked = {"wires": wires.split(), "observations": count, "mode": mode, "without": without}
        key = write_leaks(Simulation(cipher, path, **asked, **noise), 2).key
        document = json.loads(path.read_text())
        for number, observation in enumerate(document["observations"], 1) if edit else ():
            edit(number, observation)
        path.write_text(json.dumps(document))
        return read_leaks(path).evidence, key

    return make


@pytest.mark.parametrize(
    ("cipher", "wires", "count", "noise", "uniqueness"),
    [
        ("aes128", "r*.start r*.s_box r*.m_col", 1, {"weights": True}, "exhaustion"),
        ("aes128", "r10.start r10.s_box", 8, ROUGH, "exhaustion"),
        ("des", "L3", 64, {"flip": [0.25], "mode": "cbc"}, "chance"),
        ("des", "L9", 64, {"flip": [0.25], "exact": ["L7", "R7"]}, "chance"),
        ("des", "L7 R7 L9", 64, {"flip": [0.05]}, "chance"),
        ("des", "L3", 200, {"weights": True}, "chance"),
        ("3des2", "L3 L19", 24, {"flip": [0.05]}, "chance"),
        ("aes128", "r*.k_sch", 1, {"flip": [0, 0.5], "without": TEXTS}, "exhaustion"),
    ],
)
def test_recovered(leaks, cipher, wires, count, noise, uniqueness):
    evidence, key = leaks(cipher, wires, count, **noise)
    verdict = attack(evidence)
    assert (verdict.status, verdict.key, verdict.uniqueness) == ("recovered", key, uniqueness)


@pytest.mark.parametrize("wire", ["L4", pytest.param("L15", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_approximations_reach_flipped_bits_two_rounds_in(tmp_path, wire):
    command = f"leak des --wires {wire} --flip 0.1 --observations 4096 --seed 1".split()
    _, made = sidelock_json(*command, "-o", tmp_path / "leaks.json", "--out", tmp_path / "leak")
    code, found = sidelock_json("recover", tmp_path / "leaks.json", "--out", tmp_path / "run")
    assert (code, found["status"], found["key"]) == (0, "recovered", made["key"])
    assert found["stages"][0]["method"] == "linear and enumeration"


def test_a_cold_boot_is_likely_and_exits_with_0(tmp_path):
    path, options = tmp_path / "boot.csv", "--flip 0.001,0.3 --without plaintext,ciphertext"
    command = f"leak aes128 --wires r*.k_sch --observations 1 --seed 1 {options}".split()
    _, made = sidelock_json(*command, "-o", path, "--out", tmp_path / "leak")
    code, found = sidelock_json("recover", path, "--cipher", "aes128", "--out", tmp_path / "run")
    assert (code, found["status"], found["key"]) == (0, "likely", made["key"])
    assert found["odds"] >= 1000
    assert "Likely key" in (tmp_path / "run/report.html").read_text()


def test_a_matching_ciphertext_is_not_enough_at_an_understated_rate(leaks):
    evidence, key = leaks("des", "L3", 64, flip=[0.2], edit=lambda _, o: o["L3"].update(flip=0.1))
    verdict = attack(evidence)
    assert (verdict.status, verdict.key, verdict.candidates) == ("undecided", None, [key])
    assert "stated rate" in verdict.reason


def test_key_bits_that_no_leak_reaches_leave_it_ambiguous(leaks):
    assert attack(leaks("des", "L3", 64, ["ciphertext"], flip=[0.1])[0]).status == "ambiguous"


def test_keys_that_fit_weights_are_counted(leaks):
    evidence, _ = leaks("aes128", "r1.start", 1, ["ciphertext"], weights=True)
    ranges = evidence.observations[0].inexact["r1.start"].ranges
    verdict = attack(evidence)
    assert verdict.keys_left == math.prod(math.comb(8, each.low) for each in ranges)
    assert verdict.keys_left_exact


@pytest.mark.slow
def test_a_wrong_weight_is_inconsistent(leaks):
    def spoil(number, observation):
        if number == 7:
            observation["Sout1"]["hw"][0] = (observation["Sout1"]["hw"][0] + 3) % 9

    verdict = attack(leaks("des", "Sout1", 7, edit=spoil, weights=True)[0])
    assert (verdict.status, verdict.suspects) == ("inconsistent", [7])


@pytest.mark.parametrize(
    ("trials", "rate", "least"), [(10, 0.1, 3), (700, 0.001, 6), (64, 0.25, 64)]
)
def test_binomial_tail(trials, rate, least):
    counts = range(least, trials + 1)
    exact = sum(math.comb(trials, n) * rate**n * (1 - rate) ** (trials - n) for n in counts)
    assert binomial_tail(trials, rate, least) == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.slow
def test_a_stuck_bit_does_not_decide_a_key_bit(leaks, level):
    def stick(_, observation):
        reading = observation["r1.start"]
        reading["value"] = f"{int(reading['value'], 16) & ~8 | 8 * level:032x}"

    evidence, key = leaks("aes128", "r1.start", 33, ["ciphertext"], stick, flip=[0.02])
    verdict = attack(evidence)
    assert (verdict.status, verdict.key) == ("ambiguous", None)
    assert {int(each, 16) ^ int(key, 16) for each in verdict.candidates} == {0, 8}
    assert verdict.reason.endswith("left out as stuck: bit 3 of r1.start")
