"""Key recovery: from evidence to a verdict."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace

from sidelock.attacks.recovery.effort import Effort, OutOfEffortError
from sidelock.attacks.recovery.search import Division, Search
from sidelock.attacks.recovery.verdict import MORE_OBSERVATIONS, MORE_PAIRS, NO_SECOND, Verdict
from sidelock.attacks.recovery.verdict.census import take_census
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.conflict import explanations, with_lenders
from sidelock.attacks.recovery.verdict.uniqueness import CHANCE_LIMIT_LOG2, rival_chance_log2
from sidelock.attacks.recovery.verdict.wording import (
    CHECKED,
    ambiguous,
    by_chance,
    fixed_bits,
    shown,
)
from sidelock.cnf_gen.evidence import Evidence
from sidelock.harness.records import Json

_COUNTING_SECONDS = 5.0
_LISTED_KEYS = 1 << 16


def recover_key(
    evidence: Evidence,
    solver: str,
    seed: int,
    so_far: Callable[[Verdict], None],
    explain: bool = True,
    method: str = "auto",
    threads: int = 1,
    division: Division | None = None,
) -> Verdict:
    """Run until decided. `so_far` is given each verdict that would stand if it were cut short.

    Without `explain`, ambiguous and inconsistent verdicts come without their details.
    """
    effort = Effort(solver, method=method, threads=threads)
    if any(observation.inexact for observation in evidence.observations):
        from sidelock.attacks.recovery.verdict.inexact import inexact_verdicts

        verdicts = inexact_verdicts(evidence, effort, seed)
    else:
        verdicts = _Recovery(evidence, effort, seed, so_far, division).verdicts()
    for verdict in verdicts:
        so_far(verdict)
        if verdict.status != "undecided" and not explain:
            break
    return verdict


class _Recovery:
    def __init__(
        self,
        evidence: Evidence,
        effort: Effort,
        seed: int,
        so_far: Callable[[Verdict], None],
        division: Division | None,
    ) -> None:
        self._evidence, self._effort, self._seed = evidence, effort, seed
        self._circuit = evidence.circuit
        self._so_far = so_far
        self._search = Search(evidence, effort, seed, self._note_progress, division)
        self._keys = self._search.keys()
        self._found: list[Key] = []

    def _find_another(self) -> bool:
        if (key := next(self._keys, None)) is not None:
            self._found.append(key)
        return key is not None

    def verdicts(self) -> Iterator[Verdict]:
        """Ever better verdicts, the final one last."""
        if not self._find_another():
            yield from self._inconsistent()
            return
        stages = self._stages()
        recovered = Verdict(status="recovered", reason="", key=self._shown()[0], stages=stages)
        if (chance := self._rival_chance()) < CHANCE_LIMIT_LOG2:
            reason = f"{CHECKED}, and {by_chance(chance)}"
            yield replace(recovered, reason=reason, uniqueness="chance")
            return
        yield self._undecided()
        if self._find_another():
            yield from (replace(verdict, stages=stages) for verdict in self._count())
        else:
            reason = f"{CHECKED}, and every other key was ruled out"
            yield replace(recovered, reason=reason, uniqueness="exhaustion")

    def _rival_chance(self) -> float:
        search = self._search
        if search.root and search.root.knowledge.is_complete:
            return math.inf  # the key was deduced, so certainty comes free
        return rival_chance_log2(self._evidence, self._found[0])

    def _note_progress(self) -> None:
        if len(self._found) < 2:  # else the verdict is ambiguous already
            self._so_far(self._undecided())

    def _undecided(self) -> Verdict:
        reason = NO_SECOND if self._found else "no key was found"
        is_counting = any("linear" in stage.method for stage in self._search.stages[-1:])
        return Verdict(
            status="undecided",
            reason=reason,
            candidates=self._shown(),
            fixed=fixed_bits(self._circuit, self._search.forced),
            stages=self._stages(),
            advice=[MORE_PAIRS] if self._found else [MORE_OBSERVATIONS] * is_counting,
        )

    def _inconsistent(self) -> Iterator[Verdict]:
        used, reason = self._search.used, "no key fits the evidence"
        verdict = Verdict(
            status="inconsistent",
            reason=reason,
            conflict=with_lenders(self._evidence, used),
            stages=self._stages(),
        )
        yield verdict
        for conflict, suspects in explanations(self._evidence, used, self._effort, self._seed):
            yield replace(verdict, conflict=conflict, suspects=suspects)

    def _count(self) -> Iterator[Verdict]:
        """Count from the structure, and failing that by listing the keys."""
        search, found = self._search, self._found
        yield self._ambiguous(len(found), False, search.forced)
        effort = self._effort.limited_to(_COUNTING_SECONDS)
        census = take_census(self._evidence, search, found[0], effort)
        if census.is_exact:
            assert census.keys >= len(found), "the census missed a key that fits"
            yield self._ambiguous(census.keys, True, census.fixed)
            return
        fixed = search.forced | census.fixed
        verdict = self._ambiguous(max(census.keys, len(found)), False, fixed)
        if census.expected_log2 > math.log2(max(census.keys, _LISTED_KEYS)):
            expected = f", and its amount suggests about 2^{census.expected_log2:.0f}"
            yield replace(verdict, reason=verdict.reason + expected)
            return
        yield verdict
        search.effort = self._effort.limited_to(_COUNTING_SECONDS)
        try:
            while len(found) < _LISTED_KEYS:
                if not self._find_another():
                    common = {v: b for v, b in found[0].items() if all(k[v] == b for k in found)}
                    yield self._ambiguous(len(found), True, common)
                    return
        except OutOfEffortError:
            pass
        yield self._ambiguous(max(census.keys, len(found)), False, fixed)

    def _ambiguous(self, count: int, is_exact: bool, fixed: Mapping[int, int]) -> Verdict:
        return ambiguous(self._circuit, self._found, count, is_exact, fixed)

    def _stages(self) -> list[Json]:
        return [asdict(stage) for stage in self._search.stages]

    def _shown(self) -> list[str]:
        return shown(self._circuit, self._found)
