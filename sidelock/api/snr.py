"""`snr`: where in a trace each byte of a value leaks, and how strongly."""

from dataclasses import dataclass, field
from typing import Literal, Unpack

from sidelock.api.inputs import optional
from sidelock.api.result import conclude
from sidelock.api.traces import Reading, TraceResult, analyse, source_of, start
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json
from sidelock.harness.options import PathLike, RunOptions


@dataclass(frozen=True, kw_only=True)
class SignalToNoise(TraceResult):
    """A measurement and no verdict. Each of `bytes` has name, snr, sample and noise_floor."""

    status: Literal["measured", "undecided"]
    reason: str | None = None
    bytes: list[Json] = field(default_factory=list)


def snr(
    path: PathLike,
    *,
    cipher: PathLike | None = None,
    wire: str | None = None,
    against: str | None = None,
    key: str | None = None,
    align: bool = False,
    window: str | None = None,
    options: RunOptions | None = None,
    **reading: Unpack[Reading],
) -> SignalToNoise:
    """Of each byte of the texts; or, given the `key`, of a wire or its XOR with another."""
    if wire is None and (against or key):
        raise InputError("needs --wire", place="--against" if against else "--key")
    parameters = {"cipher": optional(cipher), "wire": wire, "against": against, "key": key}
    preparation = {"align": align, "window": window}
    with start("snr", source_of(path, reading), parameters | preparation, options) as run:
        answer = analyse(run, "snr:measure")
        result = SignalToNoise(run=str(run.folder), **answer["result"])
        return conclude(run, result, answer.get("details"))
