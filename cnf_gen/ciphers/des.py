"""DES and triple DES (FIPS 46-3). Li and Ri are the inputs of round i, counted from 1."""

from collections.abc import Sequence

from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.circuit.table import Table

# Permutations count bits from 1, as the standard does.
IP = [start - 8 * step for start in (58, 60, 62, 64, 57, 59, 61, 63) for step in range(8)]
FP = [IP.index(position) + 1 for position in range(1, 65)]
E = [(4 * box + offset - 1) % 32 + 1 for box in range(8) for offset in range(6)]
# fmt: off
P = [16, 7, 20, 21, 29, 12, 28, 17, 1, 15, 23, 26, 5, 18, 31, 10,
     2, 8, 24, 14, 32, 27, 3, 9, 19, 13, 30, 6, 22, 11, 4, 25]
PC1 = [57, 49, 41, 33, 25, 17, 9, 1, 58, 50, 42, 34, 26, 18,
       10, 2, 59, 51, 43, 35, 27, 19, 11, 3, 60, 52, 44, 36,
       63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38, 30, 22,
       14, 6, 61, 53, 45, 37, 29, 21, 13, 5, 28, 20, 12, 4]
PC2 = [14, 17, 11, 24, 1, 5, 3, 28, 15, 6, 21, 10, 23, 19, 12, 4, 26, 8, 16, 7, 27, 20, 13, 2,
       41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48,
       44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32]
# fmt: on
SHIFTS = [1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1]

_SBOX_ROWS = [
    "e4d12fb83a6c5907 0f74e2d1a6cb9538 41e8d62bfc973a50 fc8249175b3ea06d",
    "f18e6b34972dc05a 3d47f28ec01a69b5 0e7ba4d158c6932f d8a13f42b67c05e9",
    "a09e63f51dc7b428 d709346a285ecbf1 d6498f30b12c5ae7 1ad069874fe3b52c",
    "7de3069a1285bc4f d8b56f03472c1ae9 a690cb7df13e5284 3f06a1d8945bc72e",
    "2c417ab6853fd0e9 eb2c47d150fa3986 421bad78f9c5630e b8c71e2d6f09a453",
    "c1af92680d34e75b af427c9561de0b38 9ef528c3704a1db6 432c95fabe17608d",
    "4b2ef08d3c975a61 d0b7491ae35c2f86 14bdc37eaf680592 6bd814a7950fe23c",
    "d2846fb1a93e50c7 1fd8a374c56b0e92 7b419ce206adf358 21e74a8dfc90356b",
]


def _sbox(rows: Sequence[str]) -> Table:
    # The outer two bits choose the row, the inner four the column.
    values = (int(rows[x >> 4 & 2 | x & 1][x >> 1 & 15], 16) for x in range(64))
    return Table(6, 4, tuple(values))


SBOXES = [_sbox(rows.split()) for rows in _SBOX_ROWS]

_FROM_ONE = "Rounds count from 1: what FIPS 46-3 calls L0 and R0 is L1 and R1 here."


def _permute(word: Word, positions: Sequence[int]) -> Word:
    return tuple(word[position - 1] for position in positions)


def _round_keys(key: Word) -> list[Word]:
    state = _permute(key, PC1)
    c, d = state[:28], state[28:]
    keys = []
    for shift in SHIFTS:
        c, d = c[shift:] + c[:shift], d[shift:] + d[:shift]
        keys.append(_permute(c + d, PC2))
    return keys


def _f(builder: CircuitBuilder, right: Word, round_key: Word) -> Word:
    i = builder.round
    expanded = builder.name(f"ER{i}", _permute(right, E))
    mixed = builder.name(f"Sin{i}", builder.xor(expanded, builder.name(f"K{i}", round_key)))
    substituted: Word = ()
    for box, table in enumerate(SBOXES):
        substituted += builder.lookup(table, mixed[6 * box : 6 * box + 6])
    return builder.name(f"P{i}", _permute(builder.name(f"Sout{i}", substituted), P))


def _cascade(name: str, segment_keys: Sequence[int]) -> Circuit:
    """Encrypt, decrypt, encrypt... under the listed keys. The permutations between cancel."""
    builder = CircuitBuilder(name)
    key = builder.input(KEY, 64 * len(set(segment_keys)), parity=True)
    plaintext = builder.input(PLAINTEXT, 64)
    block = _permute(plaintext, IP)
    builder.module("first_state", block_i=plaintext, state_o=block)
    left, right = block[:32], block[32:]

    def begin_round() -> None:
        builder.round += 1
        builder.name(f"L{builder.round}", left, state=True)
        builder.name(f"R{builder.round}", right, state=True)

    for segment, index in enumerate(segment_keys):
        round_keys = _round_keys(key[64 * index : 64 * index + 64])
        for number, round_key in enumerate(round_keys[::-1] if segment % 2 else round_keys, 1):
            begin_round()
            state = left + right
            left, right = right, builder.xor(left, _f(builder, right, round_key))
            if number == len(round_keys):  # the last round of a segment does not swap
                left, right = right, left
            builder.module("round_key", key_i=key, round_key_o=round_key)
            builder.module("round", state_i=state, round_key_i=round_key, state_o=left + right)
    begin_round()
    ciphertext = builder.name(CIPHERTEXT, _permute(left + right, FP))
    builder.module("result", state_i=left + right, block_o=ciphertext)
    return builder.build(block_cipher=True, hints={"l0": _FROM_ONE, "r0": _FROM_ONE})


def des() -> Circuit:
    return _cascade("des", [0])


def triple_des() -> Circuit:
    return _cascade("3des", [0, 1, 2])


def two_key_triple_des() -> Circuit:
    return _cascade("3des2", [0, 1, 0])
