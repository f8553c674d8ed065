"""Traces as the statistics see them: windowed, cleaned, perhaps aligned, perhaps multiplied."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import islice
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sidelock.attacks.power.models.counter_mode import overwriting, pad_weights
from sidelock.attacks.power.preprocessing import alignment
from sidelock.attacks.power.preprocessing.cleaning import Cleaning, flat_means_blank, is_flat
from sidelock.attacks.power.preprocessing.damage import Damage, is_usable, is_valid, tally
from sidelock.attacks.power.preprocessing.layouts import Layout
from sidelock.attacks.power.preprocessing.warping import Warper
from sidelock.attacks.power.spread import Origin, shares, spread
from sidelock.attacks.power.statistics.streaming import TTest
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
from sidelock.harness.records import Json

MAX_PAIRED_SAMPLES = 1000
ROW = "row"
"""Beside a block's texts: the number of each of its traces."""
_BLOCK_ROWS = 1 << 14
_SAMPLE_RUNS = 32  # of neighbouring traces, each one read
_SAMPLE_ROWS = (16, 256)  # the median of the most is within a tenth of a standard deviation
_SAMPLE_VALUES = 1 << 22
_WORKING_BYTES = 16  # for each sample that is computed with, and not only read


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
        raise InputError(cause, place="`window`", fix="Give FIRST:LAST, as in Python.")
    return window


def _halves(rows: Array) -> Array:
    """0 or 1 for each trace: a hash of its number, which follows no pattern of groups."""
    mixed = rows.astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed >> np.uint64(63)


def _shapes(traces: TraceSet) -> Json:
    return {name: list(rows.shape) for name, rows in traces.arrays.items() if name != KEY}


@dataclass(frozen=True)
class Leakage:
    """A *point* is a sample of the window, or at the second order a pair of them.

    `of` leaves any stored key behind, so that no attack can see it. With an `origin`, passes over
    the traces are made in parts. A `next_block`, for counter_mode.py, is the kind of block that
    follows, and what a one in the pad adds to each sample. `traces` already have
    their texts in the `layout`. A `half`, 0 or 1, keeps only that half of the traces.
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
    skips_blanks: bool = False
    cleaning: Cleaning | None = None
    layout: Layout | None = None
    half: int | None = None
    warper: Warper | None = None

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
        leakage = replace(leakage, skips_blanks=flat_means_blank(traces))
        if traces.arrays[TRACES].dtype.kind != "f":
            return leakage
        parts = leakage.by_traces("damage", {}, lambda rows: tally(traces, samples, rows), 4)
        totals = reduce(lambda a, b: list(map(add, a, b)), parts)
        damage = Damage.of(len(traces), samples, *totals)
        if damage.traces == len(traces):
            cause = "every trace is mostly NaN or infinite"
            raise InputError(cause, fix="Check the type of its samples, or give `window`.")
        return replace(leakage, damage=damage)

    @classmethod
    def described_by(cls, traces: TraceSet, described: Json) -> "Leakage":
        """The leakage that `in_parts` sent, from another opening of its traces."""
        if _shapes(traces) != described["shapes"]:
            raise InputError("the traces are not read there as they are here")
        file, cleaning, layout = (described[name] for name in ("shifts", "cleaning", "layout"))
        leakage = cls(
            replace(traces, arrays={name: traces.arrays[name] for name in described["shapes"]}),
            range(*described["window"]),
            Damage(means=described["means"]),
            filters=tuple(Filter(*each) for each in described["filters"]),
            shifts=file and file_rows(Path(file), 0, (len(traces),), alignment.SHIFT),
            order=described["order"],
            next_block=described["next_block"],
            given_centre=described["centre"],
            skips_blanks=described["skips_blanks"],
            cleaning=cleaning and Cleaning.described_by(cleaning),
            half=described["half"],
            warper=described["warper"] and Warper.described_by(described["warper"]),
        )
        return leakage.laid_out(Layout(*layout)) if layout else leakage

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
            "skips_blanks": self.skips_blanks,
            "cleaning": self.cleaning,
            "layout": self.layout,
            "half": self.half,
            "warper": self.warper,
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

    def laid_out(self, layout: Layout) -> "Leakage":
        return replace(self, traces=layout.applied(self.traces), layout=layout)

    def cleaned(self, levelled: bool) -> "Leakage":
        return replace(self, cleaning=Cleaning.of(self.sample, levelled))

    @cached_property
    def sample(self) -> Array:
        """Some traces from all over the set, the same in every run."""
        count = len(self.traces)
        wanted = int(np.clip(_SAMPLE_VALUES // self.points, *_SAMPLE_ROWS))
        length = max(1, wanted // _SAMPLE_RUNS)
        runs = -(-count // length)
        chosen = np.random.default_rng(0).choice(runs, min(runs, wanted // length), replace=False)
        ranges = (range(at, min(at + length, count)) for at in (length * np.sort(chosen)).tolist())
        blocks = [block.copy() for rows in ranges for block, _ in self.blocks(rows=rows)]
        if 2 * sum(map(len, blocks)) < length * len(chosen):  # most traces are left out
            rows = (row.copy() for block, _ in self.blocks() for row in block[:, None])
            blocks = list(islice(rows, wanted))
        if not blocks:
            raise InputError("every trace is blank, or mostly NaN or infinite")
        return np.concatenate(blocks)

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
            raise InputError(cause, fix="Give `window` FIRST:LAST around both shares.")
        return replace(self, order=2)

    def powers(self, order: int, grouped: bool, rows: range) -> list[Any]:
        """The state of a t-test of these traces."""
        test = TTest(self.points, order, self.threads)
        for block, texts in self.blocks(rows=rows):
            test.add(block, texts[GROUP] if grouped else np.zeros(len(block), np.uint8))
        return test.state()

    def t_test(self, order: int, grouped: bool) -> TTest:
        """As `powers`, of all traces. Unless `grouped`, they are all in the first group."""
        test, settings = TTest(self.points, order), {"order": order, "grouped": grouped}
        for state in self.by_traces("powers", settings, partial(self.powers, order, grouped)):
            test.merge(*state)
        return test

    @cached_property
    def ungrouped(self) -> TTest:
        return self.t_test(1, grouped=False)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each point's mean and variance."""
        with np.errstate(invalid="ignore"):  # the other group is empty
            means, variances = self.ungrouped.moments(1)
        return means[0], variances[0]

    @cached_property
    def _centre(self) -> Array:
        return self.first_order().moments[0] if self.given_centre is None else self.given_centre

    def warnings(self, variances: Array, used: int) -> list[str]:
        """The reader's, and what a pass that took `used` of the traces could not use."""
        blank = len(self.traces) - used - self.damage.traces
        found = {
            "samples are NaN or infinite, and were replaced by their mean": self.damage.samples,
            "traces are mostly NaN or infinite, and were left out": self.damage.traces,
            "traces are blank, and were left out": blank,
            f"of the {len(variances):,} samples of a trace are constant, and show nothing": int(
                (variances == 0).sum()
            ),
        }
        return [*self.traces.warnings, *(f"{n:,} {what}" for what, n in found.items() if n)]

    def blocks(
        self, points: range | None = None, rows: range | None = None
    ) -> Iterator[tuple[Array, Chunk]]:
        """Those points of those traces, with their texts, in blocks of a bounded size."""
        points = range(self.points) if points is None else points
        rows = range(len(self.traces)) if rows is None else rows
        stored = self.traces.arrays[TRACES].dtype.itemsize
        is_plain = self.order == 1 and self.shifts is None and not self.next_block
        size = max(stored, 2) if stored <= 2 and is_plain and not self.cleaning else _WORKING_BYTES
        if self.cleaning or self.shifts is not None:  # these work on whole traces
            stored = _WORKING_BYTES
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
        chunk = self.traces.read(start, stop) | {ROW: np.arange(start, stop)}
        whole, keep = chunk.pop(TRACES), np.ones(stop - start, bool)
        for accept in self.filters:
            keep &= accept(chunk)
        if self.half is not None:
            keep &= _halves(chunk[ROW]) == self.half
        if self.skips_blanks:
            keep &= ~is_flat(whole)
        if self.damage.means is not None:
            keep &= is_usable(valid := is_valid(whole), self.window)
            whole = np.where(valid, whole, self.damage.means)
        # A view would keep all of its long traces in memory.
        kept = slice(None) if keep.all() and not copy else keep
        chunk = {name: array[kept] for name, array in chunk.items()}
        is_narrow = self.order == 1 and not self.cleaning
        columns = self.window[points.start : points.stop] if is_narrow else self.window
        read = range(whole.shape[1]) if self.warper else columns
        if self.shifts is None:
            block = whole[kept, read.start : read.stop]
        else:
            block = alignment.shifted(whole[kept], self.shifts[start:stop][kept], read)
        if self.warper:
            block = self.warper(block)[:, columns.start : columns.stop]
        if self.cleaning:
            block = self.cleaning(block)
            if self.order == 1:
                block = np.ascontiguousarray(block[:, points.start : points.stop])
        if self.next_block:
            kind, slopes = self.next_block
            chunk[PLAINTEXT] = overwriting(chunk, kind)
            block = block - np.outer(pad_weights(chunk), slopes[points.start : points.stop])
        if self.order == 2:
            centred = block - self._centre
            first, second = (pair[points.start : points.stop] for pair in self._pairs)
            block = centred.take(first, axis=1)
            block *= centred.take(second, axis=1)
        return chunk | {TRACES: block}

    @cached_property
    def _whole_sample(self) -> Array:
        is_whole = len(self.window) == self.traces.samples
        return (self if is_whole else replace(self, window=range(self.traces.samples))).sample

    @cached_property
    def _survey(self) -> alignment.Survey:
        return alignment.Aligner.of(self._whole_sample)

    @property
    def is_jittered(self) -> bool:
        return self._survey.is_jittered

    def shifts_by(self, aligner: alignment.Aligner, rows: range) -> Array:
        stored = self.traces.arrays[TRACES]
        step = max(1, CHUNK_BYTES // (self.traces.samples * _WORKING_BYTES))
        blocks = (stored[at : min(at + step, rows.stop)] for at in rows[::step])
        return np.concatenate([aligner.shifts(self.damage.mended(block)) for block in blocks])

    def aligned(self) -> "Leakage":
        aligner = self._survey.aligner.fitted(self._whole_sample)
        find = partial(self.shifts_by, aligner)
        parts = self.by_traces("shifts", {"aligner": aligner}, find, alignment.COST)
        if self.origin is None:
            return replace(self, shifts=spooled({"shift": part} for part in parts)["shift"])
        path = Path(self.origin.shifts)
        with replacing(path) as draft, draft.open("wb") as stream:
            stream.writelines(part.tobytes() for part in parts)
        return replace(self, shifts=file_rows(path, 0, (len(self.traces),), alignment.SHIFT))

    def warped(self) -> "Leakage | None":
        """Aligned within each trace too, if that lines the traces up better."""
        survey = self._survey
        if not survey.has_pattern or survey.aligner.by_slope:
            return None
        warper = Warper.of(self._whole_sample, survey.aligner.height)
        return warper and replace(self, warper=warper)

    def shift_range(self) -> list[int] | None:
        if self.shifts is None:
            return None
        starts = range(0, len(self.traces), _BLOCK_ROWS)
        ends = [(p.min(), p.max()) for p in (self.shifts[at : at + _BLOCK_ROWS] for at in starts)]
        return [int(np.min(ends)), int(np.max(ends))]
