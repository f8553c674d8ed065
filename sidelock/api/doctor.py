"""`doctor`: whether this installation works, and what else it could do."""

import sys
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from sidelock.api.command import command
from sidelock.api.inputs import SOLVER_PACKAGES
from sidelock.api.result import Result, conclude
from sidelock.attacks.enabling.trials import Attacker
from sidelock.cnf_gen.solvers import SOLVERS
from sidelock.harness.errors import install_hint
from sidelock.harness.options import Options, RunOptions
from sidelock.harness.run import Run
from sidelock.harness.version import EXTRAS, package_version

_SECONDS_A_SOLVER = 60.0  # a working one takes under a second


class DoctorCheck(TypedDict):
    name: str
    status: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Result):
    status: Literal["ok", "broken", "undecided"]
    checks: list[DoctorCheck]


def _check(name: str, status: str, detail: str) -> DoctorCheck:
    return {"name": name, "status": status, "detail": detail}


def _extra(name: str, packages: tuple[str, ...]) -> DoctorCheck:
    versions = {package: package_version(package) for package in packages}
    if all(versions.values()):
        return _check(f"extra {name}", "ok", ", ".join(f"{p} {v}" for p, v in versions.items()))
    return _check(f"extra {name}", "absent", install_hint(name))


@command
def doctor(request: Options, options: RunOptions) -> Diagnosis:
    """Recover a random DES key with each solver, in a worker, and look for each extra."""
    with Run("doctor", {}, options, packages=SOLVER_PACKAGES) as run:
        checks = [_check("python", "ok", f"{sys.version.split()[0]}; workers: {run.workers}")]
        attackers = (Attacker("des", 4, name, _SECONDS_A_SOLVER, run.seed) for name in SOLVERS)
        jobs = [replace(a.job(["L3"], 0), reusable=False, local=False) for a in attackers]
        for name, outcome in zip(SOLVERS, run.map(jobs), strict=True):
            if outcome.status == "done" and outcome.value and outcome.value.status == "recovered":
                checks.append(_check(f"solver {name}", "ok", "recovered a simulated DES key"))
            else:
                state = "undecided" if outcome.status == "stopped" else "broken"
                checks.append(_check(f"solver {name}", state, f"no key: {outcome.ending}"))
        checks += (_extra(name, packages) for name, packages in EXTRAS.items())
        states = {check["status"] for check in checks}
        status: Literal["ok", "broken", "undecided"] = (
            "broken" if "broken" in states else "undecided" if "undecided" in states else "ok"
        )
        return conclude(run, Diagnosis(run=str(run.folder), status=status, checks=checks))
