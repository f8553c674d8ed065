"""One part of a pass over the traces, on a cluster's worker. spread.py is the other end."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from sidelock.attacks.power import curves, snr
from sidelock.attacks.power.assessment import drift, steps
from sidelock.attacks.power.assessment.groups import with_groups
from sidelock.attacks.power.dpa.scores import Scan
from sidelock.attacks.power.models.hypotheses import Model
from sidelock.attacks.power.models.layers import Layer
from sidelock.attacks.power.preprocessing import damage
from sidelock.attacks.power.preprocessing.alignment import Aligner
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.source import opened
from sidelock.attacks.power.spread import packed, unpacked
from sidelock.attacks.power.statistics.streaming import Hypothesis
from sidelock.captures.traces.traceset import TraceSet
from sidelock.cnf_gen.circuit import Circuit
from sidelock.harness.records import Json


@cache
def _open(opening: str) -> tuple[TraceSet, Circuit | None]:
    """Some formats are dear to open. A process serves one run, whose files don't change."""
    settings = json.loads(opening)
    in_groups = settings.pop("in_groups", False)
    with opened(**settings) as (traces, circuit):
        return with_groups(traces) if in_groups else traces, circuit


def _scan(leakage: Leakage, circuit: Circuit, scan: Json) -> Scan:
    name, hypotheses, masks = scan["model"]
    model = Model(name, [Hypothesis(*each) for each in hypotheses], masks)
    return Scan(leakage, Layer.described_by(circuit, scan["layer"]), model, scan["deviations"])


def _ratios(leakage: Leakage, circuit: Circuit | None, points: range, **value: Any) -> Any:
    return snr.ratios(leakage, *snr.labelling(leakage.traces, circuit, **value), points)


_PARTS: dict[str, Callable[..., Any]] = {
    "damage": lambda leakage, _, rows: damage.tally(leakage.traces, leakage.window, rows),
    "shifts": lambda leakage, _, rows, aligner: leakage.shifts_by(Aligner(*aligner), rows),
    "powers": lambda leakage, _, rows, order, grouped: leakage.powers(order, grouped, rows),
    "features": lambda leakage, _, rows, **described: steps.described_part(
        leakage, rows, **described
    ),
    "course": lambda leakage, _, rows, **described: drift.described_part(
        leakage, rows, **described
    ),
    "peaks": lambda leakage, circuit, points, scan, stops: _scan(leakage, circuit, scan).peaks(
        stops, points
    ),
    "curves": lambda leakage, circuit, points, scan, guesses: curves.stretch(
        _scan(leakage, circuit, scan), guesses, points
    ),
    "snr": _ratios,
}


def perform(name: str, arguments: Json, share: list[int]) -> Any:
    arguments = unpacked(arguments)
    described = arguments.pop("leakage")
    traces, circuit = _open(json.dumps(described["opening"], sort_keys=True))
    leakage = Leakage.described_by(traces, described)
    return packed(_PARTS[name](leakage, circuit, range(*share), **arguments))
