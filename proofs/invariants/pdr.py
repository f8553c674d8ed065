"""Property-directed reachability over predicates, guided by simulation.

This is IC3 (Bradley, 2011) with implicit predicate abstraction (Cimatti, Griggio, Mover and
Tonetta, 2014): a state is known only by the values of the predicates, while each step is exact.
Frame k holds lemmas that are true from the second cycle up to k steps from reset, and the proof is
complete when two frames agree. A state that leads to a failure is excluded by the shortest lemma
that no sampled state breaks, since that is likely to be true for ever, and not only for k steps.
"""

import heapq
from collections.abc import Callable, Sequence
from itertools import count

from sidelock.proofs.invariants.lemmas import Lemma, Predicate
from sidelock.proofs.invariants.stepping import Steps

Cube = frozenset[int]
"""A set of states. Its members are 2n where predicate n is true, and 2n + 1 where it is false."""

_DETOURS = 3
"""States that are excluded on the way to one lemma, before it is made longer instead."""


class TooCoarseError(Exception):
    """As far as the predicates can tell, an assertion fails."""


class Pdr:
    def __init__(
        self,
        steps: Steps,
        predicates: Sequence[Predicate],
        samples: tuple[list[int], int],
        known: Sequence[Lemma],
        goals: Sequence[Lemma],
    ) -> None:
        """`samples` are as from `as_sets`, and the `known` lemmas are assumed before each step.

        The `goals` among them are yet to be shown, together with the assertions.
        """
        system, stepper = steps.system, steps.later(known)
        self._first, self._stepper, self._predicates = steps.first(), stepper, predicates
        literals = [system.predicate(each) ^ flip for each in predicates for flip in (0, 1)]
        self._before = [stepper.before(each) for each in literals]
        self._after = [stepper.after(each) for each in literals]
        self._second = [self._first.after(each) for each in literals]
        self._safe = system.gates.all_of([system.safe, *map(system.lemma, goals)])
        self._fails = -stepper.after(self._safe)
        high, self._sampled = samples
        self._samples = [states ^ flip for states in high for flip in (0, self._sampled)]
        for lemma in known:
            stepper.add([stepper.before(system.lemma(lemma))])
        self._switches = [stepper.fresh()]
        self._frames: list[list[Cube]] = [[]]
        """The cubes that are excluded up to each frame, and not known to be beyond it."""

    def lemmas(self) -> list[Lemma]:
        """Those of the last frames. Once `run` has returned, they are the invariant."""
        return [
            tuple((self._predicates[each >> 1], bool(each & 1)) for each in sorted(cube))
            for frame in self._frames[-2:]
            for cube in frame
        ]

    def run(self, reached: Callable[[int], None]) -> None:
        """It calls `reached` with each number of cycles in which no assertion can fail."""
        stepper = self._stepper
        if self._first.can([-self._first.after(self._safe)]):
            raise TooCoarseError
        self._extend()
        while True:
            top = len(self._frames) - 1
            while stepper.can([*self._frame(top), self._fails]):
                self._exclude(self._state(self._before), top)
            reached(top + 2)
            self._extend()
            for level in range(1, top + 1):
                for cube in list(self._frames[level]):
                    if cube in self._frames[level] and not self._enters(cube, level):
                        self._learn(cube, level + 1)
                if not self._frames[level]:
                    self._frames = [[cube for frame in self._frames[level:] for cube in frame]]
                    return

    def _extend(self) -> None:
        self._frames.append([])
        self._switches.append(self._stepper.fresh())

    def _frame(self, level: int) -> list[int]:
        return self._switches[level:]

    def _state(self, literals: list[int]) -> Cube:
        values = (self._first if literals is self._second else self._stepper).values(literals[::2])
        return frozenset(2 * at + (not value) for at, value in enumerate(values))

    def _enters(self, cube: Cube, level: int) -> bool:
        """Whether one step leads into the cube, from a state of the frame that is outside it."""
        if level == 0:
            return self._first.can([self._second[each] for each in sorted(cube)])
        outside = [-self._before[each] for each in cube]
        inside = [self._after[each] for each in sorted(cube)]
        return self._stepper.can([*self._frame(level), *inside], outside)

    def _is_sampled(self, cube: Cube) -> bool:
        states = self._sampled
        for each in cube:
            if not (states := states & self._samples[each]):
                break
        return bool(states)

    def _learn(self, cube: Cube, level: int) -> None:
        for frame in self._frames[1 : level + 1]:
            frame[:] = [other for other in frame if not cube <= other]
        self._frames[level].append(cube)
        self._stepper.add([-self._switches[level], *(-self._before[each] for each in cube)])

    def _exclude(self, state: Cube, top: int) -> None:
        """From a frame, and so first each state that leads to it from the frame before."""
        order = count(0, -1)
        pending = [(top, next(order), state)]
        while pending:
            level, _, state = pending[0]
            if not any(cube <= state for frame in self._frames[level:] for cube in frame):
                if self._is_sampled(state) or self._enters(state, 0):
                    raise TooCoarseError
                if level > 1 and self._enters(state, level - 1):
                    heapq.heappush(pending, (level - 1, next(order), self._state(self._before)))
                    continue
                level = self._generalise(state, level, _DETOURS)
            heapq.heappop(pending)
            if level < top:
                heapq.heappush(pending, (level + 1, next(order), state))

    def _generalise(self, state: Cube, level: int, detours: int) -> int:
        """Learn a lemma against a state that the frame before does not enter. Returns its frame."""
        solver, after = (self._stepper, self._after) if level > 1 else (self._first, self._second)
        core = solver.core()
        reasons = frozenset(each for each in state if after[each] in core)
        cube = self._unsampled(state, reasons)
        grown = False
        while True:
            if level > 1 and self._enters(cube, level - 1):
                source, target = self._state(self._before), self._state(self._after)
                if detours and self._is_excluded(source, level - 1):
                    detours -= 1
                    self._generalise(source, level - 1, 0)
                    continue
            elif self._enters(cube, 0):
                target = self._state(self._second)
            else:
                break
            options = (reasons - target) or (state - target)
            cube |= {min(options, key=lambda each: (self._samples[each].bit_count(), each))}
            grown = True
        for each in sorted(cube) if grown else ():
            if self._is_excluded(cube - {each}, level):
                cube -= {each}
        while level < len(self._frames) - 1 and not self._enters(cube, level):
            level += 1
        self._learn(cube, level)
        return level

    def _is_excluded(self, cube: Cube, level: int) -> bool:
        if self._is_sampled(cube) or self._enters(cube, 0):
            return False
        return level == 1 or not self._enters(cube, level - 1)

    def _unsampled(self, state: Cube, reasons: Cube) -> Cube:
        """A few of the state's literals that no sample has together, by greedy set cover."""
        samples = self._samples
        # What was never seen at all is mostly just far away, as a counter's last value is.
        options = [each for each in sorted(state) if samples[each]]
        if self._is_sampled(frozenset(options)):
            options = sorted(state)
        # A lemma that is true for some other reason than the solver's would not help.
        if not self._is_sampled(reasons.intersection(options)):
            options = [each for each in options if each in reasons]
        chosen, left = list[int](), self._sampled
        while left:
            best = min(options, key=lambda x: ((left & samples[x]).bit_count(), x not in reasons))
            chosen.append(best)
            left &= samples[best]
        cube = frozenset(chosen)
        for each in chosen:
            if not self._is_sampled(cube - {each}):
                cube -= {each}
        return cube
