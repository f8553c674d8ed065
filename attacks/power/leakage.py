"""Traces as the statistics see them: windowed, cleaned, perhaps aligned, perhaps multiplied."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sidelock.attacks.power import alignment
from sidelock.attacks.power.counter_mode import overwriting, pad_weights
from sidelock.attacks.power.damage import Damage, is_usable, is_valid, tally
from sidelock.attacks.power.spread import Origin, shares, spread
from sidelock.attacks.power.statistics import TTest
from sidelock.captures.traces.rows import file_rows, spooled
from sidelock.captures.traces.traceset import (
    CHUNK_BYTES,
    GROUP,
    TRACES,
    Array,
    Chunk,
    Rows,
    TraceSet,
)
from sidelock.cnf_gen.circuit import KEY, PLAINTEXT
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files import replacing
from sidelock.harness.jobs import Json

MAX_PAIRED_SAMPLES = 1000
_BLOCK_ROWS = 1 << 14


class Filter(NamedTuple):
    """Keeps the traces whose text has these `values` there; or, if not `wanted`, the others."""

    end: str
    places: list[int]
    values: list[int]
    wanted: bool

    def __call__(self, chunk: Chunk) -> Array:
        matches = chunk[self.end][:, self.places] == np.array(self.values, np.uint8)
        return np.asarray(matches.all(axis=1) == self.wanted)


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


def _shapes(traces: TraceSet) -> Json:
    return {name: list(rows.shape) for name, rows in traces.arrays.items() if name != KEY}


@dataclass(frozen=True)
class Leakage:
    """A *point* is a sample of the window, or at the second order a pair of them.

    `of` leaves any stored key behind, so that no attack can see it. With an `origin`, passes over
    the traces are made in parts. A `next_block`, for counter_mode.py, is the kind of block that
    follows, and what a one in the pad adds to each sample.
    """

    traces: TraceSet
    window: range
    damage: Damage
    threads: int = 1
    origin: Origin | None = None
    filters: tuple[Filter, ...] = ()
    shifts: Rows | None = None
    order: int = 1
    next_block: tuple[str, Array] | None = None
    given_centre: Array | None = None

    @classmethod
    def of(
        cls,
        traces: TraceSet,
        window: str | None = None,
        threads: int = 1,
        origin: Origin | None = None,
    ) -> "Leakage":
        samples = parse_window(window, traces.samples)
        # Texts are read on every pass, and some formats scatter them among the samples.
        texts = spooled(traces.chunks(set(traces.arrays) - {TRACES, KEY}))
        traces = replace(traces, arrays={TRACES: traces.arrays[TRACES], **texts})
        leakage = cls(traces, samples, Damage(), threads, origin)
        if traces.arrays[TRACES].dtype.kind != "f":
            return leakage
        parts = leakage.by_traces("damage", {}, lambda rows: tally(traces, samples, rows), 4)
        totals = reduce(lambda a, b: list(map(add, a, b)), parts)
        damage = Damage.of(len(traces), samples, *totals)
        if damage.traces == len(traces):
            cause = "every trace is mostly NaN or infinite"
            raise InputError(cause, fix="Check the type of its samples, or give --window.")
        return replace(leakage, damage=damage)

    @classmethod
    def described_by(cls, traces: TraceSet, described: Json) -> "Leakage":
        """The leakage that `in_parts` sent, from another opening of its traces."""
        if _shapes(traces) != described["shapes"]:
            raise InputError("the traces are not read there as they are here")
        file = described["shifts"]
        return cls(
            replace(traces, arrays={name: traces.arrays[name] for name in described["shapes"]}),
            range(*described["window"]),
            Damage(means=described["means"]),
            filters=tuple(Filter(*each) for each in described["filters"]),
            shifts=file and file_rows(Path(file), 0, (len(traces),), alignment.SHIFT),
            order=described["order"],
            next_block=described["next_block"],
            given_centre=described["centre"],
        )

    def in_parts(
        self, name: str, arguments: Json, ranges: Sequence[range], perform: Callable[[range], Any]
    ) -> Iterator[Any]:
        if self.origin is None:
            return map(perform, ranges)
        described = {
            "opening": self.origin.opening,
            "shapes": _shapes(self.traces),
            "window": [self.window.start, self.window.stop],
            "means": self.damage.means,
            "filters": self.filters,
            "shifts": None if self.shifts is None else self.origin.shifts,
            "order": self.order,
            "next_block": self.next_block,
            "centre": self._centre if self.order == 2 else None,
        }
        return spread(name, arguments | {"leakage": described}, ranges, perform)

    def by_traces(
        self, name: str, arguments: Json, perform: Callable[[range], Any], cost: int = 1
    ) -> Iterator[Any]:
        """`perform` on chunks of the traces. `cost` is that of a point, against a plain pass."""
        count = len(self.traces)
        ranges = shares(self.origin, count, cost * count * self.points, [1])
        return self.in_parts(name, arguments, ranges, perform)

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

    def powers(self, order: int, grouped: bool, rows: range) -> list[Any]:
        """The state of a t-test of these traces, and how often their group changes."""
        test, changes = TTest(self.points, order, self.threads), 0
        for block, texts in self.blocks(rows=rows):
            groups = texts[GROUP] if grouped else np.zeros(len(block), np.uint8)
            test.add(block, groups)
            changes += int(np.count_nonzero(np.diff(groups)))
        return [test.state(), changes]

    def t_test(self, order: int, grouped: bool) -> tuple[TTest, int]:
        """As `powers`, of all traces. Unless `grouped`, they are all in the first group."""
        test, changes = TTest(self.points, order), 0
        settings = {"order": order, "grouped": grouped}
        for state, more in self.by_traces("powers", settings, partial(self.powers, order, grouped)):
            test.merge(*state)
            changes += more
        return test, changes

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each point's mean and variance."""
        test, _ = self.t_test(1, grouped=False)
        with np.errstate(invalid="ignore"):  # the other group is empty
            means, variances = test.moments(1)
        return means[0], variances[0]

    @cached_property
    def _centre(self) -> Array:
        return self.first_order().moments[0] if self.given_centre is None else self.given_centre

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
        is_plain = self.order == 1 and self.shifts is None and not self.next_block
        size = max(stored, 2) if stored <= 2 and is_plain else 16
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
            keep &= is_usable(valid := is_valid(whole), self.window)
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
        if self.next_block:
            kind, slopes = self.next_block
            chunk[PLAINTEXT] = overwriting(chunk, kind)
            block = block - np.outer(pad_weights(chunk), slopes[points.start : points.stop])
        if self.order == 2:
            centred = block - self._centre
            first, second = (pair[points.start : points.stop] for pair in self._pairs)
            block = centred.take(first, axis=1)
            block *= centred.take(second, axis=1)
        chunk[TRACES] = block
        # A view would keep all of its long traces in memory.
        return chunk if keep.all() and not copy else {n: a[keep] for n, a in chunk.items()}

    def aligned(self) -> "Leakage":
        aligner = alignment.Aligner(self.traces.arrays[TRACES], self.damage)
        reference = aligner.reference()
        find = partial(aligner.shifts, reference)
        parts = self.by_traces("shifts", {"reference": reference}, find, alignment.COST)
        if self.origin is None:
            return replace(self, shifts=spooled({"shift": part} for part in parts)["shift"])
        path = Path(self.origin.shifts)
        with replacing(path) as draft, draft.open("wb") as stream:
            stream.writelines(part.tobytes() for part in parts)
        return replace(self, shifts=file_rows(path, 0, (len(self.traces),), alignment.SHIFT))

    def shift_range(self) -> list[int] | None:
        if self.shifts is None:
            return None
        starts = range(0, len(self.traces), _BLOCK_ROWS)
        ends = [(p.min(), p.max()) for p in (self.shifts[at : at + _BLOCK_ROWS] for at in starts)]
        return [int(np.min(ends)), int(np.max(ends))]
