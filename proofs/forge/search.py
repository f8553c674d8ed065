"""Every sequence of operations, shortest first, with the data and all tampering left symbolic.

This is bounded protocol analysis against the adversary of Dolev and Yao (1983), with XOR. Each
sequence is run from the start on symbols, and each check that the scheme makes becomes equations
for the adversary to solve. A solution that meets a goal counts only once it has been replayed on
real cryptography. Whatever could hide an attack from the search is noted in `gaps`.
"""

import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from sidelock.proofs.forge.adversary import AdversaryChip, Halt, RunPrefix
from sidelock.proofs.forge.attack import ForgeryPlan, plan_attack
from sidelock.proofs.forge.ciphertexts import Ciphertext, ciphertexts
from sidelock.proofs.forge.goals import PAD_REUSE, breaks
from sidelock.proofs.forge.replay import Build, replay
from sidelock.proofs.forge.results import Gain
from sidelock.proofs.forge.state import state_of
from sidelock.proofs.schemes.contracts import Delivery, Operation, drive
from sidelock.proofs.schemes.symbolic import Encryption, Write, as_term, no_refusal_caught
from sidelock.proofs.schemes.terms import Substitution

TRIALS = 100
"""Replays of an attack. One that divides works under some keys only, and this shows how often."""
_ATTACKS_COMPARED = 12
"""Of equal length, to pick the plainest. More only delay the answer."""
_RING = "the scheme multiplies, and the search over products is not exhaustive"
_NOT_REPLAYED = "an attack on the symbols failed against real cryptography"


class Break(NamedTuple):
    attack: ForgeryPlan
    accepted: int
    """In how many of TRIALS replays, each under fresh keys."""
    gain: Gain


class _Node(NamedTuple):
    operations: tuple[Operation, ...]
    progress: RunPrefix


class ForgerySearch:
    """Call deepen() until there is a `best` break or `depth` is enough."""

    def __init__(
        self,
        build: Build,
        goals: Sequence[str],
        seed: int,
        on_break: Callable[[], None],
        *,
        declares_pads: bool,
    ) -> None:
        """Unless the scheme is known to declare every pad, its writes are searched for others."""
        self._seeks_pads = PAD_REUSE in goals and not declares_pads
        self._build, self._goals, self._seed, self._on_break = build, goals, seed, on_break
        self._pending = [_Node((), RunPrefix())]
        self._breaks = 0
        self.best: Break | None = None
        self.depth = -1
        """Every sequence of up to this many operations has been searched."""
        self.runs = self.encryptions = self.deliveries = 0
        self.uses_ring = False
        self.gaps: set[str] = set()
        """Why finding nothing would not mean that there is nothing."""

    def deepen(self, *, last: bool = False) -> None:
        level, self._pending = self._pending[::-1], []
        while level and self._breaks < _ATTACKS_COMPARED:
            with no_refusal_caught():
                level += self._run(level.pop(), last)
        self.depth += not level

    def _run(self, node: _Node, last: bool) -> list[_Node]:
        """Judge a node's last operation and queue its successors. Returns its forks."""
        starts: list[tuple[int, Operation]] = []
        chip = AdversaryChip(node.progress, self.gaps, partial(self._judge_output, starts))
        self.runs += 1
        chips_own = frozenset(vars(chip))
        try:
            driver = drive(self._build(chip))
            before = delivery = None
            for number, operation in enumerate(node.operations, 1):
                if number == len(node.operations) and not last:
                    before = state_of(driver, chip, chips_own)
                starts.append((len(chip.events), operation))
                delivery = driver.perform(operation, chip.input)
        except Halt:
            pass
        else:
            if delivery:
                self.deliveries += any(name == driver.put for name, _ in node.operations)
                self._judge_delivery(starts, chip, delivery)
            # An operation that shows nothing and changes nothing is in no shortest attack.
            events = chip.events[starts[-1][0] :] if starts else []
            silent = not any(isinstance(event, Write | Encryption) for event in events)
            if not last and not (silent and before and before == state_of(driver, chip, chips_own)):
                progress = chip.progress
                self._pending += (
                    _Node((*node.operations, operation), progress)
                    for operation in driver.operations()
                )
        if chip.uses_ring:
            self.uses_ring = True
            self.gaps.add(_RING)
        return [_Node(node.operations, fork) for fork in chip.forks]

    def _judge_delivery(
        self, starts: list[tuple[int, Operation]], chip: AdversaryChip, delivery: Delivery
    ) -> None:
        def succeeds(goal: str, values: Substitution) -> bool:
            # Terms that differ do so for almost all values of the variables left.
            return breaks(goal, delivery, lambda word: values(as_term(word)))

        for goal in self._goals:
            for values in chip.solutions:
                self._consider(goal, chip, starts, values, partial(succeeds, goal))

    def _judge_output(
        self, starts: list[tuple[int, Operation]], chip: AdversaryChip, event: Encryption | Write
    ) -> None:
        if isinstance(event, Encryption):
            self._judge_pad(starts, chip, event)
        elif self._seeks_pads:
            self._judge_write(starts, chip)

    def _judge_pad(
        self, starts: list[tuple[int, Operation]], chip: AdversaryChip, latest: Encryption
    ) -> None:
        def succeeds(earlier: Encryption, values: Substitution) -> bool:
            return values(earlier.word) != values(latest.word)

        self.encryptions += 1
        if PAD_REUSE not in self._goals:
            return
        for earlier in chip.events[:-1]:
            if isinstance(earlier, Encryption):
                for solution in chip.solutions:
                    for values in chip.solver.solve(solution, earlier.pad ^ latest.pad):
                        self._consider(PAD_REUSE, chip, starts, values, partial(succeeds, earlier))

    def _judge_write(self, starts: list[tuple[int, Operation]], chip: AdversaryChip) -> None:
        def succeeds(one: Ciphertext, other: Ciphertext, values: Substitution) -> bool:
            return bool(values(one.pad).atoms and values(one.word ^ other.word).atoms)

        written = list(ciphertexts(chip.events))
        self.encryptions += any(each.word.atoms for each in written)
        new = [each for each in written if each.time == len(chip.events) - 1]
        for latest, earlier in product(new, written):
            is_before = (earlier.time, earlier.position) < (latest.time, latest.position)
            if is_before and earlier.word.atoms != latest.word.atoms:
                equations = (*earlier.honest, *latest.honest, earlier.pad ^ latest.pad)
                differ = partial(succeeds, earlier, latest)
                for solution in chip.solutions:
                    for values in chip.solver.solve(solution, *equations):
                        self._consider(PAD_REUSE, chip, starts, values, differ, (earlier, latest))

    def _consider(
        self,
        goal: str,
        chip: AdversaryChip,
        starts: list[tuple[int, Operation]],
        values: Substitution,
        succeeds: Callable[[Substitution], bool],
        two_time: Sequence[Ciphertext] = (),
    ) -> None:
        if self._breaks >= _ATTACKS_COMPARED or not succeeds(values):
            return
        attack = plan_attack(goal, chip, starts, values, succeeds, two_time)
        if attack and (self.best is None or attack.effort < self.best.attack.effort):
            rng = random.Random(self._seed)
            replays = (replay(self._build, attack, rng) for _ in range(TRIALS))
            if accepted := [evidence for evidence in replays if evidence]:
                self.best = Break(attack, len(accepted), accepted[0])
                self._on_break()
        if self.best:
            self._breaks += 1
        else:
            self.gaps.add(_NOT_REPLAYED)
