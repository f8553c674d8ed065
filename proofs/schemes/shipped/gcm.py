"""AES-GCM (NIST SP 800-38D) on whole words, with its pads apart so that they can be made early."""

from collections.abc import Sequence

from sidelock.proofs.schemes.chip import Chip, ExtendedChip, Word

IV_BITS = 96


def pads(chip: Chip, key: str, iv: int, count: int) -> list[Word]:
    return [chip.aes(key, iv << 32 | block + 2) for block in range(count)]


class GcmMessage:
    """The sealing or opening of the one message that has this IV."""

    def __init__(self, chip: ExtendedChip, key: str, iv: int, words: int) -> None:
        self._chip, self._key, self._iv = chip, key, iv
        self._pads = pads(chip, key, iv, words)

    def seal(self, plaintext: Sequence[Word], associated: Sequence[Word] = ()) -> list[Word]:
        """The ciphertext, and then the tag."""
        ciphertext = [self._chip.encrypt(*pair) for pair in zip(plaintext, self._pads, strict=True)]
        return [*ciphertext, self._chip.gcm_tag(self._key, self._iv, ciphertext, associated)]

    def open(self, sealed: Sequence[Word], associated: Sequence[Word] = ()) -> list[Word]:
        *ciphertext, tag = sealed
        self._chip.require(tag, self._chip.gcm_tag(self._key, self._iv, ciphertext, associated))
        return [word ^ pad for word, pad in zip(ciphertext, self._pads, strict=True)]
