"""Look-up tables, which a circuit keeps whole so that attacks can run them backwards."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

MAX_TABLE_INPUTS = 10  # the work of finding its clauses about triples with each further input


@dataclass(frozen=True)
class Table:
    """A function of `inputs` bits to `outputs` bits, most significant bit first."""

    inputs: int
    outputs: int
    values: tuple[int, ...]

    def __post_init__(self) -> None:
        if not 1 <= self.inputs <= MAX_TABLE_INPUTS:
            raise ValueError(f"a table has 1 to {MAX_TABLE_INPUTS} input bits")
        if len(self.values) != 1 << self.inputs:
            raise ValueError(f"a table of {self.inputs} input bits has {1 << self.inputs} values")
        if not all(0 <= value < 1 << self.outputs for value in self.values):
            raise ValueError(f"a table's value does not fit its {self.outputs} output bits")

    def __hash__(self) -> int:
        return hash(self.values[:8])  # tables key caches on hot paths

    @cached_property
    def inverse(self) -> "Table | None":
        if self.inputs != self.outputs or len(set(self.values)) != len(self.values):
            return None
        preimages = sorted(range(len(self.values)), key=self.values.__getitem__)
        return Table(self.inputs, self.outputs, tuple(preimages))

    @cached_property
    def balanced(self) -> bool:
        """Whether every output value has equally many preimages."""
        counts = Counter(self.values)
        return len(counts) == 1 << self.outputs and len(set(counts.values())) == 1

    def truth_table(self, output: int) -> int:
        """Bit x of the result is that output's value on input x."""
        shift = self.outputs - 1 - output
        return sum((value >> shift & 1) << x for x, value in enumerate(self.values))

    @cached_property
    def gates(self) -> tuple[list[tuple[int, int, int]], list[int]]:
        """The table as straight-line code: steps, and the register of each output.

        Registers 0 and 1 hold the constants. Step (x, low, change) appends the register
        low XOR (input x AND change): Davio's expansion, with equal subfunctions shared.
        """
        steps: list[tuple[int, int, int]] = []
        registers: dict[tuple[int, int], int] = {}

        def expand(function: int, x: int) -> int:
            if x == self.inputs:
                return function
            if (function, x) not in registers:
                half = 1 << (self.inputs - 1 - x)
                low = function & ((1 << half) - 1)
                register = expand(low, x + 1)
                if change := low ^ (function >> half):
                    steps.append((x, register, expand(change, x + 1)))
                    register = len(steps) + 1
                registers[function, x] = register
            return registers[function, x]

        return steps, [expand(self.truth_table(bit), 0) for bit in range(self.outputs)]
