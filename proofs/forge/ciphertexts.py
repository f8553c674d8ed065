"""Finding pads in what a scheme writes, whether or not it declares them with `chip.encrypt`.

A written word is an XOR of terms. The program's data and any constant are what it hides, and the
rest is its pad. A word that was read stands for what memory held, so a ciphertext is followed as it
is encrypted again. Two writes with equal pads give away the XOR of what they hide: a two-time pad.
Since constants count as hidden, pads that differ only by a public number are equal.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sidelock.proofs.schemes.symbolic import Event, Input, Read, Write
from sidelock.proofs.schemes.terms import Atom, Term, term_of


class Ciphertext(NamedTuple):
    time: int
    position: int
    """Among all the words written."""
    word: Term
    """It has no atoms if it is a constant, as under a tag or a line of zeros."""
    pad: Term
    honest: tuple[Term, ...]
    """The write is `word ^ pad` where all of these are zero."""


def ciphertexts(events: Sequence[Event]) -> Iterator[Ciphertext]:
    data, held, position = set[Atom](), dict[Atom, Term](), 0
    for time, event in enumerate(events):
        if isinstance(event, Input):
            data.update(*(word.atoms for word in event.words))
        elif isinstance(event, Read):
            pairs = zip(event.words, event.stored, strict=True)
            held |= {variable: stored for word, stored in pairs for variable in word.atoms}
        elif isinstance(event, Write):
            for term in event.words:
                honest = []
                while reads := term.atoms & held.keys():
                    latest = max(reads, key=lambda read: read.time)
                    honest.append(term_of(latest) ^ held[latest])
                    term ^= honest[-1]
                if (pad := Term(term.atoms - data)).atoms:
                    yield Ciphertext(time, position, term ^ pad, pad, tuple(honest))
                position += 1
