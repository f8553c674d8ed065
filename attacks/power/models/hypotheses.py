"""Leakage models: sums of a circuit's signals or of their changes, split among targets."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor

import numpy as np

from sidelock.attacks.power.models.layers import AttackedTable, Layer
from sidelock.attacks.power.options import MAX_BITS, ModelChoice
from sidelock.attacks.power.statistics.streaming import Hypothesis, weights
from sidelock.captures.traces.traceset import Array
from sidelock.cnf_gen.circuit import CIPHERTEXT, Circuit
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.harness.errors import InputError

Terms = Sequence[Word]
"""Each term is an XOR of literals: one for a weight, two for a distance."""


@dataclass(frozen=True)
class LeakageModel:
    """For each target, a hypothesis and the bits of its mask.

    `voters` is the share of the targets, weakest first, that choose the point where all leak at
    once. If it `is_linear`, a key and its complement are one candidate.
    """

    name: str
    hypotheses: Sequence[Hypothesis]
    masks: Sequence[Sequence[Word]]
    voters: float = 1.0
    is_linear: bool = False


def wire_terms(circuit: Circuit, wire: str, against: str | None) -> tuple[str, Terms]:
    name, word = circuit.find(wire)
    if against is None:
        return name, [(literal,) for literal in word]
    other, before = circuit.find(against)
    if len(before) != len(word):
        raise InputError(
            f"{name} has {len(word)} bits and {other} has {len(before)}", place="`against`"
        )
    return f"{name} XOR {other}", list(zip(word, before, strict=True))


def _split(layer: Layer, target: AttackedTable, term: Word) -> tuple[Array, Word] | None:
    """The term as a function of the target's input, XOR literals whose data the texts give."""
    form = reduce(xor, (layer.forms[literal >> 1] for literal in term))
    outputs = 0
    for literal in target.outputs:
        outputs = outputs << 1 | form >> (literal >> 1) & 1
        form &= ~(1 << (literal >> 1))
    if (in_subkey := target.in_subkey_bits(form)) is None or not (outputs or in_subkey[0]):
        return None
    inputs, constant = in_subkey
    values = np.array(target.table.values)
    column = weights(values & outputs) + weights(np.arange(len(values)) & inputs) + constant
    sources = (x for at, x in enumerate(reversed(target.sources)) if inputs >> at & 1)
    return column.astype(np.uint8) % 2, (*term, *sources)


def _model(layer: Layer, name: str, terms: Terms, bit: int | None = None) -> LeakageModel | None:
    """None if no subkey determines any term."""
    reached = [term for term in terms if all(literal >> 1 in layer.forms for literal in term)]
    hypotheses, masks = [], []
    for target in layer.targets:
        parts = [part for term in reached if (part := _split(layer, target, term))][-MAX_BITS:]
        table, mask = np.zeros(len(target.table.values), np.uint8), []
        parts = parts if bit is None else parts[::-1][bit : bit + 1]
        for column, literals in sorted(parts, key=lambda part: layer.constant(part[1]) is None):
            constant = layer.constant(literals)
            table += table + (column ^ (constant or 0))
            mask += [literals] if constant is None else []
        hypotheses.append(Hypothesis(table, len(mask)))
        masks.append(mask)
    return LeakageModel(name, hypotheses, masks) if any(h.table.any() for h in hypotheses) else None


def _wire_with(circuit: Circuit, literals: Iterable[int]) -> str:
    variables = {literal >> 1 for literal in literals}
    holders = (n for n, word in circuit.wires.items() if variables <= {x >> 1 for x in word})
    return next(holders, "an S-box")


def _registers(circuit: Circuit) -> Iterator[tuple[str, str]]:
    """The wires that a core with one round a cycle keeps, one after the other, in one register."""
    rounds = itertools.groupby(circuit.state_wires, circuit.wire_rounds.__getitem__)
    states = [list(names) for _, names in rounds] + [[CIPHERTEXT]]
    for before, after in itertools.pairwise(states):
        for pair in zip(before, after, strict=False):
            if len(circuit.wires[pair[0]]) == len(circuit.wires[pair[1]]):
                yield pair


def _usual(layer: Layer) -> Iterator[tuple[str, str, Terms]]:
    """What software leaks, what hardware leaks, and then what either sometimes does."""
    circuit = layer.circuit
    outputs = [literal for target in layer.targets for literal in target.outputs]
    sources = [literal for target in layer.targets for literal in target.sources]
    far, near = _wire_with(circuit, outputs), _wire_with(circuit, sources)
    yield "hw", far, [(literal,) for literal in outputs]

    def uses_a_table(terms: Terms) -> bool:
        return any(layer.forms.get(x >> 1, 0) & layer.open for term in terms for x in term)

    for kind, pairs in (
        ("hd", _registers(circuit)),
        ("hw", ((w, None) for w in circuit.state_wires)),
    ):
        for wire, against in pairs:
            if uses_a_table((named := wire_terms(circuit, wire, against))[1]):
                yield kind, *named
    if len(outputs) == len(sources):
        yield "hd", f"{near} XOR {far}", list(zip(sources, outputs, strict=True))


def weight_of_inputs(layer: Layer) -> LeakageModel | None:
    terms = [(literal,) for target in layer.targets for literal in target.sources]
    return _model(layer, "Hamming weight of the S-boxes' input", terms)


def models_for(layer: Layer, choice: ModelChoice) -> Iterator[LeakageModel]:
    """The distinct models that fit the choice, the likeliest first."""
    bit = (choice.bit or 0) if choice.model == "bit" or choice.bit is not None else None
    if choice.wire:
        named = [wire_terms(layer.circuit, choice.wire, choice.against)]
    else:
        named = [(n, t) for kind, n, t in _usual(layer) if choice.model in (None, "bit", kind)]
    seen = set()
    for name, terms in named:
        what = (
            "Hamming weight of " + name
            if " XOR " not in name
            else "Hamming distance of " + name.replace("XOR", "and")
        )
        model = _model(layer, what if bit is None else f"bit {bit} of {name}", terms, bit)
        if model and (behaviour := _behaviour(layer, model)) not in seen:
            seen.add(behaviour)
            yield model


def _behaviour(layer: Layer, model: LeakageModel) -> tuple[bytes, ...]:
    """Equal for models that differ only in their names."""
    labels, masks = layer.data(layer.probe, model.masks)
    parts = zip(model.hypotheses, labels, masks, strict=True)
    return tuple(weights(each.table[x] ^ y).tobytes() for each, x, y in parts)


def predictions(layer: Layer, model: LeakageModel) -> frozenset[bytes]:
    """Equal for models whose targets only change places."""
    return frozenset(_behaviour(layer, model))
