"""All that is to be shown of one design, and what is reported once that is complete."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files.outputs import deliver, free_name
from sidelock.proofs.engines.trace import TransactionRow
from sidelock.proofs.forge.results import AttackStep
from sidelock.proofs.kinds.check import Design, ProofCheck
from sidelock.proofs.results import MutantResult, PlantedResult, PropertyResult, RegisterResult
from sidelock.proofs.scheduler import Obligation
from sidelock.proofs.steps import Flow
from sidelock.proofs.verdicts import Kill, ProofVerdict, combine, rest_on


@dataclass(frozen=True)
class _MutantDetails:
    bug: str
    rows: list[TransactionRow]
    attack: list[AttackStep]


@dataclass(frozen=True)
class _CheckDetails:
    rows: list[TransactionRow]
    assertions: int
    assumes: dict[str, str]
    small: dict[str, int] | None
    small_edits: list[str]
    mutants: dict[str, _MutantDetails]
    registers: dict[str, list[TransactionRow]]


@dataclass(frozen=True)
class DesignDetails:
    """What only the HTML report shows."""

    name: str
    summary: str
    trusted: list[str]
    checks: dict[str, _CheckDetails]


def select(designs: Sequence[Design], names: Sequence[str], faults: bool = False) -> list[Design]:
    """Keep the properties of these names, if any are given, and those that they rest on.

    With `faults`, also keep those that inject one.
    """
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
    if faults and not any(check.is_under_faults for each in designs for check in each.checks):
        raise InputError("needs a design with a [tag_check]", place="`faults`")
    chosen = []
    for design in designs:
        wanted = [
            check.name
            for check in design.checks
            if check.name in names
            or not (names or check.on_request)
            or (faults and check.is_under_faults)
        ]
        wanted += [other for name in wanted for other in design.beneath(name)]
        if checks := [check for check in design.checks if check.name in wanted]:
            chosen.append(replace(design, checks=checks))
    return chosen


class _Property:
    """The obligations of one check: its proof, and the conditions that give that meaning."""

    def __init__(self, check: ProofCheck[Any], manifest: Path, refuted: Callable[[], bool]) -> None:
        self.check = check
        self.proof = Obligation(check.decide(refuted), check.origins, manifest)
        self.meaning = Obligation(check.check_meaning(), check.origins, manifest)
        self.hunts = [
            (bug, Obligation(flow, check.origins, manifest, f"mutant {bug.name}"))
            for bug, flow in check.hunts()
        ]
        self.conditions: list[Obligation[Any]] = [self.meaning, *(hunt for _, hunt in self.hunts)]

    def limits(self) -> list[ProofVerdict]:
        """The best that each condition lets it be."""
        hunts = (hunt.result for _, hunt in self.hunts)
        return [self.meaning.result, *(each for each in hunts if not isinstance(each, Kill))]


class DesignProof:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._properties = [_Property(check, design.path, self._refuted) for check in design.checks]
        self.proofs = [each.proof for each in self._properties]
        self.conditions = [owed for each in self._properties for owed in each.conditions]

    def _refuted(self) -> bool:
        return any(proof.is_complete and proof.result.trace for proof in self.proofs)

    def plantings(self, count: int) -> list[Obligation[list[PlantedResult]]]:
        """Once the proofs are complete: mutants for a design that has none, if it passed."""
        design = self._design
        verdicts = [v for each in self._properties for v in (each.proof.result, *each.limits())]
        is_passed = all(verdict.status in ("proved", "bounded") for verdict in verdicts)
        if not count or not is_passed or any(each.hunts for each in self._properties):
            return []
        groups: dict[str, list[ProofCheck[Any]]] = {}
        for check in design.checks:
            if check.faulty_design:
                groups.setdefault(check.faulty_design, []).append(check)
        return [
            Obligation(_plant(design.name, checks, count), checks[0].origins, design.path)
            for checks in groups.values()
        ]

    def report(
        self, folder: Path
    ) -> tuple[list[PropertyResult], list[MutantResult], DesignDetails]:
        """Each trace is written into `folder`."""
        design = self._design
        own = {
            each.check.name: combine(each.proof.result, *each.limits()) for each in self._properties
        }
        properties, mutants, shown = [], [], {}
        for each in self._properties:
            name = each.check.name
            beneath = {other: own[other] for other in design.beneath(name)}
            verdict = rest_on(own[name], beneath)
            # No register is safer than the conditions and properties that its proof rests on.
            registers = [
                replace(one, verdict=rest_on(_limited(one.verdict, each.limits()), beneath))
                for one in verdict.registers
            ]
            verdict = replace(verdict, registers=registers)
            properties.append(self._result(each, verdict, folder))
            mutants += self._mutants(each, folder)
            shown[name] = _details(each, verdict)
        return (
            properties,
            mutants,
            DesignDetails(design.name, design.summary, design.trusted, shown),
        )

    def _result(self, of: _Property, verdict: ProofVerdict, folder: Path) -> PropertyResult:
        # Two obligations may share a step.
        asked = (each for owed in (of.proof, *of.conditions) for each in owed.findings)
        findings = {id(each): each for each in asked}.values()
        check, meaning = of.check, of.meaning.result
        is_attacked = bool(verdict.attack) and all(each.status == "proved" for each in of.limits())
        return PropertyResult(
            design=self._design.name,
            name=check.name,
            status=verdict.status,
            layer=check.layer,
            depth=verdict.depth,
            expected=check.expected,
            as_expected=verdict.status == check.expected
            and (verdict.status != "failed" or is_attacked),
            reason=_reason(verdict, meaning, check.caveats),
            claim=check.claim,
            parameters=_parameters(verdict, check),
            assumptions=[*check.assumptions, *meaning.assumptions, *verdict.assumptions],
            needs=check.needs,
            covers=verdict.covers | meaning.covers,
            attack=list(verdict.attack),
            vcd=self._save(verdict, folder, check.name),
            seconds=round(sum(finding.seconds for finding in findings), 1),
            cached=all(finding.cached for finding in findings),
            registers=[
                RegisterResult(
                    name=each.name,
                    bits=each.bits,
                    status=each.verdict.status,
                    reason=each.verdict.reason,
                    vcd=self._save(each.verdict, folder, f"flip-{each.name}"),
                )
                for each in verdict.registers
            ],
        )

    def _mutants(self, of: _Property, folder: Path) -> list[MutantResult]:
        results, unmutated = [], of.proof.result.status
        for bug, hunt in of.hunts:
            killed, reason = isinstance(hunt.result, Kill), _ending(hunt.result).reason
            if killed and unmutated in ("failed", "undecided"):
                killed, reason = False, f"not counted: without the bug the property is {unmutated}"
            results.append(
                MutantResult(
                    design=self._design.name,
                    name=bug.name,
                    property=of.check.name,
                    killed=killed,
                    reason=reason,
                    vcd=self._save(_ending(hunt.result), folder, f"mutant-{bug.name}"),
                )
            )
        return results

    def _save(self, verdict: ProofVerdict, folder: Path, name: str) -> str | None:
        if verdict.trace is None:
            return None
        vcd = verdict.trace.vcd.encode()
        path = folder / re.sub(r"[^\w.-]", "_", f"{self._design.name}.{name}.vcd")
        path = free_name(path, lambda earlier: earlier.read_bytes() == vcd)
        deliver(path, vcd)
        return str(path)


def _limited(verdict: ProofVerdict, limits: Sequence[ProofVerdict]) -> ProofVerdict:
    """A register fails only by a trace of its own."""
    unmet = (replace(each, status="undecided") for each in limits if each.status != "proved")
    return combine(verdict, *unmet)


def _parameters(verdict: ProofVerdict, check: ProofCheck[Any]) -> dict[str, int]:
    """A netlist has their bits but no signs, so a negative integer is shown as it was given."""
    if not verdict.netlist:
        return check.parameters
    found, given = verdict.netlist.parameters, check.model.parameters
    return found | {name: n for name, n in given.items() if found.get(name) == n + 2**32}


def _reason(verdict: ProofVerdict, meaning: ProofVerdict, caveats: Sequence[str]) -> str:
    if verdict.status not in ("proved", "bounded"):
        return verdict.reason or meaning.reason
    more = (each for each in (meaning.reason, *caveats) if each not in verdict.reason)
    return "; ".join(filter(None, [verdict.reason, *more]))


def _plant(design: str, checks: list[ProofCheck[Any]], count: int) -> Flow[list[PlantedResult]]:
    """Each property tries the faults that those before it have missed."""
    results: dict[int, PlantedResult] = {}
    searched: dict[int, list[int]] = {number: [] for number in range(count)}
    names = ", ".join(check.name for check in checks)
    for check in checks:
        if not searched:
            break
        finding = yield check.try_faults(list(searched))
        if finding.status != "holds":
            # Whether this property misses the rest is not known.
            return [result for result in results.values() if result.killed]
        tried = dict(zip(searched, finding.trials, strict=False))
        searched = {n: searched[n] for n, trial in tried.items() if trial.failing_cycle is None}
        for number, trial in tried.items():
            reason = f"{check.name} fails in cycle {trial.failing_cycle}"
            if number in searched:
                searched[number] += [] if trial.safe_cycles is None else [trial.safe_cycles]
                bound = f" in {min(searched[number])} cycles" if searched[number] else ""
                reason = f"no assertion of {names} fails{bound}"
            results[number] = PlantedResult(
                design=design, bug=trial.bug, killed=number not in searched, reason=reason
            )
    return list(results.values())


def _ending(hunt: Kill | ProofVerdict) -> ProofVerdict:
    return hunt.refutation if isinstance(hunt, Kill) else hunt


def _details(of: _Property, verdict: ProofVerdict) -> _CheckDetails:
    def rows(each: ProofVerdict) -> list[TransactionRow]:
        return each.trace.rows if each.trace else []

    statements = verdict.netlist.statements if verdict.netlist else []
    small = [finding.netlist for finding in of.meaning.findings if finding.netlist]
    reduction = of.check.reduction
    endings = [(bug, _ending(hunt.result)) for bug, hunt in of.hunts]
    return _CheckDetails(
        rows=rows(verdict),
        assertions=sum(each.kind == "assert" for each in statements),
        assumes={each.title: each.place for each in statements if each.kind == "assume"},
        small=small[0].parameters if small and reduction is not None else None,
        small_edits=reduction or [],
        mutants={
            bug.name: _MutantDetails(bug.bug, rows(end), list(end.attack)) for bug, end in endings
        },
        registers={each.name: rows(each.verdict) for each in verdict.registers},
    )
