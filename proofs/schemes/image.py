"""Secure installation: a binary image, signed and encrypted for one processor.

The file is a 128-byte header and then pages of 4,096 bytes, the last one cut short. A page holds
as many whole blocks as fit, each followed by its signature. The header is a 16-byte description,
then that description and the three program keys under AES key wrap (RFC 3394), then zeros.
"""

import os
import struct
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, cast

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from sidelock.cnf_gen.evidence.hexadecimal import parse_exact
from sidelock.harness.errors import InputError
from sidelock.harness.files.outputs import deliver
from sidelock.harness.files.text import read_text
from sidelock.harness.files.versions import check_version
from sidelock.harness.options import Option, Options
from sidelock.proofs.schemes.chip import WORD_BYTES
from sidelock.proofs.schemes.real import RealChip, to_bytes, to_words
from sidelock.proofs.schemes.shipped.signed_code import MACS, SignedCode
from sidelock.proofs.schemes.shipped.signing import ADDRESS_BITS, KEYS

MAGIC, VERSION = b"SLKI", 1
HEADER_BYTES, PAGE_BYTES = 128, 4096
MAX_IMAGE_BYTES = 8 << 20

# Magic, version, MAC (0 CBC-MAC, 1 PMAC), encrypted, double blocks, base address, length.
_DESCRIPTION = struct.Struct(">4sBB??II")
_WRAPPED_BYTES = _DESCRIPTION.size + 16 * len(KEYS) + 8


@dataclass(frozen=True)
class ImageLayout:
    mac: str
    encrypted: bool
    double: bool
    base: int
    length: int

    @property
    def block_bytes(self) -> int:
        return 64 if self.double else 32

    @property
    def blocks(self) -> int:
        return -(-self.length // self.block_bytes)

    def offset(self, block: int) -> int:
        """Where a block and its signature lie in the file."""
        record = self.block_bytes + WORD_BYTES
        page, slot = divmod(block, PAGE_BYTES // record)
        return HEADER_BYTES + page * PAGE_BYTES + slot * record


class _FileMemory:
    def __init__(self, layout: ImageLayout, content: bytearray) -> None:
        self._layout, self._content = layout, content

    def _span(self, place: Hashable, count: int) -> slice:
        start = self._layout.offset(cast(tuple[str, int], place)[1])
        return slice(start, start + count * WORD_BYTES)

    def read(self, place: Hashable, count: int) -> list[int]:
        return to_words(bytes(self._content[self._span(place, count)].ljust(count * 16, b"\0")))

    def write(self, place: Hashable, words: list[int]) -> None:
        span = self._span(place, len(words))
        self._content += bytes(max(0, span.stop - len(self._content)))
        self._content[span] = to_bytes(words)

    def xor_into(self, place: Hashable, words: list[int]) -> None:
        old = self.read(place, len(words))
        self.write(place, [a ^ b for a, b in zip(old, words, strict=True)])


def _scheme(layout: ImageLayout, keys: bytes, content: bytearray) -> SignedCode:
    named = {name: keys[16 * at : 16 * at + 16] for at, name in enumerate(KEYS)}
    chip = RealChip(_FileMemory(layout, content), named)
    return SignedCode(chip, layout.blocks, layout.mac, layout.encrypted, layout.double, layout.base)


def install_image(program: bytes, layout: ImageLayout, cpu_key: bytes) -> bytes:
    """Each call draws new program keys, and never from a seed."""
    mac = list(MACS).index(layout.mac)
    fields = (mac, layout.encrypted, layout.double, layout.base, layout.length)
    description, keys = _DESCRIPTION.pack(MAGIC, VERSION, *fields), os.urandom(16 * len(KEYS))
    content = bytearray(description + aes_key_wrap(cpu_key, description + keys))
    size = layout.block_bytes
    blocks = (program[at : at + size].ljust(size, b"\0") for at in range(0, len(program), size))
    _scheme(layout, keys, content).install(list(map(to_words, blocks)))
    return bytes(content)


def load_image(content: bytes, cpu_key: bytes) -> tuple[ImageLayout, SignedCode]:
    """Secure loading. The scheme's load(block) then fetches and verifies, or raises the alarm."""
    description = content[: _DESCRIPTION.size]
    if len(content) < HEADER_BYTES or not description.startswith(MAGIC):
        raise InputError("is not an installed image")
    check_version(description[len(MAGIC)], VERSION)
    try:
        secret = aes_key_unwrap(cpu_key, content[_DESCRIPTION.size :][:_WRAPPED_BYTES])
    except InvalidUnwrap:
        secret = b""
    if not secret.startswith(description):
        raise InputError("its header was changed, or is for another processor")
    _, _, mac, *fields = _DESCRIPTION.unpack(description)
    layout = ImageLayout(list(MACS)[mac], *fields)
    return layout, _scheme(layout, secret[_DESCRIPTION.size :], bytearray(content))


def _read_cpu_key(path: Path) -> bytes:
    text = read_text(path, 1 << 20)
    try:
        return parse_exact(text, 128).to_bytes(16)
    except InputError:  # whose message would quote the key
        cause = "must hold an AES-128 key as 32 hex digits, and nothing else"
        raise InputError(cause, file=path) from None


@dataclass(frozen=True)
class Installation(Options):
    image: Annotated[str, Option("IMAGE", "A raw binary, of up to 8 MiB.")]
    output: Annotated[str, Option("FILE", "The signed image.", flags=("-o", "--output"))]
    _: KW_ONLY
    cpu_key_file: Annotated[str, Option("FILE", "The processor's key, as 32 hex digits.")]
    mac: Annotated[str, Option("MAC", "pmac or cbc-mac.", choices=MACS)] = "pmac"
    encrypt: Annotated[bool, Option("", "Whether to encrypt after signing.")] = True
    double: Annotated[bool, Option("", "Sign 64 bytes at a time, not 32.")] = False
    base: Annotated[
        int, Option("ADDRESS", "Where the image starts, as in 0x8000.", parse=partial(int, base=0))
    ] = 0


@dataclass(frozen=True, kw_only=True)
class Installed:
    blocks: int | None = None
    image_bytes: int | None = None
    file_bytes: int | None = None


def install_file(asked: Installation) -> Installed:
    """It writes nothing that does not load back."""
    image, base = Path(asked.image), asked.base
    cpu_key, program = _read_cpu_key(Path(asked.cpu_key_file)), image.read_bytes()
    if not program:
        raise InputError("is empty", file=image)
    layout = ImageLayout(asked.mac, asked.encrypt, asked.double, base, len(program))
    if base % layout.block_bytes or not 0 <= base <= (1 << ADDRESS_BITS) - len(program):
        cause = f"must be a multiple of {layout.block_bytes}, and keep the image within 32 bits"
        raise InputError(cause, place="`base`")
    content = install_image(program, layout, cpu_key)
    _, scheme = load_image(content, cpu_key)
    fetched = b"".join(to_bytes(scheme.load(block)) for block in range(layout.blocks))
    if fetched[: len(program)] != program:
        raise RuntimeError("the installed image does not load back")
    deliver(Path(asked.output), content)
    return Installed(blocks=layout.blocks, image_bytes=len(program), file_bytes=len(content))
