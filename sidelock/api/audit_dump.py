"""`audit --dump`: the key in a raw memory dump, or in a list of words seen on a bus."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sidelock.api.audit import DEFAULT_BUDGET, audited_cipher
from sidelock.api.inputs import SOLVER_PACKAGES
from sidelock.api.result import REFUTED, UNDECIDED, Result, conclude
from sidelock.captures.firmware.dumps import read_dump, read_words
from sidelock.captures.leaks.values import parse_exact
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, Json
from sidelock.harness.options import PathLike, RunOptions, check_positive
from sidelock.harness.run import Run

DEFAULT_TIMEOUT = 120.0

_SOLVER_SHARE = 0.2  # of the budget: most of the many suppositions are wrong, and slow to refute
_TASKS = "sidelock.attacks.audit.unlabelled"


@dataclass(frozen=True, kw_only=True)
class DumpAudit(Result):
    """`wires` are those that were found in the memory."""

    verdict: Literal["recovered", "undecided"]
    reason: str
    cipher: str
    key: str | None = None
    wires: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return REFUTED if self.key else UNDECIDED


def _block(text: str, width: int, option: str) -> int:
    try:
        return parse_exact(text, width)
    except InputError as error:
        raise error.at(place=option) from None


def audit_dump(
    files: Sequence[PathLike],
    *,
    cipher: str,
    plaintexts: Sequence[str],
    ciphertexts: Sequence[str],
    as_words: bool = False,
    budget: float = DEFAULT_BUDGET,
    options: RunOptions | None = None,
) -> DumpAudit:
    """File i was taken during or after block i, all under one key. Further blocks only check."""
    paths, cipher = [Path(file) for file in files], audited_cipher(cipher)
    check_positive(budget=budget)
    if not 0 < len(paths) <= len(plaintexts) == len(ciphertexts):
        fix = (
            "Give --plaintext and --ciphertext once for each --dump or --words, in the same order."
        )
        raise InputError("each file needs the block that was being processed", fix=fix)
    width = len(load_cipher(cipher).wires[PLAINTEXT])
    blocks = [
        [_block(plaintext, width, "--plaintext"), _block(ciphertext, width, "--ciphertext")]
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
                reason = (
                    f"The memory holds {', '.join(wires)}, and the key reproduces each ciphertext."
                )
                found = DumpAudit(
                    run=str(run.folder),
                    verdict="recovered",
                    reason=reason,
                    cipher=cipher,
                    key=key,
                    wires=wires,
                )
                return conclude(run, found)
        reason = (
            f"{finished} of {len(trials)} suppositions about the memory were tried "
            "to the end, and none gave a key. This does not show that it holds no secret."
        )
        return conclude(
            run, DumpAudit(run=str(run.folder), verdict="undecided", reason=reason, cipher=cipher)
        )
