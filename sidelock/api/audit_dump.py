"""`audit --dump`: the key in a raw memory dump, or in a list of words seen on a bus."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from sidelock.api.audit import Auditing, audited_cipher
from sidelock.api.command import command
from sidelock.api.inputs import SOLVER_PACKAGES
from sidelock.api.result import Result, conclude
from sidelock.captures.firmware.dumps import read_dump, read_words
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT
from sidelock.cnf_gen.evidence.hexadecimal import parse_exact
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.records import Json
from sidelock.harness.run import Run

DEFAULT_TIMEOUT = 120.0

_SOLVER_SHARE = 0.2  # of the budget: most of the many suppositions are wrong, and slow to refute
_TASKS = "sidelock.attacks.audit.unlabelled"


@dataclass(frozen=True, kw_only=True)
class Blocks(Options):
    plaintexts: Annotated[
        Sequence[str], Option("HEX", "The block behind each dump.", flags=("--plaintext",))
    ] = ()
    ciphertexts: Annotated[
        Sequence[str], Option("HEX", "Its ciphertext.", flags=("--ciphertext",))
    ] = ()


@dataclass(frozen=True)
class DumpRequest(Auditing, Blocks):
    files: Annotated[Sequence[str], Option("FILE", "Raw memory dumps, or lists of words.")]
    _: KW_ONLY
    as_words: Annotated[bool, Option("", "The files list 32-bit words in hex.")] = False


@dataclass(frozen=True, kw_only=True)
class DumpAudit(Result):
    """`wires` are those that were found in the memory."""

    status: Literal["failed", "undecided"]
    verdict: Literal["recovered", "undecided"]
    reason: str
    cipher: str
    key: str | None = None
    wires: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return self.reason

    @property
    def conclusions(self) -> set[str]:
        return {self.status, self.verdict}


@command
def audit_dump(request: DumpRequest, options: RunOptions) -> DumpAudit:
    """File i was taken during or after block i, all under one key. Further blocks only check."""
    paths, cipher = list(map(Path, request.files)), audited_cipher(request.cipher)
    plaintexts, ciphertexts = request.plaintexts, request.ciphertexts
    as_words, budget = request.as_words, request.budget
    if not 0 < len(paths) <= len(plaintexts) == len(ciphertexts):
        fix = "Give `plaintexts` and `ciphertexts` once for each file, in the same order."
        raise InputError("each file needs the block that was being processed", fix=fix)
    width = len(load_cipher(cipher).wires[PLAINTEXT])
    blocks = [
        [
            parse_exact(plaintext, width, "`plaintexts`"),
            parse_exact(ciphertext, width, "`ciphertexts`"),
        ]
        for plaintext, ciphertext in zip(plaintexts, ciphertexts, strict=True)
    ]
    for path in paths:
        (read_words if as_words else read_dump)(path)
    shared = {"cipher": cipher, "as_words": as_words, "blocks": blocks}
    with Run(
        "audit-dump",
        shared | {"budget": budget},
        options,
        inputs=paths,
        packages=SOLVER_PACKAGES,
        default_timeout=DEFAULT_TIMEOUT,
    ) as run:
        shared["files"] = list(map(str, paths))
        key, wires, reason = _try_suppositions(run, shared, budget)
        result = DumpAudit(
            run=str(run.folder),
            status="failed" if key else "undecided",
            verdict="recovered" if key else "undecided",
            reason=reason,
            cipher=cipher,
            key=key,
            wires=wires,
        )
        return conclude(run, result)


def _try_suppositions(run: Run, shared: Json, budget: float) -> tuple[str | None, list[str], str]:
    """The key, the wires that gave it, and a sentence on the outcome."""
    trials: list[Json] = run.value(Job(f"{_TASKS}:plan", shared)) or []
    for trial in trials:
        task = trial.pop("task")
        seconds = budget * (_SOLVER_SHARE if task == "try_words" else 1)
        arguments = shared | trial | {"seed": run.seed}
        run.submit(Job(f"{_TASKS}:{task}", arguments, cpu_seconds=1 + seconds))
    finished = 0
    for job, outcome in run.outcomes():
        outcome.raise_if_bug()
        finished += outcome.status == "done"
        if key := (outcome.value or {}).get("key"):
            wires = job.arguments["wires"]
            held = f"The memory holds {', '.join(wires)}"
            return key, wires, f"{held}, and the key reproduces each ciphertext."
    reason = (
        f"{finished} of {len(trials)} suppositions about the memory were tried "
        "to the end, and none gave a key. This does not show that it holds no secret."
    )
    return None, [], reason
