"""An invariant, in terms of the RTL's own names, so that it outlives the netlist it was found in.

It is a conjunction of lemmas, each a disjunction of comparisons or their negations. It is claimed
of every cycle but the first, in which registers without an initial value hold anything.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec


class Slice(NamedTuple):
    wire: str
    low: int
    width: int


Signal = tuple[Slice, ...]
"""Least significant first."""


class Term(NamedTuple):
    """An unsigned number: the word that `address` selects, or `otherwise` if there is none."""

    words: tuple[Signal, ...] = ()
    address: Signal = ()
    otherwise: str = "0"
    """In binary."""

    @property
    def width(self) -> int:
        return sum(part.width for part in self.words[0]) if self.words else len(self.otherwise)


class Predicate(NamedTuple):
    left: Term
    relation: Literal["==", "<"]
    right: Term


Lemma = tuple[tuple[Predicate, bool], ...]
"""At least one of these predicates has the value beside it."""


class Invariant(NamedTuple):
    lemmas: tuple[Lemma, ...]
    choice: int = 0
    """The value of the model's `choice` wire for which it holds."""

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()


def read_invariant(text: str) -> Invariant:
    return msgspec.json.decode(text, type=Invariant)


def constant(value: int) -> Term:
    return Term(otherwise=f"{value:b}")


def signal(bits: Iterable[tuple[str, int]]) -> Signal:
    """From each bit's wire and position."""
    parts: list[Slice] = []
    for wire, position in bits:
        if parts and parts[-1].wire == wire and parts[-1].low + parts[-1].width == position:
            parts[-1] = parts[-1]._replace(width=parts[-1].width + 1)
        else:
            parts.append(Slice(wire, position, 1))
    return tuple(parts)


def is_set(term: Term) -> Predicate:
    return Predicate(term, "==", constant(1))


def slices_in(lemma: Lemma) -> Iterator[Slice]:
    for predicate, _ in lemma:
        for term in (predicate.left, predicate.right):
            for word in (*term.words, term.address):
                yield from word
