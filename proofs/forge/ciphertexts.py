"""Finding pads in what a scheme writes, whether or not it declares them with `chip.encrypt`.

A written word is an XOR of terms. The program's data and any constant are what it hides, and the
rest is its pad. A word that was read stands for what memory held, so a ciphertext is followed as it
is encrypted again. Two writes with equal pads give away the XOR of what they hide: a two-time pad.

Pads that differ only by what the adversary knows are as good as equal. So a write is given a second
time, with its pad stripped of public hashes and of words that were written bare, such as a nonce.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sidelock.proofs.schemes.symbolic import Event, Input, Read, Write
from sidelock.proofs.schemes.terms import ZERO, Atom, Kind, Term, term_of


class Ciphertext(NamedTuple):
    time: int
    """When the adversary has seen it, and all of `known`."""
    position: int
    """Among all the words written."""
    word: Term
    """It has no atoms if it is a constant, as under a tag or a line of zeros."""
    pad: Term
    honest: tuple[Term, ...]
    """The write is `word ^ pad ^ known` where all of these are zero."""
    known: Term = ZERO


def ciphertexts(events: Sequence[Event]) -> Iterator[Ciphertext]:
    inputs = (word for event in events if isinstance(event, Input) for word in event.words)
    data = {atom for word in inputs for atom in word.atoms}
    written = list(_with_whole_pads(events, data))
    shown = {min(each.pad.atoms): each.time for each in reversed(written) if _is_bare(each)}
    for each in written:
        yield each
        public = {atom for atom in each.pad.atoms if _is_public(atom, data)}
        digests = term_of(*(atom for atom in public if atom.variables))
        known = term_of(*(public | each.pad.atoms & shown.keys()) - digests.atoms)
        word, pad = each.word ^ digests, each.pad ^ digests ^ known
        if word.atoms and pad.atoms and pad != each.pad:
            time = max([each.time, *(shown[atom] for atom in known.atoms - public)])
            yield each._replace(time=time, word=word, pad=pad, known=known)


def _with_whole_pads(events: Sequence[Event], data: set[Atom]) -> Iterator[Ciphertext]:
    held, position = dict[Atom, Term](), 0
    for time, event in enumerate(events):
        if isinstance(event, Read):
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


def _is_bare(written: Ciphertext) -> bool:
    return len(written.pad.atoms) == 1 and not written.word.atoms and not written.honest


def _is_public(atom: Atom, data: set[Atom]) -> bool:
    parts = (part for term in atom.arguments for part in term.atoms)
    return atom in data or (atom.kind is Kind.HASH and all(_is_public(p, data) for p in parts))
