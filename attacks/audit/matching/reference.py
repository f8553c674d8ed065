"""The cipher as the audit's reference: the runs to make, and every wire's value in each."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.lanes import transpose, untranspose
from sidelock.cnf_gen.circuit.simulate import read

CHAINS, CHAIN_LENGTH = 12, 8
"""That is 36 or more pairs of each kind, too many for an unbiased secret bit to agree in all."""


class Stimulus(NamedTuple):
    key: int
    plaintext: int
    ciphertext: int
    randomness: int


class GoldenModel:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.key_bytes = len(circuit.wires[KEY]) // 8
        self.block_bytes = len(circuit.wires[PLAINTEXT]) // 8
        keyed = Deduction(graph_of(circuit)).given(circuit.key_variables)
        self._steps = {
            name: keyed.given(literal >> 1 for literal in circuit.wires[name]).steps
            for name in (PLAINTEXT, CIPHERTEXT)
        }

    def slices(self, keys: Sequence[int], blocks: Sequence[int], given: str) -> list[int]:
        """The slice of every variable, from the keys and the plaintexts or ciphertexts."""
        values, ones = [0] * self.circuit.variables, (1 << len(keys)) - 1
        for name, numbers in ((KEY, keys), (given, blocks)):
            word = self.circuit.wires[name]
            for literal, bits in zip(word, transpose(numbers, len(word)), strict=True):
                if literal > 1:
                    values[literal >> 1] = bits ^ ones * (literal & 1)
        run_steps(self._steps[given], values, ones)
        return values

    def cases(
        self, keys: Sequence[int], blocks: Sequence[int], given: str, seeds: Sequence[int]
    ) -> list[Stimulus]:
        values, ones = self.slices(keys, blocks, given), (1 << len(keys)) - 1
        texts = (
            untranspose(read(values, self.circuit.wires[name], ones), len(keys))
            for name in (PLAINTEXT, CIPHERTEXT)
        )
        return list(map(Stimulus, keys, *texts, seeds))

    def block_bits(self, cases: Sequence[Stimulus]) -> NDArray[np.uint8]:
        """A row for each case: the bits of its plaintext and its ciphertext."""
        size = self.block_bytes
        data = b"".join(c.plaintext.to_bytes(size) + c.ciphertext.to_bytes(size) for c in cases)
        return np.unpackbits(np.frombuffer(data, np.uint8)).reshape(len(cases), -1)

    def random_keys(self, count: int, source: random.Random) -> list[int]:
        """With right parity, which some code insists on."""
        keys = (source.getrandbits(8 * self.key_bytes) for _ in range(count))
        return [int(self.circuit.format_key(key), 16) for key in keys]

    def random_cases(self, keys: Sequence[int], source: random.Random) -> list[Stimulus]:
        blocks = [source.getrandbits(8 * self.block_bytes) for _ in keys]
        return self.cases(keys, blocks, PLAINTEXT, [source.getrandbits(64) for _ in keys])

    def chains(self, source: random.Random) -> list[Stimulus]:
        """Runs that tell what depends on the key from what is public.

        In a chain the randomness is fixed and each run has a new key. Runs 0 and 1 share their
        plaintext, 1 and 2 their ciphertext, and so on. What is equal within all pairs of one
        kind is a function of a public block.
        """
        links = [self.random_cases(self.random_keys(CHAINS, source), source)]
        seeds = [case.randomness for case in links[0]]
        for at in range(1, CHAIN_LENGTH):
            given = PLAINTEXT if at % 2 else CIPHERTEXT
            blocks = [getattr(case, given) for case in links[-1]]
            links.append(self.cases(self.random_keys(CHAINS, source), blocks, given, seeds))
        return [case for chain in zip(*links, strict=True) for case in chain]
