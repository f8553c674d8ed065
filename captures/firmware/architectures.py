"""What differs between the processors. Registers are listed in the order of their DWARF numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

from sidelock.harness.errors import InputError, quoted


@dataclass(frozen=True)
class Architecture:
    name: str
    machine: str
    """The ELF header's e_machine."""
    registers: tuple[str, ...]
    float_registers: tuple[str, ...]
    arguments: tuple[int, ...]
    stack_pointer: int
    link: int
    code_bit: int
    """Set in every code pointer: Thumb's bit 0."""
    unicorn: tuple[str, tuple[str, ...], str | None]
    """What follows UC_ARCH_, UC_MODE_ and UC_CPU_ in the names of Unicorn's constants."""
    zig_targets: Mapping[str, tuple[str, str]]
    """The triple and the CPU for each value of `arch`."""


CORTEX_M = Architecture(
    name="Cortex-M",
    machine="EM_ARM",
    registers=(*(f"r{number}" for number in range(13)), "sp", "lr"),
    float_registers=tuple(f"s{number}" for number in range(32)),
    arguments=(0, 1, 2, 3),
    stack_pointer=13,
    link=14,
    code_bit=1,
    unicorn=("ARM", ("THUMB", "MCLASS"), "ARM_CORTEX_M33"),
    zig_targets={
        f"cortex-m{n}": ("thumb-freestanding-eabi", f"cortex_m{n}") for n in (0, 3, 4, 7, 33)
    },
)
RV32 = Architecture(
    name="RV32",
    machine="EM_RISCV",
    registers=(
        *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
        *(f"a{number}" for number in range(8)),
        *(f"s{number}" for number in range(2, 12)),
        *(f"t{number}" for number in range(3, 7)),
    ),
    float_registers=(),
    arguments=tuple(range(10, 18)),
    stack_pointer=2,
    link=1,
    code_bit=0,
    unicorn=("RISCV", ("RISCV32",), None),
    zig_targets={"rv32": ("riscv32-freestanding-none", "generic_rv32+m+c")},
)
ARCHITECTURES = (CORTEX_M, RV32)


def zig_target(name: str) -> list[str]:
    targets = {arch: pair for each in ARCHITECTURES for arch, pair in each.zig_targets.items()}
    if name.lower() not in targets:
        fix = f"Use {', '.join(targets)}."
        raise InputError(f"unsupported architecture {quoted(name)}", place="`arch`", fix=fix)
    triple, cpu = targets[name.lower()]
    return ["-target", triple, f"-mcpu={cpu}"]
