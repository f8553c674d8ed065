"""The jobs that prove a scheme, one for each layer."""

import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.agreement import induction
from sidelock.proofs.agreement.machine import Machine
from sidelock.proofs.agreement.ports import TRANSACTIONS
from sidelock.proofs.agreement.simulation import HangError, SimulatedEngine, place_sizes
from sidelock.proofs.elaboration.netlist import Statement, build
from sidelock.proofs.engines.trace import Trace, record
from sidelock.proofs.forge.attack import Attack
from sidelock.proofs.forge.replay import replay
from sidelock.proofs.forge.tasks import search_scheme
from sidelock.proofs.model import Model, SchemeBinding
from sidelock.proofs.schemes.catalogue import CATALOGUE
from sidelock.proofs.schemes.chip import Chip
from sidelock.proofs.schemes.loading import configure
from sidelock.proofs.schemes.shipped.keystream_proof import MUTANTS, decide_claims
from sidelock.proofs.steps import Finding

_SEED = 1
_RTL_TRIALS = 20


def answer(model: Model, depth: int, origins: dict[str, str], folder: Path) -> Finding:
    scheme = model.scheme
    assert scheme
    if scheme.layer == "rtl":
        return _compare(model, scheme, origins, folder)
    return _forge(model, scheme, depth, origins) if scheme.layer == "forge" else _decide(scheme)


def _builder(scheme: SchemeBinding) -> Callable[..., Any]:
    return configure(CATALOGUE[scheme.name], scheme.settings)[0]


def _compare(model: Model, scheme: SchemeBinding, origins: dict[str, str], folder: Path) -> Finding:
    assert scheme.engine
    statements = [Statement(kind="assert", name=name, source="") for name in induction.ASSERTIONS]
    covers = (*induction.COVERS, *scheme.engine.covers)
    statements += (Statement(kind="cover", name=name, source="") for name in covers)
    netlist = build(model, folder, origins).model_copy(update={"statements": statements})
    proof = induction.Induction(Machine(folder), scheme.engine, _builder(scheme))
    try:
        proof.prove()
    except induction.DisagreementError as error:
        widths = {name: value.size() for name, value in error.cycles[0].items()}
        cycles = [{name: v.as_long() for name, v in wires.items()} for wires in error.cycles]
        trace = record(cycles, widths, [error.assertion], TRANSACTIONS)
        return Finding(status="violated", netlist=netlist, trace=trace)
    return Finding(status="holds", netlist=netlist, reached=proof.reached)


def _forge(model: Model, scheme: SchemeBinding, depth: int, origins: dict[str, str]) -> Finding:
    found, attack = search_scheme(scheme.name, scheme.settings, "any", depth, _SEED)
    if found["status"] == "none_found":
        return Finding(status="holds", search=found)
    if attack is None:
        return Finding(status="undecided", reason=found["reason"])
    if scheme.engine is None:
        return Finding(status="violated", search=found)
    if trace := _replay_on_rtl(model, attack, origins):
        return Finding(status="violated", search=found, trace=trace)
    return Finding(status="undecided", reason="an attack on the model fails against the RTL")


def _replay_on_rtl(model: Model, attack: Attack, origins: dict[str, str]) -> Trace | None:
    """The ports of the synthesised engine, with its real AES, in a run that the attack breaks."""
    assert model.scheme
    assert model.scheme.engine
    netlist = synthesise(model.files.sources(origins), model.top, model.parameters)
    sizes = place_sizes(_builder(model.scheme))
    regions = [(name, sizes.get(name, 1)) for name in model.scheme.engine.regions]
    rng = random.Random(_SEED)
    engines: list[SimulatedEngine] = []

    def start(chip: Chip) -> SimulatedEngine:
        engines[:] = [SimulatedEngine(chip, netlist, regions, rng)]
        return engines[0]

    with suppress(HangError):
        # An attack that divides works under some keys only.
        if any(replay(start, attack, rng) for _ in range(_RTL_TRIALS)):
            return record(engines[0].cycles, engines[0].widths, [], TRANSACTIONS)
    return None


def _decide(scheme: SchemeBinding) -> Finding:
    decide = CATALOGUE[scheme.name].claims
    claims = decide() if decide else []
    if scheme.variant:
        if scheme.variant not in MUTANTS:
            raise InputError(f"{quoted(scheme.variant)} is not among {', '.join(MUTANTS)}")
        claims = decide_claims(MUTANTS[scheme.variant])
    for claim in claims:
        if f"{claim['name']}.".casefold() == scheme.claim.casefold():
            if claim["status"] == "undecided":
                return Finding(status="undecided", reason="Z3 gave no answer")
            return Finding(status="holds" if claim["status"] == "proved" else "violated")
    raise InputError(f"the model of {scheme.name} makes no such claim", place="claim")
