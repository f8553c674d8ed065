"""Symbolic words, in a normal form: equal terms are the same value under every choice of keys.

A term is a constant XOR a set of atoms. Functions are free: two applications are equal only if
their arguments are.
"""

from collections import Counter
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from sidelock.proofs.schemes import circulant


class Kind(Enum):
    VARIABLE = "a value that comes from outside the chip"
    SECRET = "a keyed function's output, or a random value"
    HASH = "an unkeyed function's output"
    PRODUCT = "a product of atoms' powers, in the ring"
    FACTOR = "a constant inside a product"


class Atom(int):
    """Made once for each structure. Its int value is its serial number, so that sets are quick."""

    kind: Kind
    name: tuple[str | int, ...]
    arguments: tuple["Term", ...]
    powers: tuple[tuple["Atom", int], ...]
    variables: frozenset["Atom"]
    time: float
    """When a variable's value is fixed, on the scale of a run's events."""


class Term(NamedTuple):
    atoms: frozenset[Atom] = frozenset()
    constant: int = 0

    def __xor__(self, other: "Term") -> "Term":
        return Term(self.atoms ^ other.atoms, self.constant ^ other.constant)

    @property
    def lone_atom(self) -> Atom | None:
        return next(iter(self.atoms)) if len(self.atoms) == 1 and not self.constant else None


ZERO, ONE = Term(), Term(constant=1)

_atoms: dict[object, Atom] = {}


def _atom(
    kind: Kind,
    name: tuple[str | int, ...] = (),
    arguments: tuple[Term, ...] = (),
    powers: tuple[tuple[Atom, int], ...] = (),
    time: float = 0,
) -> Atom:
    structure = (kind.name, name, arguments, powers, time)
    atom = _atoms.get(structure)
    if atom is None:
        atom = _atoms[structure] = Atom(len(_atoms) + 1)
        atom.kind, atom.name, atom.time = kind, name, time
        atom.arguments, atom.powers = arguments, powers
        parts = [part for term in arguments for part in term.atoms] + [a for a, _ in powers]
        own = [atom] if kind is Kind.VARIABLE else []
        atom.variables = frozenset(own).union(*(part.variables for part in parts))
    return atom


def term_of(*atoms: Atom) -> Term:
    return Term(frozenset(atoms))


def variable(time: float, *name: str | int) -> Term:
    return term_of(_atom(Kind.VARIABLE, name, time=time))


def apply(kind: Kind, name: tuple[str | int, ...], arguments: Iterable[Term]) -> Term:
    return term_of(_atom(kind, name, tuple(arguments)))


def powers_of(atom: Atom) -> tuple[tuple[Atom, int], ...]:
    return atom.powers or ((atom, 1),)


def monomial(powers: Iterable[tuple[Atom, int]]) -> Term:
    total: Counter[Atom] = Counter()
    for atom, power in powers:
        total[atom] += power
    left = tuple(sorted((atom, power) for atom, power in total.items() if power))
    if not left:
        return ONE
    if len(left) == 1 and left[0][1] == 1:
        atom = left[0][0]
        return Term(constant=int(atom.name[0])) if atom.kind is Kind.FACTOR else term_of(atom)
    return term_of(_atom(Kind.PRODUCT, powers=left))


def reciprocal(atom: Atom) -> Term:
    return monomial((factor, -power) for factor, power in powers_of(atom))


def multiply(left: Term, right: Term) -> Term:
    product = Term(constant=circulant.multiply(left.constant, right.constant))
    for atom in left.atoms:
        for other in right.atoms:
            product ^= monomial(powers_of(atom) + powers_of(other))
    for constant, term in ((left.constant, right), (right.constant, left)):
        if constant:
            factor = () if constant == 1 else ((_atom(Kind.FACTOR, (constant,)), 1),)
            for atom in term.atoms:
                product ^= monomial(powers_of(atom) + factor)
    return product


class Substitution:
    """Values for some variables. A value may mention variables that were bound after it."""

    def __init__(self, values: dict[Atom, Term] | None = None) -> None:
        self._values = values or {}
        self._bound = frozenset(self._values)
        self._resolved: dict[Atom, Term] = {}

    def bind(self, variable: Atom, value: Term) -> "Substitution":
        return Substitution(self._values | {variable: value})

    def implies(self, other: "Substitution") -> bool:
        """Whether these values satisfy all that the other's demand."""
        demands = reversed(other._values.items())
        return all(self(term_of(variable)) == self(value) for variable, value in demands)

    def __call__(self, term: Term) -> Term:
        atoms, constant = term
        for atom in term.atoms:
            if not self._bound.isdisjoint(atom.variables):
                value = self._resolved.get(atom)
                if value is None:
                    value = self._resolved[atom] = self._rebuild(atom)
                atoms = atoms ^ {atom} ^ value.atoms
                constant ^= value.constant
        return term if atoms is term.atoms else Term(atoms, constant)

    def _rebuild(self, atom: Atom) -> Term:
        if atom.kind is Kind.VARIABLE:
            return self(self._values[atom])
        if atom.kind is not Kind.PRODUCT:
            return apply(atom.kind, atom.name, map(self, atom.arguments))
        product = ONE
        for factor, power in atom.powers:
            value = self(term_of(factor))
            if power < 0:
                # Nothing divides by a variable, and any other atom stays one atom.
                (divisor,) = value.atoms
                value = reciprocal(divisor)
            for _ in range(abs(power)):
                product = multiply(product, value)
        return product
