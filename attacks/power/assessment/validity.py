"""Faults of the recording that would make a t-test find nothing in a device that leaks."""

import numpy as np

from sidelock.attacks.power.assessment.groups import Schedule
from sidelock.attacks.power.assessment.significance import CLASSIC_THRESHOLD
from sidelock.attacks.power.preprocessing.damage import is_valid
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.statistics.streaming import TTest
from sidelock.captures.traces.traceset import GROUP, TRACES, Array

_CLIPPED = 0.25  # of a sample's values; less takes under a tenth from a t
_PILED_UP = 3.0  # times the values one step inside the rail; no smooth noise ends so steeply
_BY_CHANCE = 12  # more values at a rail, which some sample of a long trace may have
_WILD = 0.02  # of a sample's values may lie past a rail, if something else put them there
_COARSE = 0.5  # if one value has so much of every sample, steps and not rails pile them up
_REPEATED = 0.1  # of the traces; each such has another's group, and takes that much from a t
_SCRAMBLED = 0.2  # of a type's range, as a standard deviation; uniform noise has 0.29
_CALMER = 0.25  # of that deviation, with the bytes the other way round
_LESS_GAIN = "capture again with less gain, or leave such samples out with --window"


def lost_traces(schedule: Schedule, test: TTest) -> str | None:
    """Traces may be left out, unless their group had a say in it."""
    sizes = np.array(schedule.sizes)
    lost = sizes - test.counts
    share = lost.sum() / sizes.sum()
    error = np.sqrt(share * (1 - share) * (1 / sizes).sum())
    if abs(np.diff(lost / sizes)[0]) <= CLASSIC_THRESHOLD * error:
        return None
    return (
        f"{lost[0]:,} fixed and {lost[1]:,} random traces are blank or mostly NaN, so whether a"
        " capture fails depends on its group, and those left out may be the ones that leak"
    )


def lost_samples(leakage: Leakage, limit: float) -> str | None:
    if not leakage.damage.samples:
        return None
    window = leakage.window
    test = TTest(len(window))
    for chunk in leakage.traces.chunks([TRACES, GROUP]):
        test.add(is_valid(chunk[TRACES][:, window.start : window.stop]), chunk[GROUP])
    if (t := np.abs(test.result())).max() > limit:
        return (
            f"sample {window[int(t.argmax())]:,} is NaN or infinite far more often in one group,"
            f" which may be a leak past the instrument's range: {_LESS_GAIN}"
        )
    valid = test.moments(1)[0].mean(axis=0)
    is_lost = valid < (1 - _CLIPPED) * valid.max()
    if len(lost := np.flatnonzero(is_lost & ~_at_an_end(is_lost))):
        return (
            f"{len(lost):,} samples, from sample {window[lost[0]]:,}, are often NaN or infinite,"
            f" and would hide a leak if they were clipped: {_LESS_GAIN}"
        )
    return None


def _at_an_end(marked: Array) -> Array:
    """The marked samples that reach either end of the trace, as padding does."""
    runs = np.logical_and.accumulate
    return np.asarray(runs(marked) | runs(marked[::-1])[::-1])


def repeats(sample: Array) -> str | None:
    """An oscilloscope that misses its trigger hands out its last trace again."""
    # Short, coarse traces are equal by chance, but then distant ones are too.
    near, far = (
        (sample == np.roll(sample, lag, axis=0)).all(axis=1).mean() for lag in (1, len(sample) // 2)
    )
    if near < _REPEATED + 2 * far:
        return None
    return (
        f"{near:.0%} or more of the traces are copies of the one before, so they are not of their"
        " own texts: check the trigger"
    )


def swapped_bytes(sample: Array) -> str | None:
    """Read in the wrong byte order, a sample's noise becomes its highest bits."""
    if sample.dtype.kind not in "iu" or sample.itemsize == 1 or not (sample % 256).std():
        return None
    as_read, swapped = (np.median(each.std(axis=0)) for each in (sample, sample.byteswap()))
    if as_read < _SCRAMBLED * 256**sample.itemsize or swapped > _CALMER * as_read:
        return None
    return (
        "the samples fill their type's whole range, and make more sense with their bytes swapped:"
        " check their byte order, which raw files take from --dtype"
    )


def clipping(leakage: Leakage) -> str | None:
    """A rail is the highest or lowest value of all samples, where values pile up."""
    values = np.sort(leakage.sample.astype(float), axis=0)
    half = int(_COARSE * len(values))
    if (values[half:] == values[: len(values) - half]).any(axis=0).all():
        return _all_at_the_limits(leakage.sample)
    is_padding = _at_an_end(~values.any(axis=0))
    values, window = values[:, ~is_padding], np.array(leakage.window)[~is_padding]
    shares = np.zeros(len(window))
    for upward in (values, -values[::-1]):
        rail = upward[-1 - int(_WILD * len(values))].max()
        inside = upward.max(where=upward < rail, initial=-np.inf)
        at_rail, beside = ((upward == value).sum(axis=0) for value in (rail, inside))
        shares += np.where(at_rail > _PILED_UP * beside + _BY_CHANCE, at_rail / len(values), 0)
    if not len(clipped := window[shares >= _CLIPPED]):
        return None
    return (
        f"{len(clipped):,} samples, from sample {clipped[0]:,}, are clipped in up to"
        f" {shares.max():.0%} of the traces, which would hide a leak: {_LESS_GAIN}"
    )


def _all_at_the_limits(sample: Array) -> str | None:
    """Where every sample is coarse, only a type's own limits are surely rails."""
    if sample.dtype.kind not in "iu":
        return None
    limits = np.iinfo(sample.dtype)
    if np.isin(sample, [limits.min or limits.max, limits.max]).mean() < _CLIPPED:
        return None
    return f"the samples are clipped at the limits of {sample.dtype}: {_LESS_GAIN}"
