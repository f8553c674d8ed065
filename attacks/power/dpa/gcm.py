"""Rankings of the first round key, from the leak that counter_mode.py describes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sidelock.attacks.power.dpa.scan import Scan
from sidelock.attacks.power.dpa.scores import Peaks, Scores
from sidelock.attacks.power.models.counter_mode import (
    BLOCK_BYTES,
    NEXT_BLOCKS,
    NextBlock,
    overwriting,
    pad_weights,
)
from sidelock.attacks.power.models.hypotheses import weight_of_inputs
from sidelock.attacks.power.models.layers import Layer
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.preprocessing.texts import ENDS
from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.attacks.recovery.methods.ranked.keys import KeySpace
from sidelock.captures.traces.traceset import Array
from sidelock.cnf_gen.circuit import PLAINTEXT

_SLOPE_TRACES = 1 << 14  # the slopes' error is then far below the key's leak
_VOTERS = 0.5  # a few bytes of the pad leak more strongly elsewhere, and must not choose the point


def _pad_slopes(leakage: Leakage) -> Array:
    """What a one in the pad adds to each sample, as it goes on into other registers."""
    sums, products, weights = np.zeros(leakage.points), np.zeros(leakage.points), [np.zeros(0)]
    for block, texts in leakage.blocks(rows=range(min(len(leakage.traces), _SLOPE_TRACES))):
        weights.append(pad_weights(texts))
        sums += block.sum(axis=0, dtype=float)
        products += np.einsum("t,tp->p", weights[-1], block)
    every = np.concatenate(weights)
    mean = every.sum() / max(len(every), 1)
    return ratio(products - mean * sums, np.asarray(((every - mean) ** 2).sum()))


def rankings(leakage: Leakage, first: Layer) -> Iterator[tuple[Scan, list[Scores], KeySpace]]:
    """For each block that could come next, if the plaintexts look like counter blocks."""
    blocks = first.probe
    if blocks.shape[1] != BLOCK_BYTES or (blocks != blocks[0]).any(axis=0).all():
        return
    slopes = _pad_slopes(leakage)
    for kind, block in NEXT_BLOCKS.items():
        texts = overwriting(leakage.traces.read(0, len(blocks), ENDS), kind)
        space = (layer := Layer(first.circuit, PLAINTEXT, texts)).key_space
        if space.free or (model := weight_of_inputs(layer)) is None:
            return
        name = f"Hamming distance of the pad and {block} XOR the key"
        model = replace(model, name=name, voters=_VOTERS, is_linear=True)
        scan = Scan(replace(leakage, next_block=NextBlock(kind, slopes)), layer, model)
        for _, shared in scan.scores([len(leakage.traces)]):
            # With the probe the other way round, each guess has the peak of its complement.
            correlation, *others = (each[:, ::-1] for each in shared.peaks)
            mirrored = replace(shared, peaks=Peaks(-correlation, *others))
            yield scan, [shared, mirrored], space
