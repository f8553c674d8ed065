"""How the user says what to call and what to replace: `enc(ctx,in,out)`, `rng=random`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sidelock.harness.errors import InputError, nearest, quoted

_LONGEST_LINE = 256  # of a cache, so that no two buffers share one
BUFFERS = dict.fromkeys(("key", "in", "out", "inout"), _LONGEST_LINE) | {"ctx": 16 << 10}
"""The caller's buffers, in the order of their addresses, with their bytes."""
MAX_ARGUMENTS = 16
MAX_RAM_BYTES = 16 << 20  # writable memory is reset and copied in every run

_NAME = r"[A-Za-z_.$][\w.$]*|0[xX][0-9a-fA-F]{1,8}"
_CALL = re.compile(rf"\s*({_NAME})\s*\(([^()]*)\)\s*")
_STUB = re.compile(rf"\s*({_NAME})\s*(?:\(([^()]*)\)\s*)?(?:=\s*(\S+)\s*)?")
_BUFFER = re.compile(r"\s*([A-Za-z_]\w*)\s*:(.*)", re.ASCII)
_POINTER = re.compile(r"(&?[A-Za-z_][\w.$]*)\s*(?:\+\s*(\w+))?")


@dataclass(frozen=True)
class Argument:
    """`offset` from a buffer or from an `&symbol`; with no base, a plain integer."""

    base: str | None
    offset: int


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Argument, ...]

    @property
    def bases(self) -> set[str]:
        return {argument.base for argument in self.arguments if argument.base}


@dataclass(frozen=True)
class Stub:
    """A function that returns at once, with `result`, or a random word if that is None.

    If `buffer` is an argument's position, the stub first fills it with random bytes: as many
    as the argument at `length` says, or else `size`.
    """

    function: str
    result: int | None
    buffer: int | None = None
    length: int | None = None
    size: int = 0


@dataclass(frozen=True)
class Peripheral:
    """Registers whose every word reads as `value`, or as fresh random bits if that is None."""

    address: int
    size: int
    value: int | None


def integer(text: str, bits: int = 32) -> int | None:
    """A C integer of so many bits, in decimal or hex."""
    if match := re.fullmatch(r"(-?)(0x[0-9a-f]{1,16}|0|[1-9]\d{0,19})[ul]{0,3}", text.lower()):
        value = int(match[1] + match[2], 0)
        return value % (1 << bits) if -(1 << bits - 1) <= value < 1 << bits else None
    return None


def size_in_bytes(text: str) -> int | None:
    match = re.fullmatch(r"(\w+?)\s*(?:([km])i?)?b?", text.strip().lower())
    if (whole := integer(text.strip())) is not None or not match:
        return whole
    number = integer(match[1])
    return None if number is None else number << {"k": 10, "m": 20, None: 0}[match[2]]


def _items(text: str | None) -> list[str]:
    return [item.strip() for item in text.split(",")] if text and text.strip() else []


def _argument(text: str, option: str, buffers: Collection[str]) -> Argument:
    if (value := integer(text, 64)) is not None:
        return Argument(None, value)
    match = _POINTER.fullmatch(text)
    offset = integer(match[2] or "0") if match else None
    if match and offset is not None:
        if match[1].removeprefix("&") in buffers:
            return Argument(match[1].removeprefix("&"), offset)
        if match[1].startswith("&"):
            return Argument(match[1], offset)
    choices = f"Use {', '.join(buffers)}, an integer or &symbol."
    if text.isidentifier():
        choices += f" Or declare it to an audit: `secret`, `public` or `output` {text}:BYTES."
    fix = " ".join(filter(None, [nearest(text, buffers), choices]))
    raise InputError(f"unknown argument {quoted(text)}", place=option, fix=fix)


def parse_calls(text: str, option: str, buffers: Collection[str] = BUFFERS) -> tuple[Call, ...]:
    """One call, or several parted by semicolons."""
    calls = []
    for part in filter(str.strip, text.split(";")):
        if not (match := _CALL.fullmatch(part)):
            fix = "Write it as in C, in quotes: 'encrypt(ctx,in,out)'."
            raise InputError(f"{quoted(part)} is not a call", place=option, fix=fix)
        if len(items := _items(match[2])) > MAX_ARGUMENTS:
            raise InputError(f"a call has at most {MAX_ARGUMENTS} arguments", place=option)
        calls.append(Call(match[1], tuple(_argument(item, option, buffers) for item in items)))
    return tuple(calls)


def parse_stub(text: str) -> Stub:
    forms = "Write NAME, NAME=7, NAME=random or 'NAME(_,out,len)=random'."
    refusal = InputError(f"{quoted(text)} is not a stub", place="`stubs`", fix=forms)
    if not (match := _STUB.fullmatch(text)):
        raise refusal
    items, is_random = _items(match[2]), match[3] == "random"
    result = None if is_random else integer(match[3] or "0", 64)
    if (result is None and not is_random) or len(items) > MAX_ARGUMENTS:
        raise refusal
    if not items:
        return Stub(match[1], result)
    sizes = [size for size in map(integer, items) if size]
    if not is_random or "out" not in items or len(sizes) + items.count("len") != 1:
        raise refusal
    length = items.index("len") if "len" in items else None
    return Stub(match[1], 0, items.index("out"), length, sum(sizes))


def parse_ram(texts: Sequence[str]) -> list[tuple[int, int]]:
    regions = []
    for text in texts:
        start, _, length = text.partition(":")
        address, size = integer(start.strip()), size_in_bytes(length)
        if address is None or not size or size > MAX_RAM_BYTES or address + size > 1 << 32:
            fix = f"Write ADDRESS:SIZE, such as 0x40021000:4k, up to {MAX_RAM_BYTES >> 20} MiB."
            raise InputError(f"{quoted(text)} is no region of memory", place="`ram`", fix=fix)
        regions.append((address, size))
    return regions


def parse_buffer(text: str, option: str) -> tuple[str, int]:
    match = _BUFFER.fullmatch(text)
    size = size_in_bytes(match[2]) if match else None
    if not match or not size or size > MAX_RAM_BYTES:
        fix = f"Write NAME:BYTES, such as tag:16 or msg:4k, up to {MAX_RAM_BYTES >> 20} MiB."
        raise InputError(f"{quoted(text)} declares no buffer", place=option, fix=fix)
    return match[1], size


def parse_peripheral(text: str) -> Peripheral:
    where, _, reads = (part.strip() for part in text.partition("="))
    start, has_size, length = where.partition(":")
    address, size = integer(start.strip()), size_in_bytes(length) if has_size else 4
    value = integer(reads)
    is_region = address is not None and size and size <= MAX_RAM_BYTES and address + size <= 1 << 32
    if address is None or not size or not is_region or (value is None and reads != "random"):
        fix = "Write ADDRESS=random, ADDRESS=0x1 or ADDRESS:SIZE=0."
        raise InputError(f"{quoted(text)} is no register", place="`peripherals`", fix=fix)
    return Peripheral(address, size, value)
