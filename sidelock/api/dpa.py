"""`dpa`: the key behind a set of power traces."""

from dataclasses import dataclass, field
from typing import Literal, Unpack

from sidelock.api.inputs import check_range, optional
from sidelock.api.result import conclude
from sidelock.api.traces import Reading, TraceResult, analyse, source_of, start
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, Json
from sidelock.harness.options import PathLike, RunOptions

_SOLVER_SECONDS = 60.0
_MAX_KEY_BITS = 48


@dataclass(frozen=True, kw_only=True)
class PowerAttack(TraceResult):
    """docs/power-analysis.md describes each field."""

    status: Literal["recovered", "likely", "undecided"]
    reason: str
    key: str | None = None
    cipher: str | None = None
    mode: str | None = None
    chosen: Json | None = None
    stages: list[Json] = field(default_factory=list)
    rank: int | None = None
    models_tried: int = 0
    keys_tried: int | None = None
    work_left_log2: float | None = None
    probable: Json | None = None
    candidates: list[str] = field(default_factory=list)


def dpa(
    path: PathLike,
    *,
    cipher: PathLike | None = None,
    model: str | None = None,
    wire: str | None = None,
    against: str | None = None,
    bit: int | None = None,
    method: str = "cpa",
    order: int | None = None,
    align: bool | None = None,
    window: str | None = None,
    enumerate_bits: int = 26,
    counter: int | None = None,
    options: RunOptions | None = None,
    **reading: Unpack[Reading],
) -> PowerAttack:
    """Recover a key from power traces. What is left as None, it finds by trying."""
    if method not in ("cpa", "dom"):
        raise InputError("must be cpa or dom", place="--method")
    check_range("--order", order, 1, 2)
    check_range("--enumerate", enumerate_bits, 0, _MAX_KEY_BITS)
    check_range("--counter", counter, 0, (1 << 32) - 1)
    cipher, means = optional(cipher), method == "dom"
    parameters = {
        "cipher": cipher,
        "counter": counter,
        "window": window,
        "choice": {"model": model, "wire": wire, "against": against, "bit": bit},
        "plan": {"align": align, "order": order, "means": means, "max_keys": 1 << enumerate_bits},
    }
    with start("dpa", source_of(path, reading), parameters, options) as run:
        answer = analyse(run, "dpa:attack")
        fields = answer["result"]
        if partial := answer.get("hand_over"):
            arguments = partial | {"cipher": cipher or fields["cipher"], "seed": run.seed}
            job = Job("sidelock.attacks.power.hand_over:finish", arguments, _SOLVER_SECONDS)
            fields = fields | (run.value(job) or {})
        return conclude(run, PowerAttack(run=str(run.folder), **fields), answer.get("details"))
