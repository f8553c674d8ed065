"""The GCM cores, simulated against the NIST vectors and against `cryptography`."""

import random
from itertools import pairwise
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from rtl_props.benches import read_vectors, run_bench


def nist_messages() -> list[dict[str, str]]:
    vectors = read_vectors("AES/GCM/gcmEncryptExtIV128.rsp")
    vectors += [{**vector, "decrypt": "1"} for vector in read_vectors("AES/GCM/gcmDecrypt128.rsp")]
    return [vector for vector in vectors if len(vector["IV"]) == 24]


def blocks(text: str, filler: str) -> list[str]:
    return [text[start : start + 32].ljust(32, filler) for start in range(0, len(text), 32)]


def check_messages(
    folder: Path, messages: list[dict[str, str]], verilator: bool, **parameters: int
) -> None:
    stimulus = []
    for message in messages:
        decrypt = "decrypt" in message
        aad, text = message["AAD"], message["CT" if decrypt else "PT"]
        stimulus.append(
            f"{message['Key']} {decrypt:d} {message['IV']} {len(aad) // 2:x} {len(text) // 2:x}"
        )
        stimulus += blocks(aad, "b") + blocks(text, "d")  # the core must ignore the filler
    results = run_bench(folder, "gcm_bench", stimulus, verilator=verilator, **parameters)
    outputs = (block for (block,) in results)
    for message in messages:
        text_out = [next(outputs) for _ in blocks(message["CT"], "0")]
        authentic = "PT" in message
        assert next(outputs).startswith(message["Tag"]) == authentic, message
        if authentic:
            assert text_out == blocks(message["PT" if "decrypt" in message else "CT"], "0"), message
    assert next(outputs, None) is None


@pytest.mark.slow
def test_every_nist_vector_with_a_96_bit_iv(tmp_path: Path) -> None:
    messages = nist_messages()
    assert len(messages) == 5250
    check_messages(tmp_path, messages, verilator=True)


@pytest.mark.parametrize(
    ("rounds", "table", "digit"), [(2, 1, 32), (1, 0, 1), (1, 1, 8), (5, 1, 128)]
)
def test_settings_on_sampled_nist_vectors(
    tmp_path: Path, rounds: int, table: int, digit: int
) -> None:
    messages = random.Random(digit).sample(nist_messages(), 10)
    check_messages(
        tmp_path, messages, False, ROUNDS_PER_CYCLE=rounds, SBOX_TABLE=table, DIGIT=digit
    )


def check_lines(folder: Path, lines: int, rekey_every: int, **parameters: int) -> list[int]:
    """Checks random lines in both directions, and gives the cycle of each response."""
    rng = random.Random(lines)
    stimulus, expected = [], []
    for line in range(lines):
        rekey = line % rekey_every == 0
        if rekey:
            key = rng.randbytes(16)
        iv, plaintext = rng.randbytes(12), rng.randbytes(16 * parameters.get("BLOCKS", 4))
        sealed = AESGCM(key).encrypt(iv, plaintext, None)
        decrypt = rng.getrandbits(1)
        given, answer = (sealed[:-16], plaintext) if decrypt else (plaintext, sealed[:-16])
        stimulus.append(f"{rekey:d} {key.hex()} {decrypt} {iv.hex()} {given.hex()}")
        expected.append([answer.hex(), sealed[-16:].hex()])
    results = run_bench(folder, "gcm_lanes_bench", stimulus, verilator=False, **parameters)
    assert [result[:2] for result in results] == expected
    return [int(result[2], 16) for result in results]


@pytest.mark.parametrize(
    ("parameters", "cycles"),
    [({}, 35), ({"DIGIT": 64}, 31), ({"ROUNDS_PER_CYCLE": 1, "DIGIT": 16}, 63)],
)
def test_cycles_from_line_to_line(tmp_path: Path, parameters: dict[str, int], cycles: int) -> None:
    answered = check_lines(tmp_path, 4, 4, **parameters)
    assert {later - earlier for earlier, later in pairwise(answered)} == {cycles}


def test_lanes_multiply_throughput(tmp_path: Path) -> None:
    answered = check_lines(tmp_path, 8, 8, LANES=4)
    assert [answered[line + 4] - answered[line] for line in range(4)] == [35] * 4


@pytest.mark.parametrize(("lanes", "line_blocks"), [(0, 1), (1, 2), (3, 1)])
def test_stalls_and_new_keys(tmp_path: Path, lanes: int, line_blocks: int) -> None:
    check_lines(tmp_path, 14, 5, LANES=lanes, BLOCKS=line_blocks, STALL=1)
