"""Questions for Z3, in which AES and the multiplier are unknown functions.

Z3 is slow to see that two calls have equal arguments when these are written differently. So each
call's result is a variable, which two calls share once their arguments are proved equal. That
admits more behaviours than a function has, so a proof stands; an example is checked and refined.
"""

import random
from collections.abc import Iterator
from itertools import pairwise

import z3

from sidelock.harness.jobs import NoAnswerError
from sidelock.proofs.agreement.machine import (
    Term,
    constant_like,
    replace_in,
    variables_in,
    width_of,
)
from sidelock.proofs.schemes.chip import WORD_BITS


def example(*conditions: Term) -> z3.ModelRef | None:
    """Values under which all of them hold, or None if there are none."""
    solver = z3.SolverFor("QF_BV")
    solver.add(*conditions)
    answer = solver.check()
    if answer == z3.unknown:
        raise NoAnswerError(f"Z3 gave no answer: {solver.reason_unknown()}")
    return solver.model() if answer == z3.sat else None


def evaluate(witness: z3.ModelRef, term: Term) -> Term:
    return witness.eval(term, model_completion=True)


def is_constant(term: Term) -> bool:
    return bool(z3.is_bv_value(term) or z3.is_true(term) or z3.is_false(term))


def cases(
    conditions: tuple[Term, ...], terms: list[Term]
) -> Iterator[tuple[tuple[Term, ...], list[Term]]]:
    """Each combination of values that the terms can have, with the conditions that then hold."""
    if all(map(is_constant, terms)):
        yield conditions, terms
        return
    taken: list[Term] = []
    while (witness := example(*conditions, *map(z3.Not, taken))) is not None:
        values = [evaluate(witness, term) for term in terms]
        taken.append(z3.simplify(z3.And([a == b for a, b in zip(terms, values, strict=True)])))
        yield (*conditions, taken[-1]), values


class Functions:
    def __init__(self) -> None:
        # Each entry keeps its term alive, or Z3 would give that id to another.
        self._by_term: dict[tuple[str, int], tuple[Term, Term]] = {}
        self._by_sample: dict[tuple[str, int], list[tuple[Term, Term]]] = {}
        self._calls: dict[int, tuple[str, Term]] = {}

    def call(self, name: str, arguments: Term) -> Term:
        key = (name, arguments.get_id())
        if key not in self._by_term:
            self._by_term[key] = arguments, self._result(name, z3.simplify(arguments))
        return self._by_term[key][1]

    def _result(self, name: str, arguments: Term) -> Term:
        alike = self._by_sample.setdefault((name, _sample(arguments)), [])
        for earlier, result in alike:
            if earlier.eq(arguments) or example(earlier != arguments) is None:
                return result
        result = z3.BitVec(f"{name} {len(self._calls)}", WORD_BITS)
        alike.append((arguments, result))
        self._calls[result.get_id()] = name, arguments
        return result

    def example(self, *conditions: Term) -> z3.ModelRef | None:
        """An example in which calls with equal arguments have equal results."""
        lemmas: list[Term] = []
        while (witness := example(*conditions, *lemmas)) is not None:
            groups: dict[tuple[str, int], list[tuple[Term, Term]]] = {}
            for name, arguments, result in self._calls_beneath(conditions):
                value = evaluate(witness, arguments).as_long()
                groups.setdefault((name, value), []).append((arguments, result))
            broken = [
                z3.Implies(these == those, this == that)
                for group in groups.values()
                for (these, this), (those, that) in pairwise(group)
                if z3.is_false(evaluate(witness, this == that))
            ]
            if not broken:
                return witness
            lemmas += broken
        return None

    def _calls_beneath(self, terms: tuple[Term, ...]) -> Iterator[tuple[str, Term, Term]]:
        pending, seen = variables_in(*terms), set()
        while pending:
            result = pending.pop()
            if result.get_id() in self._calls and result.get_id() not in seen:
                seen.add(result.get_id())
                name, arguments = self._calls[result.get_id()]
                pending += variables_in(arguments)
                yield name, arguments, result


def _sample(term: Term) -> int:
    """Its value at one arbitrary point, which tells most unequal terms apart."""
    pairs = []
    for variable in variables_in(term):
        bits = random.Random(variable.decl().name()).getrandbits
        pairs.append((variable, constant_like(variable, bits(width_of(variable)))))
    return int(replace_in(term, pairs).as_long())
