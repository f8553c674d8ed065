"""A chip whose memory is the adversary. It keeps every way in which all checks so far can pass."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, NoReturn

from sidelock.proofs.forge.solver import Unifier
from sidelock.proofs.schemes.chip import WORD_BITS, Word
from sidelock.proofs.schemes.symbolic import (
    Comparison,
    Encryption,
    Event,
    SymbolicChip,
    Write,
    as_term,
)
from sidelock.proofs.schemes.terms import Substitution, Term

EVERY_NUMBER_UP_TO, SAMPLED_NUMBERS = 256, 16
"""Each number that a word may become forks the run, so a wider range is only sampled."""


class Halt(BaseException):
    """The alarm is certain. It is no Exception, so that a scheme cannot catch it by accident."""


class RunPrefix(NamedTuple):
    """Enough to run a scheme again to the same point, without solving anything twice."""

    numbers: tuple[int, ...] = ()
    """The chip's answers to `number` so far."""
    events: int = 0
    solutions: tuple[Substitution, ...] = (Substitution(),)


class AdversaryChip(SymbolicChip):
    """Where a number can have several values it follows one, and leaves the rest in `forks`."""

    def __init__(
        self,
        start: RunPrefix,
        gaps: set[str],
        on_output: Callable[["AdversaryChip", Encryption | Write], None],
    ) -> None:
        super().__init__()
        self.solver, self.solutions = Unifier(gaps), start.solutions
        self.forks: list[RunPrefix] = []
        self._start, self._gaps, self._on_output = start, gaps, on_output
        self._numbers: list[int] = []

    @property
    def progress(self) -> RunPrefix:
        return RunPrefix(tuple(self._numbers), len(self.events), self.solutions)

    def _record(self, event: Event) -> None:
        time = len(self.events)
        super()._record(event)
        if isinstance(event, Write):
            self.solver.seen += ((time, word) for word in event.words)
        if time < self._start.events:
            return
        if isinstance(event, Encryption | Write):
            self._on_output(self, event)
        elif isinstance(event, Comparison):
            self.solutions = tuple(
                solved
                for values in self.solutions
                for solved in self.solver.solve(values, event.difference)
            )
            if not self.solutions:
                self.alarm()
            # In a ring, a special case may do without the division that the general one needs.
            if not self.uses_ring:
                self.solutions = _most_general(self.solutions)

    def alarm(self) -> NoReturn:
        raise Halt

    def number(self, word: Word, limit: int = 1 << WORD_BITS) -> int:
        if len(self._numbers) < len(self._start.numbers):
            number = self._start.numbers[len(self._numbers)]
        else:
            if not (possible := self._possible_numbers(as_term(word), limit)):
                self.alarm()
            number, here = possible[0], self.progress
            self.forks += (here._replace(numbers=(*here.numbers, n)) for n in possible[:0:-1])
        self._numbers.append(number)
        self.require(word, number)
        return number

    def _possible_numbers(self, term: Term, limit: int) -> list[int]:
        numbers: set[int] = set()
        for values in self.solutions:
            atoms, constant = values(term)
            if not atoms:
                numbers.add(constant)
            elif not any(atom.variables for atom in atoms):
                # A fixed, random word is below a small limit only by a negligible chance.
                if limit > 1 << WORD_BITS // 2:
                    self._gaps.add("a random word became a number, which the search cannot follow")
            elif limit <= EVERY_NUMBER_UP_TO:
                numbers.update(range(limit))
            else:
                numbers.update(range(SAMPLED_NUMBERS))
                self._gaps.add(
                    f"an unchecked word became a number, and only 0 to {SAMPLED_NUMBERS - 1} were "
                    f"tried (check it first, or give it a limit of at most {EVERY_NUMBER_UP_TO})"
                )
        return sorted(number for number in numbers if number < limit)


def _most_general(solutions: Iterable[Substitution]) -> tuple[Substitution, ...]:
    kept: list[Substitution] = []
    for values in solutions:
        if not any(values.implies(other) for other in kept):
            kept = [other for other in kept if not other.implies(values)] + [values]
    return tuple(kept)
