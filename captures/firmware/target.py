"""One implementation under test: its calls, and how it lays out keys and blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from sidelock.captures.firmware.calls import BUFFERS, Call, Stub, parse_calls, parse_ram, parse_stub
from sidelock.harness.errors import InputError
from sidelock.harness.options import Option, Options

SETUP, CALL, CLEANUP = "setup", "call", "cleanup"
BYTE_ORDERS = {"bytes": 1, "le32": 4, "le64": 8, "le128": 16}
"""The size of the little-endian words that a buffer is made of."""
MAX_INSTRUCTIONS = 10_000_000  # a stage's events are all in memory at once


def reordered(data: bytes, order: str) -> bytes:
    """From the standard's byte order to the target's, or back."""
    size = BYTE_ORDERS[order]
    return b"".join(data[at : at + size][::-1] for at in range(0, len(data), size))


_ORDER = "bytes, or little-endian words: le32, le64 or le128."


@dataclass(frozen=True, kw_only=True)
class Emulation(Options):
    """What `audit` and `cost` both need to run a program."""

    setup: Annotated[str, Option("CALLS", "Key setup: 'init(ctx,key)'.", joiner=";")] = ""
    stubs: Annotated[
        Sequence[str],
        Option(
            "SPEC",
            "Replace a function: NAME, NAME=7, NAME=random or 'NAME(out,len)=random'.",
            flags=("--stub",),
        ),
    ] = ()
    ram: Annotated[
        Sequence[str], Option("ADDRESS:SIZE", "Map zeroed memory, as in 0x40021000:4k.")
    ] = ()
    max_instructions: Annotated[
        int, Option("N", "The most instructions in one stage.", within=(1, MAX_INSTRUCTIONS))
    ] = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Calls(Emulation):
    """Any functions, in stages. This is all that the compiler and the emulator need."""

    call: Annotated[str, Option("CALLS", "What to run.", joiner=";")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_calls()
        parse_ram(self.ram)
        _ = self.replaced

    def _check_calls(self) -> None:
        if CALL not in self.stages:
            raise InputError("names no function", place="`call`", fix="Write `call` 'main()'.")

    @property
    def texts(self) -> dict[str, str]:
        """Each stage as the user wrote it, in the order in which they run."""
        return {SETUP: self.setup, CALL: self.call}

    @property
    def buffers(self) -> Mapping[str, int]:
        """The names that a call may pass, with the bytes that the emulator maps for each."""
        return BUFFERS

    @cached_property
    def stages(self) -> dict[str, tuple[Call, ...]]:
        parsed = {
            stage: parse_calls(text, f"`{stage}`", self.buffers)
            for stage, text in self.texts.items()
        }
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


@dataclass(frozen=True, kw_only=True)
class Target(Calls):
    """Calls that put one block through a cipher."""

    call: Annotated[str, Option("CALLS", "One block: 'encrypt(ctx,in,out)'.", joiner=";")]
    cleanup: Annotated[str, Option("CALLS", "Wiping: 'wipe(ctx)'.", joiner=";")] = ""
    decrypt: Annotated[bool, Option("", "The call takes a ciphertext.")] = False
    key_order: Annotated[str, Option("ORDER", f"The key: {_ORDER}", choices=BYTE_ORDERS)] = "bytes"
    block_order: Annotated[str, Option("ORDER", f"Blocks: {_ORDER}", choices=BYTE_ORDERS)] = "bytes"

    def _check_calls(self) -> None:
        in_call = self.bases(CALL)
        if not ("inout" in in_call or {"in", "out"} <= in_call):
            fix = "Pass in and out, or inout: 'encrypt(ctx,in,out)'."
            raise InputError("the call needs a block and a result", place="`call`", fix=fix)
        if "key" not in in_call | self.bases(SETUP):
            fix = "Pass key in `setup` or `call`: 'init(ctx,key)'."
            raise InputError("no function is given the key", fix=fix)

    @property
    def texts(self) -> dict[str, str]:
        return super().texts | {CLEANUP: self.cleanup}
