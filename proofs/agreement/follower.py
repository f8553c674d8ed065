"""A chip on which the model follows one path of the RTL. It notes what their agreement demands.

Where the model branches, it goes the way of one example of the path. `decisions` then say for
which values of the path the run stands.
"""

from collections import deque
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple, NoReturn

import z3

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.agreement.machine import Term
from sidelock.proofs.agreement.numbers import Number, as_term, equal, widen
from sidelock.proofs.agreement.paths import Path
from sidelock.proofs.agreement.ports import addresses
from sidelock.proofs.agreement.solving import Functions, evaluate
from sidelock.proofs.schemes import circulant
from sidelock.proofs.schemes.chip import WORD_BITS, Chip, Word

_CMAC_POLYNOMIAL = 0x87


class Demand(NamedTuple):
    name: str
    cycle: int
    holds: Term


class DivergedError(Exception):
    """The RTL's next transfer is not of the model's kind. A demand that cannot hold says so."""


class Follower(Chip):
    def __init__(self, regions: Sequence[str], functions: Functions) -> None:
        self._regions, self._call = regions, functions.call
        self.keys: dict[str, Term] = {}

    def begin(self, path: Path, witness: z3.ModelRef) -> None:
        self._ahead, self._witness = deque(path.transfers), witness
        self._cycle, self._last_cycle = 0, len(path.cycles) - 1
        self.alarmed = False
        self.decisions: list[Term] = []
        self.demands: list[Demand] = []

    def end(self) -> None:
        """The model has done all that it does."""
        if self._ahead:
            self._diverge(self._ahead[0].cycle)
        self._cycle = self._last_cycle

    def take(self, channel: str) -> list[Term]:
        if not self._ahead or self._ahead[0].channel != channel:
            self._diverge(self._ahead[0].cycle if self._ahead else self._last_cycle)
        _, values, self._cycle = self._ahead.popleft()
        return values

    def _diverge(self, cycle: int) -> NoReturn:
        self.demands.append(Demand("same_transfers", cycle, z3.BoolVal(False)))
        raise DivergedError

    def demand(self, name: str, left: object, right: object) -> None:
        self.demands.append(Demand(name, self._cycle, equal(left, right)))

    def _decide(self, condition: Term) -> bool:
        holds = bool(z3.is_true(evaluate(self._witness, condition)))
        self.decisions.append(condition if holds else z3.Not(condition))
        return holds

    def as_number(self, term: Term) -> Number:
        return Number(term, self._decide)

    def words(self, term: Term) -> list[Word]:
        """The first is in the top bits."""
        tops = range(term.size(), 0, -WORD_BITS)
        return [self.as_number(z3.Extract(top - 1, top - WORD_BITS, term)) for top in tops]

    def word(self, value: Word) -> Term:
        term = widen(as_term(value), WORD_BITS)
        if term.size() > WORD_BITS:
            self.demand("model_word_fits", z3.LShR(term, WORD_BITS), 0)
        return z3.Extract(WORD_BITS - 1, 0, term)

    def _access(self, place: Hashable, count: int, at: int, word: Word | None) -> None:
        is_write, address, data = self.take("access")
        self.demand("same_transfers", is_write, int(word is not None))
        due = addresses(place, count, self._regions, address.size())[at]
        self.demand("same_address", address, due)
        self.demand("same_word_written", data, 0 if word is None else word)

    def read(self, place: Hashable, count: int = 1) -> list[Word]:
        words = []
        for at in range(count):
            self._access(place, count, at, None)
            words += self.words(*self.take("answer"))
        return words

    def write(self, place: Hashable, words: Sequence[Word]) -> None:
        for at, word in enumerate(words):
            self._access(place, len(words), at, word)

    def aes(self, key: str, word: Word) -> Word:
        if key not in self.keys:
            raise InputError(f"the model also uses {quoted(key)}", place="keys")
        return self.as_number(self._call("aes", z3.Concat(self.keys[key], self.word(word))))

    def mac(self, key: str, *words: Word) -> Word:
        """AES-CMAC of whole blocks (NIST SP 800-38B)."""
        base = self.word(self.aes(key, 0))
        carry = z3.If(base < 0, z3.BitVecVal(_CMAC_POLYNOMIAL, WORD_BITS), 0)
        chain: Word = 0
        for word in (*words[:-1], words[-1] ^ self.as_number(base << 1 ^ carry)):
            chain = self.aes(key, chain ^ word)
        return chain

    def hash(self, *words: Word) -> Word:
        raise InputError("RTL cannot be compared with a model that hashes", place="scheme")

    def random(self) -> Word:
        (value,) = self.take("random")
        odd = reduce(z3.Xor, (z3.Extract(bit, bit, value) == 1 for bit in range(WORD_BITS)))
        return self.as_number(value ^ z3.If(odd, z3.BitVecVal(0, WORD_BITS), 1))

    def multiply(self, left: Word, right: Word) -> Word:
        return self.as_number(self._call("multiply", z3.Concat(self.word(left), self.word(right))))

    def divide(self, dividend: Word, divisor: Word) -> Word:
        return self.multiply(dividend, circulant.invert_unit(divisor, 1, self.multiply))

    def require(self, left: Word, right: Word) -> None:
        if not self._decide(equal(left, right)):
            self.alarm()

    def number(self, word: Word, limit: int = 1 << WORD_BITS) -> int:
        if not self._decide(z3.ULE(self.word(word), limit - 1)):
            self.alarm()
        return word  # type: ignore[return-value]  # a Number does for an int
