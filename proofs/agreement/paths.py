"""Running the RTL on symbols, along every path, while no partner keeps it waiting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import z3

from sidelock.proofs.agreement.machine import (
    Case,
    State,
    SymbolicRtl,
    Term,
    bundle,
    replace_in,
    width_of,
)
from sidelock.proofs.agreement.ports import ALARM, CHANNELS, RESET
from sidelock.proofs.agreement.solving import Functions, cases, is_constant

MAX_CYCLES = 5_000
"""A request that takes longer with prompt partners counts as hanging."""
_CONTROL_BITS = 8
"""A path may split on the values of a register this narrow. Wider ones are data."""


class Transfer(NamedTuple):
    channel: str
    values: list[Term]
    cycle: int


@dataclass(frozen=True)
class Path:
    state: State
    conditions: tuple[Term, ...] = ()
    cycles: tuple[Mapping[str, Term], ...] = ()
    """The watched wires in each cycle."""
    transfers: tuple[Transfer, ...] = ()
    ending: str = "hangs"
    """Or `idle` or `alarm`, in the last cycle, which `state` begins."""


def fresh(variables: Sequence[Term], suffix: str) -> State:
    return tuple(z3.Const(f"{each.decl().name()}@{suffix}", each.sort()) for each in variables)


class Explorer:
    def __init__(
        self, machine: SymbolicRtl, watched: Sequence[str], steering: Sequence[Term]
    ) -> None:
        """A run forks wherever one of the `steering` registers can take several values."""
        self._machine, self._watched = machine, list(watched)
        self.channels = {
            n: c for n, c in CHANNELS.items() if n != "random" or c[0] in machine.wires
        }
        partners = [other for _, other, _ in self.channels.values()]
        self.prompt = dict.fromkeys(partners + [unit.finish for unit in machine.stand_ins], 1)
        self.functions = Functions()
        self._terms = bundle([*machine.following, *map(machine.wire, watched)])
        steers = {register.get_id() for register in steering}
        narrow = [
            (register.get_id() in steers, at)
            for at, register in enumerate(machine.registers)
            if width_of(register) <= _CONTROL_BITS
        ]
        self._narrow = sorted(narrow, reverse=True)
        self._cycles: dict[tuple[object, ...], Term] = {}
        self._wrapped: dict[int, Term] = {}

    def steering_cases(self) -> Iterator[Case]:
        """Every value of the narrow steering registers."""
        registers = [self._machine.registers[at] for steers, at in self._narrow if steers]
        for _, values in cases((), registers):
            yield list(zip(registers, values, strict=True))

    def reset(self, state: State) -> Path:
        following, wires = self._step(state, "reset", {RESET: 1})
        return Path(following, cycles=(wires,))

    def run(self, start: Path, name: str, first: Mapping[str, int]) -> Iterator[Path]:
        """Each way from `start` to the next idle cycle or alarm. `first` fixes inputs at first."""
        pending = [start]
        while pending:
            path = pending.pop()
            cycle, is_first = len(path.cycles), path is start
            given = {RESET: 0, **(first if is_first else {})}
            following, wires = self._step(path.state, f"{name}{cycle}", given)
            handshakes = [wires[ALARM], *(wires[own] for own, _, _ in self.channels.values())]
            for conditions, (alarm, *offers) in cases(path.conditions, handshakes):
                moving = [
                    n for n, offer in zip(self.channels, offers, strict=True) if offer.as_long()
                ]
                went = replace(path, conditions=conditions, cycles=(*path.cycles, wires))
                if alarm.as_long():
                    yield replace(went, ending="alarm")
                elif moving == ["request"] and not (is_first and first):
                    yield replace(went, ending="idle")
                elif cycle == MAX_CYCLES:
                    yield went
                else:
                    new = (Transfer(n, [wires[w] for w in CHANNELS[n][2]], cycle) for n in moving)
                    went = replace(went, transfers=(*path.transfers, *new))
                    pending += self._settle(went, following)

    def _step(
        self, state: State, name: str, given: Mapping[str, int]
    ) -> tuple[State, dict[str, Term]]:
        machine, key = self._machine, (name, *given.items())
        if key not in self._cycles:
            driven = replace_in(self._terms, machine.drive(self.prompt | dict(given)))
            renamed = zip(machine.free, fresh(machine.free, name), strict=True)
            self._cycles[key] = replace_in(driven, renamed)
        pairs = list(zip(machine.registers, state, strict=True))
        for unit in machine.stand_ins:
            arguments = replace_in(unit.arguments, pairs)
            pairs.append((unit.result, self.functions.call(unit.function, arguments)))
        values = self._unbundle(replace_in(self._cycles[key], pairs))
        following, watched = values[: len(state)], values[len(state) :]
        return tuple(following), dict(zip(self._watched, watched, strict=True))

    def _unbundle(self, terms: Term) -> list[Term]:
        """Most recur from cycle to cycle, and wrapping one for Python is the costly part."""
        context, parts = terms.ctx.ref(), []
        for at in range(terms.num_args()):
            address = z3.Z3_get_app_arg(context, terms.ast, at).value
            if address not in self._wrapped:
                self._wrapped[address] = terms.arg(at)
            parts.append(self._wrapped[address])
        return parts

    def _settle(self, path: Path, following: State) -> Iterator[Path]:
        """Keep control registers constant. That only makes terms smaller: no case is lost."""
        unsettled = [
            (steers, at)
            for steers, at in self._narrow
            if not following[at].eq(path.state[at]) and not is_constant(following[at])
        ]
        forking = [at for steers, at in unsettled if steers]
        for conditions, values in cases(path.conditions, [following[at] for at in forking]):
            state = list(following)
            for at, value in zip(forking, values, strict=True):
                state[at] = value
            for _, at in unsettled[len(forking) :]:
                (_, (value,)), *others = islice(cases(conditions, [state[at]]), 2)
                state[at] = state[at] if others else value
            yield replace(path, state=tuple(state), conditions=conditions)
