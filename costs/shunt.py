"""Energy from a captured trace of the voltage across a shunt: supply x integral of v / R."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from sidelock.captures.traces.formats import TEXT_SUFFIXES
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.rows import reading
from sidelock.captures.traces.text_files import read_csv, read_waveform
from sidelock.captures.traces.traceset import TRACES, Array
from sidelock.costs.figures import Basis, Sheet, figure
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json

_LEAST_SAMPLES = 16
_LEAST_MEAN = 0.05
"""Of the samples' root mean square. A current that flows one way has a mean far above this."""


def _traces(path: Path) -> tuple[Iterator[Array], bool]:
    """Chunks of traces by samples, and whether they are simulated."""
    if path.suffix.lower() in TEXT_SUFFIXES and path.is_file():
        with reading(path):
            rows = read_csv(path).get(TRACES)
            # As an oscilloscope saves one trace: a column, perhaps after the times.
            if rows is None or rows.shape[1] < _LEAST_SAMPLES:
                samples = read_waveform(path)
                if len(samples) > 2 and (np.diff(samples) > 0).all():
                    raise InputError("only rises, as times do", fix="Put the voltage last.")
                return iter([samples[None]]), False
    traces = open_traces(path)
    return (chunk[TRACES] for chunk in traces.chunks([TRACES])), traces.simulated


def integrate(path: str, ohms: float, supply: float, rate: float, scale: float) -> list[Json]:
    """`scale` is the volts across the shunt for a sample of 1."""
    chunks, is_simulated = _traces(Path(path))
    sums, squares, samples = [], 0.0, 0
    for chunk in chunks:
        sums.append(chunk.sum(axis=1, dtype=np.float64))
        squares += float(np.einsum("ij,ij->", chunk, chunk, dtype=np.float64))
        samples = chunk.shape[1]
    totals = np.concatenate(sums)
    mean = totals.mean() / samples
    if not np.isfinite(squares):
        raise InputError("has a sample that is not a finite number", file=path)
    if mean <= _LEAST_MEAN * (squares / len(totals) / samples) ** 0.5:
        raise InputError(
            f"has a mean of {mean:.3g}, so it does not hold the supply's direct current",
            file=path,
            fix="Capture the shunt with DC coupling; a ChipWhisperer's input is AC-coupled.",
        )
    if mean * scale >= supply:
        cause = f"puts {mean * scale:.4g} V across the shunt, which is more than the supply"
        raise InputError(cause, file=path, fix="Give the volts of a sample of 1 with --scale.")
    microjoules = 1e6 * supply * totals * scale / ohms / rate
    basis: Basis = "modelled" if is_simulated else "measured"
    sheet = Sheet(
        f"Energy of {'the simulated traces in ' * is_simulated}{Path(path).name}",
        ["Traces", "Each lasts, µs", "Mean energy, µJ", "Least", "Most", "Mean power, mW"],
        f"Drawn from a supply of {supply:g} V, the shunt's own loss included: the sum of the "
        f"samples, at {scale:g} V a unit across {ohms:g} ohms and {rate:g} samples a second.",
        leads=True,
    )
    sheet.add(
        figure("trace.count", len(totals), "traces", basis),
        figure("trace.duration", 1e6 * samples / rate, "us", basis),
        figure("trace.energy", microjoules.mean(), "uJ", basis),
        figure("trace.energy.least", microjoules.min(), "uJ", basis),
        figure("trace.energy.most", microjoules.max(), "uJ", basis),
        figure("trace.power", 1000 * supply * mean * scale / ohms, "mW", basis),
    )
    return [asdict(sheet)]
