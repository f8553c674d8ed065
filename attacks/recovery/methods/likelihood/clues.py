"""Evidence as clues: for a few signals, the likelihood of each of their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.verdict.fit import Raised, Rates
from sidelock.cnf_gen.circuit.graph import Graph, graph_of
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.evidence import (
    Bits,
    Evidence,
    Noisy,
    Observation,
    OneOf,
    ScoreTables,
    Weights,
    masked,
)

Array = NDArray[Any]

_GROUPS = 4  # each takes a derivation of the whole cipher


@dataclass(frozen=True, eq=False)
class Clue:
    """`table[o, x]` is the log2 likelihood of observation o if the signals' value is x.

    A table of one row serves every observation. With `by_weight`, x is the value's weight.
    """

    signals: Word
    table: Array
    by_weight: bool = False

    @cached_property
    def is_hard(self) -> bool:
        return bool(np.all((self.table == 0) | (self.table == -np.inf)))

    def by_value(self) -> Array:
        return self.table[:, weights_of(len(self.signals))] if self.by_weight else self.table

    @cached_property
    def information(self) -> float:
        """The bits of entropy that its rows take from the signals, added up."""
        return float(np.sum(len(self.signals) - entropy(self.by_value())))

    @cached_property
    def hard_information(self) -> float:
        allowed = np.isfinite(self.by_value()).sum(axis=1)
        return float(np.sum(len(self.signals) - np.log2(np.maximum(allowed, 1))))


@dataclass
class Group:
    """Observations in which the same data is known, so that one derivation serves them all."""

    size: int
    known: dict[int, Array] = field(default_factory=dict)
    """The bit of a variable in each observation."""
    clues: list[Clue] = field(default_factory=list)


@dataclass(frozen=True)
class Clues:
    groups: list[Group]
    """The first holds all that is said of the key schedule, as one observation."""
    has_every_constraint: bool


@cache
def weights_of(bits: int) -> Array:
    return np.array([value.bit_count() for value in range(1 << bits)], np.uint8)


def chances(scores: Array) -> Array:
    """log2 likelihoods as probabilities along the last axis; zeros where all are impossible."""
    top = scores.max(axis=-1, keepdims=True)
    relative = np.exp2(scores - np.where(np.isfinite(top), top, 0))
    return np.asarray(relative / np.maximum(relative.sum(axis=-1, keepdims=True), 1))


def entropy(scores: Array) -> Array:
    shares = chances(scores)
    return np.asarray(-np.sum(shares * np.log2(np.maximum(shares, 1e-300)), axis=-1))


def joined(clues: Sequence[Clue]) -> Clue:
    """One clue on all their signals."""
    table = clues[0].by_value()
    for clue in clues[1:]:
        table = table[:, :, None] + clue.by_value()[:, None, :]
        table = table.reshape(len(table), -1)
    return Clue(tuple(signal for clue in clues for signal in clue.signals), table)


def gather_clues(evidence: Evidence, limit: int, raised: Raised) -> Clues:
    """From a few groups, and at most `limit` observations of each."""
    circuit, graph = evidence.circuit, graph_of(evidence.circuit)
    alike: dict[frozenset[str], list[Observation]] = {}
    widths: dict[str, int] = {}
    for observation in evidence.observations:
        widths |= {n: len(circuit.wire(n)) for n in observation.wires if n not in widths}
        whole = (n for n in observation.wires if observation.full_value(n, widths[n]) is not None)
        alike.setdefault(frozenset(whole), []).append(observation)
    ranked = sorted(alike.values(), key=lambda members: -sum(len(o.inexact) for o in members))
    taken = [sorted(members, key=lambda o: not o.inexact)[:limit] for members in ranked[:_GROUPS]]
    schedule = _Schedule(graph)
    groups = [_group(graph, members, schedule, raised) for members in taken]
    has_all = sum(map(len, taken)) == len(evidence)
    has_choices = any(isinstance(v, OneOf) for o in evidence.observations for v in o.wires.values())
    return Clues([schedule.group(), *groups], has_all and not (has_choices or evidence.has_ties))


class _Schedule:
    """Adds up what all observations say about the key's side, and keeps it in bytes."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._bits: dict[int, Array] = {}
        self._bytes: list[list[int]] = []
        self.clues: list[Clue] = []

    def add(self, word: Word, tables: Array) -> None:
        for start in range(0, len(word), 8):
            fresh = []
            for at, signal in enumerate(word[start : start + 8], start):
                if self._graph.key_side[variable := signal >> 1]:
                    if variable not in self._bits:
                        fresh.append(variable)
                    total = tables[at].sum(axis=0, keepdims=True)[:, :: -1 if signal & 1 else 1]
                    self._bits[variable] = self._bits.get(variable, 0) + total
            self._bytes += [fresh] if fresh else []

    def group(self) -> Group:
        clues = [joined([Clue((2 * v,), self._bits[v]) for v in byte]) for byte in self._bytes]
        return Group(1, clues=[clue for clue in clues if clue.table.any()] + self.clues)


def _group(
    graph: Graph, observations: list[Observation], schedule: _Schedule, raised: Raised
) -> Group:
    group = Group(len(observations))
    for name in dict.fromkeys(name for o in observations for name in (*o.wires, *o.inexact)):
        word = graph.circuit.wire(name)
        values = [o.wires.get(name) or o.inexact.get(name) for o in observations]
        for clue in _byte_clues(word, values):
            if all(graph.key_side[signal >> 1] for signal in clue.signals):
                total = clue.table.sum(axis=0, keepdims=True)
                schedule.clues.append(Clue(clue.signals, total, clue.by_weight))
            else:
                group.clues.append(clue)
        if not any(isinstance(value, Bits | Noisy) for value in values):
            continue
        tables = _bit_tables(len(word), values, raised)
        schedule.add(word, tables)
        for signal, table in zip(word, tables, strict=True):
            if graph.key_side[signal >> 1] or not table.any():
                continue
            if np.isinf(table).any(axis=1).all() and signal >> 1 not in group.known:
                group.known[signal >> 1] = np.isinf(table[:, signal & 1]).astype(np.uint8)
            else:
                group.clues.append(Clue((signal,), table))
    return group


def _bit_tables(width: int, values: Sequence[object], raised: Raised) -> Array:
    """The log2 likelihood by bit of the wire, observation and true value."""
    size = (width + 7) // 8
    given = [value if isinstance(value, Bits | Noisy) else Bits(0, 0) for value in values]
    packed = b"".join(value.value.to_bytes(size) + value.mask.to_bytes(size) for value in given)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(len(given), 2, size), axis=2)
    readings, present = bits[:, 0, -width:].T, bits[:, 1, -width:].T
    flips = (value.flip if isinstance(value, Noisy) else (0.0, 0.0) for value in given)
    channels = np.array([_channel(raised.get(flip, flip)) for flip in flips])
    return np.where(present[:, :, None], channels[np.arange(len(given)), readings], 0.0)


@cache
def _channel(flip: Rates) -> Array:
    """By reading and true value, relative to the reading's likelier cause."""
    table = np.array([[Noisy(0, 0, flip).chance(r, truth) for truth in (0, 1)] for r in (0, 1)])
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(table / np.maximum(table.max(axis=1, keepdims=True), 1e-300)))


def _byte_clues(word: Word, values: Sequence[object]) -> Iterator[Clue]:
    """Weights and scores; and of a one_of, the values that it leaves to each byte."""
    scores: dict[int, Array] = {}
    weights: dict[int, Array] = {}
    choices: dict[int, Array] = {}
    for row, value in enumerate(values):
        for mask, low, high in value.ranges if isinstance(value, Weights) else ():
            if mask not in weights:
                weights[mask] = np.zeros((len(values), mask.bit_count() + 1))
            weights[mask][row, :low] = weights[mask][row, high + 1 :] = -np.inf
        for mask, log2 in value.tables if isinstance(value, ScoreTables) else ():
            if mask not in scores:
                scores[mask] = np.zeros((len(values), len(log2)))
            scores[mask][row] = np.subtract(log2, max(log2) if max(log2) > -np.inf else 0)
        if isinstance(value, OneOf):
            for shift in range(0, len(word), 8):
                cases = np.arange(1 << min(8, len(word) - shift))
                if shift not in choices:
                    choices[shift] = np.zeros((len(values), len(cases)))
                options = list({option >> shift & 0xFF for option in value.options})
                fits = np.isin(cases & (value.mask >> shift & 0xFF), options)
                choices[shift][row, ~fits] = -np.inf
    for mask, table in weights.items():
        if table.any():
            yield Clue(tuple(signal for signal, _ in masked(word, mask)), table, by_weight=True)
    for mask, table in scores.items():
        yield Clue(tuple(signal for signal, _ in masked(word, mask)), table)
    for shift, table in choices.items():
        if table.any():
            yield Clue(tuple(signal for signal, _ in masked(word, 0xFF << shift)), table)
