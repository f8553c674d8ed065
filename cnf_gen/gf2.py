"""Linear algebra over GF(2). A vector, or an equation, is an integer with a bit for each term.

Adding two equations is then one XOR, whatever their length. Bits outside the unknowns ride along
through an elimination, so a caller can keep constants there, or tags that show what was summed.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache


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
    spare = [rest for each in equations if not (rest := extend(pivots, each, unknown)) & unknown]
    reduced: dict[int, int] = {}
    for pivot in reversed(pivots):
        reduced[pivot] = remainder(pivots[pivot], reduced)
    return dict(reversed(reduced.items())), spare


def extend(pivots: dict[int, int], equation: int, unknown: int = -1) -> int:
    """The equation's remainder, which joins `pivots` under its lowest unknown bit if it has one.

    So no equation in `pivots` has the pivot of an earlier one, which is all that `remainder` needs.
    """
    rest = remainder(equation, pivots)
    if open_bits := rest & unknown:
        pivots[open_bits & -open_bits] = rest
    return rest


def remainder(equation: int, pivots: Mapping[int, int]) -> int:
    """What is left of an equation without the pivot bits: 0 if their equations imply it."""
    for pivot, row in pivots.items():
        if equation & pivot:
            equation ^= row
    return equation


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
