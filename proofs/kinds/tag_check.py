"""A manifest's `[tag_check]`: the shipped properties, on a design whose MAC unit is idealised."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sidelock.proofs.kinds.rtl import Question, RtlCheck, answer
from sidelock.proofs.manifest.sources import OpenManifest
from sidelock.proofs.manifest.tables import SmallTagCheck, beside
from sidelock.proofs.manifest.variants import Editor, PlantedBug
from sidelock.proofs.steps import Flow, ProofStep, StepFinding, Workspace, ask, step_task
from sidelock.proofs.tag_check import binding, properties, unit_inputs
from sidelock.proofs.tag_check.properties import BoundModel
from sidelock.proofs.verdicts import Kill, ProofVerdict, without_answer

_CHOOSES_SLOTS, _SLOT_RULE = "SIDELOCK_CHOOSES_SLOTS", "slot_rule"
"""As in ideal_unit.svh."""
_WATCHING = ("soundness", "completeness")
"""The properties with a watched address, whose last seal the ideal MAC must remember."""
_SHARE_FOR_A_MUTANT = 0.02
"""Its bug has been found, so this only looks for a proof that is too easy."""


@dataclass(kw_only=True)
class BoundCheck(RtlCheck[BoundModel]):
    unit: BoundModel
    """The model in which the inputs of the MAC unit are checked. All the properties share it."""

    def step(self, model: BoundModel, question: Question) -> ProofStep:
        if question.name == "infer" and model.spec.slots is None and self.name in _WATCHING:
            model = replace(model, defines=[*model.defines, _CHOOSES_SLOTS], choice=_SLOT_RULE)
        return ask(solve, model, question)

    def attempts(self, share: float) -> list[Question]:
        """Without invariants, induction alone is not worth a try."""
        return super().attempts(share)[0 if self.model.invariants else 1 :]

    @property
    def bound(self) -> str:
        return f"{super().bound} with up to {self.model.spec.search_seals} seals"

    def check_meaning(self) -> Flow[ProofVerdict]:
        """The stand-in must hide nothing of the real unit, and the covers must be reached."""
        unit = yield ask(check_unit, self.unit)
        if unit.status != "holds":
            return without_answer(unit)
        # A bound design brings no assumptions, and the covers show that ours can be met.
        return replace((yield from self.reach_covers()), assumptions=unit.assumptions)

    def refute(self, mutant: PlantedBug[BoundModel]) -> Flow[Kill | ProofVerdict]:
        """A search and an induction use the stand-in differently, so the bug must stop both."""
        found = yield from super().refute(mutant)
        if not isinstance(found, Kill):
            return found
        induction = yield self.step(mutant.model, self.attempts(_SHARE_FOR_A_MUTANT)[0])
        if induction.status == "holds":
            return ProofVerdict("failed", f"mutant {mutant.name} survives the induction")
        if induction.status != "open" and (self.model.invariants or not induction.netlist):
            return without_answer(induction, f"mutant {mutant.name}: ")
        return found


def checks(manifest: OpenManifest) -> Iterator[BoundCheck]:
    if (spec := manifest.tables.tag_check) is None:
        return
    invariants = beside(manifest.path, spec.invariants) if spec.invariants else None
    unit, reduction = properties.unit_model(spec, manifest.sources()), spec.small or SmallTagCheck()
    for entry in properties.for_design(spec):
        sources = manifest.sources()
        model = properties.model_of(spec, entry, sources, invariants)
        small = Editor(manifest.path, sources.origins).vary(model, reduction, "small")
        if reduction.latency is not None:
            quicker = small.spec.model_copy(update={"latency": reduction.latency})
            small = replace(small, spec=quicker)
        yield BoundCheck(
            name=entry.name,
            claim=entry.claim,
            model=model,
            origins=sources.origins,
            assumptions=entry.assumptions,
            needs=entry.needs,
            small=small,
            small_edits=[edit.replace for edit in reduction.edits],
            induction_depth=spec.induction_depth,
            search_depth=max(spec.search_depth, spec.induction_depth),
            unit=unit,
        )


@step_task
def solve(work: Workspace, model: BoundModel, question: Question) -> StepFinding:
    netlist = binding.build(model, question.helpers, work.folder, work.origins)
    return answer(question, model, netlist, work)


@step_task
def check_unit(work: Workspace, model: BoundModel) -> StepFinding:
    return StepFinding("holds", assumptions=unit_inputs.check(model, work.folder, work.origins))
