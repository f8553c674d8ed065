"""Real attacks on random keys, as jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.records import Json

TASKS = "sidelock.attacks.enabling.tasks"

Ending = Literal["key", "part", "under_way", "failed"]


@dataclass(frozen=True, kw_only=True)
class Assault:
    """An attack on wires that were left exposed."""

    ending: Ending
    """It got the key, or a part; or its budget ended, during a move with hope or without one."""
    wires: list[str]
    """Those that it used."""
    observations: int
    method: str
    key_bits: int | None = None
    """For a part: how many are bits of the key itself, and not of a later round key."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Attacker:
    cipher: str
    observations: int
    solver: str
    budget: float
    """CPU seconds for one key."""
    seed: int
    method: str = "auto"

    def estimate(self, wires: Sequence[str]) -> Job:
        settings = {"cipher": self.cipher, "observations": self.observations, "method": self.method}
        return Job(f"{TASKS}:estimate_set", {"wires": list(wires), **settings})

    def assault(self, wires: Sequence[str]) -> Job:
        arguments = {
            "cipher": self.cipher,
            "wires": list(wires),
            "budget": self.budget,
            "seed": f"{self.seed} {' '.join(wires)}",
        }
        return Job("sidelock.attacks.enabling.strongest:attack_exposed", arguments)

    def job(self, wires: Sequence[str], trial: int) -> Job:
        arguments = {
            "cipher": self.cipher,
            "wires": list(wires),
            "observations": self.observations,
            "solver": self.solver,
            "method": self.method,
            "seed": f"{self.seed} {' '.join(wires)} {trial}",
        }
        return Job(f"{TASKS}:attack_random_key", arguments, cpu_seconds=self.budget)


def trial_result(outcome: Outcome) -> Json:
    """A status (recovered, ambiguous or how the job was ended), and seconds if it finished."""
    outcome.raise_if_bug()
    return outcome.value if outcome.status == "done" else {"status": outcome.status}
