"""Real attacks on random keys, as jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidelock.harness.jobs import Job, Json, Outcome

TASKS = "sidelock.attacks.enabling.tasks"


@dataclass(frozen=True)
class Attacker:
    cipher: str
    observations: int
    solver: str
    budget: float
    """CPU seconds for one key."""
    seed: int
    method: str = "auto"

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
