"""The verdicts that the attacks on a channel support."""

from collections.abc import Iterable
from dataclasses import dataclass

from sidelock.attacks.audit.campaign import Case, Step
from sidelock.harness.records import Json

OBSERVERS = ("bus", "residue", "access")
RECOVERED, BOUNDED, SECRET_DEPENDENT = "recovered", "bounded", "secret_dependent"
UNDECIDED, NOTHING_OBSERVED = "undecided", "nothing_observed"
VERDICTS = (RECOVERED, BOUNDED, SECRET_DEPENDENT, UNDECIDED, NOTHING_OBSERVED)
"""The worst first."""


def worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=VERDICTS.index, default=UNDECIDED)


def label(finding: Json) -> str:
    is_local = finding["storage"] not in ("global", "argument") and finding["function"]
    return f"{finding['variable']} in {finding['function']}" if is_local else finding["variable"]


@dataclass(frozen=True)
class Judge:
    """`key` is the victim's, and only checks answers. `runs` were matched on."""

    key: str
    key_bits: int
    runs: int

    def stage(self, case: Case) -> Json:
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

    def _by_observations(self, case: Case) -> list[Json]:
        steps: dict[int, Step] = {step: step for step in case.outcomes if isinstance(step, int)}
        if "attack" in case.outcomes:
            steps[case.blocks] = "attack"
        return [
            {"observations": count, "recovered": case.value(step).get("key") == self.key}
            for count, step in sorted(steps.items())
        ]

    def _sets(self, case: Case) -> Json:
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
