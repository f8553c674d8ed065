"""The proof that RTL does what a model does, by induction over requests.

Base: from any state, a reset and a key lead to the model's start-up and then to an idle cycle.
Step: from any idle state with any trusted state, each request has the model's transfers and alarm,
and ends idle with the model's trusted state. Both run with prompt partners. `each_cycle`
extends them to every delay: a cycle in which the engine waits changes nothing.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import z3

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.agreement import each_cycle
from sidelock.proofs.agreement.follower import Demand, DivergedError, Follower
from sidelock.proofs.agreement.machine import State, SymbolicRtl, Term, variables_in
from sidelock.proofs.agreement.paths import Explorer, Path, fresh
from sidelock.proofs.agreement.ports import CHANNELS
from sidelock.proofs.agreement.solving import evaluate, example
from sidelock.proofs.manifest.tables import SchemeRtl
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
    def __init__(self, machine: SymbolicRtl, engine: SchemeRtl, build: Callable[..., Any]) -> None:
        self._machine, self._engine, self._build = machine, engine, build
        self._held = variables_in(*map(machine.wire, engine.held))
        # A bug can leave a wire unused, and so removed. Its cover is then not reached.
        self._covers = {n: w for n, w in engine.covers.items() if w.keys() <= machine.wires.keys()}
        covered = [name for wires in self._covers.values() for name in wires]
        watched = [*machine.inputs, *machine.outputs, *covered]
        self._explorer = Explorer(machine, watched, self._held)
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
        for path, demands in each_cycle.obligations(machine, explorer):
            self._check(path, [], demands)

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
                        demand = Demand("idle_as_before", len(path.cycles) - 1, same)
                        self._check(path, [], [demand])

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
            self._note_covers(path, f"{name}_alarm" if chip.alarmed else name, witness)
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
