"""Energy from a captured trace of the voltage across a shunt: supply x integral of v / R."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidelock.captures.damage import reading
from sidelock.captures.traces.formats.text_files import TEXT, read_csv, read_waveform
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.traceset import TRACES, Array
from sidelock.costs.figures import Basis, Sheet, figure
from sidelock.harness.errors import InputError

_LARGEST_SETTING = 1e15  # so that no product of the settings overflows
_MOST_COLUMNS = 5  # of an oscilloscope's table: the time and four channels
_LEAST_SAMPLES = 16  # a shorter row is a line of such a table, not a trace
_LEAST_MEAN = 0.05
"""Of the samples' root mean square. A current that flows one way has a mean far above this."""


@dataclass(frozen=True)
class Shunt:
    """A capture and its circuit. `scale` is the volts across the shunt for a sample of 1."""

    path: str
    ohms: float
    supply: float
    rate: float
    scale: float


class _Sums(NamedTuple):
    totals: Array
    """Of each trace's samples."""
    samples: int
    """In each trace."""
    mean: float
    root_mean_square: float


def _only_rises(samples: Array) -> bool:
    return len(samples) > 2 and bool((samples[1:] > samples[:-1]).all())


def _check_has_no_times(chunk: Array) -> None:
    """An oscilloscope's table, saved as an array, would pass for a set of traces."""
    traces, samples = chunk.shape
    is_columns = samples <= _MOST_COLUMNS and traces > samples
    if is_columns or (traces == 2 and _only_rises(chunk[0]) and not _only_rises(chunk[1])):
        cause = "looks like one capture's times and voltages, not a trace in each row"
        raise InputError(cause, fix="Save the voltage alone, as one row.")


def _traces(path: Path) -> tuple[Iterator[Array], bool, list[str]]:
    """Chunks of traces by samples, whether they are simulated, and the reader's warnings."""
    if path.suffix.lower() in TEXT.suffixes and path.is_file():
        with reading(path):
            rows = read_csv(path).arrays.get(TRACES)
            # As an oscilloscope saves one trace: a column, perhaps after the times.
            if rows is None or rows.shape[1] < _LEAST_SAMPLES:
                waveform = read_waveform(path)
                samples = waveform.arrays[TRACES][0:1]
                if _only_rises(samples[0]):
                    raise InputError("only rises, as times do", fix="Put the voltage last.")
                return iter([samples]), False, waveform.warnings
    traces = open_traces(path)
    return (chunk[TRACES] for chunk in traces.chunks([TRACES])), traces.simulated, traces.warnings


def _add_up(chunks: Iterator[Array]) -> _Sums:
    sums, squares, samples = list[Array](), 0.0, 0
    for chunk in chunks:
        if not sums:
            _check_has_no_times(chunk)
        samples = chunk.shape[1]
        sums.append(chunk.sum(axis=1, dtype=np.float64))
        squares += float(np.einsum("ij,ij->", chunk, chunk, dtype=np.float64))
    if not np.isfinite(squares):
        raise InputError("has a sample that is not a finite number")
    totals = np.concatenate(sums)
    return _Sums(totals, samples, totals.mean() / samples, (squares / len(totals) / samples) ** 0.5)


def _check_is_a_current(sums: _Sums, supply: float, scale: float) -> None:
    if sums.mean <= _LEAST_MEAN * sums.root_mean_square:
        raise InputError(
            f"has a mean of {sums.mean:.3g}, so it does not hold the supply's direct current",
            fix="Capture the shunt with DC coupling; a ChipWhisperer's input is AC-coupled.",
        )
    if sums.mean * scale >= supply:
        cause = f"puts {sums.mean * scale:.4g} V across the shunt, which is more than the supply"
        raise InputError(cause, fix="Give the volts of a sample of 1 with `scale`.")


def integrate(shunt: Shunt) -> list[Sheet]:
    path, ohms, supply, rate, scale = shunt.path, shunt.ohms, shunt.supply, shunt.rate, shunt.scale
    for option, value in {"`shunt`": ohms, "`supply`": supply, "`sample_rate`": rate}.items():
        if not 1 / _LARGEST_SETTING <= value <= _LARGEST_SETTING:
            cause = f"must be from {1 / _LARGEST_SETTING:g} to {_LARGEST_SETTING:g}"
            raise InputError(cause, place=option)
    try:
        chunks, is_simulated, warnings = _traces(Path(path))
        sums = _add_up(chunks)
        _check_is_a_current(sums, supply, scale)
    except InputError as error:
        raise error.at(path) from None
    watts = supply * scale / ohms  # for a sample of 1
    microjoules = 1e6 * watts * sums.totals / rate
    basis: Basis = "modelled" if is_simulated else "measured"
    sheet = Sheet(
        f"Energy of {'the simulated traces in ' if is_simulated else ''}{Path(path).name}",
        ["Traces", "Each lasts, µs", "Mean energy, µJ", "Least", "Most", "Mean power, mW"],
        f"Drawn from a supply of {supply:g} V, the shunt's own loss included: the sum of the "
        f"samples, at {scale:g} V a unit across {ohms:g} ohms and {rate:g} samples a second."
        + "".join(f" Warning: {warning}." for warning in warnings),
        leads=True,
    )
    sheet.add(
        figure("trace.count", len(microjoules), "traces", basis),
        figure("trace.duration", 1e6 * sums.samples / rate, "us", basis),
        figure("trace.energy", microjoules.mean(), "uJ", basis),
        figure("trace.energy.least", microjoules.min(), "uJ", basis),
        figure("trace.energy.most", microjoules.max(), "uJ", basis),
        figure("trace.power", 1000 * watts * sums.mean, "mW", basis),
    )
    return [sheet]
