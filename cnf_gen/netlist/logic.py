"""Building gates on signals that may be undefined, with constants folded and equal gates shared."""

from functools import lru_cache
from typing import NamedTuple

from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.cnf_gen.circuit.table import Table

UNDEFINED = -2
"""A signal that depends on an uninitialised register or an undriven wire. So is its inverse, -1."""


class Logic:
    def __init__(self, builder: CircuitBuilder) -> None:
        self._builder = builder
        self._built: dict[tuple[object, Word], Word] = {}

    def and_(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        if FALSE in (a, b):
            return FALSE
        if a < 0:
            return UNDEFINED
        if ("and", (a, b)) not in self._built:
            self._built["and", (a, b)] = self._builder.and_((a,), (b,))
        return self._built["and", (a, b)][0]

    def xor(self, a: int, b: int) -> int:
        inverted = (a ^ b) & 1
        a, b = sorted((a & ~1, b & ~1))
        if a < 0:
            return UNDEFINED
        if ("xor", (a, b)) not in self._built:
            self._built["xor", (a, b)] = self._builder.xor((a,), (b,))
        return self._built["xor", (a, b)][0] ^ inverted

    def mux(self, low: int, high: int, select: int) -> int:
        if select == FALSE or low == high:
            return low
        if select == TRUE:
            return high
        return self.xor(low, self.and_(select, self.xor(low, high)))

    def lookup(self, table: Table, inputs: Word) -> Word:
        """Only the outputs that are still nonlinear, once constants are put in, need a table."""
        # A signal keeps its inversion, so that every copy of an S-box is the same table.
        signals, pattern = [FALSE], []
        for literal in inputs:
            earlier = (at for at, seen in enumerate(signals) if seen >> 1 == literal >> 1 >= 0)
            at = next(earlier, len(signals))
            if at == len(signals):
                signals.append(literal)
            pattern.append(2 * at + (signals[at] != literal))
        results = [FALSE] * table.outputs
        for part in _specialise(table, tuple(pattern)):
            word = tuple(signals[at >> 1] ^ at & 1 for at in part.inputs)
            if min(word) < 0:
                bits = (UNDEFINED,) * len(part.outputs)
            elif part.table is None:
                total = FALSE
                for literal in word:
                    total = self.xor(total, literal)
                bits = (total,)
            else:
                if (part.table, word) not in self._built:
                    self._built[part.table, word] = self._builder.lookup(part.table, word)
                bits = self._built[part.table, word]
            for output, bit in zip(part.outputs, bits, strict=True):
                results[output] = bit
        return tuple(results)


class _Part(NamedTuple):
    """Some outputs of a table: a smaller table of `inputs`, or their XOR if there is none."""

    table: Table | None
    inputs: Word
    outputs: tuple[int, ...]


@lru_cache(maxsize=4096)
def _specialise(table: Table, pattern: Word) -> list[_Part]:
    """The table on inputs that are literals over variables 1, 2... and the constant 0."""
    count = max(pattern) >> 1

    def value(assignment: int) -> int:
        """Bit v of the assignment is variable v."""
        row = 0
        for literal in pattern:
            row = row << 1 | (assignment >> (literal >> 1) ^ literal) & 1
        return table.values[row]

    values = {assignment: value(assignment) for assignment in range(0, 2 << count, 2)}
    changes = {
        v: {result ^ values[assignment ^ 1 << v] for assignment, result in values.items()}
        for v in range(1, count + 1)
    }
    parts, nonlinear = [], dict[Word, list[int]]()
    for output in range(table.outputs):
        shift = table.outputs - 1 - output
        effects = {v: {change >> shift & 1 for change in changes[v]} for v in changes}
        used = tuple(v for v in effects if 1 in effects[v])
        if all(effects[v] == {1} for v in used):
            parts.append(_Part(None, (values[0] >> shift & 1, *(2 * v for v in used)), (output,)))
        else:
            nonlinear.setdefault(used, []).append(output)
    for used, outputs in nonlinear.items():
        rows = []
        for row in range(1 << len(used)):
            full = values[sum((row >> at & 1) << v for at, v in enumerate(reversed(used)))]
            bits = (full >> table.outputs - 1 - output & 1 for output in reversed(outputs))
            rows.append(sum(bit << at for at, bit in enumerate(bits)))
        smaller = Table(len(used), len(outputs), tuple(rows))
        parts.append(_Part(smaller, tuple(2 * v for v in used), tuple(outputs)))
    return parts
