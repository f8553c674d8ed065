"""The worker's side of `snr`: how much of each sample's variance each byte of a wire explains."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from operator import xor

import numpy as np

from sidelock.attacks.power import curves
from sidelock.attacks.power.dpa.stored_keys import StoredKeys
from sidelock.attacks.power.lines import Peak, with_lines
from sidelock.attacks.power.models.hypotheses import wire_terms
from sidelock.attacks.power.options import ModelChoice, Sharing
from sidelock.attacks.power.parts import by_points, spread, windows
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.preprocessing.texts import ENDS, ends_of, without_fixed_group
from sidelock.attacks.power.results import Analysis, ByteSnr, SnrFindings, SnrPlots
from sidelock.attacks.power.source import NAME_A_CIPHER, Reading
from sidelock.attacks.power.statistics.streaming import ClassSums, ratio
from sidelock.captures.traces.traceset import Array, Chunk, TraceSet
from sidelock.cnf_gen.circuit import KEY, Circuit
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.planes import bytes_of, slices_of
from sidelock.cnf_gen.circuit.simulate import read
from sidelock.cnf_gen.evidence.hexadecimal import parse_exact
from sidelock.harness.errors import InputError

_CLASSES = 256
_BYTES_A_SUM = 8 * _CLASSES
_FALSE_LINE = 1e-3  # the chance that noise alone names any line
_MAX_BYTES = 64  # of each text: four blocks, and a plot that can still be read

Labeller = Callable[[Chunk], Array]
"""From the texts of some traces, bytes by traces."""


def _text_bytes(traces: TraceSet, wire: str | None) -> tuple[list[str], Labeller]:
    ends = [end for end in ENDS if end in traces.arrays and wire in (None, end)]
    if not ends:
        fix = "Give `plaintexts` FILE or `ciphertexts` FILE."
        raise InputError(f"has no {wire or 'text'}s to sort the traces by", fix=fix)
    names = [
        f"{end}[{at}]" for end in ends for at in range(min(traces.arrays[end].shape[1], _MAX_BYTES))
    ]
    return names, lambda chunk: np.hstack([chunk[end][:, :_MAX_BYTES] for end in ends]).T


def _wire_bytes(
    traces: TraceSet, circuit: Circuit, wire: str, against: str | None, key: str | None
) -> tuple[list[str], Labeller]:
    name, terms = wire_terms(circuit, wire, against)
    if key is None:
        raise InputError("needs the key to compute the wire", place="`wire`", fix="Give `key` HEX.")
    bits = circuit.key_bits(parse_exact(key, len(circuit.wire(KEY)), "`key`"))
    end = ends_of(traces, circuit)[0]
    steps = Deduction(graph_of(circuit)).given([*bits, *(x >> 1 for x in circuit.wire(end))]).steps

    def label(chunk: Chunk) -> Array:
        values, count = [0] * circuit.variables, len(chunk[end])
        ones = (1 << count) - 1
        for variable, bit in bits.items():
            values[variable] = bit * ones
        for literal, lanes in zip(circuit.wire(end), slices_of(chunk[end]), strict=True):
            values[literal >> 1] = lanes ^ ones * (literal & 1)
        run_steps(steps, values, ones)
        slices = [reduce(xor, read(values, term, ones)) for term in terms]
        return np.array([bytes_of(slices[at : at + 8], count) for at in range(0, len(slices), 8)])

    return [f"{name}, byte {at}" for at in range(-(-len(terms) // 8))], label


def _labelling(
    traces: TraceSet, circuit: Circuit | None, choice: ModelChoice, key: str | None
) -> tuple[list[str], Labeller]:
    wire, against = choice.wire, choice.against
    if wire is None or (wire in ENDS and against is None):
        return _text_bytes(traces, wire)
    if circuit is None:
        raise InputError("does not say which cipher it is of", fix=NAME_A_CIPHER)
    return _wire_bytes(traces, circuit, wire, against, key)


def _ratios(
    leakage: Leakage, points: range, circuit: Circuit | None, choice: ModelChoice, key: str | None
) -> tuple[Array, Array]:
    """bytes by points, the SNR; and bytes by values, the number of traces."""
    names, label = _labelling(leakage.traces, circuit, choice, key)
    parts = []
    for window in windows(leakage, _BYTES_A_SUM * len(names), points):
        sums = ClassSums(len(names), _CLASSES, len(window), leakage.threads)
        for block, texts in leakage.blocks(window):
            sums.add(block, label(texts))
        parts.append(sums.snr())
    return np.hstack(parts), sums.counts


def _key_warnings(key: str, stored: StoredKeys) -> list[str]:
    if stored.variety:
        return [f"{stored.variety}, and the wire is computed with one"]
    is_allowed = stored.allow(parse_exact(key, len(stored.circuit.wire(KEY)), "`key`"))
    return [] if is_allowed else ["the file stores another key than --key"]


def _varied(leakage: Leakage) -> Leakage:
    """A fixed text's leak would count for each of its bytes. It stays if it is all there is."""
    end = next(end for end in ENDS if end in leakage.traces.arrays)
    varied = without_fixed_group(leakage, end)
    if varied is leakage:
        return leakage
    return varied if next(varied.blocks(range(1)), None) else leakage


def _peaks(leakage: Leakage, names: list[str], measured: Array, counts: Array) -> Iterator[Peak]:
    """The samples at which some byte's SNR is more than noise would give anywhere.

    For noise alone, an SNR over k classes and n traces is about chi-squared with k - 1 degrees,
    over n - k. The bound on its tail is Laurent and Massart's (2000), widened for the denominator.
    """
    seen = np.count_nonzero(counts, axis=1)
    within, tail = np.maximum(counts[0].sum() - seen, 1), np.log(measured.size / _FALSE_LINE)
    most = seen - 1 + 2 * np.sqrt((seen - 1) * tail) + 2 * tail
    limits = most / np.maximum(within - 2 * np.sqrt(within * tail), 1e-9)
    for at in np.flatnonzero((measured > limits[:, None]).any(axis=0)).tolist():
        byte = int((measured[:, at] / limits).argmax())
        yield leakage.window[at], curves.number(measured[byte, at]), f"SNR of {names[byte]}"


def measure(
    reading: Reading, choice: ModelChoice, key: str | None, align: bool, sharing: Sharing
) -> Analysis[SnrFindings, SnrPlots]:
    with reading.opened() as (traces, circuit):
        names, _ = _labelling(traces, circuit, choice, key)
        leakage = Leakage.of(traces, reading, sharing)
        leakage = leakage.aligned() if align else leakage
        known = leakage.findings(SnrFindings, leakage.moments[1], leakage.ungrouped.counts[0])
        warnings = list(known.warnings)
        if key is not None and circuit is not None:
            warnings += _key_warnings(key, StoredKeys.of(traces, circuit))
        if (varied := _varied(leakage)) is not leakage:
            leakage = varied
            warnings.append("the traces of the fixed text were left out")
        shares = by_points(leakage, _BYTES_A_SUM * len(names))
        parts = list(spread(_ratios, leakage, shares, circuit, choice, key))
        measured, counts = np.hstack([part for part, _ in parts]), parts[0][1]
        seen = np.count_nonzero(counts, axis=1)
        if (floors := ratio(seen - 1.0, np.maximum(counts[0].sum() - seen, 1))).max() > 0.5:
            warnings.append(
                "there are too few traces for each value: noise alone looks like signal"
            )
        rows: list[ByteSnr] = [
            {
                "name": name,
                "snr": curves.number(values.max()),
                "sample": leakage.window[values.argmax()],
                "noise_floor": curves.number(floor),
            }
            for name, values, floor in zip(names, measured, floors, strict=True)
        ]
        plotted = [curves.curve(values, leakage.window.start) for values in measured]
        result = replace(known, status="measured", bytes=rows, warnings=warnings)
        result = with_lines(result, traces, _peaks(leakage, names, measured, counts))
        return Analysis(result, SnrPlots(curves.first_traces(leakage), plotted))
