import runpy

import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography_vectors import open_vector_file
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock import InputError
from sidelock.cnf_gen.ciphers import BUILT_IN, load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate
from support import ROOT

AES_FILES = ["GFSbox", "KeySbox", "VarKey", "VarTxt", "MMT"]
DES_FILES = ["invperm", "permop", "subtab", "varkey", "vartext"]


def nist_cases(name):
    with open_vector_file(f"ciphers/{name}.rsp", "r") as file:
        chunks = file.read().split("COUNT")[1:]
    lines = ([line.split(" = ") for line in c.splitlines() if " = " in line] for c in chunks)
    return [dict(pairs) for pairs in lines]


def check_vectors(cipher, name, key_fields):
    circuit, keys, plain, expected = load_cipher(cipher), [], [], []
    digits = len(circuit.wire("plaintext")) // 4
    for case in nist_cases(name):
        for at in range(0, len(case["PLAINTEXT"]), digits):
            keys.append(int("".join(case[field] for field in key_fields), 16))
            plain.append(int(case["PLAINTEXT"][at : at + digits], 16))
            expected.append(int(case["CIPHERTEXT"][at : at + digits], 16))
    assert len(expected) >= 10
    found = simulate(circuit, {"key": keys, "plaintext": plain}, ["ciphertext"])
    assert found["ciphertext"] == expected


@pytest.mark.parametrize("bits", [128, 192, 256])
@pytest.mark.parametrize("kind", AES_FILES)
def test_aes_nist_vectors(bits, kind):
    check_vectors(f"aes{bits}", f"AES/ECB/ECB{kind}{bits}", ["KEY"])


@pytest.mark.parametrize("kind", DES_FILES)
def test_des_nist_vectors(kind):
    check_vectors("des", f"3DES/ECB/TECB{kind}", ["KEYs"])


def test_3des_nist_vectors():
    check_vectors("3des", "3DES/ECB/TECBMMT3", ["KEY1", "KEY2", "KEY3"])
    check_vectors("3des2", "3DES/ECB/TECBMMT2", ["KEY1", "KEY2"])


@pytest.mark.parametrize("cipher", BUILT_IN)
@settings(max_examples=10)
@given(st.binary(min_size=32, max_size=32), st.binary(min_size=16, max_size=16))
def test_against_cryptography(cipher, key, block):
    circuit = load_cipher(cipher)
    key, block = key[: len(circuit.wire("key")) // 8], block[: len(circuit.wire("plaintext")) // 8]
    algorithm = algorithms.AES(key) if "aes" in cipher else TripleDES((key * 3)[:24])
    expected = Cipher(algorithm, modes.ECB()).encryptor().update(block)
    inputs = {"key": [int.from_bytes(key)], "plaintext": [int.from_bytes(block)]}
    assert simulate(circuit, inputs, ["ciphertext"])["ciphertext"] == [int.from_bytes(expected)]


def check_wires(circuit, key, plaintext, text):
    words = text.split()
    expected = {name: [int(value, 16)] for name, value in zip(words[::2], words[1::2], strict=True)}
    assert simulate(circuit, {"key": [key], "plaintext": [plaintext]}, expected) == expected


def test_des_wires():
    text = """L1 cc00ccff R1 f0aaf0aa K1 1b02effc7072 ER1 7a15557a1555 Sin1 6117ba866527
        Sout1 5c82b597 P1 234aa9bb l3 ef4a6544 L16 c28c960d L17 0a4cd995 R17 43423234"""
    check_wires(load_cipher("des"), 0x133457799BBCDFF1, 0x0123456789ABCDEF, text)


def test_aes_wires_of_fips_197():
    text = """r0.k_sch 000102030405060708090a0b0c0d0e0f r1.start 00102030405060708090a0b0c0d0e0f0
        r1.s_box 63cab7040953d051cd60e0e7ba70e18c r1.s_row 6353e08c0960e104cd70b751bacad0e7
        r1.m_col 5f72641557f5bc92f7be3b291db9f91a r1.k_sch d6aa74fdd2af72fadaa678f1d6ab76fe
        R1.S_BOX[5] 53 r1.s_box[-1] 8c r1.start[0:4] 00102030 r1.start[14:] e0f0"""
    key, plaintext = 0x000102030405060708090A0B0C0D0E0F, 0x00112233445566778899AABBCCDDEEFF
    check_wires(load_cipher("AES-128"), key, plaintext, text)


def test_present_example_gives_its_papers_vectors():
    circuit = runpy.run_path(str(ROOT / "examples/present.py"))["cipher"]()
    check_wires(circuit, 0, 0, "ciphertext 5579c1387b228445")
    check_wires(circuit, 2**80 - 1, 2**64 - 1, "ciphertext 3333dcd3213210d2")


@pytest.mark.parametrize(
    ("cipher", "name", "message"),
    [
        ("des", "L0", "L1 and R1"),
        ("des", "Sotu3", "Did you mean Sout3"),
        ("des", "L3[4]", "no range of whole bytes"),
        ("des", "L3[2:2]", "no range of whole bytes"),
        ("aes128", "r10.m_col", "no MixColumns"),
    ],
)
def test_unknown_wires(cipher, name, message):
    with pytest.raises(InputError, match=message):
        load_cipher(cipher).find(name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "line 1: SyntaxError"),
        ("x = 1", "no function cipher"),
        ("import sidelock\ndef cipher():\n  sidelock.Table(2, 2, (0, 1))", "line 3: ValueError"),
        ("import sidelock\ndef cipher():\n  return sidelock.CircuitBuilder('c').build()", "key"),
    ],
)
def test_mistakes_in_a_users_cipher(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_cipher(str(tmp_path / "mine.py"))
