"""What the adversary can build from the words that it has seen, and how.

Under XOR the adversary knows a vector space over the atoms, so deduction is Gaussian elimination.
Every word that it is said to derive has a recipe, which the replay follows with no key at hand.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

from sidelock.cnf_gen.gf2 import eliminate, remainder, set_bits
from sidelock.proofs.schemes.terms import Atom, Kind, Term, multiply, term_of


class Recipe(NamedTuple):
    """A computation on seen words, chosen words and constants, which `number` numbers or is."""

    operator: Literal["seen", "chosen", "constant", "xor", "hash", "product", "inverse"]
    number: int = 0
    operands: tuple["Recipe", ...] = ()

    def walk(self) -> Iterator["Recipe"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


class AdversaryKnowledge:
    """The span over GF(2) of the `seen` terms, constants, and variables fixed before `time`.

    It grows by each hash and each product a*b/c that turns out to be both wanted and computable.
    """

    def __init__(self, seen: Sequence[Term], time: float) -> None:
        self._time = time
        self._rows = [(term, Recipe("seen", number)) for number, term in enumerate(seen)]
        self._columns: dict[Atom, int] = {}
        self._reduce_rows()

    def _is_own(self, atom: Atom) -> bool:
        return atom.kind is Kind.VARIABLE and atom.time < self._time

    def _mask(self, term: Term) -> int:
        """The term's hidden atoms, above one bit for each row."""
        mask = 0
        for atom in term.atoms:
            if not self._is_own(atom):
                mask |= 1 << self._columns.setdefault(atom, len(self._columns))
        return mask << len(self._rows)

    def _reduce_rows(self) -> None:
        masks = [self._mask(term) | 1 << row for row, (term, _) in enumerate(self._rows)]
        self._pivots, _ = eliminate(masks, -1 << len(self._rows))

    def _reduce(self, term: Term) -> int:
        return remainder(self._mask(term), self._pivots)

    def _spans(self, term: Term) -> bool:
        return not self._reduce(term) >> len(self._rows)

    def derives(self, term: Term) -> bool:
        while not self._spans(term):
            wanted = _composites([term, *(row for row, _ in self._rows)])
            built = [(term_of(atom), self._compose(atom)) for atom in wanted]
            if not (rows := [(made, recipe) for made, recipe in built if recipe]):
                return False
            self._rows += rows
            self._reduce_rows()
        return True

    def _compose(self, atom: Atom) -> Recipe | None:
        if self._spans(term_of(atom)):
            return None
        if atom.kind is Kind.PRODUCT:
            return self._factorise(atom)
        if all(map(self._spans, atom.arguments)):
            return Recipe("hash", operands=tuple(map(self._combine, atom.arguments)))
        return None

    def _factorise(self, wanted: Atom) -> Recipe | None:
        seen = [term for term, recipe in self._rows if recipe.operator == "seen"]
        own = {part for term in seen for atom in term.atoms for part in atom.variables}
        atoms = [atom for term in seen if (atom := term.lone_atom)]
        atoms += filter(self._is_own, sorted(own | wanted.variables))
        factors = [term_of(atom) for atom in dict.fromkeys(atoms)]
        quotients = {multiply(term_of(wanted), factor): [factor] for factor in reversed(factors)}
        quotients[term_of(wanted)] = []
        for count in (1, 2):
            for above in combinations_with_replacement(factors, count):
                below = quotients.get(multiply(*above) if count == 2 else above[0])
                if below is not None:
                    inverses = (Recipe("inverse", operands=(self._combine(t),)) for t in below)
                    return Recipe("product", operands=(*map(self._combine, above), *inverses))
        return None

    def recipe(self, term: Term) -> Recipe | None:
        return self._combine(term) if self.derives(term) else None

    def _combine(self, term: Term) -> Recipe:
        if self._mask(term):
            for row, recipe in self._rows:
                if row == term:
                    return recipe
        parts = []
        for number in set_bits(self._reduce(term)):
            term ^= self._rows[number][0]
            parts.append(self._rows[number][1])
        parts += (Recipe("chosen", int(atom)) for atom in sorted(term.atoms))
        if term.constant or not parts:
            parts.append(Recipe("constant", term.constant))
        return parts[0] if len(parts) == 1 else Recipe("xor", operands=tuple(parts))

    def obstacles(self, term: Term) -> tuple[list[set[Atom]], list[Atom]]:
        """Why a term cannot be derived, and every hidden atom that it or a known word has.

        An obstacle is a set of atoms of which the term has an odd number, and each known word an
        even number. That stays so until one of them equals an atom outside the set, or is computed.
        """
        left, atoms, rows = self._reduce(term), list(self._columns), len(self._rows)
        obstacles = []
        for column in set_bits(left >> rows):
            pivots = (pivot for pivot, row in self._pivots.items() if row >> rows + column & 1)
            columns = [column, *(pivot.bit_length() - 1 - rows for pivot in pivots)]
            obstacles.append({atoms[at] for at in columns})
        return obstacles, atoms


def _composites(terms: Iterable[Term]) -> list[Atom]:
    """The hashes and products in these terms, and in the arguments of those hashes."""
    found: set[Atom] = set()
    pending = list(terms)
    while pending:
        for atom in pending.pop().atoms - found:
            if atom.kind in (Kind.HASH, Kind.PRODUCT):
                found.add(atom)
                pending += atom.arguments
    return sorted(found)
