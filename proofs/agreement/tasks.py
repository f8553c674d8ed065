"""The jobs that prove a scheme, one for each layer. Each imports its solver when it is called."""

import random
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sidelock.proofs.agreement.ports import TRANSACTIONS
from sidelock.proofs.elaboration.netlist import Statement, build
from sidelock.proofs.engines.trace import Counterexample, record
from sidelock.proofs.forge.attack import ForgeryPlan
from sidelock.proofs.forge.replay import Build, replay
from sidelock.proofs.forge.tasks import search_scheme
from sidelock.proofs.manifest.tables import SchemeRtl
from sidelock.proofs.model import ProofModel
from sidelock.proofs.schemes.catalogue import CATALOGUE
from sidelock.proofs.schemes.chip import Chip
from sidelock.proofs.schemes.loading import configure
from sidelock.proofs.steps import StepFinding, Workspace, step_task

_SEED = 1  # fixed, since a finding is cached
_RTL_TRIALS = 20
"""An attack that divides works under some keys only, so it gets several tries."""


@dataclass(frozen=True, kw_only=True)
class SchemeModel(ProofModel):
    """A shipped scheme under some settings. Its files, if any, are its RTL."""

    scheme: str
    settings: dict[str, int | bool] = field(default_factory=dict)
    rtl: SchemeRtl | None = None
    claims: list[str] = field(default_factory=list)
    """For Z3 to decide, by name."""
    variant: str | None = None
    """A flawed form of the scheme to decide them for."""

    def builder(self) -> Build:
        return configure(CATALOGUE[self.scheme], self.settings)[0]


@step_task
def compare(work: Workspace, model: SchemeModel) -> StepFinding:
    from sidelock.proofs.agreement import induction
    from sidelock.proofs.agreement.machine import SymbolicRtl

    assert model.rtl
    statements = [Statement("assert", name, "") for name in induction.ASSERTIONS]
    statements += (Statement("cover", name, "") for name in (*induction.COVERS, *model.rtl.covers))
    netlist = replace(build(model, work.folder, work.origins), statements=statements)
    proof = induction.Induction(SymbolicRtl(work.folder), model.rtl, model.builder())
    try:
        proof.prove()
    except induction.DisagreementError as error:
        widths = {name: value.size() for name, value in error.cycles[0].items()}
        cycles = [{name: v.as_long() for name, v in wires.items()} for wires in error.cycles]
        trace = record(cycles, widths, [error.assertion], TRANSACTIONS)
        return StepFinding("violated", netlist=netlist, trace=trace)
    return StepFinding("holds", netlist=netlist, reached=proof.reached)


@step_task
def forge(work: Workspace, model: SchemeModel, depth: int) -> StepFinding:
    found, attack = search_scheme(model.scheme, {**model.settings}, "any", depth, _SEED)
    if found.status == "none_found":
        return StepFinding("holds", search=found)
    if attack is None:
        return StepFinding("undecided", found.reason)
    if model.rtl is None:
        return StepFinding("violated", search=found)
    if trace := _replay_on_rtl(work, model, attack):
        return StepFinding("violated", search=found, trace=trace)
    return StepFinding("undecided", "an attack on the model fails against the RTL")


def _replay_on_rtl(
    work: Workspace, model: SchemeModel, attack: ForgeryPlan
) -> Counterexample | None:
    """The ports of the synthesised engine, with its real AES, in a run that the attack breaks."""
    from sidelock.cnf_gen.netlist.synthesise import synthesise
    from sidelock.proofs.agreement.simulation import HangError, SimulatedEngine, place_sizes

    assert model.rtl
    netlist = synthesise(model.files.sources(work.origins), model.top, model.parameters)
    sizes = place_sizes(model.builder())
    regions = [(name, sizes.get(name, 1)) for name in model.rtl.regions]
    rng = random.Random(_SEED)
    engines: list[SimulatedEngine] = []

    def start(chip: Chip) -> SimulatedEngine:
        engines[:] = [SimulatedEngine(chip, netlist, regions, rng)]
        return engines[0]

    with suppress(HangError):
        if any(replay(start, attack, rng) for _ in range(_RTL_TRIALS)):
            return record(engines[0].cycles, engines[0].widths, [], TRANSACTIONS)
    return None


@step_task
def decide(work: Workspace, model: SchemeModel) -> StepFinding:
    claims = CATALOGUE[model.scheme].claims
    assert claims and model.claims
    decided = claims.decide(model.variant)
    statuses = {decided[name] for name in model.claims}
    if "failed" in statuses:
        return StepFinding("violated")
    return (
        StepFinding("holds")
        if statuses == {"proved"}
        else StepFinding("undecided", "Z3 gave no answer")
    )
