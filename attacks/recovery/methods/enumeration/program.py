"""Observations as straight-line code that rejects keys, with the cheapest checks first.

There is one instruction: register d = a XOR (b AND c). The first registers hold 0, all ones, the
lanes still alive, and then the key variables.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sidelock.cnf_gen.circuit.deduce import Deduction, Step
from sidelock.cnf_gen.circuit.graph import Graph
from sidelock.cnf_gen.evidence import Batch
from sidelock.cnf_gen.gf2 import set_bits

ZEROS, ONES, ALIVE, FIRST_INPUT = range(4)

_SPARE_CHECKS = 32  # beyond one for each unknown bit, so that hardly a wrong key survives
_MAX_INSTRUCTIONS = 400_000  # about a second of compiling

Instruction = tuple[int, int, int, int]


@dataclass(frozen=True)
class Program:
    instructions: list[Instruction]
    stops: list[int]
    """Where each check ends, and the rest can be skipped if no lane is alive."""
    registers: int
    observations: list[int]


class _Emitter:
    """A signal is twice a value's number, plus one if inverted. Constants fold."""

    def __init__(self, inputs: int) -> None:
        self.instructions: list[Instruction] = []
        self.checks = 0
        self._first = FIRST_INPUT + inputs
        self._inverted: dict[int, int] = {1: ONES}

    def _emit(self, a: int, b: int, c: int) -> int:
        self.instructions.append((self._first + len(self.instructions), a, b, c))
        return self.instructions[-1][0]

    def _value(self, signal: int) -> int:
        if signal & 1 and signal not in self._inverted:
            self._inverted[signal] = self._emit(signal >> 1, ONES, ONES)
        return self._inverted[signal] if signal & 1 else signal >> 1

    def xor(self, a: int, b: int) -> int:
        if a < 2 or b < 2 or a >> 1 == b >> 1:
            return a ^ b
        return 2 * self._emit(a >> 1, b >> 1, ONES) | (a ^ b) & 1

    def xor_and(self, a: int, b: int, c: int) -> int:
        if b < 2 or c < 2:
            return self.xor(a, max(b, c)) if min(b, c) else a
        return 2 * self._emit(a >> 1, self._value(b), self._value(c)) | a & 1

    def results(self, step: Step, signals: dict[int, int]) -> list[int]:
        sources = [signals[literal >> 1] ^ literal & 1 for literal in step.sources]
        if step.table is None:
            total = 0
            for source in sources:
                total = self.xor(total, source)
            return [total]
        gates, outputs = step.table.gates
        registers = [0, 1]
        for x, low, change in gates:
            registers.append(self.xor_and(registers[low], sources[x], registers[change]))
        return [registers[output] for output in outputs]

    def require_zero(self, signal: int) -> None:
        if signal:
            self.instructions.append((ALIVE, ALIVE, ALIVE, self._value(signal)))
            self.checks += 1


def compile_checks(
    graph: Graph, observations: Iterable[Batch], key: Mapping[int, int], variables: Sequence[int]
) -> Program:
    """For keys that extend `key` by the variables. Each batch has one observation."""
    emitter, numbers = _Emitter(len(variables)), []
    inputs = {variable: 2 * at for at, variable in enumerate(variables, FIRST_INPUT)}
    schedule = dict[int, int]()
    for batch in observations:
        signals = {**batch.slices, **key, **inputs}
        steps = Deduction(graph).given(sorted(signals)).steps
        before = emitter.checks
        for step in _cheapest_checks_first(steps):
            targets = [literal >> 1 for literal in step.targets]
            if all(step.fresh) and all(target in schedule for target in targets):
                signals |= {target: schedule[target] for target in targets}
                continue
            for literal, result in zip(step.targets, emitter.results(step, signals), strict=True):
                signal = result ^ literal & 1
                emitter.require_zero(emitter.xor(signal, signals.setdefault(literal >> 1, signal)))
        schedule |= {v: signal for v, signal in signals.items() if graph.key_side[v]}
        if emitter.checks > before:
            numbers.append(batch.observations[0].number)
        is_enough = emitter.checks >= len(variables) + _SPARE_CHECKS
        if is_enough or len(emitter.instructions) > _MAX_INSTRUCTIONS:
            break
    return _allocate(emitter.instructions, FIRST_INPUT + len(variables), numbers)


def _cheapest_checks_first(steps: Sequence[Step]) -> Iterator[Step]:
    """The steps that the checks need, each once and after its sources."""
    cones: dict[int, int] = {}
    checks, tables = [], 0
    for at, step in enumerate(steps):
        cone = 1 << at
        compared = (x for x, fresh in zip(step.targets, step.fresh, strict=True) if not fresh)
        for literal in (*step.sources, *compared):
            cone |= cones.get(literal >> 1, 0)
        cones |= {x >> 1: cone for x, fresh in zip(step.targets, step.fresh, strict=True) if fresh}
        tables |= (step.table is not None) << at
        if not all(step.fresh):
            checks.append(cone)
    while checks:
        cheapest = min(checks, key=lambda cone: ((cone & tables).bit_count(), cone.bit_count()))
        yield from map(steps.__getitem__, set_bits(cheapest))
        checks = [rest for cone in checks if (rest := cone & ~cheapest)]


def _allocate(instructions: list[Instruction], fixed: int, observations: list[int]) -> Program:
    """Drop what no check reads, and reuse registers so that they stay in the fastest cache."""
    places = {value: value for value in range(fixed)}
    spare, registers = list[int](), fixed
    placed: list[Instruction] = []
    for result, *operands in reversed(instructions):
        if result not in places:
            continue
        if (target := places[result]) >= fixed:
            spare.append(target)
        for value in operands:
            if value not in places:
                places[value] = spare.pop() if spare else registers
                registers = max(registers, places[value] + 1)
        a, b, c = map(places.__getitem__, operands)
        placed.append((target, a, b, c))
    placed.reverse()
    stops = [at + 1 for at, instruction in enumerate(placed) if instruction[0] == ALIVE]
    return Program(placed, stops, registers, observations)
