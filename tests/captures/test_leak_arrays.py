"""Leaks as .npz."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import sidelock
from sidelock.captures.leaks.read import read_leaks
from sidelock.cnf_gen.evidence import bulk
from support import attack

pytestmark = pytest.mark.usefixtures("workdir")


def test_written_arrays_agree_with_cryptography():
    made = sidelock.leak("aes128", "a.npz", wires=["r1.start[2:4]"], observations=2001)
    arrays, key = dict(np.load("a.npz")), bytes.fromhex(made.key)
    encryptor = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
    assert encryptor.update(arrays["plaintext"].tobytes()) == arrays["ciphertext"].tobytes()
    assert (arrays["r1.start[2:4]"] == arrays["plaintext"][:, 2:4] ^ list(key[2:4])).all()
    leaks = read_leaks(Path("a.npz"))
    assert (leaks.simulated, len(leaks.evidence)) == (True, 2001)


def test_every_row_is_checked(monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK", 1024)
    made = sidelock.leak("des", "a.npz", wires=["L3"], observations=3001)
    arrays = {name.upper(): array.astype(int) for name, array in np.load("a.npz").items()}
    np.savez_compressed("b.npz", notes=["bench 2"], **arrays)
    assert attack(read_leaks(Path("b.npz"), "des").evidence).key == made.key
    arrays["CIPHERTEXT"][-1, 0] ^= 1
    np.savez("b.npz", **arrays)
    verdict = attack(read_leaks(Path("b.npz"), "des").evidence)
    assert (verdict.status, verdict.conflict[-1]) == ("inconsistent", 3001)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"L3": np.zeros((4, 9), np.uint8)}, r"array 'L3'.*\(4, 9\).*Transpose"),
        ({"L3": np.zeros((9, 4))}, "holds float64"),
        ({"L3": np.array([{}], object)}, "holds a pickle"),
        ({"L3": np.array([[0, 0, 0, 0], [0, 256, 0, 0]])}, "observation 2 is no 32-bit"),
        ({"L3": np.zeros((2, 4), np.uint8), "R3": np.zeros((3, 4), np.uint8)}, "L3 2, R3 3"),
        ({"L3": np.zeros((2, 4), np.uint8), "l3": np.zeros((2, 4), np.uint8)}, "twice"),
        ({"L3": np.zeros((0, 4), np.uint8)}, "no observation"),
        ({"traces": np.zeros((2, 4), np.uint8)}, "no wire 'traces'"),
    ],
)
def test_bad_arrays_are_refused(arrays, cause):
    np.savez("bad.npz", **arrays)
    with pytest.raises(sidelock.InputError, match=f"bad.npz.*{cause}"):
        read_leaks(Path("bad.npz"), "des")


def test_damage_is_refused():
    np.savez("a.npz", L3=np.zeros((900, 4), np.uint8))
    with zipfile.ZipFile("a.npz") as whole, zipfile.ZipFile("short.npz", "w") as short:
        short.writestr("L3.npy", whole.read("L3.npy")[:-8])
    Path("cut.npz").write_bytes(Path("a.npz").read_bytes()[:2000])
    for name in ("short.npz", "cut.npz"):
        with pytest.raises(sidelock.InputError, match=f"{name}.*truncated"):
            read_leaks(Path(name), "des")
