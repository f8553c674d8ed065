"""`enabling-sets`: which wires, if they leak, give away the key."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sidelock.api.inputs import SOLVER_PACKAGES, cipher_inputs
from sidelock.api.result import ACHIEVED, UNDECIDED, Result, conclude
from sidelock.attacks.enabling.search import SetSearch
from sidelock.attacks.enabling.summary import comparison, listed_sets
from sidelock.attacks.enabling.trials import TASKS, Attacker
from sidelock.captures.leaks.document import MAX_OBSERVATIONS
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, Json
from sidelock.harness.options import PathLike, RunOptions, check_positive
from sidelock.harness.run import Run

MAX_SETS = 200_000
_DEFAULT_SIZE, _DEFAULT_SETS = 4, 20_000
_GRACE_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class EnablingSets(Result):
    """All of it is relative to `scope`. A set that is not listed as enabling is not safe."""

    status: str
    cipher: str
    complete: bool
    scope: Json
    enabling: list[Json] = field(default_factory=list)
    undecided: list[Json] = field(default_factory=list)
    untried: list[Json] = field(default_factory=list)
    protect: list[str] | None = None
    aliases: dict[str, list[str]] = field(default_factory=dict)
    published: list[Json] = field(default_factory=list)
    simulated: bool = True

    @property
    def exit_code(self) -> int:
        return ACHIEVED if self.status == "found" and self.complete else UNDECIDED


def _size(wires: int, wanted: int | None) -> int:
    def sets(size: int) -> int:
        return sum(math.comb(wires, n) for n in range(1, size + 1))

    size = min(wanted or _DEFAULT_SIZE, wires)
    while wanted is None and size > 1 and sets(size) > _DEFAULT_SETS:
        size -= 1
    if sets(min(size, 20)) > MAX_SETS:
        cause = f"{wires} wires make more than the limit of {MAX_SETS:,} sets of up to {size}"
        raise InputError(cause, fix="Lower --max-size, or name fewer --wires.")
    return size


def enabling_sets(
    cipher: PathLike,
    *,
    wires: Sequence[str] | None = None,
    max_size: int | None = None,
    observations: int = 4,
    budget: float = 10.0,
    keys: int = 3,
    probes: int = 4,
    solver: str = "cadical",
    options: RunOptions | None = None,
) -> EnablingSets:
    """Search subsets of the wires, by default the state words, for minimal enabling sets.

    A set counts when real attacks recover `keys` random keys, each from `observations`
    simulated observations with known texts and within `budget` CPU seconds. `probes` shapes of
    set that look just out of reach are tried as well.
    """
    check_positive(max_size=max_size, observations=observations, budget=budget, keys=keys)
    if probes < 0:
        raise InputError("must not be negative", place="--probes")
    if observations > MAX_OBSERVATIONS:
        raise InputError(f"must be at most {MAX_OBSERVATIONS:,}", place="--observations")
    cipher, wanted = str(cipher), None if wires is None else list(wires)
    scope: Json = {
        "wires": wanted,
        "max_size": max_size,
        "observations": observations,
        "budget": budget,
        "keys": keys,
        "probes": probes,
        "solver": solver,
        "methods": ["deduction", "sat", "enumeration"],
    }
    parameters, inputs = {"cipher": cipher, **scope}, cipher_inputs(cipher)
    with Run("enabling-sets", parameters, options, inputs=inputs, packages=SOLVER_PACKAGES) as run:
        folder = str(run.folder)
        arguments: Json = {"cipher": cipher, "wires": wanted, "solver": solver}
        if (facts := run.value(Job(f"{TASKS}:describe_wires", arguments))) is None:
            nothing = EnablingSets(
                run=folder, status="undecided", cipher=cipher, complete=False, scope=scope
            )
            return conclude(run, nothing)
        names = list(facts["aliases"])
        size = _size(len(names), max_size)
        arguments = {"cipher": cipher, "wires": names, "max_size": size}
        published = run.value(Job(f"{TASKS}:published_within", arguments)) or []
        attacker = Attacker(cipher, observations, solver, budget, run.seed)
        findings = SetSearch(run, attacker, keys).search(names, size, probes)
        lists = listed_sets(findings, published)
        # A search that was cut short still deserves its wires to protect.
        run.deadline = max(run.deadline, time.monotonic() + _GRACE_SECONDS)
        arguments = {"wires": names, "sets": [entry["wires"] for entry in lists["enabling"]]}
        protect = run.value(Job("sidelock.attacks.enabling.protect:smallest_protection", arguments))
        result = EnablingSets(
            run=folder,
            status="found" if lists["enabling"] else "undecided",
            cipher=facts["cipher"],
            complete=findings.complete and protect is not None,
            scope=scope | {"wires": names, "max_size": size, "public": facts["public"]},
            protect=protect,
            aliases=facts["aliases"],
            published=comparison(lists["enabling"], published),
            **lists,
        )
        return conclude(run, result, {"layout": facts["layout"]})
