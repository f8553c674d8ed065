"""From the one finding that a scheme's property needs to its status."""

from dataclasses import replace

from sidelock.proofs.checks import Check, PlantedBug
from sidelock.proofs.scheduler import Flow
from sidelock.proofs.steps import Finding, Step
from sidelock.proofs.verdicts import Verdict, from_covers, unplanted, violation, without_answer


def decide(check: Check) -> Flow[Verdict]:
    finding = yield Step(kind="scheme", model=check.model, depth=check.search_depth)
    if finding.status == "violated":
        return _refuted(finding)
    if finding.status != "holds":
        return without_answer(finding)
    if finding.search:
        bound = finding.search["bound"]
        reason = f"{finding.search['reason']} on {bound['lines']} lines"
        return Verdict("bounded", reason, bound["operations"], search=finding.search)
    if finding.netlist:
        return replace(from_covers(finding, finding.reached), netlist=finding.netlist)
    return Verdict("proved")


def hunt(mutant: PlantedBug) -> Flow[Verdict]:
    """`proved` stands for killed."""
    if mutant.stale:
        return unplanted(mutant)
    finding = yield Step(kind="scheme", model=mutant.model, depth=mutant.depth)
    if finding.status == "violated":
        return replace(_refuted(finding), status="proved")
    if finding.status == "holds":
        return Verdict("failed", f"mutant {mutant.name} survives")
    return without_answer(finding, f"mutant {mutant.name}: ")


def _refuted(finding: Finding) -> Verdict:
    if finding.search:
        operations = sum(step["step"] > 0 for step in finding.search["attack"])
        where = "the RTL with real AES" if finding.trace else "the model with real cryptography"
        reason = f"forged in {operations} operations, and replayed on {where}"
        return Verdict("failed", reason, trace=finding.trace, search=finding.search)
    return violation(finding) if finding.trace else Verdict("failed", "Z3 refutes the claim")
