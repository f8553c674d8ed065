"""The AES and DES cores, simulated against the NIST known-answer tests."""

from pathlib import Path

import pytest
from rtl_props.benches import read_vectors, run_bench

AES_FILES = [f"AES/ECB/ECB{name}128.rsp" for name in ("GFSbox", "KeySbox", "VarKey", "VarTxt")]
DES_FILES = [
    f"3DES/ECB/TECB{name}.rsp" for name in ("invperm", "permop", "subtab", "varkey", "vartext")
]

Case = tuple[str, str, str]  # key, plaintext, ciphertext


def known_answers(files: list[str], digits: int) -> list[Case]:
    cases = {
        (
            vector.get("KEY") or vector.get("KEYs") or "".join(vector[f"KEY{i}"] for i in "123"),
            vector["PLAINTEXT"][start : start + digits],
            vector["CIPHERTEXT"][start : start + digits],
        )
        for file in files
        for vector in read_vectors(file)
        for start in range(0, len(vector["PLAINTEXT"]), digits)
    }
    return sorted(cases)


@pytest.mark.parametrize(
    ("rounds_per_cycle", "table", "every"),
    [(1, 1, 1), (1, 0, 4), (2, 1, 8), (5, 0, 80), (10, 1, 150)],
)
def test_aes(tmp_path: Path, rounds_per_cycle: int, table: int, every: int) -> None:
    cases = known_answers(AES_FILES, 32)
    assert len(cases) > 280
    cases = cases[::every]
    results = run_bench(
        tmp_path,
        "block_cipher_bench",
        [f"0 {key} {plaintext}" for key, plaintext, _ in cases],
        ROUNDS_PER_CYCLE=rounds_per_cycle,
        SBOX_TABLE=table,
    )
    assert [block for block, _ in results] == [ciphertext for *_, ciphertext in cases]
    assert {int(cycles, 16) for _, cycles in results} == {1 + 10 // rounds_per_cycle}


@pytest.mark.parametrize(("keys", "files"), [(1, DES_FILES), (3, ["3DES/ECB/TECBMMT3.rsp"])])
def test_des_in_both_directions(tmp_path: Path, keys: int, files: list[str]) -> None:
    cases = known_answers(files, 16)
    assert len(cases) > 100
    stimulus = [f"0 {key} {plaintext}" for key, plaintext, _ in cases]
    stimulus += [f"1 {key} {ciphertext}" for key, _, ciphertext in cases]
    results = run_bench(tmp_path, "block_cipher_bench", stimulus, KEYS=keys)
    assert [block for block, _ in results] == [c[2] for c in cases] + [c[1] for c in cases]
    assert {int(cycles, 16) for _, cycles in results} == {1 + 16 * keys}
