"""Ciphers that are one file of the user's: their roles, and the commands that take them."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import sidelock
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.encoding.verilog import reference_modules
from support import ROOT

pytestmark = pytest.mark.usefixtures("workdir")
SM4, PRESENT = (str(ROOT / "examples" / name) for name in ("sm4.py", "present.py"))
OPTIONS = sidelock.RunOptions(jobs=1, seed=5)

MASKED = """
import sidelock

def cipher():
    builder = sidelock.CircuitBuilder("masked")
    key, text = builder.input("key", 16), builder.input("plaintext", 16)
    a, b = builder.shares("block", text)
    builder.round = 1
    fresh = builder.input("fresh", 16, role="random")
    a = builder.name("a", builder.xor(a, key, fresh), state=True)
    b = builder.name("b", builder.xor(b, fresh), state=True)
    builder.round = 2
    box = sidelock.Table(4, 4, tuple(int(digit, 16) for digit in "c56b90ad3ef84712"))
    builder.name("ciphertext", builder.xor(builder.lookup(box, builder.xor(a, b)), key[::-1]))
    return builder.build()
"""


def test_sm4_gives_the_standards_example():
    value = [0x0123456789ABCDEFFEDCBA9876543210]
    expected = {
        "rk0": [0xF12186F9],
        "X4": [0x27FAD345],
        "rk31": [0x9124A012],
        "ciphertext": [0x681EDF34D206965E86B3E94F536E4246],
    }
    assert simulate(load_cipher(SM4), {"key": value, "plaintext": value}, expected) == expected


def test_sm4_agrees_with_cryptography():
    rng = random.Random(1)
    key, blocks = rng.randbytes(16), [rng.randbytes(16) for _ in range(64)]
    encrypt = Cipher(algorithms.SM4(key), modes.ECB()).encryptor().update
    inputs = {"key": [int.from_bytes(key)], "plaintext": list(map(int.from_bytes, blocks))}
    found = simulate(load_cipher(SM4), inputs, ["ciphertext"])["ciphertext"]
    assert found == [int.from_bytes(encrypt(block)) for block in blocks]


def test_sm4_falls_to_eight_round_words():
    wires = [f"X{i}" for i in range(12, 20)]
    made = sidelock.leak(SM4, "sm4.json", wires=wires, observations=1, options=OPTIONS)
    assert made.key not in Path("sm4.json").read_text()
    found = sidelock.recover("sm4.json", cipher=SM4, options=OPTIONS)
    assert (found.status, found.key) == ("recovered", made.key)


def test_present_falls_to_traces_of_its_own_definition():
    made = sidelock.capture("sim", "t.npz", cipher=PRESENT, traces=3000, noise=1, options=OPTIONS)
    assert "one round a cycle" in made.report.read_text()
    found = sidelock.dpa("t.npz", cipher=PRESENT, options=OPTIONS)
    assert (found.status, found.key) == ("recovered", made.key)


def test_inputs_have_roles():
    Path("masked.py").write_text(MASKED)
    circuit = load_cipher("masked.py")
    assert circuit.roles == {
        "key": "secret",
        "plaintext": "public",
        "block.share0": "share",
        "fresh": "random",
    }
    assert (len(circuit.key_variables), len(circuit.data_inputs)) == (16, 48)
    inputs = {"key": [1], "plaintext": [0xABCD], "block.share0": [0x1234], "fresh": [7]}
    shares = simulate(circuit, inputs, circuit.sharings["block"])
    assert list(shares.values()) == [[0x1234], [0xABCD ^ 0x1234]]


def test_masks_stay_out_of_a_leak_file_and_both_shares_give_the_key():
    Path("masked.py").write_text(MASKED)
    made = sidelock.leak("masked.py", "m.json", wires=["a", "b"], observations=2, options=OPTIONS)
    first = json.loads(Path("m.json").read_text())["observations"][0]
    assert set(first) == {"plaintext", "ciphertext", "a", "b"}
    found = sidelock.recover("m.json", cipher="masked.py", options=OPTIONS)
    assert (found.status, found.key) == ("recovered", made.key)


def test_the_simulated_board_draws_fresh_masks():
    Path("masked.py").write_text(MASKED)
    chosen = {"cipher": "masked.py", "plan": "fixed-fixed", "noise": 0}
    sidelock.capture("sim", "t.npz", traces=50, **chosen, options=OPTIONS)
    with np.load("t.npz") as stored:
        assert len(np.unique(stored["ciphertext"], axis=0)) == 1
        assert len(np.unique(stored["traces"], axis=0)) > 40


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"random"', '"secret"', "its one secret input"),
        ('"key", 16', '"key", 16, role="public"', "its one secret input"),
        ('"plaintext", 16', '"plaintext", 16, role="random"', "its plaintext public"),
        ('"random"', '"mask"', "one of secret, public, random, share"),
        ('"block", text', '"block", text, 1', "at least 2 shares"),
    ],
)
def test_a_wrong_role_is_refused(old, new, words):
    Path("masked.py").write_text(MASKED.replace(old, new))
    with pytest.raises(sidelock.InputError, match=words):
        load_cipher("masked.py")


def test_a_modules_inputs_must_determine_its_outputs():
    builder = sidelock.CircuitBuilder("toy")
    a, b = builder.input("a", 2), builder.input("b", 2)
    builder.module("sum", a_i=a, sum_o=builder.xor(a, b))
    with pytest.raises(ValueError, match="do not determine"):
        reference_modules(builder.build())
    with pytest.raises(ValueError, match="other ports"):
        builder.module("sum", a_i=a + b, sum_o=a)
