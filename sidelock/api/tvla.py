"""`tvla`: a fixed-against-random leakage assessment."""

from dataclasses import dataclass, field
from typing import Literal, Unpack

from sidelock.api.inputs import check_range
from sidelock.api.result import conclude
from sidelock.api.traces import Reading, TraceResult, analyse, source_of, start
from sidelock.harness.jobs import Json
from sidelock.harness.options import PathLike, RunOptions


@dataclass(frozen=True, kw_only=True)
class Assessment(TraceResult):
    """docs/power-analysis.md describes each field."""

    status: Literal["leakage", "none_found", "undecided"]
    reason: str
    threshold: float | None = None
    groups: Json | None = None
    orders: list[Json] = field(default_factory=list)
    detectable_effect: float | None = None
    tests: list[Json] = field(default_factory=list)
    shown_by: Json | None = None
    lag: int | None = None


def tvla(
    path: PathLike,
    *,
    order: int = 2,
    align: bool = False,
    window: str | None = None,
    options: RunOptions | None = None,
    **reading: Unpack[Reading],
) -> Assessment:
    """Welch's t-tests of every order up to `order`, on the raw traces and then on cleaned ones."""
    check_range("--order", order, 1, 2)
    parameters = {"order": order, "align": align, "window": window}
    with start("tvla", source_of(path, reading), parameters, options) as run:
        answer = analyse(run, "tvla:assess")
        result = Assessment(run=str(run.folder), **answer["result"])
        return conclude(run, result, answer.get("details"))
