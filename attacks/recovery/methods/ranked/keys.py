"""Trying keys in order of likelihood against a plaintext and its ciphertext."""

from collections.abc import Iterator, Sequence

import numpy as np

from sidelock.attacks.power.layers import CONSTANTS, Layer
from sidelock.attacks.power.statistics import in_parallel
from sidelock.attacks.power.texts import Pair, confirming
from sidelock.attacks.recovery.methods.enumeration.kernel import LANES, Interpreter
from sidelock.attacks.recovery.methods.enumeration.program import compile_checks
from sidelock.attacks.recovery.methods.ranked.ranking import Ranking
from sidelock.attacks.vectors import WIDTH
from sidelock.captures.traces.traceset import Array
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.evidence import Batch, Observation
from sidelock.cnf_gen.evidence.known import exact_texts
from sidelock.cnf_gen.gf2 import eliminate, set_bits

_BATCH = 64 * LANES

Key = dict[int, int]
"""The value of each key variable."""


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
        self._interpreters: dict[Pair, Interpreter] = {}

    def ranking(self, log_likelihoods: Array) -> Ranking:
        sizes = (min(8, self.free_bits - at) for at in range(0, self.free_bits, 8))
        return Ranking([*log_likelihoods, *(np.zeros(1 << size) for size in sizes)])

    def _interpreter(self, pair: Pair) -> Interpreter:
        if pair not in self._interpreters:
            batch = Batch(self._circuit, [Observation(1, exact_texts(*pair))])
            program = compile_checks(self._deduction.graph, [batch], {}, list(self._sums))
            self._interpreters[pair] = Interpreter(program)
        return self._interpreters[pair]

    def _fitting(self, guesses: Array, interpreter: Interpreter) -> Iterator[tuple[int, Key]]:
        columns = np.pad(guesses.T, ((0, 0), (0, -len(guesses) % LANES)))
        planes = [np.packbits(c & 1 << b, bitorder="little") for c in columns for b in range(8)]
        blocks = np.empty((columns.shape[1] // LANES, len(self._sums), WIDTH), np.uint32)
        for at, (constant, bits) in enumerate(self._sums.values()):
            total = np.full(len(planes[0]), 0xFF * constant, np.uint8)
            for bit in bits:
                total ^= planes[bit]
            blocks[:, at] = total.view(np.uint32).reshape(-1, WIDTH)
        _, lanes = interpreter.passing(blocks, np.zeros((1, len(self._sums)), np.uint8))
        for lane in lanes[lanes < len(guesses)].tolist():
            yield lane, self._key(int.from_bytes(guesses[lane].tobytes(), "little"))

    def _key(self, guess: int) -> Key:
        values = [0] * self._circuit.variables
        for variable, (constant, bits) in self._sums.items():
            values[variable] = (constant + sum(guess >> bit & 1 for bit in bits)) % 2
        run_steps(self._deduction.given(self.free).steps, values, 1)
        return {variable: values[variable] for variable in self._circuit.key_variables}

    def likeliest(self, ranking: Ranking) -> int:
        guess = int.from_bytes(ranking.guesses(0, 1).tobytes(), "little")
        return self._circuit.key_from(self._key(guess))

    def search(
        self, ranking: Ranking, pair: Pair, ranks: range, threads: int
    ) -> Iterator[tuple[int, Key]]:
        """The keys of those ranks that encrypt the pair's plaintext to its ciphertext."""
        if self.free_bits != len(self.free):
            raise ValueError("these subkeys do not lead to the key")
        last, interpreter = int(min(ranks.stop, ranking.size)), self._interpreter(pair)
        found: list[tuple[int, Key]] = []
        for start in range(ranks.start, last, threads * _BATCH):

            def work(_: int, first: int, stop: int, start: int = start) -> None:
                guesses = ranking.guesses(start + first, start + stop)
                hits = self._fitting(guesses, interpreter)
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
                if confirming(self._circuit, key := self._circuit.key_from(bits), pairs):
                    return rank, key
        return None
