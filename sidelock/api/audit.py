"""`audit`: the variables of a C implementation or firmware image that give away its key."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from sidelock.api import marks
from sidelock.api.command import Replacing, command
from sidelock.api.inputs import Budget, cipher_inputs
from sidelock.api.result import Result, conclude, prepare_report
from sidelock.attacks.audit.faults.profile import FaultProfile, inject
from sidelock.attacks.audit.faults.settings import Faulting
from sidelock.attacks.audit.faults.verdict import fault_observer
from sidelock.attacks.audit.gate import Baseline, FailOn, save_baseline
from sidelock.attacks.audit.profile import AuditSettings, TargetProfile, profile
from sidelock.attacks.audit.results import (
    FAULTS,
    INEFFECTIVE_FAULTS,
    NOT_FAULTED,
    NOT_OBSERVED,
    OBSERVERS,
    AuditVerdict,
    ExposurePoint,
    ObserverResult,
    worst,
)
from sidelock.attacks.audit.results import FaultCampaign as FaultCampaign
from sidelock.attacks.audit.results import UntakenBranch as UntakenBranch
from sidelock.attacks.audit.results import VariableFinding as VariableFinding
from sidelock.attacks.audit.verdicts import observer_result, undecided
from sidelock.captures.firmware.cache_shape import parse_cache
from sidelock.captures.firmware.compile import Compiler, build_job
from sidelock.captures.firmware.program import Program
from sidelock.captures.firmware.target import CALL, Target
from sidelock.harness.errors import InputError, require
from sidelock.harness.files import sha256
from sidelock.harness.files.outputs import check_output, free_name, restored_if_refused
from sidelock.harness.jobs import Job, Outcome, call
from sidelock.harness.options import Option, Options, RunOptions, check_range
from sidelock.harness.run import Run
from sidelock.reports.faults import EFFECTS as EFFECTS
from sidelock.reports.listing import Listing, MarkedLine, listings
from sidelock.reports.sarif import sarif_log, unfinished_log, write_sarif

T = TypeVar("T")

DEFAULT_TIMEOUT = 900.0

_PACKAGES = ("unicorn", "pyelftools", "pypcode", "ziglang", "python-sat")
_RUNS_A_WORD = 64  # signatures are whole words
_FEWEST_RUNS, _USUAL_RUNS = 320, 576  # of a cipher: the unknowns of one elimination, and a margin
_CIPHERS_OWN = ("decrypt", "key_order", "block_order", "cache", "interrupts", "observations")
_WATCHERS_OWN = ("cache", "interrupts", "observations", "runs")
_OF_A_FULL_AUDIT = (*_WATCHERS_OWN, "cleanup", "declassify", "baseline", "write_baseline")
_ONLY_FAULTS = "Only faults were judged. For leaks too, give --fail-on faults,residue,access."
_NAME_A_SECRET = "Give `cipher`, or declare a buffer with `secret` NAME:BYTES."
_IMAGE, _SARIF = "image.elf", "audit.sarif"


@dataclass(frozen=True, kw_only=True)
class Auditing(Options):
    """What an audit of a program shares with that of a dump."""

    budget: Budget = 10.0


@dataclass(frozen=True)
class AuditRequest(Auditing, Faulting, Target, Program, Replacing):
    files: Annotated[Sequence[str], Option("FILE", "C sources; or one ELF, Intel HEX or raw file.")]
    _: KW_ONLY
    cache: Annotated[
        str | None, Option("SHAPE", "Put a write-back cache before the bus: 4k,2way,32.")
    ] = None
    interrupts: Annotated[
        int | None,
        Option("N", "Cache flushes in a stage (default: one a round).", within=(0, 1024)),
    ] = None
    runs: Annotated[
        int | None,
        Option(
            "N",
            "Runs under random secrets (default: 576 of a cipher; else 2 to 64, by the budget).",
            within=(2, 8192),
        ),
    ] = None
    observations: Annotated[
        int, Option("N", "Blocks that an attack sees under the fresh key.", within=(1, 4096))
    ] = 16
    fail_on: Annotated[
        Sequence[str],
        Option("LIST", "The observers and the mildest verdict that fail, or never.", commas=True),
    ] = ()
    baseline: Annotated[str | None, Option("FILE", "Known findings, which do not fail.")] = None
    write_baseline: Annotated[str | None, Option("FILE", "Save a new baseline.")] = None
    sarif: Annotated[str | None, Option("FILE", "Write SARIF here too.")] = None

    def __post_init__(self) -> None:
        if self.cipher is None and not self.secret and not self.faults:
            raise InputError("nothing is said to be secret", fix=_NAME_A_SECRET)
        super().__post_init__()
        if self.cipher is None and self.is_traced:
            fix = "Give `cipher`, or declare them: `secret` key:16."
            raise InputError("key, in, out and inout are a cipher's buffers", fix=fix)
        for name in () if self.cipher else _CIPHERS_OWN:
            if getattr(self, name) != getattr(AuditRequest, name):
                fix = "Leave it out, or give `cipher`."
                raise InputError("applies only to a cipher's audit", place=f"`{name}`", fix=fix)
        if self.cipher:
            check_range(self.runs, _FEWEST_RUNS, 8192, "`runs`")


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """docs/audit.md describes each field."""

    status: Literal["passed", "failed", "undecided"]
    verdict: AuditVerdict
    cipher: str | None
    observers: dict[str, ObserverResult]
    basis: str = "emulated"
    architecture: str | None = None
    runs: int = 0
    observations: int = 0
    instructions: dict[str, int] = field(default_factory=dict)
    cache: str | None = None
    interrupts: int | None = None
    exposure: list[ExposurePoint] = field(default_factory=list)
    untaken_branches: list[UntakenBranch] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    not_observed: list[str] = field(default_factory=lambda: list(NOT_OBSERVED))
    notes: list[str] = field(default_factory=list)
    sarif: str | None = None
    faults: FaultCampaign | None = None

    @property
    def summary(self) -> str:
        found = (f"{name}: {each['verdict']}" for name, each in self.observers.items())
        summary = ", ".join(found).replace("_", " ")
        if self.status == "passed":
            return f"{summary}; not observed: {', '.join(self.not_observed)}"
        return "; ".join([summary, *self.gaps[: self.status == "undecided"]])

    @property
    def remarks(self) -> list[str]:
        return self.notes

    @property
    def conclusions(self) -> set[str]:
        return {self.status, self.verdict}


@dataclass(frozen=True, kw_only=True)
class _Parameters(AuditSettings):
    """What makes two runs the same. A linked image has no `compiler`."""

    compiler: Compiler | None
    faulting: Faulting
    watches: bool
    """Whether bus, residue and access do."""


@dataclass(frozen=True)
class _AuditDetails:
    listings: list[Listing]
    flushes: int | None


@command
def audit(request: AuditRequest, options: RunOptions) -> Audit:
    """Run a program in an emulator, and find what each observer sees of its secrets.

    The arguments of a call are the declared buffers, ctx, integers and &symbol; and with
    `cipher`, key, in, out and inout.
    It stops after 900 s unless `timeout` says otherwise.
    """
    cache = request.cache
    baseline, write_baseline, sarif = request.baseline, request.write_baseline, request.sarif
    for module in ("unicorn", "elftools", "pypcode"):
        require(module, "audit")
    paths, cipher = list(map(Path, request.files)), _cipher(request.cipher)
    inputs = [*paths, *cipher_inputs(cipher)]
    compiler, flat = request.form_of(paths)
    _check_cache(cache, request.interrupts)
    only_faults = _asks_only_for_faults(request)
    gate = FailOn.parse(
        [FAULTS] if only_faults else request.fail_on, cipher is not None, request.faults
    )
    watches = _watches(request, gate)
    known = Baseline(None if baseline is None else Path(baseline))
    check_output(write_baseline, marks.BASELINE, force=request.force, inputs=inputs)
    check_output(sarif, marks.SARIF, force=request.force, inputs=inputs)
    baselines = {Path(name).resolve() for name in (baseline, write_baseline) if name is not None}
    if sarif is not None and Path(sarif).resolve() in baselines:
        raise InputError("is the baseline too", file=Path(sarif), fix="Write to another name.")
    runs = request.runs or (_USUAL_RUNS if cipher else 0)
    parameters = _Parameters(
        cipher=cipher,
        target=request.part(Target),
        cache=cache,
        interrupts=request.interrupts if cache else 0,
        runs=-(-runs // _RUNS_A_WORD) * _RUNS_A_WORD if cipher else runs,
        observations=request.observations,
        compiler=compiler,
        flat=flat,
        budget=request.budget,
        faulting=request.part(Faulting),
        watches=watches,
    )
    with (
        restored_if_refused(sarif),
        Run(
            "audit",
            parameters,
            options,
            inputs=inputs,
            packages=_PACKAGES,
            default_timeout=DEFAULT_TIMEOUT,
        ) as run,
    ):
        if sarif is not None:
            write_sarif(unfinished_log(), Path(sarif))
        shown, faulted = _profiles(run, paths, parameters)
        observers = _observers(run, shown, faulted, parameters)
        findings = [finding for observer in observers.values() for finding in observer["findings"]]
        for finding in findings:
            finding["in_baseline"] = known.accepts(finding)
            finding["fails"] = gate.fails(finding, observers[finding["observer"]])
        own_log = free_name(run.folder / _SARIF, marks.SARIF)
        result = Audit(
            run=str(run.folder),
            status=gate.status(observers),
            verdict=worst(observer["verdict"] for observer in observers.values()),
            cipher=cipher,
            observers=observers,
            observations=request.observations if cipher and watches else 0,
            cache=cache,
            sarif=str(sarif or own_log),
            notes=[_ONLY_FAULTS] * (only_faults and bool(cipher or request.secret)),
        )
        flushes = None
        if isinstance(shown, TargetProfile):
            result, flushes = _with_facts(result, shown, known.gaps(gate, observers)), shown.flushes
        if isinstance(faulted, FaultProfile):
            result = _with_faults(result, faulted)
        conclude(run, result, _AuditDetails(_listings(findings), flushes))
        for path in {own_log, Path(sarif or own_log)}:
            write_sarif(sarif_log(run.record), path)
        if write_baseline is not None and not any(isinstance(p, str) for p in (shown, faulted)):
            save_baseline(Path(write_baseline), findings)
        return result


def _cipher(name: str | None) -> str | None:
    if name is None:
        return None
    from sidelock.attacks.audit.ciphers import audited_cipher

    return audited_cipher(name, is_emulated=True)


def _check_cache(cache: str | None, interrupts: int | None) -> None:
    if cache is not None:
        parse_cache(cache)
    elif interrupts is not None:
        raise InputError("needs a cache to flush", place="`interrupts`", fix="Give `cache` too.")


def _asks_only_for_faults(request: AuditRequest) -> bool:
    """Adding `faults` to a command that is set up to judge leaks must not stop it doing so."""
    given = (
        getattr(request, name) not in (getattr(AuditRequest, name), []) for name in _OF_A_FULL_AUDIT
    )
    return request.faults and not request.fail_on and not any(given)


def _watches(request: AuditRequest, gate: FailOn) -> bool:
    """Whether bus, residue and access have a secret to watch, and anyone to tell."""
    has_secret = bool(request.cipher or request.secret)
    if not has_secret and {name.strip().lower() for name in request.fail_on} & set(OBSERVERS):
        raise InputError("nothing is said to be secret", place="`fail_on`", fix=_NAME_A_SECRET)
    if has_secret and gate.observers != (FAULTS,):
        return True
    for name in _WATCHERS_OWN:
        if getattr(request, name) != getattr(AuditRequest, name):
            cause = "has no effect on faults, and no other observer runs"
            raise InputError(cause, place=f"`{name}`", fix="Leave it out.")
    return False


def _profiles(
    run: Run, paths: list[Path], parameters: _Parameters
) -> tuple[TargetProfile | str | None, FaultProfile | str | None]:
    """What the target shows, and what faults do to it; or why that could not be learnt."""
    compiler, faulting = parameters.compiler, parameters.faulting
    image = free_name(run.folder / _IMAGE) if compiler else paths[0]
    if compiler:
        built = run.perform(build_job(paths, compiler, [parameters.target], image))
        if built.status != "done":
            why = f"the build stopped as {built.ending}"
            return why if parameters.watches else None, why if faulting.faults else None
    digest = sha256(image)

    def learnt(job: Job[T]) -> T | str:
        run.submit(job)
        prepare_report(run)
        outcome: Outcome[T]
        ((_, outcome),) = run.outcomes()
        return outcome.result or f"the emulation stopped as {outcome.ending}"

    try:
        watching = call(profile, image, digest, parameters, run.seed, run.local_workers)
        injecting = call(inject, image, digest, parameters, faulting, run.seed)
        return (
            learnt(watching) if parameters.watches else None,
            learnt(injecting) if faulting.faults else None,
        )
    except InputError as error:
        if compiler:
            image.unlink()
        raise error.at(paths[0] if len(paths) == 1 else None) from None


def _observers(
    run: Run,
    shown: TargetProfile | str | None,
    faulted: FaultProfile | str | None,
    parameters: _Parameters,
) -> dict[str, ObserverResult]:
    observers = {}
    if shown is not None:
        observers = undecided(shown) if isinstance(shown, str) else _attack(run, shown, parameters)
    if isinstance(faulted, str):
        observers |= undecided(faulted, [FAULTS])
    elif faulted:
        observers[FAULTS] = fault_observer(run, faulted, parameters.cipher, parameters.budget)
    return observers


def _attack(run: Run, shown: TargetProfile, parameters: _Parameters) -> dict[str, ObserverResult]:
    attempts = {}
    if parameters.cipher:
        from sidelock.attacks.audit.campaign import Campaign

        campaign = Campaign(run, parameters.cipher, parameters.budget)
        attempts = campaign.attack(sighting.seen for sighting in shown.sightings)
    return {name: observer_result(name, shown, attempts) for name in OBSERVERS}


def _with_facts(result: Audit, shown: TargetProfile, doubts: Iterable[str]) -> Audit:
    """With any gap it cannot pass, even where all findings are in the baseline."""
    gaps = list(dict.fromkeys([*(each.gap for each in shown.sightings if each.gap), *doubts]))
    return replace(
        result,
        status="undecided" if gaps and result.status == "passed" else result.status,
        architecture=shown.architecture,
        runs=shown.runs,
        instructions=shown.instructions,
        interrupts=shown.interrupts,
        exposure=shown.exposure,
        untaken_branches=shown.untaken_branches,
        gaps=gaps,
        notes=shown.notes,
    )


def _with_faults(result: Audit, faulted: FaultProfile) -> Audit:
    gaps = list(dict.fromkeys([*result.gaps, *filter(None, [faulted.gap])]))
    unseen = result.not_observed
    if list(result.observers) == [FAULTS]:
        unseen = ["side channels", "paths that were not run"]
    no_flips = [] if "flip" in faulted.campaign["models"] else ["flipped bits"]
    return replace(
        result,
        status="undecided" if gaps and result.status == "passed" else result.status,
        architecture=faulted.architecture,
        runs=result.runs or faulted.campaign["injected"],
        instructions=result.instructions or {CALL: faulted.instructions},
        gaps=gaps,
        not_observed=[
            *unseen,
            *no_flips,
            *NOT_FAULTED,
            *[INEFFECTIVE_FAULTS] * bool(result.cipher),
        ],
        notes=list(dict.fromkeys([*result.notes, *faulted.notes])),
        faults=faulted.campaign,
    )


def _listings(findings: Sequence[VariableFinding]) -> list[Listing]:
    return listings(
        MarkedLine(site["file"], site["line"], finding["observer"], finding["variable"])
        for finding in findings
        for site in finding["sites"]
        if site["file"] and site["line"]
    )
