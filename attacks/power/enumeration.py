"""Trying keys in order of likelihood against a plaintext and its ciphertext.

The way from subkeys to key and on through the cipher is deduced from the circuit, written as
straight-line code of one instruction, r[d] = r[a] ^ (r[b] & r[c]), and run on LANES keys at once.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sidelock.attacks.power.layers import CONSTANTS, Layer, slices_of
from sidelock.attacks.power.ranking import Ranking
from sidelock.attacks.power.statistics import aligned_zeros, in_parallel
from sidelock.attacks.power.texts import Pair, confirming, key_number
from sidelock.attacks.power.vectors import WIDTH, both, kernel, load, store, xor
from sidelock.captures.traces.traceset import Array
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.deduce import Deduction, Step
from sidelock.cnf_gen.graph import graph_of
from sidelock.cnf_gen.table import eliminate, set_bits

LANES = 64 * WIDTH
_BATCH = 32 * LANES
_ZERO, _ONES, _ALIVE, _SCRATCH = 0, 1, 2, 3
_INPUTS = 2048  # registers below this are scratch, for the steps of a table

Key = dict[int, int]
"""The value of each key variable."""


@kernel
def _execute(code: Array, registers: Array) -> None:
    for at in range(len(code)):
        masked = both(load(registers, code[at, 2]), load(registers, code[at, 3]))
        store(registers, code[at, 0], xor(load(registers, code[at, 1]), masked))


class Enumerator:
    """A key is a guess for each of a layer's targets, then bytes of the key bits still `free`."""

    def __init__(self, layer: Layer) -> None:
        self._circuit = circuit = layer.circuit
        graph, shift = graph_of(circuit), circuit.variables
        # Above the forms, bit 8t + b of an equation stands for bit b of guess t.
        equations = [
            form | 1 << shift + 8 * index + bit
            for index, target in enumerate(layer.targets)
            for bit, form in enumerate(reversed(target.forms))
        ]
        implied = [1 << variable | bit for variable, bit in layer.known.items()]
        unknown = CONSTANTS & (1 << shift) - 1
        pivots, _ = eliminate([*implied, *layer.equations, *equations], unknown)
        self._sums = {
            variable: (row & 1, set_bits(row >> shift))
            for pivot, row in pivots.items()
            if row & unknown == pivot and graph.key_side[variable := pivot.bit_length() - 1]
        }
        self._deduction = Deduction(graph).given(self._sums)
        self.free = [v for v in circuit.key_variables if not self._deduction.known[v]]
        self.free_bits = min(len(self.free), max(0, len(circuit.key_variables) - len(self._sums)))
        """Fewer than `free` if a round key is known and the key's own bits are not."""
        self._sums |= {v: (0, [8 * len(layer.targets) + at]) for at, v in enumerate(self.free)}
        self._variables = _INPUTS + 8 * len(layer.targets) + len(self.free) + 8

    def ranking(self, log_likelihoods: Array) -> Ranking:
        sizes = (min(8, self.free_bits - at) for at in range(0, self.free_bits, 8))
        return Ranking([*log_likelihoods, *(np.zeros(1 << size) for size in sizes)])

    @cached_property
    def _code(self) -> Array:
        code: list[tuple[int, int, int, int]] = []
        for variable, (constant, bits) in self._sums.items():
            code += _parity(self._variables + variable, constant, [_INPUTS + bit for bit in bits])
        ends = (x >> 1 for end in (PLAINTEXT, CIPHERTEXT) for x in self._circuit.wire(end))
        for step in self._deduction.given(self.free).given(ends).steps:
            code += self._instructions(step)
        return np.array(code, np.uint32) * np.uint32(WIDTH)

    def _instructions(self, step: Step) -> Iterator[tuple[int, int, int, int]]:
        sources = [self._variables + (literal >> 1) for literal in step.sources]
        if step.table is None:
            results = [(sum(literal & 1 for literal in step.sources), sources)]
        else:
            for at, literal in enumerate(step.sources):
                if literal & 1:
                    yield _INPUTS - 1 - at, sources[at], _ONES, _ONES
                    sources[at] = _INPUTS - 1 - at
            gates, outputs = step.table.gates
            registers = [_ZERO, _ONES, *range(_SCRATCH + 1, _SCRATCH + 1 + len(gates))]
            for register, (x, low, change) in zip(registers[2:], gates, strict=True):
                yield register, registers[low], sources[x], registers[change]
            results = [(0, [registers[output]]) for output in outputs]
        for literal, fresh, (constant, terms) in zip(
            step.targets, step.fresh, results, strict=True
        ):
            register, inverted = self._variables + (literal >> 1), (constant ^ literal) & 1
            if fresh:
                yield from _parity(register, inverted, terms)
            else:
                yield from _parity(_SCRATCH, inverted, [register, *terms])
                yield _ALIVE, _ALIVE, _ALIVE, _SCRATCH

    def _registers(self, pair: Pair) -> Array:
        registers = aligned_zeros((self._variables + self._circuit.variables, WIDTH), np.int64)
        registers[_ONES] = -1
        for end, text in zip((PLAINTEXT, CIPHERTEXT), pair, strict=True):
            for literal, bit in zip(
                self._circuit.wire(end), slices_of(np.frombuffer(text, np.uint8)[None]), strict=True
            ):
                registers[self._variables + (literal >> 1)] = -(bit ^ literal & 1)
        return registers

    def _fitting(self, guesses: Array, registers: Array) -> Iterator[tuple[int, Key]]:
        columns = np.pad(guesses.T, ((0, 0), (0, -len(guesses) % LANES)))
        planes = [np.packbits(c & 1 << b, bitorder="little") for c in columns for b in range(8)]
        inputs = np.array(planes).view(np.int64)
        keys = self._circuit.key_variables
        for start in range(0, inputs.shape[1], WIDTH):
            registers[_INPUTS : _INPUTS + len(inputs)] = inputs[:, start : start + WIDTH]
            registers[_ALIVE] = -1
            _execute(self._code, registers.reshape(-1))
            if registers[_ALIVE].any():
                rows = registers[[_ALIVE, *(self._variables + v for v in keys)]]
                bits = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little")
                for lane in np.flatnonzero(bits[0, : len(guesses) - 64 * start]):
                    yield (
                        64 * start + int(lane),
                        dict(zip(keys, bits[1:, lane].tolist(), strict=True)),
                    )

    def search(
        self, ranking: Ranking, pair: Pair, ranks: range, threads: int
    ) -> Iterator[tuple[int, Key]]:
        """The keys of those ranks that encrypt the pair's plaintext to its ciphertext."""
        if self.free_bits != len(self.free):
            raise ValueError("these subkeys do not lead to the key")
        last = int(min(ranks.stop, ranking.size))
        registers = [self._registers(pair) for _ in range(threads)]
        found: list[tuple[int, Key]] = []
        assert len(self._code)  # written once, before the threads start
        for start in range(ranks.start, last, threads * _BATCH):

            def work(thread: int, first: int, stop: int, start: int = start) -> None:
                guesses = ranking.guesses(start + first, start + stop)
                hits = self._fitting(guesses, registers[thread])
                found.extend((start + first + at, key) for at, key in hits)

            in_parallel(threads, min(threads * _BATCH, last - start), work)
            yield from sorted(found, key=lambda hit: hit[0])
            found.clear()

    def first_confirmed(
        self, ranking: Ranking, pairs: Sequence[Pair], probes: int, ranks: range, threads: int
    ) -> tuple[int, int] | None:
        """The rank and the key. Only one that fits one of the first `probes` pairs is seen."""
        for pair in pairs[:probes]:
            for rank, bits in self.search(ranking, pair, ranks, threads):
                if confirming(self._circuit, key := key_number(self._circuit, bits), pairs):
                    return rank, key
        return None


def _parity(register: int, constant: int, terms: Sequence[int]) -> list[tuple[int, int, int, int]]:
    first, second, *rest = [*terms, *[_ONES] * constant, *[_ZERO] * (2 - len(terms) - constant)]
    return [(register, first, second, _ONES), *((register, register, x, _ONES) for x in rest)]
