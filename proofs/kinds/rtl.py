"""What own properties and the tag check share: k-induction on RTL, with the checks around it.

Only an induction that closes at full size proves, whether by itself or with an invariant that was
found for it. Failing that, a search from reset finds a failure or gives a bound. The induction
may rest on helper assertions and a quick search on extra assumptions, but no pass may depend on
those assumptions, nor any kill on the helpers.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import Literal, TypeVar

from sidelock.harness.jobs import NoAnswerError, publish
from sidelock.proofs.elaboration.netlist import NETLIST, Compiled
from sidelock.proofs.engines import abc
from sidelock.proofs.engines.catalogue import ENGINES
from sidelock.proofs.engines.interface import EngineAnswer, ProofEngine
from sidelock.proofs.engines.trace import tabulate
from sidelock.proofs.engines.triggers import check_some_assertion_is_triggered
from sidelock.proofs.kinds.check import ManifestCheck
from sidelock.proofs.manifest.tables import Mutant
from sidelock.proofs.manifest.variants import Editor, PlantedBug
from sidelock.proofs.model import INDUCTION, PROMPT, ProofModel
from sidelock.proofs.steps import Flow, ProofStep, StepFinding, Workspace
from sidelock.proofs.verdicts import (
    Kill,
    ProofVerdict,
    from_covers,
    unshown,
    violation,
    without_answer,
)

M = TypeVar("M", bound=ProofModel)

_SHARE_OF_BUDGET = 0.5
"""The rest leaves time to build the model, and for Z3's check."""
_SHARE_TO_REFUTE = 0.3
"""Of the time that did not reach a cover, for showing that nothing can."""
_CYCLES_PAST_COVERS = 10
"""An attack may take one request more than the longest cover does."""


@dataclass(frozen=True)
class Question:
    name: Literal["induct", "infer", "search", "trace", "cover", "cover_by_abc", "vacuity"]
    depth: int
    prompt: bool = False
    """Whether to make the assumptions that speed a search. They can find a trace, not deny one."""
    share: float = 0.0
    """Of the budget, for inferring an invariant or for ABC's search."""
    triggers: bool = False
    """Whether the check for vacuity also asks that some assertion is ever triggered."""

    @property
    def helpers(self) -> str | None:
        """The define under which the model is to be built."""
        return INDUCTION if self.name in ("induct", "infer") else PROMPT if self.prompt else None


@dataclass(kw_only=True)
class RtlCheck(ManifestCheck[M]):
    small: M
    """For covers, mutants and a first search. It is `model` unless the manifest reduces it."""
    small_edits: list[str]
    induction_depth: int
    deepens: bool = False
    """Whether searches go deeper than `search_depth` where the covers show that they must."""

    @abstractmethod
    def step(self, model: M, question: Question) -> ProofStep:
        """Its task builds the model, and calls `answer`."""

    def bound(self, depth: int) -> str:
        """How far a search goes, in words."""
        return f"{depth} cycles"

    @property
    def reduction(self) -> list[str] | None:
        return None if self.small == self.model else self.small_edits

    def decide(self, already_refuted: Callable[[], bool]) -> Flow[ProofVerdict]:
        for attempt in self.attempts(_SHARE_OF_BUDGET):
            proof = yield self.step(self.model, attempt)
            if proof.status == "holds":
                return ProofVerdict("proved", netlist=proof.netlist)
            if proof.status == "flawed":
                return without_answer(proof)

        if proof.failing_cycle is not None and self.small == self.model:
            quickest = _searches(self.model, max(self.search_depth, proof.failing_cycle + 1))[0]
            trace = replace(quickest, name="trace", share=_SHARE_OF_BUDGET)
            if (search := (yield self.step(self.model, trace))).status == "violated":
                return violation(search)

        depth = yield from self._depth()
        if self.small != self.model:
            search = yield self.step(self.small, _searches(self.small, depth)[0])
            if search.status == "violated":
                return violation(search, " in the small variant")
            # A design that needs a small variant takes long to search at its own size.
            yield None
            if already_refuted():
                reason = "not proved, and not searched since another property fails"
                return ProofVerdict("undecided", reason)
        search, _ = yield from self._search(self.model, depth)
        cycle = proof.failing_cycle
        if search.status == "holds" and cycle is not None and cycle >= depth:
            deeper, _ = yield from self._search(self.model, cycle + 1)
            if deeper.status == "undecided":
                return without_answer(deeper, f"an assertion seems to fail by cycle {cycle}: ")
            search = deeper if deeper.status == "violated" else search
        if search.status == "violated":
            return violation(search)
        if search.status == "holds":
            search = yield self.step(self.model, Question("vacuity", depth))
        if search.status == "flawed":
            return without_answer(search)
        if search.status == "undecided":
            searched = f"PDR found no failure in {proof.depth} cycles; " if proof.depth else ""
            reason = (
                f"{search.reason} in a search of {self.bound(depth)}; {searched}{unshown(proof)}"
            )
            return ProofVerdict("undecided", reason)
        reason = f"no counterexample in {self.bound(depth)}; {unshown(proof)}"
        return ProofVerdict("bounded", reason, depth, search.netlist)

    def _depth(self) -> Flow[int]:
        """Of a search. One that ends before the covers are reached would have seen nothing."""
        covers = (yield from self.reach_covers()).covers if self.deepens else {}
        latest = max(filter(None, covers.values()), default=0)
        return self.search_depth if latest < self.search_depth else latest + _CYCLES_PAST_COVERS

    def attempts(self, share: float) -> list[Question]:
        """At an unbounded proof, in order. Finding an invariant may take this share of a budget."""
        return [Question("induct", self.induction_depth), Question("infer", 1, share=share)]

    def cover_searches(self) -> list[Question]:
        """In order, each for what those before it have left."""
        return [replace(each, name="cover") for each in _searches(self.small, self.search_depth)]

    def reach_covers(self) -> Flow[ProofVerdict]:
        reached: dict[str, int] = {}
        cut_short = StepFinding("holds")
        for search in self.cover_searches():
            finding = yield self.step(self.small, search)
            if finding.status == "undecided" and finding.failed:
                # The searches that follow settle a cover only as far as they go.
                cut_short = finding if search.depth > self.search_depth else cut_short
            elif finding.status != "holds":
                return without_answer(finding)
            assert finding.netlist
            reached = finding.reached | reached
            verdict = from_covers(finding.netlist, reached, f" in {self.search_depth} cycles")
            if verdict.status == "proved":
                return verdict
        assert finding.netlist
        if all(
            each.name in (*reached, *cut_short.failed) for each in finding.netlist.of_kind("cover")
        ):
            reason = f"{verdict.reason}, and {cut_short.reason}"
            return replace(verdict, status="undecided", reason=reason)
        return verdict

    def plant(self, mutant: Mutant, editor: Editor) -> PlantedBug[M]:
        return editor.plant(mutant, self.small, self.search_depth)

    def refute(self, mutant: PlantedBug[M]) -> Flow[Kill | ProofVerdict]:
        """An assertion must fail with the bug, and none without it."""
        title = f"mutant {mutant.name}"
        usual = yield from self._depth()
        depth = usual if mutant.depth == self.search_depth else mutant.depth
        search, question = yield from self._search(mutant.model, depth)
        if search.status == "holds":
            # Until the covers are reached, it is not known how deep the search had to go.
            if self.deepens and (covers := (yield from self.reach_covers())).status == "undecided":
                return ProofVerdict("undecided", covers.reason)
            return ProofVerdict("failed", f"{title} survives {depth} cycles")
        if search.status != "violated":
            return without_answer(search, f"{title}: ")
        assert search.trace
        # At the property's own size and depth, its verdict speaks for the design without the bug.
        is_deeper = min(depth, search.trace.cycles) > usual
        if mutant.control != self.model or is_deeper:
            control = yield self.step(mutant.control, replace(question, depth=search.trace.cycles))
            if control.status == "violated":
                return ProofVerdict("failed", f"the variant of {title} fails without the bug")
            if control.status != "holds":
                return without_answer(control, f"{title}: ")
        return Kill(violation(search))

    def _search(self, model: M, depth: int) -> Flow[tuple[StepFinding, Question]]:
        for question in _searches(model, depth):
            finding = yield self.step(model, question)
            if finding.status != "holds":
                break
        return finding, question


def _searches(model: ProofModel, depth: int) -> list[Question]:
    """The quickest first."""
    thorough = Question("search", depth)
    return [replace(thorough, prompt=True), thorough] if model.mentions(PROMPT) else [thorough]


def answer(
    question: Question, model: ProofModel, netlist: Compiled, work: Workspace, asserts: bool = True
) -> StepFinding:
    """Put a question to the model's engine, about the netlist that was built in the workspace."""
    if asserts:
        netlist.require_assertions()
    engine, folder = ENGINES[model.tactic], work.folder
    # Without registers, one cycle is every cycle.
    depth = question.depth if netlist.sequential else 1
    seconds = question.share * work.budget
    match question.name:
        case "induct":
            return _induct(engine, netlist, depth, folder)
        case "infer":
            return _infer(model, netlist, work, seconds)
        case "vacuity":
            engine.check_assumptions(folder, netlist, depth)
            if question.triggers:
                check_some_assertion_is_triggered(folder, netlist, depth)
            return StepFinding("holds", netlist=netlist)
        case "cover":
            return StepFinding(
                "holds", netlist=netlist, reached=engine.cover(folder, netlist, depth)
            )
        case "cover_by_abc":
            return _cover_by_abc(netlist, depth, folder, seconds)
        case "trace":
            # ABC finds the first cycle of a failure, so Z3 need rule out no earlier one.
            reading = f"read_rtlil {NETLIST}"
            [(cycle, _)] = abc.try_assertions(
                folder, [reading], depth, ceil(seconds), unbounded=False
            )
            if cycle is None or (found := engine.trace(folder, netlist, cycle)).status == "PASS":
                return StepFinding("open")  # as when only a helper fails; a search follows
            return _violated(found, model, netlist)
        case "search":
            found = engine.search(folder, netlist, depth)
            if found.status == "PASS":
                return StepFinding("holds", netlist=netlist)
            return _violated(found, model, netlist)


def _cover_by_abc(netlist: Compiled, depth: int, folder: Path, seconds: float) -> StepFinding:
    """It is undecided if time ran out, and `failed` then has the covers that it ran out on."""
    left = [each.name for each in netlist.of_kind("cover")]
    reached: dict[str, int] = {}
    for engine, effort in (("bmc3", seconds), ("pdr", seconds * _SHARE_TO_REFUTE)):
        found, never = abc.reach_covers(folder, netlist, left, engine, depth, round(effort))
        reached |= found
        if not (left := [name for name in left if name not in found and name not in never]):
            return StepFinding("holds", netlist=netlist, reached=reached)
    reason = f"the search of {depth} cycles ran out of time (--budget)"
    return StepFinding("undecided", reason, netlist, left, reached)


def _violated(found: EngineAnswer, model: ProofModel, netlist: Compiled) -> StepFinding:
    if found.vcd is None:
        raise NoAnswerError("the solver reported a failure without a trace")
    trace = tabulate(found.vcd, found.failed, [*model.transactions, *netlist.rows], netlist.ports)
    return StepFinding("violated", netlist=netlist, trace=trace)


def _infer(model: ProofModel, netlist: Compiled, work: Workspace, seconds: float) -> StepFinding:
    from sidelock.proofs.invariants.lemmas import read_invariant
    from sidelock.proofs.invariants.portfolio import Inference, Portfolio
    from sidelock.proofs.invariants.system import obstacle

    kept = [each for each in netlist.statements if each.name not in netlist.guesses]
    shown = replace(netlist, statements=kept)

    if reason := obstacle(work.folder, netlist):
        return StepFinding("open", reason, shown)

    def finding(found: Inference) -> StepFinding:
        if found.invariant:
            return StepFinding("holds", netlist=shown, invariant=found.invariant.to_text())
        return StepFinding(
            "undecided" if found.is_out_of_time else "open",
            "it ran out of time (--budget)" if found.is_out_of_time else "",
            shown,
            found.unproved,
            depth=found.safe_cycles,
            failing_cycle=found.failing_cycle,
        )

    portfolio = Portfolio(work.folder, netlist, model.choice, lambda found: publish(finding(found)))
    return finding(portfolio.infer(seconds, read_invariant(work.hint) if work.hint else None))


def _induct(engine: ProofEngine, netlist: Compiled, depth: int, folder: Path) -> StepFinding:
    """As in Houdini (Flanagan and Leino, 2001), guesses that fail are dropped until none does."""
    dropped: set[str] = set()
    while True:
        found = engine.prove(folder, netlist, depth, dropped)
        failed = [name for name in found.failed if name not in netlist.guesses]
        # What fails even with the guesses to rest on would fail without them.
        if failed or dropped.issuperset(found.failed):
            break
        dropped.update(found.failed)
    kept = [each for each in netlist.statements if each.name not in dropped]
    return StepFinding(
        "holds" if found.status == "PASS" else "open",
        netlist=replace(netlist, statements=kept),
        failed=failed,
    )
