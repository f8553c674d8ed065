"""How to compute each signal of an observation from as little of the key as possible."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from sidelock.cnf_gen.circuit.deduce import Deduction, Step
from sidelock.cnf_gen.circuit.graph import Graph
from sidelock.cnf_gen.circuit.nodes import Affine


def support_of(signals: Iterable[int], supports: Mapping[int, int]) -> int:
    total = 0
    for signal in signals:
        total |= supports[signal >> 1]
    return total


def spread_supports(steps: Sequence[Step], supports: dict[int, int]) -> None:
    for step in steps:
        support = support_of(step.sources, supports)
        for target, is_fresh in zip(step.targets, step.fresh, strict=True):
            if is_fresh:
                supports[target >> 1] = support


class Routes(Deduction):
    """A deduction from the whole key schedule and some data, cheapest signal first.

    A signal's support is a bit mask: the union of those of the key-side variables that it is
    computed from. `cost` ranks supports, and is None for one that is too dear to follow. So a
    leak near the end of the cipher is reached from the ciphertext, and one in 3DES's second
    segment from whichever side is known sooner.
    """

    def __init__(
        self,
        graph: Graph,
        data: Iterable[int],
        key_supports: Mapping[int, int],
        cost: Callable[[int], int | None],
    ) -> None:
        super().__init__(graph)
        self.supports = {0: 0, **key_supports, **dict.fromkeys(data, 0)}
        for index in graph.key_nodes:
            self.resolved[index] = 1
        for variable in self.supports:
            self._mark(variable)
        reached = [0] * len(graph.nodes)
        waiting: list[tuple[int, int, int]] = []
        order, position = itertools.count(), 0
        tried: dict[int, int] = {}
        while True:
            ready = {}
            for variable in self.learnt[position:]:
                for index in graph.touching[variable]:
                    self._missing[index] -= 1
                    reached[index] |= self.supports[variable]
                    if self._missing[index] <= graph.slack[index] and not self.resolved[index]:
                        ready[index] = True
            position = len(self.learnt)
            for index in ready:
                if (price := cost(reached[index])) is not None:
                    heapq.heappush(waiting, (price, next(order), index))
            if not waiting:
                return
            price, _, index = heapq.heappop(waiting)
            is_stale = price != cost(reached[index]) or tried.get(index) == self._missing[index]
            if not (is_stale or self.resolved[index]):
                tried[index] = self._missing[index]
                self._follow(index)

    def _follow(self, index: int) -> None:
        done = len(self.steps)
        if isinstance(node := self.graph.nodes[index], Affine):
            self._solve_layer(index, node)
        else:
            self._try_gate(index)
        spread_supports(self.steps[done:], self.supports)

    def reaches(self, signals: Iterable[int]) -> bool:
        return all(self.known[signal >> 1] for signal in signals)
