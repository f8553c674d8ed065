"""`forge`: the shortest attack on a protection scheme, or the bound within which there is none."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from sidelock.api.command import command
from sidelock.api.result import Result, conclude, prepare_report
from sidelock.harness.jobs import call
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.run import Run
from sidelock.proofs.forge.goals import CHOICES
from sidelock.proofs.forge.results import AttackStep as AttackStep
from sidelock.proofs.forge.results import SearchResult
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
class Forgery(SearchResult, Result):
    scheme: str

    @property
    def summary(self) -> str:
        return self.reason


@command
def forge(request: ForgeRequest, options: RunOptions) -> Forgery:
    """Search a protection scheme for a forgery or a reused pad.

    It stops after 300 s unless `timeout` says otherwise.
    """
    from sidelock.proofs.forge.tasks import forge_scheme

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
        run.submit(call(forge_scheme, name, settings, request.goal, request.depth, run.seed))
        prepare_report(run)
        ((_, outcome),) = run.outcomes(forge_scheme)
        outcome.raise_if_bug()
        found = outcome.value or SearchResult(status="undecided", reason="the search did not start")
        if outcome.status != "done" and found.status == "undecided":
            found = replace(found, reason=f"{found.reason}: {outcome.ending}")
        return conclude(run, Forgery(run=str(run.folder), scheme=name, **vars(found)))
