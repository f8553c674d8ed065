"""`recover`: the key behind a leak file."""

from dataclasses import dataclass, field
from pathlib import Path

from sidelock.api.inputs import SOLVER_PACKAGES, cipher_inputs, method_name, optional
from sidelock.api.result import Result, conclude, prepare_report
from sidelock.attacks.cubes import Attack
from sidelock.attacks.verdict import Verdict
from sidelock.captures.leaks.document import MAX_ARRAY_BYTES
from sidelock.harness.files import check_readable
from sidelock.harness.jobs import Json
from sidelock.harness.options import PathLike, RunOptions
from sidelock.harness.run import Run
from sidelock.harness.text import MAX_TEXT_BYTES

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True, kw_only=True)
class Recovery(Verdict, Result):
    cipher: str | None = None
    mode: str | None = None
    observations: int | None = None
    wires: list[str] = field(default_factory=list)
    simulated: bool = False


def recover(
    leaks: PathLike,
    *,
    cipher: PathLike | None = None,
    mode: str | None = None,
    iv: str | None = None,
    solver: str = "cadical",
    method: str = "auto",
    options: RunOptions | None = None,
) -> Recovery:
    """Find the key that a JSON, CSV or .npz leak file's observations share.

    `cipher`, `mode` and `iv` supply what the file does not say. The method "sat" keeps to the
    solver; "auto" chooses among all methods.
    """
    path = Path(leaks)
    check_readable(path, MAX_ARRAY_BYTES if path.suffix.lower() == ".npz" else MAX_TEXT_BYTES)
    cipher = optional(cipher)
    source = {"cipher": cipher, "mode": mode, "iv": iv}
    choices = {"solver": solver, "method": method_name(method)}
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
        threads = 1 if options and options.scheduler else run.workers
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
