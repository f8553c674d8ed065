"""`audit`: the variables of a C implementation or firmware image that give away its key."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from sidelock.api import marks
from sidelock.api.command import Replacing, command
from sidelock.api.inputs import Budget
from sidelock.api.result import Result, conclude
from sidelock.attacks.audit import verdicts
from sidelock.attacks.audit.campaign import Campaign
from sidelock.attacks.audit.gate import Baseline, Gate, save_baseline
from sidelock.captures.firmware.cache_shape import parse_cache
from sidelock.captures.firmware.compile import SOURCE_SUFFIXES, Compiler
from sidelock.captures.firmware.target import Target
from sidelock.cnf_gen.ciphers import BUILT_IN, built_in_name, load_cipher
from sidelock.harness.errors import InputError, nearest, quoted, require
from sidelock.harness.files import sha256
from sidelock.harness.files.outputs import check_output, free_name, restored_if_refused
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.records import Json
from sidelock.harness.run import Run
from sidelock.reports.listing import listings
from sidelock.reports.sarif import sarif_log, unfinished_log, write_sarif

DEFAULT_TIMEOUT = 900.0

_PACKAGES = ("unicorn", "pyelftools", "ziglang", "python-sat")
_TASKS = "sidelock.attacks.audit.profile"
_IMAGE, _SARIF = "image.elf", "audit.sarif"


@dataclass(frozen=True, kw_only=True)
class Auditing(Options):
    """What an audit of a program shares with that of a dump."""

    cipher: Annotated[str, Option("NAME", "des, 3des, 3des2, aes128, aes192 or aes256.")]
    budget: Budget = 10.0


@dataclass(frozen=True)
class AuditRequest(Auditing, Target, Compiler, Replacing):
    files: Annotated[Sequence[str], Option("FILE", "One ELF file, or C sources.")]
    _: KW_ONLY
    cache: Annotated[
        str | None, Option("SHAPE", "Put a write-back cache before the bus: 4k,2way,32.")
    ] = None
    interrupts: Annotated[
        int | None,
        Option("N", "Cache flushes in a stage (default: one a round).", within=(0, 1024)),
    ] = None
    runs: Annotated[int, Option("N", "Runs under random keys.", within=(320, 8192))] = 576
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


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """docs/audit.md describes each field."""

    status: Literal["passed", "failed", "undecided"]
    verdict: str
    cipher: str
    observers: dict[str, Json]
    basis: str = "emulated"
    architecture: str | None = None
    runs: int = 0
    observations: int = 0
    instructions: dict[str, int] = field(default_factory=dict)
    cache: str | None = None
    interrupts: int | None = None
    exposure: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sarif: str | None = None

    @property
    def summary(self) -> str:
        found = (f"{name}: {each['verdict']}" for name, each in self.observers.items())
        return ", ".join(found).replace("_", " ")

    @property
    def remarks(self) -> list[str]:
        return self.notes

    @property
    def conclusions(self) -> set[str]:
        return {self.status, self.verdict}


def audited_cipher(cipher: str) -> str:
    if name := built_in_name(cipher):
        return name
    fix = " ".join(filter(None, [nearest(cipher, BUILT_IN), f"Use {', '.join(BUILT_IN)}."]))
    raise InputError(f"unknown cipher {quoted(cipher)}", place="`cipher`", fix=fix)


@command
def audit(request: AuditRequest, options: RunOptions) -> Audit:
    """Run one ELF file, or C sources, in an emulator, and attack what each observer sees.

    The arguments of a call are key, in, out, inout, ctx, integers and &symbol.
    It stops after 900 s unless `timeout` says otherwise.
    """
    target, compiler = request.part(Target), request.part(Compiler)
    cache, interrupts, observations = request.cache, request.interrupts, request.observations
    baseline, write_baseline, sarif = request.baseline, request.write_baseline, request.sarif
    for module in ("unicorn", "elftools"):
        require(module, "audit")
    paths, cipher = list(map(Path, request.files)), audited_cipher(request.cipher)
    is_linked = _is_linked(paths)
    if is_linked and compiler != Compiler():
        cause = "is compiled already, so `opt`, `arch`, `cc` and `cflags` cannot apply"
        raise InputError(cause, file=paths[0], fix="Leave them out, or give the C sources.")
    _check_cache(cache, interrupts)
    gate = Gate.parse(request.fail_on)
    known = Baseline(None if baseline is None else Path(baseline))
    check_output(write_baseline, marks.BASELINE, force=request.force, inputs=paths)
    check_output(sarif, marks.SARIF, force=request.force, inputs=paths)
    baselines = {Path(name).resolve() for name in (baseline, write_baseline) if name is not None}
    if sarif is not None and Path(sarif).resolve() in baselines:
        raise InputError("is the baseline too", file=Path(sarif), fix="Write to another name.")
    settings = {
        "cipher": cipher,
        "target": asdict(target),
        "cache": cache,
        "interrupts": interrupts if cache else 0,
        "runs": -(-request.runs // 64) * 64,
        "observations": observations,
    }
    building = None if is_linked else asdict(compiler)
    parameters = settings | {"compiler": building, "budget": request.budget}
    with (
        restored_if_refused(sarif),
        Run(
            "audit",
            parameters,
            options,
            inputs=paths,
            packages=_PACKAGES,
            default_timeout=DEFAULT_TIMEOUT,
        ) as run,
    ):
        if sarif is not None:
            write_sarif(unfinished_log(), Path(sarif))
        profile = _profile(run, paths, building, settings)
        observers = _observers(run, profile, parameters, known)
        findings = [finding for observer in observers.values() for finding in observer["findings"]]
        facts = ("architecture", "instructions", "interrupts", "exposure", "notes", "runs")
        own_log = free_name(run.folder / _SARIF, marks.SARIF)
        result = Audit(
            run=str(run.folder),
            status=gate.status(observers),
            verdict=verdicts.worst(observer["verdict"] for observer in observers.values()),
            cipher=cipher,
            observers=observers,
            observations=observations,
            cache=cache,
            sarif=str(sarif or own_log),
            **{name: profile[name] for name in facts if name in profile},
        )
        conclude(run, result, {"listings": listings(findings), "flushes": profile.get("flushes")})
        for path in {own_log, Path(sarif or own_log)}:
            write_sarif(sarif_log(run.record), path)
        if write_baseline is not None and "channels" in profile:
            save_baseline(Path(write_baseline), findings)
        return result


def _is_linked(paths: Sequence[Path]) -> bool:
    from sidelock.captures.firmware.image import is_elf

    if not paths:
        raise InputError("there is nothing to audit", fix="Name an ELF file or C sources.")
    for path in paths:
        if is_elf(path):
            if len(paths) > 1:
                raise InputError("must be the only file", file=path, fix="Link the files first.")
            return True
        if path.suffix not in SOURCE_SUFFIXES:
            fix = "Name sources that end in .c or .S; headers are found through them."
            raise InputError("is neither an ELF file nor a C source", file=path, fix=fix)
    return False


def _check_cache(cache: str | None, interrupts: int | None) -> None:
    if cache is not None:
        parse_cache(cache)
    elif interrupts is not None:
        raise InputError("needs a cache to flush", place="`interrupts`", fix="Give `cache` too.")


def _profile(run: Run, paths: list[Path], compiler: Json | None, settings: Json) -> Json:
    """What the target shows; or, if that could not be learnt, only the reason."""
    image = free_name(run.folder / _IMAGE) if compiler else paths[0]
    if compiler:
        arguments: Json = {
            "sources": list(map(str, paths)),
            "compiler": compiler,
            "output": str(image),
        }
        arguments["target"] = settings["target"]
        # Never reused: a header may have changed.
        (outcome,) = run.map([Job(f"{_TASKS}:compile_sources", arguments, reusable=False)])
        outcome.raise_if_bug()
        if outcome.status != "done":
            return {"reason": f"the build stopped as {outcome.ending}"}
    arguments = {"image": str(image), "digest": sha256(image), "seed": run.seed, **settings}
    try:
        (outcome,) = run.map([Job(f"{_TASKS}:profile", arguments)])
    except InputError as error:
        if compiler:
            image.unlink()
        raise error.at(paths[0] if len(paths) == 1 else None) from None
    outcome.raise_if_bug()
    if outcome.status != "done":
        return {"reason": f"the emulation stopped as {outcome.ending}"}
    return dict(outcome.value)


def _observers(run: Run, profile: Json, parameters: Json, known: Baseline) -> dict[str, Json]:
    observers: dict[str, Json] = {
        name: {"verdict": verdicts.UNDECIDED, "reason": profile.get("reason"), "key": None}
        | {"stages": {}, "findings": []}
        for name in verdicts.OBSERVERS
    }
    if "channels" not in profile:
        return observers
    cipher, channels = parameters["cipher"], profile["channels"]
    key_bits = len(load_cipher(cipher).key_variables)
    judge = verdicts.Judge(profile["key"], key_bits, profile["telling_runs"])
    for case in Campaign(run, cipher, parameters["budget"]).attack(channels):
        channel, observer = case.channel, observers[case.channel["observer"]]
        observer["stages"][channel["stage"]] = judge.stage(case)
        observer["findings"] += (f | {"in_baseline": known.accepts(f)} for f in channel["findings"])
    for observer in observers.values():
        verdict = verdicts.worst(stage["verdict"] for stage in observer["stages"].values())
        deciding = next(s for s in observer["stages"].values() if s["verdict"] == verdict)
        observer |= {name: deciding[name] for name in ("verdict", "reason", "key")}
    return observers
