import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sidelock.captures.leaks.options import Simulation
from sidelock.captures.leaks.read import read_leaks
from sidelock.captures.leaks.write import write_leaks
from support import attack

CHAINED = ["cbc", "cfb", "ofb", "ctr"]


def message(tmp_path, cipher, wires, mode, count, iv=None):
    path = tmp_path / "m.json"
    made = write_leaks(
        Simulation(cipher, path, wires=wires, observations=count, mode=mode, iv=iv), 5
    )
    return json.loads(path.read_text()), made.key


def verdict_on(tmp_path, document):
    (tmp_path / "edited.json").write_text(json.dumps(document))
    return attack(read_leaks(Path(tmp_path / "edited.json")).evidence)


def encrypt(key, mode, iv, plaintext):
    """The modes written out over the `cryptography` package's AES."""
    block = Cipher(algorithms.AES(bytes.fromhex(key)), modes.ECB()).encryptor().update
    for text in plaintext:
        output = int.from_bytes(block((text ^ iv if mode == "cbc" else iv).to_bytes(16)))
        yield (sent := output if mode == "cbc" else output ^ text)
        iv = {"ofb": output, "ctr": (iv + 1) % 2**128}.get(mode, sent)


@pytest.mark.parametrize("mode", CHAINED)
def test_simulated_messages_are_real_ones_and_give_their_key(tmp_path, mode):
    document, key = message(tmp_path, "aes128", ["r10.start"], mode, 4, iv="ff" * 15 + "fe")
    plain, sent = (
        [int(o[n], 16) for o in document["observations"]] for n in ("plaintext", "ciphertext")
    )
    assert list(encrypt(key, mode, int(document["iv"], 16), plain)) == sent
    assert verdict_on(tmp_path, document).key == key


@pytest.mark.parametrize("mode", CHAINED)
@pytest.mark.slow
def test_the_chain_is_checked_through_missing_blocks(tmp_path, mode):
    document, key = message(tmp_path, "des", ["K1", "K2"], mode, 4)
    for block in document["observations"][:3]:
        del block["ciphertext"]
    assert verdict_on(tmp_path, document).key == key
    document["iv"] = document["iv"][::-1]
    assert verdict_on(tmp_path, document).status == "inconsistent"


def test_a_cbc_mac_settles_what_one_round_key_leaves(tmp_path):
    document, key = message(tmp_path, "des", ["K1"], "cbc", 3)
    for block in document["observations"][:2]:
        del block["ciphertext"]
    assert verdict_on(tmp_path, document).key == key


def test_counter_blocks_that_hardly_differ(tmp_path):
    document, key = message(tmp_path, "des", ["L4"], "ctr", 40)
    assert verdict_on(tmp_path, document).key == key


@pytest.mark.parametrize("mode", ["cbc", "cfb"])
def test_a_wrong_ciphertext_is_blamed_on_its_own_block(tmp_path, mode):
    document, _ = message(tmp_path, "aes128", ["r10.start"], mode, 5)
    document["observations"][2]["ciphertext"] = "5a" * 16
    verdict = verdict_on(tmp_path, document)
    assert 3 in verdict.conflict
    assert verdict.suspects == [3]
