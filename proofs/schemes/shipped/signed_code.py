"""Signed code: each block is signed with its address, and then encrypted if wanted."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidelock.proofs.schemes.chip import WORD_BYTES, Chip, Word, check_setting
from sidelock.proofs.schemes.shipped.signing import cbc_mac, decrypt_block, encrypt_block, pmac

MACS = {"cbc-mac": cbc_mac, "pmac": pmac}


@dataclass
class SignedCode:
    """A block is one 32-byte cache line, or two if `double`. Its signature follows it."""

    chip: Chip
    lines: int = 3
    mac: str = "pmac"
    encrypted: bool = False
    double: bool = False
    base: int = 0

    def __post_init__(self) -> None:
        check_setting(self.mac in MACS, f"mac must be {' or '.join(MACS)}")
        self.words = 4 if self.double else 2

    def install(self, image: Sequence[Sequence[Word]]) -> None:
        for line, block in enumerate(image):
            address = self._address(line)
            signed = [*block, MACS[self.mac](self.chip, block, address)]
            stored = encrypt_block(self.chip, signed, address) if self.encrypted else signed
            self.chip.write(("block", line), stored)

    def load(self, line: int) -> list[Word]:
        address = self._address(line)
        stored = self.chip.read(("block", line), self.words + 1)
        *block, signature = decrypt_block(self.chip, stored, address) if self.encrypted else stored
        self.chip.require(signature, MACS[self.mac](self.chip, block, address))
        return block

    def _address(self, line: int) -> int:
        return self.base + line * self.words * WORD_BYTES
