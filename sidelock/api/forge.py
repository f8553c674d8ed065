"""`forge`: the shortest attack on a protection scheme, or the bound within which there is none."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Literal

from sidelock.api.command import command
from sidelock.api.result import Result, conclude, prepare_report
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.records import Json
from sidelock.harness.run import Run
from sidelock.proofs.forge.goals import CHOICES
from sidelock.proofs.schemes.loading import scheme_files

DEFAULT_TIMEOUT = 300.0
MAX_DEPTH = 32
_SCHEMES = (
    "gcm-tree, merkle, store-hash, toeplitz-repaired, signed-code, signed-data-repaired, bus-gcm; "
    "the broken toeplitz, signed-data, bus-senss, keystream; a variant from docs/schemes.md; "
    "or a .py file with a class Scheme."
)


@dataclass(frozen=True)
class ForgeRequest(Options):
    scheme: Annotated[str, Option("SCHEME", _SCHEMES)]
    _: KW_ONLY
    depth: Annotated[
        int | None,
        Option("N", "The most operations in an attack (default: 4 to 6).", within=(1, MAX_DEPTH)),
    ] = None
    goal: Annotated[
        str, Option("GOAL", "forgery, fabrication, pad-reuse or any.", choices=CHOICES)
    ] = "any"
    settings: Annotated[
        Mapping[str, str | int] | None,
        Option("NAME=VALUE", "Change a setting of the scheme.", flags=("--set",)),
    ] = None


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

    @property
    def summary(self) -> str:
        return self.reason


@command
def forge(request: ForgeRequest, options: RunOptions) -> Forgery:
    """Search a protection scheme for a forgery or a reused pad.

    It stops after 300 s unless `timeout` says otherwise.
    """
    name = request.scheme
    settings = {each.replace("-", "_"): value for each, value in (request.settings or {}).items()}
    parameters = {
        "scheme": name,
        "settings": settings,
        "goal": request.goal,
        "depth": request.depth,
    }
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
