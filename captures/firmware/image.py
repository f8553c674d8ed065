"""A linked ELF file: its memory and its symbols."""

import bisect
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from sidelock.captures.damage import reading
from sidelock.captures.firmware.architectures import ARCHITECTURES, Architecture
from sidelock.captures.firmware.calls import MAX_RAM_BYTES, integer
from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files import check_readable

MAX_IMAGE_BYTES = 64 << 20
EXECUTE, WRITE = 1, 2


class Segment(NamedTuple):
    address: int
    size: int
    content: bytes
    flags: int


class ElfSymbol(NamedTuple):
    address: int
    size: int
    name: str
    is_function: bool
    is_global: bool


def is_elf(path: Path) -> bool:
    check_readable(path, MAX_IMAGE_BYTES)
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def open_elf(path: Path) -> Any:
    check_readable(path, MAX_IMAGE_BYTES)
    with reading(path):
        return ELFFile(io.BytesIO(path.read_bytes()))


def defined_symbols(elf: Any) -> list[ElfSymbol]:
    symbols = []
    for table in elf.iter_sections("SHT_SYMTAB"):
        for symbol in table.iter_symbols():
            if symbol["st_shndx"] == "SHN_UNDEF" or symbol.name[:1] in ("", "$", "."):
                continue
            kind, is_global = symbol["st_info"]["type"], symbol["st_info"]["bind"] != "STB_LOCAL"
            if kind in ("STT_FUNC", "STT_OBJECT", "STT_NOTYPE"):
                is_function = kind == "STT_FUNC"
                address = symbol["st_value"] & ~int(is_function)
                symbols.append(
                    ElfSymbol(address, symbol["st_size"], symbol.name, is_function, is_global)
                )
    return symbols


def unknown_symbol(name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    fix = nearest(name, names) or "Check the name, and that the linker kept it."
    if not names:
        fix = "The file is stripped: give addresses, as in '0x8000130(ctx,in,out)'."
    return InputError(f"unknown symbol {quoted(name)}", fix=fix)


class Image:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.elf = open_elf(path)
        with reading(path):
            self.architecture = self._architecture()
            self.segments = self._segments()
            self.symbols = defined_symbols(self.elf)
        self._sized = sorted(symbol for symbol in self.symbols if symbol.size)

    def _architecture(self) -> Architecture:
        elf, machine = self.elf, self.elf["e_machine"]
        for architecture in ARCHITECTURES:
            if architecture.machine == machine and elf.elfclass == 32 and elf.little_endian:
                return architecture
        order = "little" if elf.little_endian else "big"
        cause = (
            f"unsupported architecture: {elf.get_machine_arch()}, {elf.elfclass}-bit {order}-endian"
        )
        fix = f"Build it for {' or '.join(a.name for a in ARCHITECTURES)}, or give the C sources."
        raise InputError(cause, file=self.path, fix=fix)

    def _segments(self) -> list[Segment]:
        if self.elf["e_type"] != "ET_EXEC":
            cause = "is an object file or a shared library, not a linked image"
            raise InputError(cause, file=self.path, fix="Link it statically, or give C sources.")
        segments, total = [], 0
        for segment in self.elf.iter_segments("PT_LOAD"):
            address, size, content = segment["p_vaddr"], segment["p_memsz"], segment.data()
            if len(content) != segment["p_filesz"] or len(content) > size:
                raise ValueError("a segment is cut short")
            if size > MAX_RAM_BYTES or address + size > 1 << 32:
                cause = (
                    f"the segment at {address:#x} is over the limit of {MAX_RAM_BYTES >> 20} MiB"
                )
                raise InputError(cause, file=self.path)
            if (total := total + size) > MAX_IMAGE_BYTES:
                cause = f"its segments are over the limit of {MAX_IMAGE_BYTES >> 20} MiB in all"
                raise InputError(cause, file=self.path)
            if size:
                segments.append(Segment(address, size, content, segment["p_flags"]))
        return segments

    def address_of(self, name: str) -> int:
        """The address of a symbol, or one that is written out."""
        if (address := integer(name)) is not None:
            return address
        named = [symbol for symbol in self.symbols if symbol.name == name]
        addresses = {s.address for s in named if s.is_global} or {s.address for s in named}
        if not addresses:
            raise unknown_symbol(name, (symbol.name for symbol in self.symbols))
        if len(addresses) > 1:
            fix = f"Give one of their addresses: {', '.join(map(hex, sorted(addresses)))}."
            raise InputError(f"several static symbols are named {quoted(name)}", fix=fix)
        return addresses.pop()

    def code_address(self, name: str) -> int:
        address = self.address_of(name) & ~1
        code = (segment for segment in self.segments if segment.flags & EXECUTE)
        if not any(0 <= address - segment.address < segment.size for segment in code):
            raise InputError(f"{quoted(name)} is not in the image's code", fix="Name a function.")
        return address

    def symbol_at(self, address: int) -> ElfSymbol | None:
        at = bisect.bisect_right(self._sized, address, key=lambda symbol: symbol.address)
        symbol = self._sized[at - 1] if at else None
        return symbol if symbol and address < symbol.address + symbol.size else None
