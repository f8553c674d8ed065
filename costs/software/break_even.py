"""From what size one cipher or suite is cheaper than another."""

from collections.abc import Mapping

from sidelock.costs.figures import Cell, modelled

Line = tuple[float, float]
"""A cost: that of setup, and the price of a byte."""


def break_even(first: Line, second: Line) -> float | None:
    """The size at which the two are equal, if there is one."""
    setups, prices = first[0] - second[0], second[1] - first[1]
    return setups / prices if setups * prices > 0 else None


def cheaper_of(name: str, costs: Mapping[str, Line]) -> list[Cell]:
    """Which of two is cheaper, and from what size."""
    first, second = costs.values()
    cheaper = min(costs, key=lambda choice: costs[choice][::-1])
    if (size := break_even(first, second)) is None:
        return ["the same" if first == second else f"{cheaper} at any size"]
    return [f"{cheaper} above", modelled(".".join([name, *costs]), size, "bytes"), "bytes"]
