"""What each input of a masked design carries in each cycle, as its manifest says.

Time counts from power-up, so the reset and the warm-up come first, and cycle 0 is at time `reset`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sidelock.cnf_gen.circuit import KEY, PLAINTEXT
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.netlist import ports
from sidelock.cnf_gen.netlist.manifest import CoreManifest, Inputs
from sidelock.cnf_gen.netlist.structure import UNDEFINED, Structure
from sidelock.cnf_gen.netlist.unroll import MAX_CYCLES, check_cycles
from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.masking.expressions import Expressions, Leaf, Source

Drive = Mapping[int, Source | int]
"""For the variable of each input, its source or its constant."""

POWER_UP = "$power_up"
"""The name of the sources that flip-flops without an initial value start from."""
HELD = "$held"
"""The name of the random sources that are drawn once."""


@dataclass(frozen=True)
class Stimulus:
    reset: int
    driven: list[Drive]
    """The reset, the warm-up, and then the steps."""
    resting: Drive
    """In every later cycle."""
    is_stream: bool
    """Whether every cycle brings new secrets. Otherwise one sharing stays on the ports."""

    def at(self, time: int) -> Drive:
        return self.driven[time] if time < len(self.driven) else self.resting

    def leaf(self, source: Source, time: int) -> Leaf:
        stays = source.role == "share" or source.name in (PLAINTEXT, HELD)
        return Leaf(source, None if stays and not self.is_stream else time)

    def sources(self) -> dict[int, set[Source | int]]:
        """All that each input ever carries."""
        drives = {id(drive): drive for drive in (self.resting, *self.driven)}.values()
        return {variable: {drive[variable] for drive in drives} for variable in self.resting}

    def carrying(self, *roles: str) -> tuple[int, ...]:
        """The inputs that have one of these roles in some cycle."""
        return tuple(
            2 * variable
            for variable, sources in self.sources().items()
            if any(isinstance(each, Source) and each.role in roles for each in sources)
        )


class Machine:
    """A netlist, or the part of it in `only`, run on expressions."""

    def __init__(
        self, structure: Structure, expressions: Expressions, only: set[int] | None = None
    ) -> None:
        netlist = structure.netlist
        self._expressions, self._size, self._only = expressions, netlist.variables, only
        self._gates = [gate for gate in netlist.gates if only is None or gate.output in only]
        self._flip_flops = [f for f in netlist.flip_flops if only is None or f.output in only]
        self.state = {
            each.output: expressions.leaf(Leaf(Source("public", POWER_UP, each.output), None))
            if each.initial is None
            else each.initial
            for each in self._flip_flops
        }

    def cycle(self, stimulus: Stimulus, time: int) -> list[int]:
        """The value of each variable."""
        expressions, values = self._expressions, [FALSE] * self._size
        for variable, source in stimulus.at(time).items():
            if isinstance(source, int):
                values[variable] = source
            elif self._only is None or variable in self._only:
                values[variable] = expressions.leaf(stimulus.leaf(source, time))
        for variable, value in self.state.items():
            values[variable] = value
        for kind, inputs, output in self._gates:
            values[output] = expressions.gate(kind, [values[x >> 1] ^ x & 1 for x in inputs])
        self.state = {f.output: values[f.input >> 1] ^ f.input & 1 for f in self._flip_flops}
        return values


def stimulus_of(manifest: CoreManifest, structure: Structure, *, randomness: bool) -> Stimulus:
    netlist = structure.netlist
    masked = ports.masked_ports(manifest, netlist)
    _check_reach(manifest, structure, masked)

    resting: dict[int, Source | int] = {
        literal >> 1: FALSE for word in netlist.inputs.values() for literal in word
    }
    for secret, shares in masked.shares.items():
        for share, word in enumerate(shares):
            for bit, literal in enumerate(reversed(word)):
                resting[literal >> 1] = Source("share", secret, bit, share, len(shares))
    random = dict.fromkeys(masked.random, "") | dict.fromkeys(masked.held, HELD)
    for literal, name in random.items() if randomness else ():
        resting[literal >> 1] = Source("random", name, literal >> 1)
    for literal in (*masked.public, *netlist.inputs.get(UNDEFINED, ())):
        resting[literal >> 1] = Source("public", "", literal >> 1)

    constant, *steps = (
        dict(_assignments(manifest, structure, table, place))
        for place, table in manifest.tables.items()
    )
    declared = {*random, *masked.public, *netlist.inputs.get(UNDEFINED, ())}
    declared |= {
        literal for shares in masked.shares.values() for word in shares for literal in word
    }
    declared |= {2 * variable for table in (constant, *steps) for variable in table}
    resting |= constant
    driven: list[Drive] = []
    if manifest.reset:
        _, (literal,), level = ports.condition(netlist, manifest.reset, netlist.inputs, "input")
        declared.add(literal)
        resting[literal >> 1] = constant.get(literal >> 1, level ^ 1)
        driven += [resting | {literal >> 1: level}] * manifest.reset_cycles
    _check_declared(structure, declared)
    if manifest.warm_up:
        idle = {
            variable: Source("public", "", variable)
            for variable, source in resting.items()
            if isinstance(source, Source) and source.role == "share"
        }
        driven = [{**drive, **idle} for drive in driven]
        driven += [resting | idle] * manifest.warm_up

    stimulus = Stimulus(len(driven), driven, resting, is_stream=not manifest.step)
    for at, (step, table) in enumerate(zip(manifest.step, steps, strict=True), 1):
        with ports.at(f"step[{at}]"):
            _add_step(structure, stimulus, resting | table, step.until, step.cycles)
    _check_asynchronous(structure, stimulus)
    return stimulus


def _assignments(
    manifest: CoreManifest, structure: Structure, table: Inputs, place: str
) -> Iterator[tuple[int, Source | int]]:
    """A key that is not shared is a secret of one share, and such a plaintext is public."""
    netlist = structure.netlist
    for target, text in table.items():
        with ports.at(f"{place}.{target}"):
            word = ports.bits(netlist, target, netlist.inputs, "input")
            name, left, right = ports.split(text)
            variables = [literal >> 1 for literal in word]
            if (operand := name.casefold()) in map(str.casefold, manifest.shares):
                raise InputError(f"{name} is shared, so it has its ports under [shares]")
            if operand not in (KEY, PLAINTEXT):
                yield from zip(variables, ports.number(text, len(word)), strict=True)
                continue
            bits = range(len(word) - 1 if left is None else left, (right or 0) - 1, -1)
            if len(bits) != len(word):
                raise InputError(f"{quoted(text)} has {len(bits)} bits, and the port {len(word)}")
            for variable, bit in zip(variables, bits, strict=True):
                yield variable, Source("share" if operand == KEY else "public", operand, bit)


def _add_step(
    structure: Structure, stimulus: Stimulus, drive: Drive, until: str | None, cycles: int | None
) -> None:
    driven, netlist = stimulus.driven, structure.netlist
    limit = cycles or (1 if until is None else ports.MAX_WAIT)
    check_cycles(len(driven) + (limit if until is None else 0))
    if until is None:
        driven += [drive] * limit
        return
    name, (literal,), level = ports.condition(netlist, until, netlist.wires, "wire")
    machine = Machine(
        structure, Expressions(), structure.fan_in((literal,), through_registers=True)
    )
    for time in range(start := len(driven)):
        machine.cycle(stimulus, time)
    for time in range(start, min(start + limit, MAX_CYCLES)):
        driven.append(drive)
        if (value := machine.cycle(stimulus, time)[literal >> 1] ^ literal & 1) > TRUE:
            cause = f"in cycle {time - stimulus.reset}, {name} is not fixed by the manifest"
            raise InputError(cause, fix="Wait a fixed number of `cycles` in place of `until`.")
        if value == level:
            return
    raise InputError(
        f"{until} is still false after {len(driven) - start} cycles",
        fix="Check the reset and the earlier steps, or allow more `cycles`.",
    )


def _check_reach(manifest: CoreManifest, structure: Structure, masked: ports.MaskedPorts) -> None:
    """A proof about ports that the design ignores would be about the wrong design."""
    netlist = structure.netlist
    if not masked.shares:
        raise InputError("names no secret", fix='Add [shares], as in a = ["a0", "a1"].')
    for secret, shares in masked.shares.items():
        if not any(structure.is_read(literal) for word in shares for literal in word):
            raise InputError("reaches no gate or register", place=f"shares.{secret}")
    random: dict[tuple[str, str], list[int]] = {}
    for place, texts in (("random", manifest.random), ("held_random", manifest.held_random)):
        for text in texts:
            name, part = ports.select(netlist, text, netlist.inputs, "input")
            random.setdefault((place, name), []).extend(netlist.inputs[name][part])
    for (place, name), word in random.items():
        if not any(map(structure.is_read, word)):
            cause = f"{name} reaches no gate or register: it is tied off inside {netlist.top}"
            raise InputError(cause, place=place)


def _check_declared(structure: Structure, declared: set[int]) -> None:
    """A share that was forgotten must not pass for a constant."""
    netlist, loose = structure.netlist, []
    for name, word in netlist.inputs.items():
        unset = [x for x in word if x not in declared and structure.is_read(x)]
        if unset:
            loose.append(name if len(unset) == len(word) else structure.name(unset[-1] >> 1)[0])
    if loose:
        fix = "Give each a value under [inputs], or list it in `random`, `public` or [shares]."
        raise InputError(f"nothing drives {', '.join(loose)}", fix=fix)


def _check_asynchronous(structure: Structure, stimulus: Stimulus) -> None:
    """A glitch on such a pin is stored, which no model here allows for."""
    if structure.asynchronous:
        data = structure.fan_out(stimulus.carrying("share", "random"))
        if culprits := sorted(structure.asynchronous & data):
            name = structure.name(culprits[0])[0]
            cause = f"{name} sets or clears a register asynchronously, and depends on masked data"
            raise InputError(cause, fix="Make that reset synchronous.")
