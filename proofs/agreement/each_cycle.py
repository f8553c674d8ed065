"""What must hold of an engine in every state, reachable or not, for delays not to matter."""

from collections.abc import Iterator, Sequence

import z3

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.agreement.follower import Demand
from sidelock.proofs.agreement.machine import Case, SymbolicRtl, Term, replace_in, substitute
from sidelock.proofs.agreement.paths import Explorer, Path, fresh
from sidelock.proofs.agreement.ports import ALARM, RESET


def obligations(machine: SymbolicRtl, explorer: Explorer) -> Iterator[tuple[Path, list[Demand]]]:
    """A path of one cycle for each case that simplifying does not settle, and its demands."""
    names, claims = zip(*_claims(machine, explorer), strict=True)
    wires = {port: machine.wire(port) for port in (*machine.inputs, *machine.outputs)}
    signals = [RESET, *explorer.prompt]
    choices = [[machine.drive({name: bit}) for bit in (0, 1)] for name in signals]
    together = z3.And(claims)
    for state in explorer.steering_cases():
        for case in _open_cases(together, state, choices):
            path = Path((), tuple(variable == value for variable, value in case), (wires,))
            holds = zip(names, substitute(claims, case), strict=True)
            yield path, [Demand(name, 0, claim) for name, claim in holds]


def _claims(machine: SymbolicRtl, explorer: Explorer) -> Iterator[tuple[str, Term]]:
    wire, channels = machine.wire, explorer.channels.values()
    known = [ALARM, *(name for own, _, moved in channels for name in (own, *moved))]
    if extra := [name for name in machine.outputs if name not in known]:
        raise InputError(f"the model says nothing of the output {quoted(extra[0])}")
    outputs = list(map(wire, machine.outputs))
    others = zip(machine.free, fresh(machine.free, "other"), strict=True)
    yield "outputs_ignore_inputs", _same(outputs, substitute(outputs, others))
    for own, _, moved in channels:
        for name in set(moved).intersection(machine.outputs):
            yield "outputs_zero_unless_valid", z3.Or(wire(own) == 1, wire(name) == 0)

    running, offers = wire(RESET) == 0, [wire(own) == 1 for own, _, _ in channels]
    stays = _same(machine.following, machine.registers)
    prompt = substitute(machine.following, machine.drive(explorer.prompt))
    goes_on = _same(machine.following, prompt)
    waits = z3.Or([z3.And(wire(own) == 1, wire(other) == 0) for own, other, _ in channels])
    unfinished = [wire(unit.finish) == 0 for unit in machine.stand_ins]
    computes = z3.And(z3.Not(z3.Or(offers)), z3.Or(unfinished))
    steps = z3.If(waits, stays, z3.Or(goes_on, z3.And(computes, stays)))
    yield "waiting_changes_nothing", z3.Implies(running, z3.And(z3.AtMost(*offers, 1), steps))
    (still,) = machine.values([ALARM], machine.following)
    halted = z3.And(z3.Not(z3.Or(offers)), z3.Implies(running, still == 1))
    yield "alarm_lasts", z3.Implies(wire(ALARM) == 1, halted)


def _open_cases(claim: Term, case: Case, choices: Sequence[Sequence[Case]]) -> Iterator[Case]:
    """Split a case until the claim simplifies to true. The rest is left to the solver."""
    claim = replace_in(claim, case)
    if z3.is_true(claim):
        return
    for at, choice in enumerate(choices):
        if not replace_in(claim, choice[0]).eq(claim):
            for option in choice:
                yield from _open_cases(claim, case + option, choices[at + 1 :])
            return
    yield case


def _same(these: Sequence[Term], those: Sequence[Term]) -> Term:
    return z3.And([this == that for this, that in zip(these, those, strict=True)])
