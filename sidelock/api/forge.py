"""`forge`: the shortest attack on a protection scheme, or the bound within which there is none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sidelock.api.inputs import check_range
from sidelock.api.result import Result, conclude, prepare_report
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.jobs import Job, Json
from sidelock.harness.options import PathLike, RunOptions
from sidelock.harness.run import Run
from sidelock.proofs.forge.goals import CHOICES
from sidelock.proofs.schemes.loading import scheme_files

DEFAULT_TIMEOUT = 300.0
MAX_DEPTH = 32


@dataclass(frozen=True, kw_only=True)
class Forgery(Result):
    status: Literal["forged", "none_found", "undecided"]
    reason: str
    scheme: str
    about: str | None = None
    settings: Json = field(default_factory=dict)
    promise: str | None = None
    goal: str | None = None
    """The goal that the attack meets."""
    attack: list[Json] = field(default_factory=list)
    shortest: bool = False
    """Whether every shorter sequence of operations was ruled out."""
    replayed: bool = False
    replays: Json | None = None
    bound: Json | None = None
    """The sizes within which the search was exhaustive and found nothing."""
    adversary: list[str] = field(default_factory=list)
    claims: list[Json] = field(default_factory=list)
    """What Z3 decided of the scheme besides."""
    runs: int = 0


def forge(
    scheme: PathLike,
    *,
    depth: int | None = None,
    goal: str = "any",
    settings: Mapping[str, int | str] | None = None,
    options: RunOptions | None = None,
) -> Forgery:
    """Search a shipped scheme, or the class Scheme in a .py file, for an attack.

    `depth` is the most operations in an attack. `goal` is forgery, fabrication, pad-reuse or any.
    """
    if goal not in CHOICES:
        raise InputError(f"must be one of {', '.join(CHOICES)}, not {quoted(goal)}", place="--goal")
    check_range("--depth", depth, 1, MAX_DEPTH)
    name = str(scheme)
    parameters = {"scheme": name, "settings": dict(settings or {}), "goal": goal, "depth": depth}
    with Run(
        "forge",
        parameters,
        options,
        inputs=scheme_files(name),
        packages=["cryptography", "z3-solver"],
        default_timeout=DEFAULT_TIMEOUT,
    ) as run:
        run.submit(Job("sidelock.proofs.forge.tasks:forge_scheme", parameters | {"seed": run.seed}))
        prepare_report(run)
        ((_, outcome),) = run.outcomes()
        outcome.raise_if_bug()
        fields = dict(
            outcome.value or {"status": "undecided", "reason": "the search did not start"}
        )
        if outcome.status != "done" and fields["status"] == "undecided":
            fields["reason"] += f": {outcome.ending}"
        return conclude(run, Forgery(run=str(run.folder), scheme=name, **fields))
