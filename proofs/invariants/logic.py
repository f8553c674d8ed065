"""Gates with constants folded and equal gates shared, and copies of them on other inputs."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import reduce
from itertools import zip_longest

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.netlist.gates import Gate, GateKind


class Gates:
    """Signals are literals, and words are LSB first. A gate is numbered after its inputs."""

    def __init__(self) -> None:
        self.variables = 1
        self.driver: dict[int, Gate] = {}
        self._built: dict[tuple[GateKind, tuple[int, ...]], int] = {}

    def fresh(self) -> int:
        self.variables += 1
        return 2 * (self.variables - 1)

    def _gate(self, kind: GateKind, *inputs: int) -> int:
        if (literal := self._built.get((kind, inputs))) is None:
            literal = self._built[kind, inputs] = self.fresh()
            self.driver[literal >> 1] = Gate(kind, inputs, literal >> 1)
        return literal

    def and_(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        if a in (FALSE, b ^ 1):
            return FALSE
        return b if a in (TRUE, b) else self._gate("and", a, b)

    def xor(self, a: int, b: int) -> int:
        inverted = (a ^ b) & 1
        a, b = sorted((a & ~1, b & ~1))
        return inverted ^ (FALSE if a == b else b if a == FALSE else self._gate("xor", a, b))

    def mux(self, low: int, high: int, select: int) -> int:
        if select & 1:
            low, high, select = high, low, select ^ 1
        if select == FALSE or low == high:
            return low
        if low in (FALSE, TRUE):
            return self.and_(select, high ^ low) ^ low
        if high in (FALSE, TRUE):
            return self.and_(select ^ 1, low ^ high) ^ high
        return self._gate("mux", low, high, select)

    def build(self, kind: GateKind, inputs: Sequence[int]) -> int:
        if kind == "mux":
            return self.mux(*inputs)
        return self.and_(*inputs) if kind == "and" else self.xor(*inputs)

    def all_of(self, literals: Iterable[int]) -> int:
        return reduce(self.and_, literals, TRUE)

    def equal(self, a: Sequence[int], b: Sequence[int]) -> int:
        return self.all_of(self.xor(x, y) ^ 1 for x, y in zip_longest(a, b, fillvalue=FALSE))

    def less(self, a: Sequence[int], b: Sequence[int]) -> int:
        result = FALSE
        for x, y in zip_longest(a, b, fillvalue=FALSE):
            result = self.mux(result, y, self.xor(x, y))
        return result

    def select(self, bits: Sequence[int], address: Sequence[int], otherwise: int) -> int:
        level = list(bits)
        for bit in address:
            pairs = zip_longest(level[::2], level[1::2], fillvalue=otherwise)
            level = [self.mux(low, high, bit) for low, high in pairs]
        return level[0] if level else otherwise

    def shift(
        self, word: Sequence[int], by: Sequence[int], width: int, *, is_signed: bool
    ) -> list[int]:
        """To the right, or if negative to the left, with zeros shifted in."""
        stages = min(len(by) - is_signed, max(len(word), width).bit_length())
        sign = by[-1] if is_signed else FALSE
        in_range = self.all_of(self.xor(bit, sign) ^ 1 for bit in by[stages:])
        bits = dict(enumerate(word))
        for stage in reversed(range(stages + 1)):
            select, step = (by[stage], 1 << stage) if stage < stages else (sign, -(1 << stage))
            # The later stages move a bit down by less than this one does.
            places = {at - moved for at in bits for moved in (0, step)}
            bits = {
                at: bit
                for at in sorted(places)
                if 0 <= at < width + (1 << stage) - 1
                and (bit := self.mux(bits.get(at, FALSE), bits.get(at + step, FALSE), select))
            }
        return [self.and_(in_range, bits.get(at, FALSE)) for at in range(width)]

    def cone(self, literals: Iterable[int], known: Container[int] = ()) -> list[int]:
        """The variables that these read, back to `known` ones, each after its inputs."""
        found: set[int] = set()
        pending = [literal >> 1 for literal in literals]
        while pending:
            variable = pending.pop()
            if variable and variable not in found and variable not in known:
                found.add(variable)
                if gate := self.driver.get(variable):
                    pending += [literal >> 1 for literal in gate.inputs]
        return sorted(found)


class Substitution:
    """Gives the literal of a signal once each variable that no gate drives is `replace`d."""

    def __init__(self, gates: Gates, replace: Callable[[int], int]) -> None:
        self._gates, self._replace = gates, replace
        self._copies = {0: FALSE}

    def __call__(self, literal: int) -> int:
        gates, copies = self._gates, self._copies
        if literal >> 1 not in copies:
            for variable in gates.cone([literal], copies):
                if gate := gates.driver.get(variable):
                    inputs = [copies[each >> 1] ^ each & 1 for each in gate.inputs]
                    copies[variable] = gates.build(gate.kind, inputs)
                else:
                    copies[variable] = self._replace(variable)
        return copies[literal >> 1] ^ literal & 1
