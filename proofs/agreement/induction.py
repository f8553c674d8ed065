"""The proof that RTL does what a model does, by induction over requests.

Base: from any state, a reset and a key lead to the model's start-up and then to an idle cycle.
Step: from any idle state with any trusted state, each request has the model's transfers and alarm,
and ends idle with the model's trusted state. Both run with prompt partners. `_one_cycle_claims`
extends them to every delay: a cycle in which the engine waits changes nothing.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import z3

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.agreement.follower import Demand, DivergedError, Follower
from sidelock.proofs.agreement.machine import (
    Case,
    Machine,
    State,
    Term,
    replace_in,
    substitute,
    variables_in,
)
from sidelock.proofs.agreement.paths import Explorer, Path, fresh
from sidelock.proofs.agreement.ports import ALARM, CHANNELS, RESET
from sidelock.proofs.agreement.solving import evaluate, example
from sidelock.proofs.manifest import Engine
from sidelock.proofs.schemes.chip import AlarmError

ASSERTIONS = (
    "same_transfers",
    "same_address",
    "same_word_written",
    "same_data_released",
    "same_alarm",
    "same_trusted_state",
    "model_word_fits",
    "request_ends",
    "idle_as_before",
    "outputs_ignore_inputs",
    "outputs_zero_unless_valid",
    "waiting_changes_nothing",
    "alarm_lasts",
)
COVERS = ("start_up", "load", "store", "load_alarm", "store_alarm")


class DisagreementError(Exception):
    def __init__(self, assertion: str, cycles: Sequence[Mapping[str, Term]], witness: Any) -> None:
        self.assertion = assertion
        self.cycles = [
            {name: evaluate(witness, term) for name, term in wires.items()} for wires in cycles
        ]


class Induction:
    def __init__(self, machine: Machine, engine: Engine, build: Callable[..., Any]) -> None:
        self._machine, self._engine, self._build = machine, engine, build
        self._held = variables_in(*map(machine.wire, engine.held))
        self._ports = [*machine.inputs, *machine.outputs]
        # A bug can leave a wire unused, and so removed. Its cover is then not reached.
        self._covers = {n: w for n, w in engine.covers.items() if w.keys() <= machine.wires.keys()}
        covered = [name for wires in self._covers.values() for name in wires]
        self._explorer = Explorer(machine, [*self._ports, *covered], self._held)
        self._chip = Follower(engine.regions, self._explorer.functions)
        self._scheme: Any = None
        self.reached: dict[str, int] = {}
        """The cycle of its request in which each cover was reached."""

    def prove(self) -> None:
        """Raises DisagreementError, or returns."""
        machine, explorer = self._machine, self._explorer
        for started in explorer.run(explorer.reset(fresh(machine.registers, "any")), "start", {}):
            for _ in self._compare(started, "start_up", self._start_up):
                self._prove_requests(started, self._scheme)
        self._prove_each_cycle()

    def _prove_each_cycle(self) -> None:
        machine, explorer = self._machine, self._explorer
        names, claims = zip(*self._one_cycle_claims(), strict=True)
        wires = {port: machine.wire(port) for port in self._ports}
        signals = [RESET, *explorer.prompt]
        choices = [[machine.drive({name: bit}) for bit in (0, 1)] for name in signals]
        together = z3.And(claims)
        for state in explorer.steering_cases():
            for case in _open_cases(together, state, choices):
                path = Path((), tuple(variable == value for variable, value in case), (wires,))
                holds = zip(names, substitute(claims, case), strict=True)
                self._check(path, [], [Demand(name, 0, claim) for name, claim in holds])

    def _one_cycle_claims(self) -> Iterator[tuple[str, Term]]:
        """They hold in every state, reachable or not."""
        machine, wire, channels = (
            self._machine,
            self._machine.wire,
            self._explorer.channels.values(),
        )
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
        prompt = substitute(machine.following, machine.drive(self._explorer.prompt))
        goes_on = _same(machine.following, prompt)
        waits = z3.Or([z3.And(wire(own) == 1, wire(other) == 0) for own, other, _ in channels])
        unfinished = [wire(unit.finish) == 0 for unit in machine.stand_ins]
        computes = z3.And(z3.Not(z3.Or(offers)), z3.Or(unfinished))
        steps = z3.If(waits, stays, z3.Or(goes_on, z3.And(computes, stays)))
        yield "waiting_changes_nothing", z3.Implies(running, z3.And(z3.AtMost(*offers, 1), steps))
        (still,) = machine.values([ALARM], machine.following)
        halted = z3.And(z3.Not(z3.Or(offers)), z3.Implies(running, still == 1))
        yield "alarm_lasts", z3.Implies(wire(ALARM) == 1, halted)

    def _start_up(self) -> None:
        keys = self._chip.words(*self._chip.take("key"))
        self._chip.keys = dict(zip(self._engine.keys, map(self._chip.word, keys), strict=False))
        self._scheme = self._build(self._chip)

    def _prove_requests(self, started: Path, scheme: Any) -> None:
        machine, held = self._machine, {register.get_id() for register in self._held}
        is_held = [register.get_id() in held for register in machine.registers]
        choices = zip(is_held, started.state, fresh(machine.registers, "idle"), strict=True)
        idle = tuple(value if keep else anything for keep, value, anything in choices)
        start = Path(idle, started.conditions)
        is_write, address, _ = CHANNELS["request"][2]
        if scheme.lines != 1 << machine.wire(address).size():
            raise InputError(f"{address} does not count the model's {scheme.lines} lines")
        for line in range(scheme.lines):
            for write, name in enumerate(("load", "store")):
                act = partial(self._request, scheme, idle, line, bool(write))
                for path in self._explorer.run(start, "request", {is_write: write, address: line}):
                    for _ in self._compare(path, name, act):
                        pairs = zip(is_held, path.state, idle, strict=True)
                        same = z3.And([now == before for keep, now, before in pairs if keep])
                        self._check(
                            path, [], [Demand("idle_as_before", len(path.cycles) - 1, same)]
                        )

    def _request(self, started: Any, idle: State, line: int, is_write: bool) -> None:
        chip = self._chip
        scheme = self._scheme = copy.copy(started)
        for name, wires in self._engine.state.items():
            values = list(map(chip.as_number, self._trusted(name, wires, idle)))
            setattr(scheme, name, values if isinstance(getattr(scheme, name), list) else values[0])
        fixed = {name: v for name, v in vars(scheme).items() if name not in self._engine.state}
        before = repr(fixed)
        *_, data = chip.take("request")
        if is_write:
            scheme.store(line, chip.words(data))
        else:
            loaded = scheme.load(line)
            for word, due in zip(chip.words(*chip.take("release")), loaded, strict=True):
                chip.demand("same_data_released", word, due)
        if before != repr({n: v for n, v in vars(scheme).items() if n not in self._engine.state}):
            raise InputError("leaves out an attribute of the model that changes", place="state")

    def _trusted(self, attribute: str, wire: str, state: State) -> list[Term]:
        if not hasattr(self._scheme, attribute):
            raise InputError(f"the model has no attribute {quoted(attribute)}", place="state")
        value = getattr(self._scheme, attribute)
        names = [f"{wire}[{at}]" for at in range(len(value))] if isinstance(value, list) else [wire]
        return self._machine.values(names, state)

    def _compare(self, path: Path, name: str, act: Callable[[], None]) -> Iterator[None]:
        """Run the model each way that it can go on this path. Yields after each that ends idle."""
        chip, done = self._chip, list[Term]()
        while (witness := example(*path.conditions, *map(z3.Not, done))) is not None:
            chip.begin(path, witness)
            with suppress(DivergedError):
                with suppress(AlarmError):
                    act()
                chip.end()
                self._demand_ending(path)
            self._check(path, chip.decisions, chip.demands)
            done.append(z3.And(chip.decisions))
            self._note_covers(path, name + "_alarm" * chip.alarmed, witness)
            if not chip.alarmed:
                yield

    def _demand_ending(self, path: Path) -> None:
        chip = self._chip
        chip.demand("request_ends", int(path.ending == "hangs"), 0)
        chip.demand("same_alarm", int(path.ending == "alarm"), int(chip.alarmed))
        if not chip.alarmed:
            for name, wire in self._engine.state.items():
                value = getattr(self._scheme, name)
                dues = value if isinstance(value, list) else [value]
                for held, due in zip(self._trusted(name, wire, path.state), dues, strict=True):
                    chip.demand("same_trusted_state", held, due)

    def _check(self, path: Path, decisions: Sequence[Term], demands: Sequence[Demand]) -> None:
        broken = z3.simplify(z3.Not(z3.And([demand.holds for demand in demands])))
        if z3.is_false(broken):
            return
        witness = self._explorer.functions.example(*path.conditions, *decisions, broken)
        if witness is not None:
            name, cycle, _ = next(d for d in demands if z3.is_false(evaluate(witness, d.holds)))
            raise DisagreementError(name, path.cycles[: cycle + 1], witness)

    def _note_covers(self, path: Path, ending: str, witness: z3.ModelRef) -> None:
        covers = [(ending, len(path.cycles) - 1, z3.BoolVal(True))]
        for name, wanted in self._covers.items():
            for cycle, wires in enumerate(() if name in self.reached else path.cycles):
                if all(evaluate(witness, wires[w]).as_long() == v for w, v in wanted.items()):
                    covers.append((name, cycle, z3.And([wires[w] == v for w, v in wanted.items()])))
        confirm = partial(self._explorer.functions.example, *path.conditions, *self._chip.decisions)
        for name, cycle, holds in covers:
            if name not in self.reached and confirm(holds) is not None:
                self.reached[name] = cycle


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
