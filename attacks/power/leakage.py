"""Traces as the statistics see them: windowed, cleaned, perhaps aligned, perhaps multiplied."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sidelock.attacks.power.statistics import TTest, ratio
from sidelock.captures.traces.rows import spooled
from sidelock.captures.traces.traceset import CHUNK_BYTES, TRACES, Array, Chunk, Rows, TraceSet
from sidelock.cnf_gen.circuit import KEY
from sidelock.harness.errors import InputError, quoted

MAX_PAIRED_SAMPLES = 1000
_BLOCK_ROWS = 1 << 14
_LARGEST = 1e70  # its fourth power is finite
_REFERENCE_TRACES = 200

Filter = Callable[[Chunk], Array]
"""From the arrays of some traces, which of them to use."""


def parse_window(text: str | None, samples: int) -> range:
    first, colon, last = (text or ":").partition(":")
    try:
        window = range(int(first or 0), int(last or samples))
    except ValueError:
        window = range(0)
    if not colon or not 0 <= window.start < window.stop <= samples:
        cause = f"{quoted(text)} is no range of the {samples:,} samples"
        raise InputError(cause, place="--window", fix="Give FIRST:LAST, as in Python.")
    return window


def _is_valid(traces: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(traces) < min(_LARGEST, float(np.finfo(traces.dtype).max)))


@dataclass(frozen=True)
class Damage:
    """Samples that are NaN or infinite take their mean. A trace with mostly such is left out."""

    samples: int = 0
    traces: int = 0
    means: Array | None = None


def survey(traces: TraceSet, window: range) -> Damage:
    if traces.arrays[TRACES].dtype.kind != "f":
        return Damage()
    sums, counts, broken = np.zeros(traces.samples), np.zeros(traces.samples), 0
    for chunk in traces.chunks([TRACES]):
        valid = _is_valid(chunk[TRACES])
        sums += chunk[TRACES].sum(axis=0, where=valid, dtype=float)
        counts += valid.sum(axis=0)
        broken += int((2 * valid[:, window.start : window.stop].sum(axis=1) < len(window)).sum())
    if counts.sum() == len(traces) * traces.samples:
        return Damage()
    missing = len(traces) * len(window) - counts[window.start : window.stop].sum()
    return Damage(int(missing), broken, ratio(sums, counts))


@dataclass(frozen=True)
class Leakage:
    """A *point* is a sample of the window, or at the second order a pair of them.

    `of` leaves any stored key behind, so that no attack can see it.
    """

    traces: TraceSet
    window: range
    damage: Damage
    threads: int = 1
    filters: tuple[Filter, ...] = ()
    shifts: Rows | None = None
    order: int = 1

    @classmethod
    def of(cls, traces: TraceSet, window: str | None = None, threads: int = 1) -> "Leakage":
        samples = parse_window(window, traces.samples)
        damage = survey(traces, samples)
        if damage.traces == len(traces):
            cause = "every trace is mostly NaN or infinite"
            raise InputError(cause, fix="Check the type of its samples, or give --window.")
        # Texts are read on every pass, and some formats scatter them among the samples.
        texts = spooled(traces.chunks(set(traces.arrays) - {TRACES, KEY}))
        arrays = {TRACES: traces.arrays[TRACES], **texts}
        return cls(replace(traces, arrays=arrays), samples, damage, threads)

    def only(self, keep: Filter) -> "Leakage":
        return replace(self, filters=(*self.filters, keep))

    def with_filters_of(self, other: "Leakage") -> "Leakage":
        return self if other.filters == self.filters else replace(self, filters=other.filters)

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.window))

    @property
    def points(self) -> int:
        return len(self.window) if self.order == 1 else len(self._pairs[0])

    def samples_at(self, point: int) -> list[int]:
        return (
            [self.window[point]]
            if self.order == 1
            else [self.window[p[point]] for p in self._pairs]
        )

    def first_order(self) -> "Leakage":
        return self if self.order == 1 else replace(self, order=1)

    def second_order(self) -> "Leakage":
        """The centred product of every pair of samples, a sample with itself too."""
        if len(self.window) > MAX_PAIRED_SAMPLES:
            cause = f"the second order takes at most {MAX_PAIRED_SAMPLES:,} samples a trace"
            raise InputError(cause, fix="Give --window FIRST:LAST around both shares.")
        return replace(self, order=2)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each point's mean and variance."""
        test = TTest(self.points, threads=self.threads)
        for block, _ in self.blocks():
            test.add(block, np.zeros(len(block), np.uint8))
        with np.errstate(invalid="ignore"):  # the other group is empty
            means, variances = test.moments(1)
        return means[0], variances[0]

    @cached_property
    def _centre(self) -> Array:
        return self.first_order().moments[0]

    def warnings(self, variances: Array) -> list[str]:
        found = {
            "samples are NaN or infinite, and were replaced by their mean": self.damage.samples,
            "traces are mostly NaN or infinite, and were left out": self.damage.traces,
            f"of the {len(variances):,} samples of a trace are constant, and show nothing": int(
                (variances == 0).sum()
            ),
        }
        return [f"{count:,} {what}" for what, count in found.items() if count]

    def blocks(
        self, points: range | None = None, rows: range | None = None
    ) -> Iterator[tuple[Array, Chunk]]:
        """Those points of those traces, with their texts, in blocks of a bounded size."""
        points = range(self.points) if points is None else points
        rows = range(len(self.traces)) if rows is None else rows
        stored = self.traces.arrays[TRACES].dtype.itemsize
        size = max(stored, 2) if stored <= 2 and self.order == 1 and self.shifts is None else 16
        wanted = max(1, min(_BLOCK_ROWS, CHUNK_BYTES // (len(points) * size)))
        step = max(1, min(wanted, CHUNK_BYTES // (self.traces.samples * stored)))
        for start in range(rows.start, rows.stop, wanted):
            stop = min(start + wanted, rows.stop)
            pieces = [
                self._read(at, min(at + step, stop), points, step < wanted)
                for at in range(start, stop, step)
            ]
            chunk = pieces[0]
            if len(pieces) > 1:
                chunk = {name: np.concatenate([piece[name] for piece in pieces]) for name in chunk}
            if len(block := chunk.pop(TRACES)):
                yield block, chunk

    def _read(self, start: int, stop: int, points: range, copy: bool) -> dict[str, Array]:
        chunk = self.traces.read(start, stop)
        whole, keep = chunk.pop(TRACES), np.ones(stop - start, bool)
        for accept in self.filters:
            keep &= accept(chunk)
        if self.damage.means is not None:
            valid = _is_valid(whole)
            keep &= 2 * valid[:, self.window.start : self.window.stop].sum(axis=1) >= len(
                self.window
            )
            whole = np.where(valid, whole, self.damage.means)
        columns = self.window[points.start : points.stop] if self.order == 1 else self.window
        if self.shifts is None:
            block = whole[:, columns.start : columns.stop]
        else:
            places = np.clip(
                self.shifts[start:stop][:, None] + np.array(columns, np.int32),
                0,
                whole.shape[1] - 1,
            )
            block = np.take_along_axis(whole, places, axis=1)
        if self.order == 2:
            centred = block - self._centre
            first, second = (pair[points.start : points.stop] for pair in self._pairs)
            block = centred.take(first, axis=1)
            block *= centred.take(second, axis=1)
        chunk[TRACES] = block
        # A view would keep all of its long traces in memory.
        return chunk if keep.all() and not copy else {n: a[keep] for n, a in chunk.items()}

    def aligned(self) -> "Leakage":
        """Each trace shifted, by up to a quarter of its length, to best match their mean.

        The mean starts as the first trace, and is refined on the first few.
        """
        samples = self.traces.samples
        size, reach = 1 << (samples * 5 // 4).bit_length(), samples // 4
        lags = np.array(sorted(range(-reach, reach + 1), key=abs), np.int32)

        def levelled(traces: Array) -> Array:
            if self.damage.means is not None:
                traces = np.where(_is_valid(traces), traces, self.damage.means)
            return np.asarray(traces - traces.mean(axis=1, keepdims=True, dtype=float))

        def match(traces: Array, reference: Array) -> Array:
            spectra = np.fft.rfft(traces, size) * np.fft.rfft(reference, size).conj()
            return np.asarray(lags[np.fft.irfft(spectra, size)[:, lags].argmax(axis=1)])

        rows = max(1, CHUNK_BYTES // (32 * size))
        head = levelled(self.traces.arrays[TRACES][0 : min(_REFERENCE_TRACES, 4 * rows)])
        reference = head[0]
        for _ in range(2):
            shifts = match(head, reference)
            places = (shifts - int(np.median(shifts)))[:, None] + np.arange(samples)
            reference = np.take_along_axis(head, places.clip(0, samples - 1), axis=1).mean(axis=0)
        chunks = self.traces.chunks([TRACES], rows)
        found = spooled({"shift": match(levelled(c[TRACES]), reference)} for c in chunks)
        return replace(self, shifts=found["shift"])

    def shift_range(self) -> list[int] | None:
        if self.shifts is None:
            return None
        starts = range(0, len(self.traces), _BLOCK_ROWS)
        ends = [(p.min(), p.max()) for p in (self.shifts[at : at + _BLOCK_ROWS] for at in starts)]
        return [int(np.min(ends)), int(np.max(ends))]
