"""An invariant from simulation, Houdini and PDR over predicates, each helping the next.

Simulation suggests what is constant and what is equal, and Houdini keeps the part that is
inductive. PDR then finds the conditional lemmas. It first works on a narrow copy, in which data and
addresses have only a few bits and so arrays only a few cells. Since lemmas speak of whole words,
they mostly hold at full width too, where Houdini and PDR then finish the job.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.netlist.yosys_json import Module
from sidelock.proofs.invariants import houdini, predicates
from sidelock.proofs.invariants.lemmas import Lemma, Predicate, Term, constant
from sidelock.proofs.invariants.pdr import Pdr, TooCoarseError
from sidelock.proofs.invariants.sampling import Samples, as_sets, distinct, sample
from sidelock.proofs.invariants.stepping import Clock, Stepper
from sidelock.proofs.invariants.system import System
from sidelock.proofs.invariants.words import SOURCES, Words

_NARROW_BITS = 3
"""Eight values let all the words that one step compares be different."""
_MOST_PREDICATES = 3000
"""Pairs grow with the square of the registers, and each is a row in every sample."""


class FailsError(Exception):
    """An assertion failed in a simulated run."""

    def __init__(self, samples: Samples) -> None:
        self.cycle, self.failed = samples.first_failure, samples.failed


class Miner:
    def __init__(self, system: System, module: Module, fixed: dict[int, int], clock: Clock) -> None:
        """The `fixed` variables are constants throughout."""
        self._system, self._fixed, self._clock = system, fixed, clock
        self._now = system.with_fixed(fixed)
        cone, gates = set(system.influence(self._now, [])), system.gates.driver
        live = {bit for bit, x in system.literals.items() if self._now(x) >> 1 in cone}
        variables = {bit: system.literals[bit] >> 1 for bit in live}
        driven = module.drivers
        leaves = {
            bit: variable
            for bit, variable in variables.items()
            if variable not in gates
            and (bit not in driven or module.cells[driven[bit].cell].type in SOURCES)
        }
        self.words = words = Words(module, live)
        self._ranks = {variable: words.rank(bit) for bit, variable in leaves.items()}
        self._unused = {
            variable: FALSE
            for bit, variable in leaves.items()
            if words.is_data(bit) and words.rank(bit) >= _NARROW_BITS
        }
        self._stepper = Stepper(system, fixed, clock)
        self._twins = [Predicate(one, "==", other) for one, other in words.twins()]
        self._hints: Sequence[Lemma] = ()
        self.known: list[Lemma] = []
        """Inductive, but perhaps not enough."""

    def adopt(self, guesses: Sequence[Lemma]) -> list[Lemma] | None:
        """Keep those that are inductive. Returns the invariant, if there now is one."""
        self.known = houdini.thin(self._stepper, guesses, self.known)
        return houdini.needed(self._stepper, self.known)

    def unproved(self) -> list[str]:
        return houdini.unproved(self._stepper, self.known)

    def safe_values(self, word: Sequence[int]) -> list[int]:
        """Values of an `anyconst` word under which no simulated run fails."""
        ranks = self._ranks | {each >> 1: 0 for each in word}
        samples = sample(self._system, self._now, word, ranks)
        seen, failing = (
            {int.from_bytes(row.tobytes(), "little") for row in distinct(samples.values, among)}
            for among in (samples.seen, samples.failures)
        )
        return sorted(seen - failing)

    def begin(self, hints: Sequence[Lemma]) -> list[Lemma] | None:
        """Try what needs no search: the hints, and that twin registers are equal."""
        self._sample([])  # which spares a false property all the rest
        self._hints = hints
        return self.adopt([*hints, *(((each, True),) for each in self._twins)])

    def mine(self, reached: Callable[[int], None], *, is_fine: bool) -> list[Lemma] | None:
        """None if the predicates cannot express an invariant. `reached` is as for `Pdr.run`."""
        repeats = self._repeats()
        fields = [field for field in self.words.fields() if field.term not in repeats]
        more = predicates.fine(fields, self.words.derived()) if is_fine else ()
        terms = {field.term for field in fields}
        twins = [each for each in self._twins if each.right in terms]
        chosen = self._distinct([*twins, *predicates.coarse(fields), *more])
        samples = self._sample(chosen)
        if (found := self.adopt([*self._hints, *self._guesses(chosen, samples)])) is not None:
            return found
        with suppress(TooCoarseError):
            return self._search(chosen, samples, reached)
        return None

    def _sample(self, chosen: Sequence[Predicate]) -> Samples:
        observed = [self._system.predicate(each) for each in chosen]
        samples = sample(self._system, self._now, observed, self._ranks)
        if samples.failed:
            raise FailsError(samples)
        return samples

    def _repeats(self) -> set[Term]:
        """Words that are known to equal another."""
        units = (lemma[0] for lemma in self.known if len(lemma) == 1)
        return {each.right for each, value in units if value and each.relation == "=="}

    def _distinct(self, candidates: Sequence[Predicate]) -> list[Predicate]:
        found: dict[int, Predicate] = {}
        for each in candidates:
            if (literal := self._now(self._system.predicate(each))) not in (FALSE, TRUE):
                found.setdefault(literal >> 1, each)
            if len(found) == _MOST_PREDICATES:
                break
        return list(found.values())

    def _guesses(self, chosen: Sequence[Predicate], samples: Samples) -> Iterator[Lemma]:
        """That a predicate never changes, or always agrees with another; and that bits stay 0."""
        first = {bytes(len(samples.seen)): (Predicate(constant(0), "<", constant(0)), True)}
        for predicate, row in zip(chosen, samples.values, strict=True):
            for value, states in ((True, row), (False, ~row)):
                if (match := first.get((states & samples.seen).tobytes())) is not None:
                    other, its_value = match
                    if not other.left.words:
                        yield ((predicate, not value),)
                    else:
                        yield (predicate, not value), (other, its_value)
                        yield (predicate, value), (other, not its_value)
                    break
            else:
                first[(row & samples.seen).tobytes()] = predicate, True

    def _search(
        self, chosen: Sequence[Predicate], samples: Samples, reached: Callable[[int], None]
    ) -> list[Lemma] | None:
        for unused in (self._unused, {}) if self._unused else ({},):
            settled = {lemma[0][0] for lemma in self.known if len(lemma) == 1}
            rows = [at for at, each in enumerate(chosen) if each not in settled]
            stepper = Stepper(self._system, self._fixed | unused, self._clock)
            pdr = Pdr(stepper, [chosen[at] for at in rows], as_sets(samples, rows), self.known)
            pdr.run((lambda _: None) if unused else reached)
            if (found := self.adopt(pdr.lemmas())) is not None:
                return found
        return None
