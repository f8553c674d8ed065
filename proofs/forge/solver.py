"""Can the adversary pass a check? Unification modulo XOR, with each answer built in time.

An equation is solved for its latest variable, since the adversary knows the earlier ones by then.
If it can derive the rest, that is the most general solution. If not, elimination names an
obstacle, and every solution must remove it: by making one of its atoms equal to another atom, or
by computing a hash. Each such way is a smaller equation, and all are tried. So without products,
the solutions yielded cover all that exist, unless `gaps` says otherwise.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from sidelock.proofs.forge.knowledge import AdversaryKnowledge
from sidelock.proofs.schemes import terms
from sidelock.proofs.schemes.terms import ZERO, Atom, Kind, Substitution, Term, term_of

_MAX_NESTING, _MAX_STEPS = 60, 100_000
"""Past these an equation is noted as a gap, before Python's stack or the timeout runs out."""
_TANGLED = "a check was too tangled to solve in full"


class _Way(NamedTuple):
    """Make `atom` equal to `other`; or, with no other, compute it."""

    atom: Atom
    other: Atom | None = None

    def difference(self, values: Substitution) -> Term:
        return values(term_of(self.atom) ^ term_of(self.other or self.atom))


class _Context(NamedTuple):
    steps: Iterator[int]
    under_way: tuple[_Way, ...] = ()
    covered: tuple[_Way, ...] = ()
    """Equalities whose solutions an earlier branch has yielded."""
    nesting: int = 0

    def assumed_zero(self, values: Substitution, atoms: list[Atom]) -> list[Term]:
        """Inside the attempt to make two of these atoms equal, they count as equal."""
        pairs = (way.difference(values) for way in self.under_way)
        return [pair for pair in pairs if pair.atoms and pair.atoms.issubset(atoms)]


class Unifier:
    def __init__(self, gaps: set[str], max_steps: int = _MAX_STEPS) -> None:
        self.seen: list[tuple[int, Term]] = []
        """Each word that the adversary has seen, with its time."""
        self._gaps, self._max_steps = gaps, max_steps

    def seen_before(self, time: float, values: Substitution) -> list[Term]:
        return [values(term) for when, term in self.seen if when < time]

    def solve(self, values: Substitution, *equations: Term) -> Iterator[Substitution]:
        """The ways to extend `values` so that each of these terms is zero."""
        return self._solve_all(values, equations, _Context(count()))

    def _solve_all(
        self, values: Substitution, equations: Sequence[Term], context: _Context
    ) -> Iterator[Substitution]:
        if not equations:
            yield values
            return
        for solved in self._solve(values, equations[0], context):
            yield from self._solve_all(solved, equations[1:], context)

    def _solve(self, values: Substitution, term: Term, context: _Context) -> Iterator[Substitution]:
        if any(way.difference(values) == ZERO for way in context.covered):
            return
        term = values(term)
        if term == ZERO:
            yield values
            return
        if _is_never_zero(term):
            return
        if context.nesting > _MAX_NESTING or next(context.steps) > self._max_steps:
            self._gaps.add(_TANGLED)
            return
        variable, rest = _isolate(term)
        hidden = term_of(*(atom for atom in rest.atoms if atom.kind is not Kind.VARIABLE))
        if variable is None:
            # Nothing is the adversary's to choose, so the atoms must cancel in pairs.
            obstacles, atoms = [{atom} for atom in sorted(term.atoms)], sorted(term.atoms)
        else:
            seen = self.seen_before(variable.time, values) if hidden.atoms else []
            knowledge = AdversaryKnowledge(seen, variable.time)
            if knowledge.derives(hidden):
                yield values.bind(variable, rest)
                return
            obstacles, atoms = knowledge.obstacles(hidden)
            if assumed := context.assumed_zero(values, atoms):
                hopeful = AdversaryKnowledge(seen + assumed, variable.time)
                if not hopeful.derives(hidden):
                    obstacles, atoms = hopeful.obstacles(hidden)
        options = (_ways(obstacle, atoms, variable is not None) for obstacle in obstacles)
        context = context._replace(nesting=context.nesting + 1)
        for way in min(options, key=len):
            for solved in self._take(way, values, variable, context):
                yield from self._solve(solved, term, context)
            if way.other:
                context = context._replace(covered=(*context.covered, way))

    def _take(
        self, way: _Way, values: Substitution, variable: Atom | None, context: _Context
    ) -> Iterator[Substitution]:
        atom, other = way
        if atom.kind is Kind.PRODUCT and context.under_way:
            # Products can be matched without end, so only those of the check itself are.
            return
        for earlier in context.under_way:
            if other and earlier.difference(values) == way.difference(values):
                self._gaps.add(_TANGLED)
                return
            if not other and not earlier.other and values(term_of(earlier.atom)) == term_of(atom):
                return
        context = context._replace(under_way=(*context.under_way, way))
        if other:
            yield from self._solve_all(values, _equations(atom, other), context)
        elif variable:
            # To compute a hash, the adversary must have its arguments a moment sooner.
            sooner = (math.ceil(variable.time) - 1 + variable.time) / 2
            stand_ins = [terms.variable(sooner, "argument", next(_serials)) for _ in atom.arguments]
            equations = [a ^ b for a, b in zip(atom.arguments, stand_ins, strict=True)]
            for solved in self._solve_all(values, equations, context):
                # A value that was at hand before the hash did not need it.
                if all(solved(term_of(variable)).atoms.isdisjoint(s.atoms) for s in stand_ins):
                    yield solved


_serials = count()


def _is_never_zero(term: Term) -> bool:
    """Whether no values can make it zero. Functions' outputs cancel only in pairs."""
    if not any(atom.variables for atom in term.atoms):
        return term != ZERO
    if any(atom.kind in (Kind.VARIABLE, Kind.PRODUCT) for atom in term.atoms):
        return False
    return bool(term.constant or len(term.atoms) % 2)


def _isolate(term: Term) -> tuple[Atom | None, Term]:
    """The latest variable that the equation term = 0 can be solved for, and its value."""
    holders: dict[Atom, list[Atom]] = {}
    for atom in term.atoms:
        for factor, _ in terms.powers_of(atom):
            if factor.kind is Kind.VARIABLE:
                holders.setdefault(factor, []).append(atom)
    for variable in sorted(holders, key=lambda atom: (atom.time, atom), reverse=True):
        holder, *more = holders[variable]
        if variable in term.atoms:
            return variable, term ^ term_of(variable)
        beside = [pair for pair in holder.powers if pair != (variable, 1)]
        if not more and all(factor.kind is Kind.SECRET for factor, _ in beside):
            inverse = terms.monomial((factor, -power) for factor, power in beside)
            return variable, terms.multiply(term ^ term_of(holder), inverse)
    return None, term


def _equations(atom: Atom, other: Atom) -> list[Term]:
    if atom.kind is Kind.PRODUCT:
        return [term_of(atom, other)]
    return [left ^ right for left, right in zip(atom.arguments, other.arguments, strict=True)]


def _may_equal(atom: Atom, other: Atom) -> bool:
    is_same_function = (atom.kind, atom.name) == (other.kind, other.name)
    if not is_same_function or len(atom.arguments) != len(other.arguments):
        return False
    if atom.kind is Kind.PRODUCT:
        return any(part.kind is Kind.VARIABLE for part, _ in atom.powers + other.powers)
    return bool(atom.arguments) and not any(map(_is_never_zero, _equations(atom, other)))


def _ways(obstacle: set[Atom], atoms: list[Atom], can_compute: bool) -> list[_Way]:
    inside, outside = sorted(obstacle), [atom for atom in atoms if atom not in obstacle]
    pairs = [(atom, other) for atom in inside for other in outside]
    if any(atom.powers for atom in atoms):
        pairs += [(atom, other) for atom in _factors(inside) for other in _factors(atoms)]
    ways = [
        _Way(*pair) for pair in dict.fromkeys(pairs) if pair[0] != pair[1] and _may_equal(*pair)
    ]
    return ways + [_Way(atom) for atom in inside if can_compute and atom.kind is Kind.HASH]


def _factors(atoms: list[Atom]) -> list[Atom]:
    return [factor for atom in atoms for factor, _ in terms.powers_of(atom)]
