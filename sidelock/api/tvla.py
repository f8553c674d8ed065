"""`tvla`: a fixed-against-random leakage assessment."""

from dataclasses import dataclass
from typing import Annotated

from sidelock.api.command import command
from sidelock.api.result import conclude
from sidelock.api.traces import Align, TraceResult, Window, analyse, start
from sidelock.attacks.power import tasks
from sidelock.attacks.power.results import TvlaFindings
from sidelock.attacks.power.source import Reading
from sidelock.captures.traces.source import Source
from sidelock.harness.jobs import call
from sidelock.harness.options import Option, RunOptions


@dataclass(frozen=True, kw_only=True)
class TvlaRequest(Source):
    order: Annotated[int, Option("N", "The highest order.", within=(1, 2))] = 2
    align: Align = False
    window: Window = None


@dataclass(frozen=True, kw_only=True)
class Assessment(TvlaFindings, TraceResult):
    """docs/power-analysis.md describes each field."""


@command
def tvla(request: TvlaRequest, options: RunOptions) -> Assessment:
    """Welch's t-tests of every order up to `order`, on the raw traces and then on cleaned ones."""
    source, order, align = request.part(Source), request.order, request.align
    reading = Reading(source, window=request.window)
    parameters = {"order": order, "align": align, "window": request.window}
    with start("tvla", source, parameters, options) as run:
        answer = analyse(
            run, lambda how: call(tasks.tvla, reading, order, align, how), TvlaFindings
        )
        return conclude(run, Assessment(run=str(run.folder), **vars(answer.result)), answer.details)
