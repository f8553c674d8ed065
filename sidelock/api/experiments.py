"""`experiments`: the published measurements on DES, repeated."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypedDict

from sidelock.api.command import command
from sidelock.api.inputs import SOLVER_PACKAGES, Budget, Solving
from sidelock.api.result import Result, conclude
from sidelock.attacks.enabling.published import DES_POSITIONS, DES_RULES, des_wires
from sidelock.attacks.enabling.records import TrialResult
from sidelock.attacks.enabling.trials import Attacker, trial_result
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.run import Run

MAX_CASES = 100_000
_CURVES = (("L16",), ("L5", "R5"))
_OBSERVATIONS = (1, 2, 4, 8, 16, 32)
_RULE_OBSERVATIONS = 4


@dataclass(frozen=True, kw_only=True)
class ExperimentsRequest(Solving):
    cases: Annotated[int, Option("N", "Random cases for each rule.", within=(1, MAX_CASES))] = 1000
    keys: Annotated[int, Option("N", "Keys for each point of a curve.", within=(1, MAX_CASES))] = 5
    budget: Budget = 20.0


class AttackTimes(TypedDict):
    cases: int
    recovered: int
    seconds: float | None
    worst_seconds: float | None


class CurvePoint(AttackTimes):
    wires: list[str]
    observations: int


class RuleTimes(AttackTimes):
    rule: str
    observations: int


@dataclass(frozen=True, kw_only=True)
class Experiments(Result):
    """`passed` if every case of every rule gave its key."""

    status: Literal["passed", "undecided"]
    complete: bool
    budget: float
    curves: list[CurvePoint]
    rules: list[RuleTimes]
    simulated: bool = True


def _measure(run: Run, jobs: Sequence[Job[TrialResult]]) -> AttackTimes:
    """A failed attack counts as slower than any other, so most must succeed to give a median."""
    results = [trial_result(outcome) for outcome in run.map(jobs)]
    ran = [result for result in results if result.status not in ("stopped", "crashed")]
    times = sorted(result.seconds for result in ran if result.status == "recovered")
    return {
        "cases": len(ran),
        "recovered": len(times),
        "seconds": times[len(ran) // 2] if len(ran) // 2 < len(times) else None,
        "worst_seconds": times[-1] if times and len(times) == len(ran) else None,
    }


@command
def experiments(request: ExperimentsRequest, options: RunOptions) -> Experiments:
    """Time DES attacks against the number of observations, and test each published rule."""
    cases, keys, budget, solver = request.cases, request.keys, request.budget, request.solver
    with Run("experiments", request, options, packages=SOLVER_PACKAGES) as run:
        attacker = Attacker("des", _RULE_OBSERVATIONS, solver, budget, run.seed)
        curves, rules = [], []
        for wires in _CURVES:
            run.label = f"Time for {' '.join(wires)}"
            for count in _OBSERVATIONS:
                jobs = [replace(attacker, observations=count).job(wires, n) for n in range(keys)]
                curves.append(
                    CurvePoint(wires=list(wires), observations=count, **_measure(run, jobs))
                )
        for rule in DES_RULES:
            run.label = f"Rule {rule}"
            positions = random.Random(f"{run.seed} {rule}").choices(DES_POSITIONS, k=cases)
            jobs = [attacker.job(des_wires(rule, at), n) for n, at in enumerate(positions)]
            times = _measure(run, jobs)
            rules.append(RuleTimes(rule=rule, observations=_RULE_OBSERVATIONS, **times))
        result = Experiments(
            run=str(run.folder),
            status="passed" if all(row["recovered"] == cases for row in rules) else "undecided",
            complete=all(row["cases"] == cases for row in rules),
            budget=budget,
            curves=curves,
            rules=rules,
        )
        return conclude(run, result)
