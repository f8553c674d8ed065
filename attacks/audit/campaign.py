"""Scheduling the attacks on what each observer saw. No job here can reach the victim's key.

An assessment sets the attack's share of the budget. Without a key, a forecast follows. With one,
the search for small sets of findings follows, and a climb from one block until as few will do.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from sidelock.attacks.audit.attack import assess, attack, forecast
from sidelock.attacks.audit.attempts import Attempts, FindingSets, KeyAnswer, Prospect
from sidelock.attacks.audit.profile import Seen
from sidelock.attacks.audit.protection import variable_sets
from sidelock.harness.jobs import Job, Outcome, call
from sidelock.harness.run import Run

T = TypeVar("T")

_MORE_BLOCKS = 4  # the factor of the climb: it finds the order of magnitude in a few attacks
_START_UP_SECONDS = 1  # for building the circuit, whatever the budget
# Shares of the budget.
_LONG_SHOT = 0.15  # for an attack that the planner sees no way to finish, or that has few blocks
_FOLLOW_UP = 0.5  # for what only adds detail to a verdict


def _key_of(outcome: Outcome[KeyAnswer]) -> str | None:
    return outcome.value.key if outcome.value else None


class Campaign:
    """`budget` is the CPU seconds for one attack."""

    def __init__(self, run: Run, cipher: str, budget: float) -> None:
        self._run, self._cipher, self._budget = run, cipher, budget
        self._waiting: dict[str, Callable[[Outcome[Any]], None]] = {}

    def attack(self, views: Iterable[Seen]) -> dict[Seen, Attempts]:
        """Equal views, as residue often has before and after cleanup, share their jobs."""
        found = {seen: Attempts() for seen in views}
        for seen, attempts in found.items():
            if seen.sources:
                self._start(seen, attempts)
        outcome: Outcome[object]
        job: Job[object]
        for job, outcome in self._run.outcomes():
            outcome.raise_if_bug()
            self._waiting.pop(job.id)(outcome)
        return found

    def _submit(self, job: Job[T], share: float, then: Callable[[Outcome[T]], None]) -> None:
        job = job.within(cpu_seconds=_START_UP_SECONDS + share * self._budget)
        self._waiting[job.id] = then
        self._run.submit(job)

    def _start(self, seen: Seen, attempts: Attempts) -> None:
        cipher, seed = self._cipher, self._run.seed

        def assessed(outcome: Outcome[Prospect]) -> None:
            attempts.prospect = outcome.value
            is_hopeless = outcome.value and not outcome.value.is_promising
            self._submit(
                call(attack, cipher, seen, seed), _LONG_SHOT if is_hopeless else 1, attacked
            )

        def attacked(outcome: Outcome[KeyAnswer]) -> None:
            attempts.answer = outcome.value or KeyAnswer()
            attempts.cut_short = None if outcome.status == "done" else outcome.ending
            attempts.keys[len(seen.blocks)] = attempts.answer.key
            if attempts.answer.key:
                self._submit(call(variable_sets, cipher, seen), _FOLLOW_UP, found_sets)
                climb(1)
            else:
                self._submit(call(forecast, cipher, seen), _FOLLOW_UP, foreseen)

        def foreseen(outcome: Outcome[int | None]) -> None:
            attempts.blocks_needed = outcome.value

        def found_sets(outcome: Outcome[FindingSets]) -> None:
            attempts.sets = outcome.value
            if outcome.value:
                job = call(attack, cipher, seen, seed, findings=outcome.value.enabling)
                self._submit(job, _FOLLOW_UP, confirmed)

        def confirmed(outcome: Outcome[KeyAnswer]) -> None:
            attempts.key_from_set = _key_of(outcome)

        def climb(count: int) -> None:
            def tried(outcome: Outcome[KeyAnswer]) -> None:
                attempts.keys[count] = _key_of(outcome)
                if not attempts.keys[count]:
                    climb(count * _MORE_BLOCKS)

            if count < len(seen.blocks):
                self._submit(call(attack, cipher, seen, seed, first=count), _LONG_SHOT, tried)

        self._submit(call(assess, cipher, seen), 1, assessed)
