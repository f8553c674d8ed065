"""Trying many partial keys at once, one in each lane, against a few observations."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import Graph
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.circuit.simulate import read
from sidelock.cnf_gen.evidence import Batch, Observation, OneOf, masked

Factor = tuple[Sequence[int], Sequence[Sequence[int]]]
"""Some variables, and the assignments of them to try."""

_LANES = 1 << 17  # wider integers leave the cache
_OBSERVATIONS = 12  # each costs a pass over all lanes; the checker has the rest


def product_slices(factors: Sequence[Factor]) -> Iterator[tuple[dict[int, int], int]]:
    """Every combination of the factors' assignments, as slices and their mask of lanes."""
    slices: dict[int, int] = {}
    lanes, outer = 1, []
    for variables, assignments in factors:
        if lanes > 1 and lanes * len(assignments) > _LANES:
            outer.append([list(zip(variables, bits, strict=True)) for bits in assignments])
            continue
        offsets = range(0, lanes * len(assignments), lanes)
        slices = {v: sum(bits << offset for offset in offsets) for v, bits in slices.items()}
        for position, variable in enumerate(variables):
            chosen = (at for at, bits in zip(offsets, assignments, strict=True) if bits[position])
            slices[variable] = sum(((1 << lanes) - 1) << offset for offset in chosen)
        lanes *= len(assignments)
    ones = (1 << lanes) - 1
    for rest in itertools.product(*outer):
        yield slices | {v: ones if bit else 0 for pairs in rest for v, bit in pairs}, ones


@lru_cache(maxsize=64)
def _deduction(graph: Graph, variables: frozenset[int]) -> Deduction:
    return Deduction(graph).given(sorted(variables))


class Sieve:
    """It only ever removes keys that cannot fit; the survivors are checked in full later."""

    def __init__(self, graph: Graph, batches: Sequence[Batch], used: set[int]) -> None:
        self._graph, self._used = graph, used
        self._chains: list[list[tuple[Observation, Batch]]] = []
        self.lessons = 0
        rows = itertools.zip_longest(*(batch.observations[:4] for batch in batches))
        for observation in [o for row in rows for o in row if o][:4][::-1]:
            self.prefer([observation])

    def prefer(self, chain: Sequence[Observation]) -> None:
        """Try these consecutive observations first, since they caught a key that got through."""
        entry = [(o, Batch(self._graph.circuit, [o])) for o in chain[:_OBSERVATIONS]]
        if all([o for o, _ in other] != [o for o, _ in entry] for other in self._chains):
            self._chains = [entry, *self._chains][:_OBSERVATIONS]
            self.lessons += 1

    def survivors(
        self, key: Mapping[int, int], candidates: Mapping[int, int], ones: int, alive: int
    ) -> int:
        """Of the `alive` lanes of the candidates, those that may extend the known key bits."""
        given = {variable: ones if bit else 0 for variable, bit in key.items()} | dict(candidates)
        for chain in self._chains:
            if failed := alive & self._failures(chain, given, ones, alive):
                self._used.update(observation.number for observation, _ in chain)
                alive ^= failed
            if not alive:
                break
        return alive

    def _failures(
        self, chain: list[tuple[Observation, Batch]], key: Mapping[int, int], ones: int, alive: int
    ) -> int:
        circuit, failed = self._graph.circuit, 0
        previous: list[int] | None = None
        for at, (observation, batch) in enumerate(chain):
            facts = [(variable, ones if bit else 0) for variable, bit in batch.slices.items()]
            if (
                previous
                and (link := observation.link)
                and chain[at - 1][0].number == observation.number - 1
            ):
                for signal, shift in masked(circuit.wires[PLAINTEXT], link.mask):
                    inverted = (signal ^ link.value >> shift) & 1
                    facts.append((signal >> 1, previous[-1 - shift] ^ (ones if inverted else 0)))
            given = dict(key)
            for variable, bits in facts:
                failed |= given.setdefault(variable, bits) ^ bits
            deduction = _deduction(self._graph, frozenset(given))
            values = [0] * circuit.variables
            for variable, bits in given.items():
                values[variable] = bits
            failed |= run_steps(deduction.steps, values, ones)
            for word, (choice,) in batch.choices:
                failed |= _outside(word, choice, deduction, values, ones)
            if not alive & ~failed:
                break
            ciphertext = circuit.wires[CIPHERTEXT]
            is_known = all(deduction.known[signal >> 1] for signal in ciphertext)
            previous = read(values, ciphertext, ones) if is_known else None
        return failed


def _outside(word: Word, choice: OneOf, deduction: Deduction, values: list[int], ones: int) -> int:
    """The lanes in which the word's known bits match no option."""
    slices = read(values, word, ones)
    shifts = [shift for x, shift in masked(word, choice.mask) if deduction.known[x >> 1]]
    unmatched = ones
    for option in choice.options:
        matching = unmatched
        for shift in shifts:
            matching &= slices[-1 - shift] if option >> shift & 1 else ~slices[-1 - shift]
            if not matching:
                break
        unmatched ^= matching
    return unmatched
