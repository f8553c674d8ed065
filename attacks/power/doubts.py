"""What can make a t-test find nothing in a device that leaks, or something in one that does not."""

import numpy as np

from sidelock.attacks.power.damage import is_valid
from sidelock.attacks.power.leakage import Leakage
from sidelock.attacks.power.statistics import TTest, ratio
from sidelock.attacks.power.texts import ENDS, fixed_text
from sidelock.captures.traces.traceset import GROUP, TRACES, Array, TraceSet
from sidelock.cnf_gen.circuit import KEY, PLAINTEXT

_TRACES_A_CHANGE = 20
_WILD_KURTOSIS = 30.0


def warnings(traces: TraceSet, test: TTest, changes: int) -> list[str]:
    found = []
    if changes * _TRACES_A_CHANGE < min(test.counts):
        found.append("the groups are not interleaved, so a drift would look like a leak")
    if PLAINTEXT in traces.arrays:
        names = (PLAINTEXT, KEY)
        first = traces.read(0, 1, names)
        if all((c[name] == first[name]).all() for c in traces.chunks(names) for name in first):
            found.append("both groups have one plaintext: this tests the bench, not the device")
        elif fixed_text(traces) is None:
            found.append("no plaintext repeats, so neither group is a fixed one")
    if count := int(_swamped(test).sum()):
        found.append(f"at {count:,} samples a few wild values have most of the variance")
    return found


def blindness(leakage: Leakage, test: TTest, limit: float) -> str | None:
    """Why finding nothing means nothing, if that is so."""
    if 2 * _swamped(test).sum() >= np.count_nonzero(test.moments(1)[1].sum(axis=0)):
        return "a few wild traces have most of the variance, and would hide a leak: remove them"
    if _ignores_the_texts(leakage.traces):
        return (
            "the fixed text is in both groups, and so are others: check the groups and their order"
        )
    if leakage.damage.samples and (at := _lopsided_damage(leakage, limit)) is not None:
        return (
            f"sample {at:,} is NaN or infinite far more often in one group, which may be a leak"
            " past the instrument's range: capture again with less gain"
        )
    return None


def _swamped(test: TTest) -> Array:
    """For each sample. None if they have little of the variance, as a flickering last bit has."""
    variances, spreads = test.moments(2)
    limits = np.clip(np.array(test.counts) / 4, 6, _WILD_KURTOSIS)[:, None]
    is_wild = (ratio(spreads, variances**2) > limits).any(axis=0)
    return np.asarray(is_wild & (2 * variances[:, is_wild].sum() > variances.sum()))


def _ignores_the_texts(traces: TraceSet) -> bool:
    end = next((end for end in ENDS if end in traces.arrays), None)
    if end is None or (fixed := fixed_text(traces, end)) is None:
        return False
    counts = np.zeros(4)
    for chunk in traces.chunks([end, GROUP]):
        counts += np.bincount(2 * chunk[GROUP] + (chunk[end] == fixed).all(axis=1), minlength=4)
    by_group = counts.reshape(2, 2)
    shares = ratio(by_group[:, 1], by_group.sum(axis=1))
    return bool(counts.all() and abs(shares[0] - shares[1]) < 0.5)


def _lopsided_damage(leakage: Leakage, limit: float) -> int | None:
    window = leakage.window
    test = TTest(len(window))
    for chunk in leakage.traces.chunks([TRACES, GROUP]):
        test.add(is_valid(chunk[TRACES][:, window.start : window.stop]), chunk[GROUP])
    t = np.abs(test.result())
    return window[int(t.argmax())] if t.max() > limit else None
