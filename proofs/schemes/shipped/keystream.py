"""A file in counter mode, re-encrypted by an XOR inside memory. It has no integrity."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidelock.proofs.schemes.chip import ExtendedChip, Word


@dataclass
class Keystream:
    """A line is one block. Each generation has its own key, and the IV (generation << 64)."""

    chip: ExtendedChip
    lines: int = 2

    words = 1
    housekeeping = ("reencrypt",)

    def __post_init__(self) -> None:
        self.generation = 0

    def pad(self, generation: int, line: int) -> Word:
        return self.chip.aes(f"file{generation}", (generation << 64) + line)

    def install(self, image: Sequence[Sequence[Word]]) -> None:
        for line, (word,) in enumerate(image):
            pad = self.pad(self.generation, line)
            self.chip.write(("data", line), [self.chip.encrypt(word, pad)])

    def load(self, line: int) -> list[Word]:
        return [self.chip.read(("data", line))[0] ^ self.pad(self.generation, line)]

    def reencrypt(self) -> None:
        for line in range(self.lines):
            self.reencrypt_line(line)
        self.generation += 1

    def reencrypt_line(self, line: int) -> None:
        old, new = self.pad(self.generation, line), self.pad(self.generation + 1, line)
        self.chip.xor_into(("data", line), [old ^ new])
