"""The forms that a program comes in, and the options that each one takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from sidelock.captures.firmware.architectures import architecture_named
from sidelock.captures.firmware.calls import integer
from sidelock.captures.firmware.compile import SOURCE_SUFFIXES, Compiler
from sidelock.captures.firmware.segments import HEX_SUFFIXES, Flat, is_elf
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.options import Option


def _is_just(image: Path, arch: str) -> bool:
    """Whether `arch` says no more than the ELF file does. It does not say which Cortex-M."""
    if len((named := architecture_named(arch)).zig_targets) > 1:
        return False
    from sidelock.captures.firmware.image import open_elf

    return bool(open_elf(image)["e_machine"] == named.machine)


@dataclass(frozen=True, kw_only=True)
class Program(Compiler):
    load_address: Annotated[
        str | None, Option("ADDRESS", "Where a raw image begins, as in 0x8000000.")
    ] = None

    def form_of(self, paths: Sequence[Path]) -> tuple[Compiler | None, Flat | None]:
        """How to build sources, or how to place a flat file. An ELF file needs neither."""
        if not paths:
            raise InputError("there is nothing to run", fix="Name C sources or a linked image.")
        compiler = self.part(Compiler)
        image = next((p for p in paths if is_elf(p) or p.suffix not in SOURCE_SUFFIXES), None)
        is_hex = bool(image and image.suffix.lower() in HEX_SUFFIXES and not is_elf(image))
        is_raw = bool(image and not is_hex and not is_elf(image))
        if is_raw and (self.load_address is None or len(paths) > 1):
            fix = "Name sources that end in .c or .S, or give a raw image's `load_address`."
            cause = "is neither an ELF file nor a C source, nor Intel HEX"
            raise InputError(cause, file=image, fix=fix)
        if self.load_address is not None and not is_raw:
            cause = "applies only to a raw image: other files have their own addresses"
            raise InputError(cause, place="`load_address`", fix="Leave it out.")
        if image is None:
            return compiler, None
        if len(paths) > 1:
            raise InputError("must be the only file", file=image, fix="Link the files first.")
        is_flat = is_hex or is_raw
        takes_arch = is_flat or _is_just(image, self.arch)
        if compiler != replace(Compiler(), arch=self.arch if takes_arch else Compiler.arch):
            options = "`opt`, `cc` and `cflags`" if is_flat else "`opt`, `arch`, `cc` and `cflags`"
            cause = f"is compiled already, so {options} cannot apply"
            raise InputError(cause, file=image, fix="Leave them out, or give the C sources.")
        architecture_named(self.arch)
        return None, Flat(self.arch, self._address()) if is_flat else None

    def _address(self) -> int | None:
        if self.load_address is None:
            return None
        if (address := integer(str(self.load_address).strip())) is None:
            cause = f"{quoted(self.load_address)} is no 32-bit address"
            raise InputError(cause, place="`load_address`", fix="Write it as in 0x8000000.")
        return address
