"""Look-up tables and GF(2) matrices: the parts of a cipher that a circuit keeps whole."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

MAX_TABLE_INPUTS = 10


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


def matrix_of(function: Callable[[int], int], inputs: int, outputs: int) -> list[list[int]]:
    """For each output bit of a GF(2)-linear function, the input bits that it sums."""
    images = [function(1 << (inputs - 1 - column)) for column in range(inputs)]
    return [
        [column for column, image in enumerate(images) if image >> (outputs - 1 - row) & 1]
        for row in range(outputs)
    ]


def eliminate(equations: Iterable[int], unknown: int) -> tuple[dict[int, int], list[int]]:
    """Gauss-Jordan elimination of the `unknown` bits from equations given as bit masks.

    Returns the reduced equation of each pivot bit, and the equations left with no unknown.
    """
    pivots: dict[int, int] = {}
    spare = []
    for equation in equations:
        for pivot, row in pivots.items():
            if equation & pivot:
                equation ^= row
        if open_bits := equation & unknown:
            lowest = open_bits & -open_bits
            for pivot, row in pivots.items():
                if row & lowest:
                    pivots[pivot] = row ^ equation
            pivots[lowest] = equation
        else:
            spare.append(equation)
    return pivots, spare


@cache
def inverse_rows(rows: tuple[tuple[int, ...], ...], inputs: int) -> list[list[int]]:
    """The rows of a matrix's inverse; none if it has no inverse."""
    pivots, spare = eliminate(equations_of(rows, inputs), (1 << inputs) - 1)
    if spare or len(pivots) != inputs:
        return []
    return [set_bits(pivots[1 << column] >> inputs) for column in range(inputs)]


def equations_of(rows: Iterable[Iterable[int]], inputs: int) -> list[int]:
    """A matrix as sums that are 0, over its inputs and then its outputs."""
    return [sum(1 << column for column in row) | 1 << inputs + at for at, row in enumerate(rows)]


def set_bits(mask: int) -> list[int]:
    """The positions of the ones in a mask, lowest first."""
    digits = bin(mask)[:1:-1]
    positions = []
    position = digits.find("1")
    while position >= 0:
        positions.append(position)
        position = digits.find("1", position + 1)
    return positions
