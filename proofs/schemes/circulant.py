"""Circulant matrices over GF(2), as the polynomials modulo x^128 - 1 that they are."""

from collections.abc import Callable
from typing import TypeVar

from sidelock.proofs.schemes.chip import WORD_BITS

_MASK = (1 << WORD_BITS) - 1
T = TypeVar("T")


def multiply(left: int, right: int) -> int:
    product = 0
    while right:
        lowest = right & -right
        product ^= left * lowest
        right ^= lowest
    return product & _MASK ^ product >> WORD_BITS


def is_unit(value: int) -> bool:
    return value.bit_count() % 2 == 1


def invert(value: int) -> int:
    if not is_unit(value):
        raise ZeroDivisionError("a circulant matrix of even weight has no inverse")
    return invert_unit(value, 1, multiply)


def invert_unit(value: T, one: T, times: Callable[[T, T], T]) -> T:
    """A unit's 128th power is value(x^128) = value(1) = 1, so its inverse is its 127th."""
    inverse = one
    for _ in range(WORD_BITS.bit_length() - 1):
        inverse = times(inverse, value)
        value = times(value, value)
    return inverse
