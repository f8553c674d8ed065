"""Scores for the key bits beside a table, where the data on its sides is itself uncertain.

Each table is scored alone, summing over the values that its input may have had, and with bits
taken as independent unless one clue covers them. That is no exact likelihood, so hints only
steer a search. They reach what exact clues cannot: noisy states in the middle of a cipher, and
weights of bytes that mix many tables' outputs.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from sidelock.attacks.recovery.methods.likelihood.clues import (
    Array,
    Clue,
    Group,
    chances,
    weights_of,
)
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import Graph
from sidelock.cnf_gen.circuit.nodes import Lookup, Word, Xor

_SUREST = 1 - 1e-6  # no bias is 1, so that bits which disagree leave a finite score
_FAINTEST_BITS = 0.05  # a weaker hint is not worth its look-ups


@cache
def _hadamard(bits: int) -> Array:
    values = np.arange(1 << bits)
    return np.asarray(1.0 - 2 * (weights_of(bits)[values[:, None] & values] & 1))


def _bit(values: Array, position: int, width: int) -> Array:
    return np.asarray(values >> width - 1 - position & 1)


class _Beliefs:
    """What a group's evidence says of single variables, as biases: 1 for a sure 0, -1 for a 1."""

    def __init__(self, graph: Graph, group: Group, known: Mapping[int, int]) -> None:
        self._graph, self._size = graph, group.size
        self.deduction = Deduction(graph).given([*known, *group.known])
        self._clues: dict[int, list[Clue]] = {}
        for clue in group.clues:
            for signal in clue.signals:
                self._clues.setdefault(signal >> 1, []).append(clue)
        ones, self._slices = (1 << group.size) - 1, [0] * graph.circuit.variables
        for variable, bit in known.items():
            self._slices[variable] = bit * ones
        for variable, bits in group.known.items():
            self._slices[variable] = int.from_bytes(np.packbits(bits).tobytes()) >> -len(bits) % 8
        run_steps(self.deduction.steps, self._slices, ones)

    def _direct(self, signal: int, skipped: list[Clue]) -> Array | float:
        sign = 1 - 2 * (signal & 1)
        bias: Array | float = 0.0
        if self.deduction.known[variable := signal >> 1]:
            packed = self._slices[variable].to_bytes((self._size + 7) // 8)
            return sign * (1.0 - 2 * np.unpackbits(np.frombuffer(packed, np.uint8))[-self._size :])
        for clue in self._clues.get(variable, ()):
            if clue not in skipped:
                at, width = [x >> 1 for x in clue.signals].index(variable), len(clue.signals)
                bits = _bit(np.arange(1 << width), at, width) ^ clue.signals[at] & 1
                bias = _together(bias, chances(clue.by_value()) @ (1.0 - 2 * bits))
        return sign * bias

    def _bias(self, signal: int, skipped: list[Clue]) -> Array | float:
        """With what comes through each XOR that the variable is in."""
        bias = self._direct(signal, skipped)
        for index in self._graph.touching[signal >> 1]:
            if isinstance(node := self._graph.nodes[index], Xor):
                terms = (*node.inputs, 2 * node.outputs[0])
                others = (self._direct(x, []) for x in terms if x >> 1 != signal >> 1)
                own = next(x for x in terms if x >> 1 == signal >> 1)
                bias = _together(bias, math.prod(others, start=1.0 - 2 * (own ^ signal)))
        return bias

    def of_word(self, word: Word) -> Array:
        """The chance of each value in each observation."""
        variables, values = [signal >> 1 for signal in word], np.arange(1 << len(word))
        touching = dict.fromkeys(clue for v in variables for clue in self._clues.get(v, ()))
        inside = [c for c in touching if all(x >> 1 in variables for x in c.signals)]
        total = np.ones((self._size, len(values)))
        for clue in inside:
            columns = np.zeros_like(values)
            for signal in clue.signals:
                at = variables.index(signal >> 1)
                columns = 2 * columns + (_bit(values, at, len(word)) ^ signal ^ word[at] & 1) % 2
            total *= np.exp2(clue.by_value())[:, columns]
        for at, signal in enumerate(word):
            bias = np.clip(np.reshape(self._bias(signal, inside), (-1, 1)), -_SUREST, _SUREST)
            total *= 1 + bias * (1 - 2 * _bit(values, at, len(word)))
        return np.asarray(total / np.maximum(total.sum(axis=1, keepdims=True), 1e-300))

    def is_silent(self, word: Word) -> bool:
        if any(signal >> 1 in self._clues for signal in word):
            return False
        return not any(np.any(self._bias(signal, [])) for signal in word)


def _together(first: Array | float, second: Array | float) -> Array | float:
    return (first + second) / (1 + _SUREST * first * second)


def _across_key(graph: Graph, word: Word) -> tuple[Word, Word] | None:
    """The data and key signals whose XOR is the word, if there are such."""
    pairs = []
    for signal in word:
        for index in graph.touching[signal >> 1]:
            node = graph.nodes[index]
            terms = (*node.inputs, 2 * node.outputs[0])
            others = sorted(
                (x for x in terms if x >> 1 != signal >> 1), key=lambda x: graph.key_side[x >> 1]
            )
            if isinstance(node, Xor) and [graph.key_side[x >> 1] for x in others] == [0, 1]:
                pairs.append((others[0], others[1] ^ (sum(terms) - sum(others) ^ signal) & 1))
                break
        else:
            return None
    data, key = zip(*pairs, strict=True)
    return data, key


def hints(graph: Graph, group: Group, known: Mapping[int, int]) -> Iterator[Clue]:
    """Clues on key-side signals."""
    beliefs = _Beliefs(graph, group, known)
    for index in graph.data_nodes:
        node = graph.nodes[index]
        if not isinstance(node, Lookup) or beliefs.deduction.resolved[index]:
            continue
        sides = [(node.inputs, tuple(2 * variable for variable in node.outputs), node.table)]
        if node.table.inverse:
            sides.append((sides[0][1], node.inputs, node.table.inverse))
        for near, far, table in sides:
            across = _across_key(graph, near)
            if not across or beliefs.is_silent(across[0]) or beliefs.is_silent(near + far):
                continue
            mixed = beliefs.of_word(near) * beliefs.of_word(far)[:, table.values]
            spectrum = _hadamard(len(near))
            by_key = (beliefs.of_word(across[0]) @ spectrum * (mixed @ spectrum)) @ spectrum
            floor = 1e-9 * by_key.max(axis=1, keepdims=True) + 1e-300
            scores = np.log2(np.maximum(by_key, floor)).sum(axis=0, keepdims=True)
            if (clue := Clue(across[1], scores - scores.max())).information > _FAINTEST_BITS:
                yield clue
