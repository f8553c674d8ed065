"""One step of a transition system, in an incremental SAT solver."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.encoding.clauses import ZERO, Formula
from sidelock.cnf_gen.solvers import open_core_solver
from sidelock.proofs.invariants.lemmas import Lemma
from sidelock.proofs.invariants.logic import Substitution
from sidelock.proofs.invariants.system import System

_CONFLICTS = 20_000
"""Between looks at the clock."""


class OutOfTimeError(Exception):
    pass


class Clock:
    """Of the process's CPU time, so that a busy machine changes no result."""

    def __init__(self) -> None:
        self._deadline = 0.0

    def allow(self, seconds: float) -> None:
        self._deadline = time.process_time() + seconds

    @property
    def left(self) -> float:
        return self._deadline - time.process_time()


@dataclass(frozen=True)
class Steps:
    """Those of a system in which some inputs and registers are `fixed` to constants."""

    system: System
    fixed: Mapping[int, int]
    clock: Clock

    def first(self) -> "Stepper":
        registers = self.system.registers.items()
        return Stepper(self, {v: each.initial for v, each in registers if each.initial is not None})

    def later(self, lemmas: Sequence[Lemma]) -> "Stepper":
        """From states in which those of these lemmas that are `merges` hold.

        Registers that are equal become one, so the logic of two copies is shared, not compared.
        """
        merged: dict[int, int] = {}

        def resolve(literal: int) -> int:
            while (other := merged.get(literal >> 1)) is not None:
                literal = other ^ literal & 1
            return literal

        for lemma in lemmas:
            for pair in self.merges(lemma):
                low, high = sorted(map(resolve, pair))
                if low >> 1 != high >> 1:
                    merged[high >> 1] = low ^ high & 1
        return Stepper(self, {variable: resolve(2 * variable) for variable in merged})

    def merges(self, lemma: Lemma) -> list[tuple[int, int]]:
        """If it says only that registers equal each other or constants, those pairs."""
        system = self.system
        if len(lemma) != 1:
            return []
        [(predicate, value)] = lemma
        pairs = [(system.lemma(lemma), TRUE)]
        if value and predicate.relation == "==":
            sides = system.term(predicate.left), system.term(predicate.right)
            pairs = list(zip_longest(*sides, fillvalue=FALSE))
        is_plain = all(x <= TRUE or x >> 1 in system.registers for pair in pairs for x in pair)
        return pairs if is_plain else []


class Stepper:
    """The assumptions hold before and after the step, and the assertions before it.

    Its methods take the system's literals, and give the solver's. Logic is encoded when first used.
    """

    def __init__(self, steps: Steps, given: Mapping[int, int]) -> None:
        """`given` has a literal to stand for some registers, before the step."""
        system, fixed = steps.system, steps.fixed
        self.system, self._clock = system, steps.clock
        self._formula = Formula()
        self._solver = open_core_solver(self._formula)
        self._encoded = {0: ZERO}

        def present(variable: int) -> int:
            literal = fixed.get(variable, given.get(variable, 2 * variable))
            return fixed.get(literal >> 1, literal & ~1) ^ literal & 1

        def following(variable: int) -> int:
            if variable in fixed:
                return fixed[variable]
            register = system.registers.get(variable)
            return self._before(register.next) if register else system.gates.fresh()

        self._before = Substitution(system.gates, present)
        self._after = Substitution(system.gates, following)
        for fact in (self.before(system.assumed), self.after(system.assumed)):
            self.add([fact])
        self.add([self.before(system.safe)])

    def fresh(self) -> int:
        return self._formula.fresh()

    def add(self, clause: Sequence[int]) -> None:
        self._formula.add(clause)

    def before(self, literal: int) -> int:
        return self._encode(self._before(literal))

    def after(self, literal: int) -> int:
        return self._encode(self._after(literal))

    def _encode(self, literal: int) -> int:
        encoded, add = self._encoded, self.add
        if literal >> 1 not in encoded:
            for variable in self.system.gates.cone([literal], encoded):
                y = encoded[variable] = self.fresh()
                if (gate := self.system.gates.driver.get(variable)) is None:
                    continue
                a, b, *rest = (-encoded[x >> 1] if x & 1 else encoded[x >> 1] for x in gate.inputs)
                if gate.kind == "and":
                    clauses = [[-y, a], [-y, b], [y, -a, -b]]
                elif gate.kind == "xor":
                    clauses = [[-y, a, b], [-y, -a, -b], [y, -a, b], [y, a, -b]]
                else:
                    [s] = rest
                    clauses = [[s, -a, y], [s, a, -y], [-s, -b, y], [-s, b, -y]]
                for clause in clauses:
                    add(clause)
        return -encoded[literal >> 1] if literal & 1 else encoded[literal >> 1]

    def can(self, assumptions: Sequence[int], clause: Sequence[int] | None = None) -> bool:
        """Whether there is such a step. The clause holds for this question only."""
        if clause is not None:
            switch = self.fresh()
            self.add([-switch, *clause])
            assumptions = [switch, *assumptions]
        answer = None
        while answer is None:
            if self._clock.left < 0:
                raise OutOfTimeError
            answer = self._solver.solve(assumptions, _CONFLICTS)
        if clause is not None:
            self.add([-switch])
        return answer

    def values(self, literals: Sequence[int]) -> list[bool]:
        """In the step just found."""
        return self._solver.values(literals)

    def core(self) -> set[int]:
        """Assumptions that were enough to leave no step."""
        return set(self._solver.core())
