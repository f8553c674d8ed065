"""`recover`: the key behind a leak file."""

from dataclasses import dataclass, field
from pathlib import Path

from sidelock.api.inputs import SOLVER_PACKAGES, cipher_inputs
from sidelock.api.result import ACHIEVED, REFUTED, UNDECIDED, Result, conclude, prepare_report
from sidelock.attacks.verdict import Verdict
from sidelock.captures.leaks.document import MAX_ARRAY_BYTES
from sidelock.harness.errors import InputError
from sidelock.harness.files import MAX_TEXT_BYTES, check_readable, sha256
from sidelock.harness.jobs import Job, Json
from sidelock.harness.options import PathLike, RunOptions
from sidelock.harness.run import Run

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True, kw_only=True)
class Recovery(Result, Verdict):
    cipher: str | None = None
    mode: str | None = None
    observations: int | None = None
    wires: list[str] = field(default_factory=list)
    simulated: bool = False

    @property
    def exit_code(self) -> int:
        codes = {"recovered": ACHIEVED, "likely": ACHIEVED, "inconsistent": REFUTED}
        return codes.get(self.status, UNDECIDED)


def recover(
    leaks: PathLike,
    *,
    cipher: PathLike | None = None,
    mode: str | None = None,
    iv: str | None = None,
    solver: str = "cadical",
    options: RunOptions | None = None,
) -> Recovery:
    """Find the key that a JSON or CSV leak file's observations share.

    `cipher`, `mode` and `iv` supply what a CSV file cannot say.
    """
    path = Path(leaks)
    check_readable(path, MAX_ARRAY_BYTES if path.suffix.lower() == ".npz" else MAX_TEXT_BYTES)
    cipher = None if cipher is None else str(cipher)
    parameters = {"cipher": cipher, "mode": mode, "iv": iv, "solver": solver}
    with Run(
        "recover",
        parameters,
        options,
        inputs=[path, *cipher_inputs(cipher)],
        packages=SOLVER_PACKAGES,
        default_timeout=DEFAULT_TIMEOUT,
    ) as run:
        arguments = {"path": str(path), "seed": run.seed, **parameters}
        run.submit(Job("sidelock.attacks.tasks:recover_file", arguments))
        prepare_report(run)
        ((_, outcome),) = run.outcomes()
        unread: Json = {"result": {"status": "undecided", "reason": "the file was not read"}}
        answer = outcome.value or unread
        fields, details = dict(answer["result"]), answer.get("details", {})
        for file, digest in details.get("cipher_files", {}).items():
            if sha256(Path(file)) != digest:
                cause = "has changed since this run's folder was started"
                raise InputError(cause, file=file, fix="Give --out a new folder.")
        outcome.raise_if_bug()
        if outcome.status != "done" and fields["status"] == "undecided":
            fields["reason"] += f" before {outcome.ending}"
        return conclude(run, Recovery(run=str(run.folder), **fields), details)
