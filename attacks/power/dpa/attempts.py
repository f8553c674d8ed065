"""What the search has tried, and which of its attempts the traces cannot tell apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from sidelock.attacks.power.dpa import loops
from sidelock.attacks.power.dpa.mixing import Mixing, loads, mixing
from sidelock.attacks.power.dpa.scan import Scan
from sidelock.attacks.power.dpa.scores import Scores, z_squared
from sidelock.attacks.power.models.hypotheses import LeakageModel, models_for, weight_of_inputs
from sidelock.attacks.power.models.layers import Layer
from sidelock.attacks.power.options import ModelChoice
from sidelock.attacks.power.preprocessing.layouts import TRANSPOSED, TextLayout
from sidelock.attacks.power.rank.beliefs import beliefs
from sidelock.attacks.recovery.methods.ranked.keys import KeySpace
from sidelock.attacks.recovery.methods.ranked.ranking import Ranking
from sidelock.attacks.recovery.methods.ranked.search import RankedSearch
from sidelock.captures.traces.traceset import Array

_AMPLE_Z = 20.0  # the next round gets as many traces as would give the weakest subkey this score
_FEWEST_TRACES = 1000  # fewer save no time
_DECISIVE = 4  # more subkeys that rank first; of 16 bytes, chance gives so many once in a million
_MORE_MIXTURES = 2  # that leak; chance gives some layout so many in under one set of 1,000
_SCOUTS_APART = 5  # targets: of AES, one in each row and column
_SAME_EVIDENCE = 1e-6  # what adding the same scores in another order can change


@dataclass(eq=False)
class Attempt:
    """One layer's subkeys as one model ranks them. `before` gave the layers before it."""

    scan: Scan
    scores: Scores
    space: KeySpace
    before: "Attempt | None" = None

    @cached_property
    def keys(self) -> RankedSearch:
        return RankedSearch(self.space, self.scores.log_likelihoods)

    @property
    def ranking(self) -> Ranking:
        return self.keys.ranking

    @cached_property
    def calibrated(self) -> Ranking:
        """The ranking, with the odds that this set's own peaks bear out."""
        scores = self.scores
        return self.ranking.believing(
            beliefs(scores.z, scores.allowed, scores.points, is_signed=scores.shared)
        )

    @property
    def tried(self) -> int:
        return self.keys.tried

    @property
    def chain(self) -> list["Attempt"]:
        return [*self.before.chain, self] if self.before else [self]

    @property
    def layout(self) -> TextLayout | None:
        return self.scan.leakage.layout

    @property
    def is_exchanged(self) -> bool:
        return self.scan.leakage.is_exchanged

    @property
    def mostly_stands_out(self) -> bool:
        return bool(self.scores.convincing.mean() >= 0.5)

    @property
    def merit(self) -> tuple[int, float]:
        """The texts as they are stored win a tie."""
        count = sum(int(each.scores.convincing.sum()) for each in self.chain)
        evidence = self.scores.evidence
        return count, evidence - _SAME_EVIDENCE * abs(evidence) * (
            bool(self.layout) + self.is_exchanged
        )

    @property
    def is_sure(self) -> bool:
        """Whether every layer before it was convincing, and its best guesses were taken."""
        if (before := self.before) is None:
            return True
        taken = before.scan.layer.equations_with(dict(enumerate(before.scores.best)))
        is_best = taken == self.scan.layer.equations
        return before.is_sure and is_best and bool(before.scores.convincing.all())

    @cached_property
    def _times(self) -> list[dict[int, int]]:
        """When its first subkeys leak: by either sample of a pair, as one may be a shared mask."""
        scan, scores = self.chain[0].scan, self.chain[0].scores
        stands = scores.convincing.copy()
        for at, (other, _) in scan.model.neighbours.items():  # two of a chain share one leak
            stands[at] &= at > other or scan.model.neighbours[other].target != at
        points = scores.at_best(scores.peaks.point)
        samples = {
            at: scan.leakage.samples_at(points[at]) for at in np.flatnonzero(stands).tolist()
        }
        return [{at: each[side] for at, each in samples.items()} for side in (0, -1)]

    def _leaks_along(self, walks: slice) -> bool:
        """Texts as stored get no allowance for strays: two bytes exchanged look just the same."""
        strays = loops.STRAYS if self.layout else 0
        some = loops.walks(len(self.chain[0].scores.best))[walks]
        return any(loops.follows(times, walk, strays) for times in self._times for walk in some)

    @property
    def leaks_by_columns(self) -> bool:
        """That is, in the cipher's own order of bytes."""
        return self._leaks_along(slice(1))

    @property
    def leaks_in_order(self) -> bool:
        """Whether its first subkeys leak one after the other, as a loop over the bytes has them."""
        return self._leaks_along(slice(None))

    @property
    def leaks_as_a_loop(self) -> bool:
        """As any might, also one that counts down."""
        return any(loops.is_a_loop(times, len(self.chain[0].scores.best)) for times in self._times)

    @property
    def mixes_in_order(self) -> bool:
        """Whether its S-boxes leak as some loop would, and so do all the values that mix them."""
        return self.leaks_as_a_loop and self.mixing.is_whole

    @cached_property
    def loads_in_order(self) -> set[int]:
        """Which of its `loads` take the bytes in the cipher's own order."""
        first = self.chain[0]
        layer = first.scan.layer
        key = layer.circuit.key_bits(0 if self.space.free else self.keys.likeliest())
        seen = enumerate(loads(first.scan.leakage, layer, key, first.ample_traces))
        return {at for at, times in seen if loops.follows(times, sorted(times), loops.STRAYS)}

    @property
    def ample_traces(self) -> int:
        """For a look at the next round."""
        scores, count = self.scores, len(self.scan.leakage.traces)
        weakest = z_squared(scores.at_best(scores.peaks.correlation), scores.traces).min()
        return min(count, max(_FEWEST_TRACES, int(count * _AMPLE_Z**2 / max(weakest, 1))))

    @cached_property
    def mixing(self) -> Mixing:
        """Under its best guesses, even if a few are wrong."""
        scan = self.scan
        if self.space.free:
            return Mixing()
        key = scan.layer.circuit.key_bits(self.keys.likeliest())
        return mixing(scan.leakage, scan.layer, key, self.ample_traces)

    @cached_property
    def next_subkeys_seen(self) -> int:
        """Of those that the key schedule makes of its best guesses, even if a few are wrong."""
        scan, space = self.scan, self.space
        if space.free or not (layer := scan.layer.after(self.scores.best, False)).targets:
            return 0
        expected = np.array(layer.subkeys(layer.circuit.key_bits(self.keys.likeliest())))
        models = [weight_of_inputs(layer), *islice(models_for(layer, ModelChoice(model="hw")), 1)]
        views = (v for model in models if model for v in self.looks_at(layer, model, expected))
        return max((int(s.are_first(expected).sum()) for each in views for s in each), default=0)

    def looks_at(self, layer: Layer, model: LeakageModel, expected: Array) -> list[list[Scores]]:
        """The next round's scores. Pairs of samples are dear, so a few targets scout for them."""
        scan, stops, scouts = self.scan, [self.ample_traces], model.targets[::_SCOUTS_APART]
        if scan.leakage.pairing and len(scouts) > 2:
            seen = chain.from_iterable(scan.of_another(layer, model.only(scouts)).scores(stops))
            if not any((s.are_first(expected) | s.convincing)[scouts].any() for s in seen):
                return []
        return scan.of_another(layer, model).scores(stops)

    def fits_as_well_as(self, other: "Attempt") -> bool:
        return math.isclose(self.scores.evidence, other.scores.evidence, rel_tol=_SAME_EVIDENCE)


@dataclass(frozen=True)
class Found:
    """`pairs` is how many plaintext/ciphertext pairs confirm the key; 0 if there are none."""

    attempt: Attempt
    key: int
    pairs: int = 0
    rank: int = 1
    next_round: bool | None = None
    """Whether it shows this key's subkeys, or others; None if it shows nothing."""


def plausible(attempts: Sequence[Attempt], is_vouched_for: bool = False) -> list[Attempt]:
    """Of attempts that fit alike with their texts in different layouts, those to reckon with.

    The values that mix the bytes settle it if they all leak, and make a rival if only some do.
    What is then left open, the next round settles, if the traces reach it.
    """
    if len(attempts) < 2:
        return list(attempts)
    if not (kept := [each for each in attempts if each.mixes_in_order]):
        kept = _by_this_round(attempts, is_vouched_for)
        most = max(each.mixing.seen for each in kept)
        kept += [
            each
            for each in attempts
            if each.mixing.seen >= most + _MORE_MIXTURES and each not in kept
        ]
    elif len(kept) == 1:
        return kept
    left = [*kept, *(each for each in attempts if each.leaks_in_order and each not in kept)]
    if len({each.layout and each.layout.name for each in left}) < 2:
        return kept
    best = max(each.next_subkeys_seen for each in left)
    left = [each for each in left if each.next_subkeys_seen > best - _DECISIVE]
    return [each for each in kept if each in left] or left


def _by_this_round(attempts: Sequence[Attempt], is_vouched_for: bool) -> list[Attempt]:
    """Those that the leaks of the attacked round do not speak against.

    Bytes that only change places fit alike in every order, and give a key whose bytes have changed
    places too. So the stored order must earn belief: its leaks come in order of time, and no other
    has its S-boxes or its loads in better order; or the model rules out the common other orders,
    as one across ShiftRows does; or it `is_vouched_for` from outside. A transposed state exchanges
    the two walks of a loop, so leaks that come by rows may as well be a plain loop's, over texts
    that were stored transposed.
    """
    stored = [each for each in attempts if each.layout is None]
    in_order = [each for each in attempts if each.leaks_in_order]
    if not stored:
        return in_order or list(attempts)
    others = [(each, layout) for each in attempts if (layout := each.layout)]
    is_blind = any(layout.is_common for _, layout in others)
    is_plain = any(each.leaks_by_columns for each in stored)
    is_told = any(not each.layout or each.layout.name != TRANSPOSED for each in in_order)
    if is_blind and len(stored) == 1 and not is_told and not is_vouched_for:
        return stored + [each for each, _ in others]
    is_settled = is_vouched_for and any(each in in_order for each in stored)
    loaded = set().union(*(each.loads_in_order for each in stored))
    return stored + [
        each
        for each, layout in others
        if layout.chained
        or (each in in_order and not is_settled and not (is_plain and layout.name == TRANSPOSED))
        or (not is_vouched_for and each.loads_in_order - loaded)
    ]
