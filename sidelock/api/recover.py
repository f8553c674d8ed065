"""`recover`: the key behind a leak file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from sidelock.api.command import command
from sidelock.api.inputs import SOLVER_PACKAGES, Attacking, cipher_inputs
from sidelock.api.result import Result, conclude, prepare_report
from sidelock.attacks.recovery.cubes import Attack
from sidelock.attacks.recovery.verdict import Verdict
from sidelock.captures.leaks.document import MAX_ARRAY_BYTES
from sidelock.captures.leaks.options import LeakReading
from sidelock.harness.files import check_readable
from sidelock.harness.files.text import MAX_TEXT_BYTES
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.records import Json
from sidelock.harness.run import Run

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True)
class RecoverRequest(LeakReading, Attacking):
    leaks: Annotated[str, Option("LEAKS", "A JSON, CSV or .npz leak file.")]


@dataclass(frozen=True, kw_only=True)
class Recovery(Verdict, Result):
    cipher: str | None = None
    mode: str | None = None
    observations: int | None = None
    wires: list[str] = field(default_factory=list)
    simulated: bool = False

    @property
    def summary(self) -> str:
        return self.reason


@command
def recover(request: RecoverRequest, options: RunOptions) -> Recovery:
    """Find the key that the observations in a leak file share.

    It stops after 120 s unless `timeout` says otherwise.
    """
    path = Path(request.leaks)
    check_readable(path, MAX_ARRAY_BYTES if path.suffix.lower() == ".npz" else MAX_TEXT_BYTES)
    cipher = request.cipher
    source = {"cipher": cipher, "mode": request.mode, "iv": request.iv}
    choices = {"solver": request.solver, "method": request.method}
    with Run(
        "recover",
        source | choices,
        options,
        inputs=[path, *cipher_inputs(cipher)],
        packages=SOLVER_PACKAGES,
        default_timeout=DEFAULT_TIMEOUT,
    ) as run:
        digest = "".join(entry["sha256"] for entry in run.record["inputs"])
        source |= {"path": str(path), "digest": digest}
        threads = 1 if options.scheduler else run.workers
        attack = Attack(run, {"source": source, "seed": run.seed, **choices}, threads)
        prepare_report(run)
        outcome = attack.outcome()
        unread: Json = {"result": {"status": "undecided", "reason": "the file was not read"}}
        answer = outcome.value or unread
        fields, details = dict(answer["result"]), dict(answer.get("details", {}))
        details.pop("cipher_files", None)
        outcome.raise_if_bug()
        if outcome.status != "done" and fields["status"] == "undecided":
            fields["reason"] += f" before {outcome.ending}"
        return conclude(run, Recovery(run=str(run.folder), **fields), details)
