"""All the tasks of one design, and what is reported once they are complete."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files.outputs import deliver, free_name
from sidelock.harness.records import Json
from sidelock.proofs import verdicts
from sidelock.proofs.checks import Check, Design
from sidelock.proofs.kinds import scheme as scheme_verdicts
from sidelock.proofs.results import MutantResult, PropertyResult
from sidelock.proofs.scheduler import Flow, Task
from sidelock.proofs.verdicts import Verdict


def select(designs: Sequence[Design], names: Sequence[str]) -> list[Design]:
    """Keep the properties of these names, if any are given, and those that they rest on."""
    titles = [design.name for design in designs]
    for design in designs:
        if titles.count(design.name) > 1:
            cause = f"another design is also called {quoted(design.name)}"
            raise InputError(cause, file=design.path, fix="Give one of them another `name`.")
    known = {check.name for design in designs for check in design.checks}
    for name in names:
        if name not in known:
            cause = f"{quoted(name)} is not a property"
            raise InputError(cause, place="`properties`", fix=nearest(name, known))
    chosen = []
    for design in designs:
        wanted = [check.name for check in design.checks if check.name in names or not names]
        wanted += [other for name in wanted for other in design.beneath(name)]
        if checks := [check for check in design.checks if check.name in wanted]:
            chosen.append(replace(design, checks=checks))
    return chosen


class _Tasks:
    def __init__(self, check: Check, manifest: Path, refuted: Callable[[], bool]) -> None:
        def task(flow: Flow[Verdict], place: str | None = None) -> Task:
            return Task(flow, check.origins, manifest, place)

        self.check = check
        if check.model.scheme:
            self.proof = self.meaning = task(scheme_verdicts.decide(check))
            self.conditions, hunt = [], scheme_verdicts.hunt
        else:
            self.proof = task(verdicts.decide(check, refuted))
            self.meaning = task(verdicts.check_meaning(check))
            self.conditions, hunt = [self.meaning], partial(verdicts.hunt, check)
        self.hunts = [task(hunt(bug), f"mutant {bug.name}") for bug in check.mutants]
        self.conditions += self.hunts


class Plan:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._tasks = [_Tasks(check, design.path, self._refuted) for check in design.checks]
        self.proofs = [tasks.proof for tasks in self._tasks]
        self.conditions = [task for tasks in self._tasks for task in tasks.conditions]

    def _refuted(self) -> bool:
        return any(task.result and task.result.trace for task in self.proofs)

    def report(self, folder: Path) -> tuple[list[PropertyResult], list[MutantResult], Json]:
        """Write each trace into `folder`. The last item is what only the HTML report shows."""
        design = self._design
        own = {
            tasks.check.name: verdicts.combine(
                tasks.proof.result, *(task.result for task in tasks.conditions)
            )
            for tasks in self._tasks
        }
        properties, mutants, shown = [], [], {}
        for tasks in self._tasks:
            name = tasks.check.name
            verdict = verdicts.rest_on(
                own[name], {each: own[each] for each in design.beneath(name)}
            )
            properties.append(self._property(tasks, verdict, folder))
            mutants += self._mutants(tasks, folder)
            shown[name] = _details(tasks, verdict)
        about = {"name": design.name, "summary": design.summary, "trusted": design.trusted}
        return properties, mutants, about | {"checks": shown}

    def _property(self, tasks: _Tasks, verdict: Verdict, folder: Path) -> PropertyResult:
        findings = [each for task in (tasks.proof, *tasks.conditions) for each in task.findings]
        check, scheme = tasks.check, tasks.check.model.scheme
        attack = (verdict.search or {}).get("attack", [])
        is_attacked = bool(attack) and all(t.result.status == "proved" for t in tasks.conditions)
        parameters = verdict.netlist.parameters if verdict.netlist else check.model.parameters
        return PropertyResult(
            design=self._design.name,
            name=check.name,
            status=verdict.status,
            layer=scheme.layer if scheme else "rtl",
            depth=verdict.depth,
            expected=check.expected,
            as_expected=verdict.status == check.expected
            and (verdict.status != "failed" or is_attacked),
            reason=verdict.reason,
            claim=check.claim,
            parameters=parameters if verdict.netlist or scheme else {},
            assumptions=[
                *check.assumptions,
                *tasks.meaning.result.assumptions,
                *(verdict.search or {}).get("adversary", []),
            ],
            needs=check.needs,
            covers=tasks.meaning.result.covers,
            attack=attack,
            vcd=self._save(verdict, folder, check.name),
            seconds=round(sum(finding.seconds for finding in findings), 1),
            cached=all(finding.cached for finding in findings),
        )

    def _mutants(self, tasks: _Tasks, folder: Path) -> list[MutantResult]:
        results = []
        for bug, task in zip(tasks.check.mutants, tasks.hunts, strict=True):
            killed, reason = task.result.status == "proved", task.result.reason
            unmutated = tasks.proof.result.status
            if killed and unmutated in ("failed", "undecided"):
                killed, reason = False, f"not counted: without the bug the property is {unmutated}"
            results.append(
                MutantResult(
                    design=self._design.name,
                    name=bug.name,
                    property=tasks.check.name,
                    killed=killed,
                    reason=reason,
                    vcd=self._save(task.result, folder, f"mutant-{bug.name}"),
                )
            )
        return results

    def _save(self, verdict: Verdict, folder: Path, name: str) -> str | None:
        if verdict.trace is None:
            return None
        path = free_name(folder / re.sub(r"[^\w.-]", "_", f"{self._design.name}.{name}.vcd"))
        deliver(path, verdict.trace.vcd)
        return str(path)


def _details(tasks: _Tasks, verdict: Verdict) -> Json:
    def rows(each: Verdict) -> list[Json]:
        return [row.model_dump() for row in each.trace.rows] if each.trace else []

    check = tasks.check
    statements = verdict.netlist.statements if verdict.netlist else []
    small = [finding.netlist for finding in tasks.meaning.findings if finding.netlist]
    return {
        "rows": rows(verdict),
        "assertions": sum(each.kind == "assert" for each in statements),
        "assumes": {each.title: each.place for each in statements if each.kind == "assume"},
        "small": small[0].parameters if small and check.small != check.model else None,
        "small_edits": check.small_edits,
        "mutants": {
            bug.name: {
                "bug": bug.bug,
                "rows": rows(task.result),
                "attack": (task.result.search or {}).get("attack", []),
            }
            for bug, task in zip(check.mutants, tasks.hunts, strict=True)
        },
    }
