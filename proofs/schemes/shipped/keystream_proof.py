"""Z3's argument that keystream re-encryption is correct, for any cipher, memory, line and key.

It runs the model's own step for one line. That step touches no other line, so the claims hold
for a file of any length by induction.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast

import z3

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.forge.results import ClaimStatus
from sidelock.proofs.schemes.chip import WORD_BITS, ExtendedChip
from sidelock.proofs.schemes.shipped.keystream import Keystream

_WORD = z3.BitVecSort(WORD_BITS)


class _Z3Chip:
    """As much of a chip as the scheme uses. Memory is an array and AES an unknown function."""

    def __init__(self, memory: Any) -> None:
        self.memory, self.reads = memory, 0
        self.bus: list[Any] = []

    def aes(self, key: str, word: Any) -> Any:
        return z3.Function(key, _WORD, _WORD)(word)

    def read(self, place: tuple[Hashable, Any], count: int = 1) -> list[Any]:
        self.reads += 1
        return [self.memory[place[1]]]

    def write(self, place: tuple[Hashable, Any], words: Sequence[Any]) -> None:
        self.bus += words
        self.memory = z3.Store(self.memory, place[1], *words)

    def xor_into(self, place: tuple[Hashable, Any], words: Sequence[Any]) -> None:
        self.bus += words
        self.memory = z3.Store(self.memory, place[1], self.memory[place[1]] ^ words[0])


class _KeepsTheOldPad(Keystream):
    def reencrypt_line(self, line: int) -> None:
        self.chip.xor_into(("data", line), [self.pad(self.generation + 1, line)])


class _ReadsFirst(Keystream):
    def reencrypt_line(self, line: int) -> None:
        new = self.pad(self.generation + 1, line)
        self.chip.write(("data", line), [self.load(line)[0] ^ new])


MUTANTS = {"keeps-the-old-pad": _KeepsTheOldPad, "reads-first": _ReadsFirst}


def flawed(variant: str) -> type[Keystream]:
    if variant not in MUTANTS:
        raise InputError(f"{quoted(variant)} is not among {', '.join(MUTANTS)}")
    return MUTANTS[variant]


def _decide(claim: Any) -> ClaimStatus:
    solver = z3.Solver()
    solver.add(z3.Not(claim))
    answer = solver.check()
    return "proved" if answer == z3.unsat else "failed" if answer == z3.sat else "undecided"


def decide_claims(build: Callable[[ExtendedChip], Keystream]) -> dict[str, ClaimStatus]:
    """By the names under which the catalogue words them."""
    before, line = z3.Array("memory", _WORD, _WORD), z3.Const("line", _WORD)
    chip = _Z3Chip(before)
    scheme = build(cast(ExtendedChip, chip))
    generation = scheme.generation = z3.Const("generation", _WORD)
    old, new = scheme.pad(generation, line), scheme.pad(generation + 1, line)
    plaintext = before[line] ^ old
    scheme.reencrypt_line(line)
    return {
        "reencrypts": _decide(chip.memory == z3.Store(before, line, plaintext ^ new)),
        "no-read": _decide(z3.BoolVal(chip.reads == 0)),
        "weakness": _decide(z3.Or(*(word ^ old == new for word in chip.bus))),
    }
