"""`snr`: where in a trace each byte of a value leaks, and how strongly."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from sidelock.api.command import command
from sidelock.api.result import conclude
from sidelock.api.traces import Against, Align, Cipher, TraceResult, Window, analyse, start
from sidelock.captures.traces.source import Source
from sidelock.harness.errors import InputError
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.records import Json


@dataclass(frozen=True, kw_only=True)
class SnrRequest(Source):
    cipher: Cipher = None
    wire: Annotated[str | None, Option("NAME", "The value (default: both texts).")] = None
    against: Against = None
    key: Annotated[str | None, Option("HEX", "The key, to compute the wire.")] = None
    align: Align = False
    window: Window = None


@dataclass(frozen=True, kw_only=True)
class SignalToNoise(TraceResult):
    """A measurement and no verdict. Each of `bytes` has name, snr, sample and noise_floor."""

    status: Literal["measured", "undecided"]
    bytes: list[Json] = field(default_factory=list)


@command
def snr(request: SnrRequest, options: RunOptions) -> SignalToNoise:
    """Of each byte of the texts; or, given the `key`, of a wire or its XOR with another."""
    wire, against, key = request.wire, request.against, request.key
    if wire is None and (against or key):
        raise InputError("needs `wire`", place="`against`" if against else "`key`")
    parameters = {"cipher": request.cipher, "wire": wire, "against": against, "key": key}
    preparation = {"align": request.align, "window": request.window}
    with start("snr", request.part(Source), parameters | preparation, options) as run:
        answer = analyse(run, "snr:measure")
        result = SignalToNoise(run=str(run.folder), **answer["result"])
        return conclude(run, result, answer.get("details"))
