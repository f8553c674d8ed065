"""How errors in noisy readings spread to what is deduced from them.

The bias of a bit is the chance that it is right, less the chance that it is wrong. Biases multiply
in an XOR of independent bits (Matsui's piling-up lemma), and an error that enters twice cancels. A
table's output is taken to be right only if all its inputs are. These figures only steer a ranking.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import compress
from operator import or_, xor

from sidelock.cnf_gen.circuit.deduce import Step
from sidelock.cnf_gen.gf2 import set_bits


class ErrorSpread:
    """`biases` are those of the variables that were read, and `steps` deduce from them."""

    def __init__(self, biases: Mapping[int, float], steps: Sequence[Step]) -> None:
        self._biases = list(biases.values())
        self._errors = {variable: 1 << at for at, variable in enumerate(biases)}
        """For each variable, the mask of the independent errors that it sums."""
        for step in steps:
            sources = [literal >> 1 for literal in step.sources]
            for literal in compress(step.targets, step.fresh):
                if step.table is None:
                    self._errors[literal >> 1] = self._combined(sources, cancelling=True)
                elif (intact := self.intact(sources)) < 1:
                    self._errors[literal >> 1] = 1 << len(self._biases)
                    self._biases.append(intact)

    def _combined(self, variables: Iterable[int], cancelling: bool) -> int:
        return reduce(xor if cancelling else or_, (self._errors.get(v, 0) for v in variables), 0)

    def bias(self, variables: Iterable[int]) -> float:
        """Of their XOR."""
        return math.prod(self._biases[at] for at in set_bits(self._combined(variables, True)))

    def intact(self, variables: Iterable[int]) -> float:
        """The chance that no error reaches any of them."""
        errors = set_bits(self._combined(variables, False))
        return math.prod((1 + self._biases[at]) / 2 for at in errors)
