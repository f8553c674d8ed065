"""Scheduling the attacks on each channel, and the verdicts that they support."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sidelock.harness.jobs import Job, Json, Outcome
from sidelock.harness.run import Run

OBSERVERS = ("bus", "residue", "access")
RECOVERED, BOUNDED, SECRET_DEPENDENT = "recovered", "bounded", "secret_dependent"
UNDECIDED, NOTHING_OBSERVED = "undecided", "nothing_observed"
VERDICTS = (RECOVERED, BOUNDED, SECRET_DEPENDENT, UNDECIDED, NOTHING_OBSERVED)
"""The worst first."""

_TASKS = "sidelock.attacks.audit"
_MORE_BLOCKS = 4
_LONG_SHOT = 0.15  # of the budget, for an attack that the planner sees no way to finish


def worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=VERDICTS.index, default=UNDECIDED)


def label(finding: Json) -> str:
    is_local = finding["storage"] not in ("global", "argument") and finding["function"]
    return f"{finding['variable']} in {finding['function']}" if is_local else finding["variable"]


@dataclass
class _Case:
    """One channel, and how each job about it ended."""

    channel: Json
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def value(self, step: str) -> Json:
        return (self.outcomes[step].value if step in self.outcomes else None) or {}


@dataclass(frozen=True)
class Attacker:
    """`key` is the victim's. It only checks answers: no job is given it."""

    cipher: str
    key_bits: int
    key: str
    budget: float
    runs: int

    def stages(self, run: Run, channels: Sequence[Json]) -> list[Json]:
        """The verdict on each channel."""
        cases = [_Case(channel) for channel in channels]
        # Channels that see the same, as residue often does before and after cleanup, share jobs.
        by_view: dict[str, dict[str, Outcome]] = {}
        waiting: dict[str, tuple[_Case, str]] = {}

        def submit(case: _Case, step: str, task: str, share: float = 1, **more: object) -> None:
            arguments = {"cipher": self.cipher, "seen": case.channel["seen"], **more}
            job = Job(f"{_TASKS}.{task}", arguments, cpu_seconds=1 + share * self.budget)
            waiting[job.id] = case, step
            run.submit(job)

        for case in cases:
            shared = by_view.setdefault(json.dumps(case.channel["seen"]), case.outcomes)
            if shared is case.outcomes and case.channel["seen"]["sources"]:
                submit(case, "assess", "attack:assess")
            case.outcomes = shared
        for job, outcome in run.outcomes():
            outcome.raise_if_bug()
            case, step = waiting.pop(job.id)
            case.outcomes[step] = outcome
            if step == "assess":
                share = 1 if case.value(step).get("promising", True) else _LONG_SHOT
                submit(case, "attack", "attack:attack", share, seed=run.seed)
            elif step == "attack" and case.value(step).get("key"):
                submit(case, "sets", "sets:variable_sets", 0.5)
            elif step == "attack":
                submit(case, "forecast", "attack:forecast", 0.5)
            elif step == "sets" and (smallest := case.value(step).get("enabling")):
                submit(case, "confirm", "attack:attack", 0.5, seed=run.seed, findings=smallest)
            # A key from all the blocks starts a climb from one block, until as few will do.
            fewer = int(step) * _MORE_BLOCKS if step.isdigit() else 1
            if step.isdigit():
                is_climbing = not case.value(step).get("key")
            else:
                is_climbing = step == "attack" and bool(case.value(step).get("key"))
            if is_climbing and fewer < len(case.channel["seen"]["blocks"]):
                submit(case, str(fewer), "attack:attack", _LONG_SHOT, seed=run.seed, first=fewer)
        return [self._stage(case) for case in cases]

    def _stage(self, case: _Case) -> Json:
        channel, answer = case.channel, case.value("attack")
        findings = channel["findings"]
        stage: Json = {
            "key": None,
            "work_log2": None,
            "attack_finished": "attack" not in case.outcomes
            or case.outcomes["attack"].status == "done",
            "enabling_set": None,
            "protect": None,
            "live_context": channel["live_context"],
            "by_observations": self._by_observations(case),
            "observations_needed": case.value("forecast").get("observations"),
        }
        work = min(
            case.value("assess").get("work_log2", self.key_bits),
            self.key_bits - answer.get("fixed_bits", 0),
        )
        cut_short = (
            ""
            if stage["attack_finished"]
            else f"; the attack stopped as {case.outcomes['attack'].ending}"
        )
        if key := answer.get("key"):
            if key != self.key:
                raise AssertionError("an attack accepted a key that is not the victim's")
            verdict, reason = RECOVERED, "a fresh key was recovered from this view alone"
            stage |= {"key": key, "work_log2": 0, **self._sets(case)}
        elif work < self.key_bits and channel["is_sound"]:
            verdict, reason = (
                BOUNDED,
                f"at most 2^{work} of 2^{self.key_bits} keys are left to try{cut_short}",
            )
            stage["work_log2"] = work
        elif channel["seen"]["sources"]:
            verdict, reason = SECRET_DEPENDENT, f"it shows wires of the cipher{cut_short}"
        elif findings:
            cause = "key" if any(f["depends_on"] == "key" for f in findings) else "data"
            verdict, reason = (
                SECRET_DEPENDENT,
                f"it varies with the {cause}, but matches no secret wire",
            )
        else:
            verdict, reason = NOTHING_OBSERVED, f"nothing varied with the key in {self.runs} runs"
        if verdict != RECOVERED and not channel["exhaustive"]:
            reason += "; only part of the data was searched for XOR relations"
        return {"verdict": verdict, "reason": reason, **stage}

    def _by_observations(self, case: _Case) -> list[Json]:
        steps = {int(step): step for step in case.outcomes if step.isdigit()}
        if "attack" in case.outcomes:
            steps[len(case.channel["seen"]["blocks"])] = "attack"
        return [
            {"observations": count, "recovered": case.value(step).get("key") == self.key}
            for count, step in sorted(steps.items())
        ]

    def _sets(self, case: _Case) -> Json:
        findings, sets = case.channel["findings"], case.value("sets")
        everything = [at for at, finding in enumerate(findings) if finding["wires"]]
        # A set is named only if it gave the key by itself.
        is_confirmed = case.value("confirm").get("key") == self.key
        enabling = sets["enabling"] if is_confirmed else everything
        is_complete = sets.get("complete", False)
        return {
            "enabling_set": {
                "variables": [label(findings[at]) for at in enabling],
                "smallest": len(enabling) == 1
                or (is_confirmed and is_complete and len(enabling) == 2),
            },
            "protect": {
                "variables": [label(findings[at]) for at in sets.get("protect", everything)],
                "smallest": is_complete,
            },
        }
