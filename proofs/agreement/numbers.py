"""Whole numbers that are Z3 terms, so that a model written for ints runs on all values at once."""

import operator
from collections.abc import Callable
from typing import NoReturn

import z3

from sidelock.proofs.agreement.machine import Term


class Number:
    """Exact, as an int is: a result is as wide as it may need. `decide` picks each branch."""

    def __init__(self, term: Term, decide: Callable[[Term], bool]) -> None:
        self.term, self._decide = term, decide

    def _combine(self, other: "Number | int", how: Callable[..., Term], carry: int = 0) -> "Number":
        left, right = self.term, as_term(other)
        width = max(left.size(), right.size()) + carry
        return Number(how(widen(left, width), widen(right, width)), self._decide)

    def __xor__(self, other: "Number | int") -> "Number":
        return self._combine(other, operator.xor)

    def __or__(self, other: "Number | int") -> "Number":
        return self._combine(other, operator.or_)

    def __and__(self, other: "Number | int") -> "Number":
        width = min(self.term.size(), as_term(other).size())
        both = self._combine(other, operator.and_).term
        return Number(z3.Extract(width - 1, 0, both), self._decide)

    def __add__(self, other: "Number | int") -> "Number":
        return self._combine(other, operator.add, carry=1)

    __rxor__, __ror__, __rand__, __radd__ = __xor__, __or__, __and__, __add__

    def __lshift__(self, bits: int) -> "Number":
        return Number(z3.Concat(self.term, z3.BitVecVal(0, bits)), self._decide) if bits else self

    def __rshift__(self, bits: int) -> "Number":
        term = widen(self.term, bits + 1)
        return Number(z3.Extract(term.size() - 1, bits, term), self._decide)

    def __bool__(self) -> bool:
        return self._decide(self.term != 0)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Number | int):
            return NotImplemented
        return self._decide(equal(self, other))

    def __hash__(self) -> NoReturn:
        raise TypeError("a number that stands for many values cannot be a key")


def as_term(value: object) -> Term:
    if isinstance(value, Number):
        return value.term
    if isinstance(value, int):
        if value < 0:
            raise TypeError("a model's numbers are never negative")
        return z3.BitVecVal(value, max(value.bit_length(), 1))
    return value


def widen(term: Term, width: int) -> Term:
    return z3.ZeroExt(width - term.size(), term) if width > term.size() else term


def equal(left: object, right: object) -> Term:
    """Whether two numbers, ints or terms have the same value, whatever their widths."""
    one, other = as_term(left), as_term(right)
    return widen(one, other.size()) == widen(other, one.size())
