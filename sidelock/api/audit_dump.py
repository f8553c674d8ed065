"""`audit --dump`: the key in a raw memory dump, or in a list of words seen on a bus."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from sidelock.api.audit import Auditing
from sidelock.api.command import command
from sidelock.api.inputs import SOLVER_PACKAGES, cipher_inputs
from sidelock.api.result import Result, conclude
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import call
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.run import Run

if TYPE_CHECKING:
    from sidelock.attacks.audit.unlabelled import Dumps

DEFAULT_TIMEOUT = 120.0

_SOLVER_SHARE = 0.2  # of the budget: most of the many suppositions are wrong, and slow to refute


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
    cipher: Annotated[str, Option("NAME", "A built-in cipher, or the file that defines yours.")]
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
    from sidelock.attacks.audit.ciphers import audited_cipher
    from sidelock.attacks.audit.unlabelled import Dumps
    from sidelock.cnf_gen.ciphers import load_cipher
    from sidelock.cnf_gen.circuit import PLAINTEXT
    from sidelock.cnf_gen.evidence.hexadecimal import parse_exact

    paths, cipher = (
        list(map(Path, request.files)),
        audited_cipher(request.cipher, is_emulated=False),
    )
    plaintexts, ciphertexts = request.plaintexts, request.ciphertexts
    as_words, budget = request.as_words, request.budget
    if not 0 < len(paths) <= len(plaintexts) == len(ciphertexts):
        fix = "Give `plaintexts` and `ciphertexts` once for each file, in the same order."
        raise InputError("each file needs the block that was being processed", fix=fix)
    width = len(load_cipher(cipher).wires[PLAINTEXT])
    blocks = [
        (
            parse_exact(plaintext, width, "`plaintexts`"),
            parse_exact(ciphertext, width, "`ciphertexts`"),
        )
        for plaintext, ciphertext in zip(plaintexts, ciphertexts, strict=True)
    ]
    dumps = Dumps(cipher, list(map(str, paths)), as_words, blocks)
    dumps.memories()  # a bad file is refused before there is a run
    with Run(
        "audit-dump",
        {"cipher": cipher, "as_words": as_words, "blocks": blocks, "budget": budget},
        options,
        inputs=[*paths, *cipher_inputs(cipher)],
        packages=SOLVER_PACKAGES,
        default_timeout=DEFAULT_TIMEOUT,
    ) as run:
        key, wires, reason = _try_suppositions(run, dumps, budget)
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


def _try_suppositions(run: Run, dumps: "Dumps", budget: float) -> tuple[str | None, list[str], str]:
    """The key, the wires that gave it, and a sentence on the outcome."""
    from sidelock.attacks.audit.unlabelled import Suppositions, suppose, try_stretches, try_words

    supposed = run.value(call(suppose, dumps)) or Suppositions([], [])
    whole = (
        (call(try_stretches, dumps, each, run.seed), each.wires, 1.0) for each in supposed.whole
    )
    scattered = (
        (call(try_words, dumps, each, run.seed), each.wires, _SOLVER_SHARE)
        for each in supposed.scattered
    )
    trials: dict[str, list[str]] = {}
    for unlimited, wires, share in (*whole, *scattered):
        job = unlimited.within(cpu_seconds=1 + share * budget)
        if job.id not in trials:
            trials[job.id] = wires
            run.submit(job)
    finished = 0
    for job, outcome in run.outcomes(try_stretches, try_words):
        outcome.raise_if_bug()
        finished += outcome.status == "done"
        if outcome.value and (key := outcome.value.key):
            wires = trials[job.id]
            held = f"The memory holds {', '.join(wires)}"
            return key, wires, f"{held}, and the key reproduces each ciphertext."
    reason = (
        f"{finished} of {len(trials)} suppositions about the memory were tried "
        "to the end, and none gave a key. This does not show that it holds no secret."
    )
    return None, [], reason
