"""From the samples that leak to source lines, for traces that came from the emulator."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from sidelock.attacks.power.results import LeakFindings, LeakingLine
from sidelock.captures.traces.program import program_of
from sidelock.captures.traces.traceset import TraceSet

F = TypeVar("F", bound=LeakFindings)
Peak = tuple[int, float, str]
"""A sample, its score, and what that is a score of."""


def with_lines(found: F, traces: TraceSet, peaks: Iterable[Peak]) -> F:
    """One entry for each line, or each instruction that has none, with the worst first."""
    if not (program := program_of(traces)):
        return found
    lines: dict[object, LeakingLine] = {}
    is_doubtful = False
    for sample, score, measure in sorted(peaks, key=lambda peak: -peak[1]):
        if (step := program.step(sample)) is None:
            continue
        at = program.instructions[program.path[step]]
        is_doubtful |= step >= program.steady or bool(traces.metadata.get("jitter"))
        first = LeakingLine(
            file=at.file,
            line=at.line,
            function=at.function,
            address=at.address,
            leak=program.leak(sample),
            sample=sample,
            score=score,
            measure=measure,
            samples=0,
        )
        lines.setdefault((at.file, at.line or at.address), first)["samples"] += 1
    doubt = ["jitter or a varying path moves the instructions, so the lines are approximate"]
    return replace(found, lines=list(lines.values()), warnings=found.warnings + doubt * is_doubtful)
