"""What else of the attacked round can tell the order of the texts' bytes, beside its S-boxes.

Texts whose bytes have changed places fit the S-boxes just as well, with a key whose bytes have
changed places too. But they predict other values after MixColumns or, if the state is only rotated,
the same ones in an order that no loop would take. So these mixtures can settle the order, in traces
that end before the next round. Before the S-boxes, the text is copied and the key is added. That
settles nothing, but it gives away S-boxes that only seem to be in order, where their loop counts
down or walks by rows and that one does not. The key is given, so there is only one guess.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sidelock.attacks.power.dpa.loops import is_a_loop
from sidelock.attacks.power.dpa.scores import SIGNIFICANCE, least_z, z_squared
from sidelock.attacks.power.models.layers import Layer
from sidelock.attacks.power.parts import windows
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.statistics.streaming import ratio, weights
from sidelock.cnf_gen.circuit.nodes import Word

_WITNESSES = 2  # exchanging two bytes of a column leaves one of its four mixtures as it is


class Mixing(NamedTuple):
    """How many bytes of one wire leak, and whether they bear out the place of every target."""

    is_whole: bool = False
    seen: int = 0


def _mixed_targets(layer: Layer, byte: Word) -> set[int]:
    """None, unless each of its bits sums the outputs of more than one."""
    outputs = [sum(1 << (x >> 1) for x in target.outputs) for target in layer.targets]
    forms = (layer.forms.get(literal >> 1, 0) for literal in byte)
    mixed = [{at for at, each in enumerate(outputs) if form & each} for form in forms]
    return set().union(*mixed) if min(map(len, mixed)) > 1 else set()


def _leaking(
    leakage: Leakage, layer: Layer, key: dict[int, int], traces: int, words: Sequence[Word]
) -> dict[int, int]:
    """The point at which each word leaks its weight most, for those that do beyond doubt."""
    stretches, count = [], 0
    for window in windows(leakage, 32 * len(words), range(leakage.points)):
        products, own_squares = np.zeros((len(words) + 1, len(window))), np.zeros(len(window))
        (sums, squares), count, pivot = np.zeros((2, len(words))), 0, None
        for block, texts in leakage.blocks(window, range(traces)):
            pivot = block[0].astype(float) if pivot is None else pivot
            centred, leaks = block - pivot, weights(layer.under(key, texts[layer.end], words))
            products += np.vstack([leaks, np.ones(len(block))]) @ centred
            sums, squares = sums + leaks.sum(axis=1), squares + (leaks**2).sum(axis=1)
            own_squares, count = own_squares + (centred**2).sum(axis=0), count + len(block)
        mean = products[-1] / max(count, 1)
        spreads = np.outer(squares - sums**2 / max(count, 1), own_squares - count * mean**2)
        values = np.abs(ratio(products[:-1] - np.outer(sums, mean), np.sqrt(spreads.clip(0))))
        stretches.append((values.max(axis=1), values.argmax(axis=1) + window.start))
    peaks, points = (np.array(each) for each in zip(*stretches, strict=True))
    shows = z_squared(peaks.max(axis=0), count) > least_z(SIGNIFICANCE, leakage.points) ** 2
    return {at: int(points[peaks[:, at].argmax(), at]) for at in np.flatnonzero(shows).tolist()}


def mixing(leakage: Leakage, layer: Layer, key: dict[int, int], traces: int) -> Mixing:
    """Of the named wire that shows best in the first traces, under this key."""
    found = [Mixing()]
    for wire in layer.circuit.wires.values() if leakage.order == 1 else ():
        words = [wire[at : at + 8] for at in range(0, len(wire), 8)]
        if not all(_mixed_targets(layer, word) for word in words):
            continue
        times = _leaking(leakage, layer, key, traces, words)
        witnessed = [target for at in times for target in _mixed_targets(layer, words[at])]
        is_covered = min(map(witnessed.count, range(len(layer.targets)))) >= _WITNESSES
        found.append(Mixing(is_covered and is_a_loop(times, len(words)), len(times)))
    return max(found)


def loads(leakage: Leakage, layer: Layer, key: dict[int, int], traces: int) -> list[dict[int, int]]:
    """When each byte of the text leaks; and when it does with its subkey added."""
    text = layer.circuit.wire(layer.end)
    plain = [text[at : at + 8] for at in range(0, len(text), 8)]
    keyed = [target.sources for target in layer.targets]
    times = _leaking(leakage.first_order(), layer, key, traces, plain + keyed)
    return [
        {at: time for at, time in times.items() if at < len(plain)},
        {layer.places[at - len(plain)].byte: t for at, t in times.items() if at >= len(plain)},
    ]
