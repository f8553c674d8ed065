"""What the tracker must know of each processor: how p-code's registers map to Unicorn's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from sidelock.captures.firmware.extensions import Instruction

if TYPE_CHECKING:
    from sidelock.captures.firmware.image import Image


@dataclass(frozen=True, kw_only=True)
class Processor:
    language: str
    """Its name in pypcode."""
    family: str
    """What follows UC_ in the names of Unicorn's registers."""
    registers: Mapping[str, str]
    """Unicorn's name for each register whose value may be needed."""
    status: str = ""
    flags: Mapping[str, int] = field(default_factory=dict)
    """The bit of the `status` register that each flag stands for."""
    stack_pointer: str = "sp"
    frame_pointer: str
    result: str
    longest: int = 4
    """The bytes of an instruction."""
    has_it_blocks: bool = False
    custom: Mapping[int, Instruction] = field(default_factory=dict)
    """The instructions of the IPsec extensions, by address."""
    lasting: tuple[str, ...] = ()
    """The registers in which one call may leave a secret for the next."""

    def custom_at(self, address: int, code: bytes) -> Instruction | None:
        listed = self.custom.get(address)
        return listed if listed and listed.word == int.from_bytes(code, "little") else None


def _same(*names: str) -> dict[str, str]:
    return {name: name.upper() for name in names}


def _numbered(prefix: str, stop: int, start: int = 0) -> list[str]:
    return [f"{prefix}{number}" for number in range(start, stop)]


_NZCV = {"NG": 31, "ZR": 30, "CY": 29, "OV": 28}

PROCESSORS = {
    "EM_ARM": Processor(
        language="ARM:LE:32:v8-m",
        family="ARM",
        registers=_same(*_numbered("r", 13), "sp", "lr", *_numbered("s", 32)),
        status="APSR",
        flags=_NZCV | {"Q": 27, "GE1": 16, "GE2": 17, "GE3": 18, "GE4": 19},
        frame_pointer="r7",
        result="r0",
        has_it_blocks=True,
    ),
    "EM_RISCV": Processor(
        language="RISCV:LE:32:default",  # RV32GC, by the one name that pypcode 3 and 4 share
        family="RISCV",
        registers=_same(
            "ra", "sp", "gp", "tp", *_numbered("t", 7), *_numbered("s", 12), *_numbered("a", 8)
        ),
        frame_pointer="s0",
        result="a0",
    ),
    "EM_X86_64": Processor(
        language="x86:LE:64:default",
        family="X86",
        registers=_same("RAX", "RCX", "RDX", "RBX", "RSP", "RBP", "RSI", "RDI")
        | _same(*_numbered("R", 16, 8), *_numbered("XMM", 16))
        | {"FS_OFFSET": "FS_BASE", "GS_OFFSET": "GS_BASE"},
        status="EFLAGS",
        flags={"CF": 0, "PF": 2, "AF": 4, "ZF": 6, "SF": 7, "DF": 10, "OF": 11},
        stack_pointer="RSP",
        frame_pointer="RBP",
        result="RAX",
        longest=15,
    ),
    "EM_AARCH64": Processor(
        language="AARCH64:LE:64:v8A",
        family="ARM64",
        registers=_same(*_numbered("x", 31), "sp", "tpidr_el0", *_numbered("q", 32)),
        status="NZCV",
        flags=_NZCV,
        frame_pointer="x29",
        result="x0",
    ),
}
"""By the ELF header's e_machine."""

RV32_FLOAT_NAMES = (*_numbered("ft", 8), *_numbered("fs", 2), *_numbered("fa", 7))
"""P-code's for the registers from f0 up, in which the IPsec extensions' own are kept."""


def processor_of(image: "Image") -> Processor:
    plain = PROCESSORS[image.architecture.machine]
    if not image.custom:
        return plain
    added = {name: f"F{number}" for number, name in enumerate(RV32_FLOAT_NAMES)}
    registers = {**plain.registers, **added}
    return replace(plain, registers=registers, custom=image.custom, lasting=RV32_FLOAT_NAMES)
