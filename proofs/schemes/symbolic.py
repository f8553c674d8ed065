"""The chip on symbols. A run yields its events in order, whose terms form the graph of the work.

Each word that is read is a new variable, so a term shows which reads it waits for.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, NoReturn

from sidelock.proofs.schemes import terms
from sidelock.proofs.schemes.chip import WORD_BITS, ExtendedChip, Word
from sidelock.proofs.schemes.real import as_int
from sidelock.proofs.schemes.terms import ZERO, Kind, Substitution, Term


class Input(NamedTuple):
    """Data that the program hands to the scheme."""

    words: list[Term]


class Read(NamedTuple):
    place: Hashable
    words: list[Term]
    stored: list[Term]
    """What an honest memory would answer."""


class Write(NamedTuple):
    place: Hashable
    words: list[Term]


class Comparison(NamedTuple):
    """The run goes on only if this is zero."""

    difference: Term


class Encryption(NamedTuple):
    word: Term
    pad: Term


Event = Input | Read | Write | Comparison | Encryption

_refusals: list[TypeError] = []


def _refuse(rule: str) -> NoReturn:
    _refusals.append(TypeError(rule))
    raise _refusals[-1]


@contextmanager
def no_refusal_caught() -> Iterator[None]:
    """Raise again what a scheme caught: its handler is a path that real words never take."""
    _refusals.clear()
    yield
    if _refusals:
        raise _refusals[0]


class Symbol:
    """A term as a scheme sees it. Looking at it is an error, which would else lose a branch."""

    __slots__ = ("term",)
    # As a real word is. Otherwise `isinstance(word, int)` would take the search down another path.
    __class__ = int  # type: ignore[assignment]

    def __init__(self, term: Term) -> None:
        self.term = term

    def __xor__(self, other: Word) -> "Symbol":
        return Symbol(self.term ^ as_term(other))

    __rxor__ = __xor__

    def _look(self, *_: object, **__: object) -> NoReturn:
        _refuse(
            "a word can only be XORed or given to the chip; "
            "compare it with chip.require, or make it an int with chip.number"
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __hash__ = __index__ = _look
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __pow__ = _look
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __divmod__ = __truediv__ = _look
    __and__ = __rand__ = __or__ = __ror__ = __invert__ = _look
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _look
    __repr__ = __format__ = to_bytes = bit_length = bit_count = _look


def as_term(word: Word) -> Term:
    return word.term if isinstance(word, Symbol) else Term(constant=as_int(word))


class SymbolicChip(ExtendedChip):
    """Where the scheme asks for a number, this chip follows an honest memory."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.uses_ring = False
        self._stored: dict[Hashable, list[Term]] = {}
        self._randoms = 0

    def _record(self, event: Event) -> None:
        self.events.append(event)

    def _variables(self, source: str, count: int) -> list[Term]:
        return [terms.variable(len(self.events), source, at) for at in range(count)]

    def _peek(self, place: Hashable, count: int) -> list[Term]:
        return (self._stored.get(place, []) + [ZERO] * count)[:count]

    def input(self, count: int) -> list[Word]:
        words = self._variables("input", count)
        self._record(Input(words))
        return list(map(Symbol, words))

    def read(self, place: Hashable, count: int = 1) -> list[Word]:
        words = self._variables("read", count)
        self._record(Read(place, words, self._peek(place, count)))
        return list(map(Symbol, words))

    def write(self, place: Hashable, words: Sequence[Word]) -> None:
        self._stored[place] = list(map(as_term, words))
        self._record(Write(place, self._stored[place]))

    def xor_into(self, place: Hashable, words: Sequence[Word]) -> None:
        changes = list(map(as_term, words))
        before = self._peek(place, len(words))
        self._stored[place] = [old ^ change for old, change in zip(before, changes, strict=True)]
        self._record(Write(place, changes))

    def _secret(self, name: tuple[str | int, ...], *words: Word) -> Word:
        return Symbol(terms.apply(Kind.SECRET, name, map(as_term, words)))

    def aes(self, key: str, word: Word) -> Word:
        return self._secret(("aes", key), word)

    def mac(self, key: str, *words: Word) -> Word:
        return self._secret(("mac", key), *words)

    def gcm_tag(
        self, key: str, iv: int, ciphertext: Sequence[Word], associated: Sequence[Word]
    ) -> Word:
        return self._secret(("gcm_tag", key, len(associated)), iv, *associated, *ciphertext)

    def hash(self, *words: Word) -> Word:
        return Symbol(terms.apply(Kind.HASH, ("hash",), map(as_term, words)))

    def random(self) -> Word:
        self._randoms += 1
        return self._secret(("random", self._randoms))

    def multiply(self, left: Word, right: Word) -> Word:
        self.uses_ring = True
        return Symbol(terms.multiply(as_term(left), as_term(right)))

    def divide(self, dividend: Word, divisor: Word) -> Word:
        atom = as_term(divisor).lone_atom
        if atom is None or any(part.name[0] != "random" for part, _ in terms.powers_of(atom)):
            _refuse("the divisor must come from chip.random, or be a product of such")
        return self.multiply(dividend, Symbol(terms.reciprocal(atom)))

    # A rectangular matrix multiplies as a square one does, but for the coefficient that it drops.
    # The replay shows how often an attack survives that.

    def random_matrix(self) -> Word:
        return self.random()

    def apply_matrix(self, vector: Word, mac: Word) -> Word:
        return self.multiply(vector, mac)

    def solve_matrix(self, vector: Word, tag: Word) -> Word:
        return self.divide(tag, vector)

    def encrypt(self, word: Word, pad: Word) -> Word:
        self._record(Encryption(as_term(word), as_term(pad)))
        return word ^ pad

    def require(self, left: Word, right: Word) -> None:
        self._record(Comparison(as_term(left) ^ as_term(right)))

    def number(self, word: Word, limit: int = 1 << WORD_BITS) -> int:
        honest = {
            variable: stored
            for event in self.events
            if isinstance(event, Read)
            for read, stored in zip(event.words, event.stored, strict=True)
            for variable in read.atoms
        }
        value = Substitution(honest)(as_term(word))
        if value.atoms or value.constant >= limit:
            self.alarm()
        return value.constant
