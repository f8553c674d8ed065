"""Tries each way of finding an invariant, the cheapest first, until Z3 accepts one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sidelock.proofs.elaboration.netlist import Compiled
from sidelock.proofs.invariants import bitwise
from sidelock.proofs.invariants.certificate import certifies
from sidelock.proofs.invariants.lemmas import Invariant
from sidelock.proofs.invariants.mining import FailsError, Miner
from sidelock.proofs.invariants.stepping import Clock, OutOfTimeError
from sidelock.proofs.invariants.system import lower, write_words

_COARSE_SHARE, _BITWISE_SHARE = 0.7, 0.1
"""Of the time; the rest is for finer predicates. Where ABC succeeds at all, it is mostly quick."""
_MOST_CHOICES = 3
"""Each costs a whole search, and simulation leaves few that are wrong."""


@dataclass
class Inference:
    """Only `invariant` has been checked by Z3. The rest is for messages, and to guide a search."""

    invariant: Invariant | None = None
    unproved: list[str] = field(default_factory=list)
    """Assertions that could not be shown."""
    safe_cycles: int = 0
    """From reset, in which PDR excluded any failure."""
    failing_cycle: int | None = None
    """By which an assertion seems to fail."""
    is_out_of_time: bool = False


class Portfolio:
    def __init__(
        self,
        folder: Path,
        netlist: Compiled,
        choice: str | None,
        report: Callable[[Inference], None],
    ) -> None:
        """It may give the `anyconst` wire `choice` any one value, and `report`s its progress."""
        self._folder, self._choice, self._report = folder, choice, report
        self._words = write_words(folder, netlist)
        self._result, self._clock = Inference(), Clock()

    def infer(self, seconds: float, hint: Invariant | None = None) -> Inference:
        """`seconds` are of CPU time. The hint proved an earlier form of the design."""
        for invariant in self._candidates(seconds, hint):
            if certifies(self._folder, self._words, invariant, self._choice):
                return Inference(invariant)
        return self._result

    def _candidates(self, seconds: float, hint: Invariant | None) -> Iterator[Invariant]:
        if hint:
            yield hint
        self._system = system = lower(self._folder, self._words)
        hints = [each for each in hint.lemmas if system.has_names_of(each)] if hint else []
        clock, result = self._clock, self._result
        clock.allow(seconds * _COARSE_SHARE)
        unrefuted = []
        for value in self._choices(hint.choice if hint else 0):
            miner = Miner(system, self._words, self._fixed(value), clock)
            with suppress(FailsError):
                with self._attempt():
                    lemmas = miner.begin(hints)
                    if lemmas is None:
                        result.unproved = miner.unproved()
                        self._report(result)
                        lemmas = miner.mine(self._reached, is_fine=False)
                    if lemmas is not None:
                        yield Invariant(tuple(lemmas), value)
                    result.unproved = miner.unproved()
                unrefuted.append((value, miner))
        for value, miner in unrefuted[:1]:
            limit = max(1, round(seconds * _BITWISE_SHARE))
            answer, lemmas = bitwise.search(
                self._folder, system, miner.words, self._fixed(value), miner.known, limit
            )
            result.failing_cycle = answer.failing_cycle
            self._reached(answer.safe_cycles)
            if answer.failing_cycle is not None:
                result.is_out_of_time = False
                return
            if answer.unreachable is not None:
                yield Invariant((*miner.known, *lemmas), value)
            result.is_out_of_time = True
            clock.allow(seconds * (1 - _COARSE_SHARE - _BITWISE_SHARE))
            with suppress(FailsError), self._attempt():
                if (lemmas := miner.mine(self._reached, is_fine=True)) is not None:
                    yield Invariant(tuple(lemmas), value)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        try:
            yield
        except OutOfTimeError:
            self._result.is_out_of_time = True
        except FailsError as failure:
            self._result.unproved, self._result.failing_cycle = failure.failed, failure.cycle
            raise

    def _reached(self, cycles: int) -> None:
        self._result.safe_cycles = max(self._result.safe_cycles, cycles)
        self._report(self._result)

    def _chosen(self) -> list[int]:
        return self._system.wires.get(self._choice or "", [])

    def _fixed(self, value: int) -> dict[int, int]:
        return {literal >> 1: value >> at & 1 for at, literal in enumerate(self._chosen())}

    def _choices(self, first: int) -> Iterator[int]:
        yield first
        if self._chosen() and self._clock.left > 0:
            miner = Miner(self._system, self._words, {}, self._clock)
            others = [each for each in miner.safe_values(self._chosen()) if each != first]
            yield from others[: _MOST_CHOICES - 1]
