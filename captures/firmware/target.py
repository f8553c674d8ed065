"""One implementation under test: its calls, and how it lays out keys and blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sidelock.captures.firmware.calls import Call, Stub, parse_calls, parse_ram, parse_stub
from sidelock.harness.errors import InputError, quoted

SETUP, CALL, CLEANUP = "setup", "call", "cleanup"
BYTE_ORDERS = {"bytes": 1, "le32": 4, "le64": 8, "le128": 16}
"""The size of the little-endian words that a buffer is made of."""
MAX_INSTRUCTIONS = 10_000_000


def reordered(data: bytes, order: str) -> bytes:
    """From the standard's byte order to the target's, or back."""
    size = BYTE_ORDERS[order]
    return b"".join(data[at : at + size][::-1] for at in range(0, len(data), size))


@dataclass(frozen=True, kw_only=True)
class Target:
    """The fields are the options of `sidelock audit`, as typed, so a job can carry them."""

    call: str
    setup: str = ""
    cleanup: str = ""
    decrypt: bool = False
    key_order: str = "bytes"
    block_order: str = "bytes"
    stubs: Sequence[str] = ()
    ram: Sequence[str] = ()
    max_instructions: int = 1_000_000

    def __post_init__(self) -> None:
        for option, order in (("--key-order", self.key_order), ("--block-order", self.block_order)):
            if order not in BYTE_ORDERS:
                fix = f"Use {', '.join(BYTE_ORDERS)}."
                raise InputError(f"unknown byte order {quoted(order)}", place=option, fix=fix)
        if not 0 < self.max_instructions <= MAX_INSTRUCTIONS:
            cause = f"must be from 1 to {MAX_INSTRUCTIONS:,}"
            raise InputError(cause, place="--max-instructions")
        self._check_calls()
        parse_ram(self.ram)
        _ = self.replaced

    def _check_calls(self) -> None:
        in_call = self.bases(CALL)
        if not ("inout" in in_call or {"in", "out"} <= in_call):
            fix = "Pass in and out, or inout: 'encrypt(ctx,in,out)'."
            raise InputError("the call needs a block and a result", place="--call", fix=fix)
        if "key" not in in_call | self.bases(SETUP):
            fix = "Pass key in --setup or --call: 'init(ctx,key)'."
            raise InputError("no function is given the key", fix=fix)

    @cached_property
    def stages(self) -> dict[str, tuple[Call, ...]]:
        texts = {SETUP: self.setup, CALL: self.call, CLEANUP: self.cleanup}
        parsed = {stage: parse_calls(text, f"--{stage}") for stage, text in texts.items()}
        return {stage: calls for stage, calls in parsed.items() if calls}

    @cached_property
    def replaced(self) -> list[Stub]:
        return [parse_stub(text) for text in self.stubs]

    def bases(self, stage: str) -> set[str]:
        return {base for call in self.stages.get(stage, ()) for base in call.bases}

    @property
    def symbols(self) -> list[str]:
        """The names that the calls need from the image."""
        names = [call.function for calls in self.stages.values() for call in calls]
        names += (b[1:] for stage in self.stages for b in sorted(self.bases(stage)) if b[0] == "&")
        return [name for name in dict.fromkeys(names) if not name[0].isdigit()]
