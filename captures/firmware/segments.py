"""What an image is made of, and the two formats that hold only its bytes: Intel HEX and raw."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sidelock.harness.errors import InputError
from sidelock.harness.files import check_readable
from sidelock.harness.files.text import read_text

MAX_IMAGE_BYTES = 64 << 20
EXECUTE, WRITE = 1, 2
HEX_SUFFIXES = (".hex", ".ihex", ".ihx")

_RECORD = re.compile(r":((?:[0-9A-Fa-f]{2}){5,})")
_DATA, _END, _SEGMENT, _SEGMENT_START, _LINEAR, _LINEAR_START = range(6)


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


@dataclass(frozen=True)
class Flat:
    """What a file of plain bytes does not say. Intel HEX has no `address`, as it has its own."""

    arch: str
    address: int | None


def is_elf(path: Path) -> bool:
    check_readable(path, MAX_IMAGE_BYTES)
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _flash(address: int, content: bytes, path: Path) -> Segment:
    if not content or address + len(content) > 1 << 32:
        raise InputError("is empty" if not content else "does not fit below 4 GiB", file=path)
    return Segment(address, len(content), content, EXECUTE)


def read_raw(path: Path, address: int) -> list[Segment]:
    return [_flash(address, path.read_bytes(), path)]


def read_hex(path: Path) -> list[Segment]:
    base, pieces = 0, list[tuple[int, bytes]]()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        place, match = f"line {number}", _RECORD.fullmatch(line.strip())
        record = bytes.fromhex(match[1]) if match else b""
        if not record or record[0] != len(record) - 5 or record[3] > _LINEAR_START:
            raise InputError("is no Intel HEX record", file=path, place=place)
        if sum(record) % 256:
            raise InputError("has a wrong checksum", file=path, place=place)
        kind, data = record[3], record[4:-1]
        if kind == _END:
            return _joined(pieces, path)
        if kind == _DATA and data:
            pieces.append((base + int.from_bytes(record[1:3]), data))
        elif kind in (_SEGMENT, _LINEAR):
            base = int.from_bytes(data) << (4 if kind == _SEGMENT else 16)
    raise InputError("has no end record, so it may be cut short", file=path)


def _joined(pieces: list[tuple[int, bytes]], path: Path) -> list[Segment]:
    stretches: list[tuple[int, bytearray]] = []
    end = -1
    for address, data in sorted(pieces):
        if address < end:
            raise InputError(f"gives address {address:#x} twice", file=path)
        if address > end:
            stretches.append((address, bytearray()))
        stretches[-1][1].extend(data)
        end = address + len(data)
    return [_flash(at, bytes(data), path) for at, data in stretches or [(0, bytearray())]]
