"""`tvla`: a fixed-against-random leakage assessment."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from sidelock.api.command import command
from sidelock.api.result import conclude
from sidelock.api.traces import Align, TraceResult, Window, analyse, start
from sidelock.captures.traces.source import Source
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.records import Json


@dataclass(frozen=True, kw_only=True)
class TvlaRequest(Source):
    order: Annotated[int, Option("N", "The highest order.", within=(1, 2))] = 2
    align: Align = False
    window: Window = None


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


@command
def tvla(request: TvlaRequest, options: RunOptions) -> Assessment:
    """Welch's t-tests of every order up to `order`, on the raw traces and then on cleaned ones."""
    parameters = {"order": request.order, "align": request.align, "window": request.window}
    with start("tvla", request.part(Source), parameters, options) as run:
        answer = analyse(run, "assessment.tvla:assess")
        result = Assessment(run=str(run.folder), **answer["result"])
        return conclude(run, result, answer.get("details"))
