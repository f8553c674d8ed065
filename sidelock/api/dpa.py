"""`dpa`: the key behind a set of power traces."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from sidelock.api.command import command
from sidelock.api.result import conclude
from sidelock.api.traces import Against, Cipher, TraceResult, Window, analyse, start
from sidelock.captures.traces.source import Source
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.records import Json

_SOLVER_SECONDS = 60.0


@dataclass(frozen=True, kw_only=True)
class DpaRequest(Source):
    cipher: Cipher = None
    model: Annotated[str | None, Option("NAME", "hw, hd or bit (default: try each).")] = None
    wire: Annotated[str | None, Option("NAME", "What leaks, such as r1.s_box or R2.")] = None
    against: Against = None
    bit: Annotated[int | None, Option("N", "Which bit of each S-box; 0 is the lowest.")] = None
    method: Annotated[
        str, Option("NAME", "cpa, or dom for the difference of means.", choices=("cpa", "dom"))
    ] = "cpa"
    order: Annotated[
        int | None, Option("N", "2 multiplies pairs of samples (default: try both).", within=(1, 2))
    ] = None
    align: Annotated[bool | None, Option("", "Whether to shift traces (default: try both).")] = None
    window: Window = None
    enumerate_bits: Annotated[
        int, Option("BITS", "Try up to 2^BITS keys.", flags=("--enumerate",), within=(0, 48))
    ] = 26
    counter: Annotated[
        int | None,
        Option("N", "GCM: the traced block's counter (default: 2).", within=(0, (1 << 32) - 1)),
    ] = None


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


@command
def dpa(request: DpaRequest, options: RunOptions) -> PowerAttack:
    """Recover the key from power traces.

    It tries the first and last round, each model and alignment, and says what it chose.
    """
    cipher, means = request.cipher, request.method == "dom"
    parameters = {
        "cipher": cipher,
        "counter": request.counter,
        "window": request.window,
        "choice": {
            "model": request.model,
            "wire": request.wire,
            "against": request.against,
            "bit": request.bit,
        },
        "plan": {
            "align": request.align,
            "order": request.order,
            "means": means,
            "max_keys": 1 << request.enumerate_bits,
        },
    }
    with start("dpa", request.part(Source), parameters, options) as run:
        answer = analyse(run, "dpa.task:attack")
        fields = answer["result"]
        if partial := answer.get("hand_over"):
            arguments = partial | {"cipher": cipher or fields["cipher"], "seed": run.seed}
            job = Job("sidelock.attacks.power.hand_over:finish", arguments, _SOLVER_SECONDS)
            fields = fields | (run.value(job) or {})
        return conclude(run, PowerAttack(run=str(run.folder), **fields), answer.get("details"))
