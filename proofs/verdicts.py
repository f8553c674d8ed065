"""From the findings of single steps to the status of a property."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sidelock.harness.records import Json
from sidelock.proofs.checks import Check, PlantedBug
from sidelock.proofs.elaboration.netlist import Netlist
from sidelock.proofs.engines.trace import Trace
from sidelock.proofs.kinds.sby_file import CONFIG, as_cover_task, depth_of
from sidelock.proofs.model import PROMPT, Model
from sidelock.proofs.results import Status
from sidelock.proofs.scheduler import Flow
from sidelock.proofs.steps import Finding, Step

_BEST_FIRST: Sequence[Status] = ("proved", "bounded", "undecided", "failed")


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    depth: int | None = None
    """Of a bounded verdict: the cycles or operations searched."""
    netlist: Netlist | None = None
    trace: Trace | None = None
    covers: dict[str, int | None] = field(default_factory=dict)
    """The cycle in which each was reached."""
    search: Json | None = None
    assumptions: Sequence[str] = ()


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_BEST_FIRST.index)


def decide(check: Check, already_refuted: Callable[[], bool]) -> Flow[Verdict]:
    """Try induction. Only a search from reset can then show a failure, or a bounded pass."""
    if check.plain_sby:
        return _from_plain_sby((yield Step(kind="sby", model=check.model, depth=1)))
    induction = yield Step(kind="induct", model=check.model, depth=check.induction_depth)
    if induction.status == "holds":
        return Verdict("proved", netlist=induction.netlist)
    if induction.status == "flawed":
        return without_answer(induction)

    if check.small != check.model:
        search, _ = yield from _search(check.small, check.search_depth, thorough=False)
        if search.status == "violated":
            return violation(search, " in the small variant")
        # A design that needs a small variant takes long to search at its own size.
        yield None
        if already_refuted():
            return Verdict("undecided", "not proved, and not searched since another property fails")
    search, _ = yield from _search(check.model, check.search_depth)
    if search.status == "violated":
        return violation(search)
    if search.status == "holds":
        search = yield Step(kind="vacuity", model=check.model, depth=check.search_depth)
    for finding in (search, induction):
        if finding.status in ("flawed", "undecided"):
            return without_answer(finding)
    stuck = _describe(induction.failed, induction.netlist)
    bound = f"{check.search_depth} cycles"
    if check.model.binding:
        bound += f" with up to {check.model.binding.spec.search_seals} seals"
    reason = f"no counterexample in {bound}; induction does not close at {stuck}"
    return Verdict("bounded", reason, check.search_depth, search.netlist)


def check_meaning(check: Check) -> Flow[Verdict]:
    """A proof counts only if its assumptions can be met and its covers are reached."""
    if check.plain_sby:
        return (yield from _plain_sby_covers(check))
    if check.unit:
        unit = yield Step(kind="unit", model=check.unit, depth=1)
        if unit.status != "holds":
            return without_answer(unit)
        # A bound design brings no assumptions, and the covers show that ours can be met.
        return replace((yield from _reach_covers(check)), assumptions=unit.assumptions)
    small = full = yield Step(kind="vacuity", model=check.small, depth=check.search_depth)
    # Assumptions that a small variant meets may still leave no run at the proof's own size.
    if small.status == "holds" and check.small != check.model:
        full = yield Step(kind="vacuity", model=check.model, depth=check.search_depth)
    if full.status != "holds":
        return without_answer(full)
    assert small.netlist and full.netlist
    kept = {name for cover in small.netlist.of_kind("cover") for name in (cover.title, cover.place)}
    for cover in full.netlist.of_kind("cover"):
        if kept.isdisjoint((cover.title, cover.place)):
            return Verdict("failed", f"cover {cover.title} is not in the small variant")
    return (yield from _reach_covers(check)) if full.netlist.of_kind("cover") else Verdict("proved")


def _reach_covers(check: Check) -> Flow[Verdict]:
    reached: dict[str, int] = {}
    for prompt in _attempts(check.small):
        finding = yield Step(
            kind="cover", model=check.small, depth=check.search_depth, prompt=prompt
        )
        if finding.status != "holds":
            return without_answer(finding)
        reached = finding.reached | reached
        verdict = from_covers(finding, reached, f" in {check.search_depth} cycles")
        if verdict.status == "proved":
            break
    return verdict


def hunt(check: Check, mutant: PlantedBug) -> Flow[Verdict]:
    """`proved` stands for killed: an assertion fails with the bug, and none does without it."""
    if mutant.stale:
        return unplanted(mutant)
    search, step = yield from _search(mutant.model, mutant.depth)
    if search.status == "holds":
        return Verdict("failed", f"mutant {mutant.name} survives {mutant.depth} cycles")
    if search.status != "violated":
        return without_answer(search, f"mutant {mutant.name}: ")
    assert search.trace
    # At the property's own size and depth, its verdict speaks for the design without the bug.
    is_deeper = min(mutant.depth, search.trace.cycles) > check.search_depth
    if mutant.control != check.model or is_deeper:
        control = yield step.model_copy(
            update={"model": mutant.control, "depth": search.trace.cycles}
        )
        if control.status == "violated":
            return Verdict("failed", f"the variant of mutant {mutant.name} fails without the bug")
        if control.status != "holds":
            return without_answer(control, f"mutant {mutant.name}: ")
    # A search and an induction use the stand-in differently, so the bug must stop both.
    if mutant.model.binding:
        induction = yield Step(kind="induct", model=mutant.model, depth=check.induction_depth)
        if induction.status == "holds":
            return Verdict("failed", f"mutant {mutant.name} survives the induction")
        if induction.status != "open":
            return without_answer(induction, f"mutant {mutant.name}: ")
    return replace(violation(search), status="proved")


def unplanted(mutant: PlantedBug) -> Verdict:
    return Verdict("undecided", f"mutant {mutant.name} no longer fits: {mutant.stale}")


def combine(own: Verdict, *conditions: Verdict) -> Verdict:
    """A verdict is no better than the conditions that give it meaning."""
    status = worst(verdict.status for verdict in (own, *conditions))
    if status == own.status:
        return own
    reasons = dict.fromkeys(verdict.reason for verdict in conditions if verdict.status == status)
    return replace(own, status=status, reason="; ".join(reasons), depth=None)


def rest_on(verdict: Verdict, beneath: Mapping[str, Verdict]) -> Verdict:
    """Weaken a verdict to the weakest of those that it rests on."""
    for name, base in beneath.items():
        reason = f"rests on {name} ({base.status})"
        if base.status == "bounded" and verdict.status in ("proved", "bounded"):
            depth = min(filter(None, (base.depth, verdict.depth)))
            verdict = replace(
                verdict, status="bounded", depth=depth, reason=verdict.reason or reason
            )
        elif base.status in ("failed", "undecided"):
            verdict = combine(verdict, Verdict("undecided", reason))
    return verdict


def _attempts(model: Model) -> tuple[bool, ...]:
    """A model may offer assumptions that shorten a search. They can find a trace, not deny one."""
    return (True, False) if model.mentions(PROMPT) else (False,)


def _search(model: Model, depth: int, *, thorough: bool = True) -> Flow[tuple[Finding, Step]]:
    for prompt in _attempts(model)[: None if thorough else 1]:
        step = Step(kind="search", model=model, depth=depth, prompt=prompt)
        finding = yield step
        if finding.status != "holds":
            break
    return finding, step


def violation(search: Finding, where: str = "") -> Verdict:
    assert search.trace
    what = _describe(search.trace.failed, search.netlist)
    reason = f"{what} fails in cycle {search.trace.cycles - 1}{where}"
    return Verdict("failed", reason, netlist=search.netlist, trace=search.trace)


def without_answer(finding: Finding, prefix: str = "") -> Verdict:
    return Verdict("failed" if finding.status == "flawed" else "undecided", prefix + finding.reason)


def from_covers(finding: Finding, reached: Mapping[str, int], limit: str = "") -> Verdict:
    assert finding.netlist
    covers = finding.netlist.of_kind("cover")
    unreached = [cover.name for cover in covers if cover.name not in reached]
    # Unlabelled covers in a loop share a title; one that is not reached speaks for them.
    ordered = sorted(covers, key=lambda cover: cover.name in unreached)
    cycles = {cover.title: reached.get(cover.name) for cover in ordered}
    if unreached:
        reason = f"cover {_describe(unreached, finding.netlist)} is not reached{limit}"
        return Verdict("failed", reason, covers=cycles)
    return Verdict("proved", covers=cycles)


def _from_plain_sby(finding: Finding) -> Verdict:
    if finding.status == "holds":
        return Verdict("proved", netlist=finding.netlist)
    if finding.status == "open":
        return Verdict("bounded", finding.reason, finding.depth, finding.netlist)
    if finding.status == "violated" and finding.trace:
        return violation(finding)
    if finding.status == "violated":
        return Verdict("failed", "an assertion fails", netlist=finding.netlist)
    return without_answer(finding)


def _plain_sby_covers(check: Check) -> Flow[Verdict]:
    verdict, sought = Verdict("proved"), set[str]()
    for model in check.cover_tasks:
        finding = yield Step(kind="sby", model=model, depth=1)
        if finding.status == "violated":
            return replace(_from_plain_sby(finding), trace=None)
        if finding.status != "holds":
            return without_answer(finding)
        assert finding.netlist
        sought.update(cover.source for cover in finding.netlist.of_kind("cover"))
        verdict = _with_covers(verdict, from_covers(finding, finding.reached))

    # sby ignores the covers of a proof, and with them any sign that it is vacuous.
    proof = yield Step(kind="sby", model=check.model, depth=1)
    if proof.status not in ("holds", "open") or not proof.netlist:
        return verdict
    left = [cover for cover in proof.netlist.of_kind("cover") if cover.source not in sought]
    if not left:
        return verdict
    task = as_cover_task(check.model)
    finding = yield Step(kind="sby", model=task, depth=1)
    if finding.status != "holds":
        return combine(verdict, without_answer(finding, "the search for covers: "))
    only_left = Finding(
        status="holds", netlist=proof.netlist.model_copy(update={"statements": left})
    )
    limit = f" in {depth_of(task.files.texts[CONFIG])} cycles, and no cover task looks for it"
    return _with_covers(verdict, from_covers(only_left, finding.reached, limit))


def _with_covers(verdict: Verdict, more: Verdict) -> Verdict:
    return replace(combine(verdict, more), covers=verdict.covers | more.covers)


def _describe(names: Sequence[str], netlist: Netlist | None) -> str:
    titles = {each.name: each.title for each in netlist.statements} if netlist else {}
    shown = list(dict.fromkeys(titles.get(name, name) for name in names)) or ["an assertion"]
    return ", ".join(shown[:3]) + (f" and {len(shown) - 3} more" if len(shown) > 3 else "")
