"""Signatures and pads that signed code and signed data share (Rogers and Milenković, Eq. 1 to 8).

The paper leaves its padding function SP open. Here it is, from the top: 8 bits that say what the
value is for, 88 of sequence number, and 32 of byte address.
"""

from collections.abc import Sequence
from enum import IntEnum

from sidelock.proofs.schemes.chip import WORD_BYTES, Chip, Word, xor_all

TWEAK_KEY, SIGNING_KEY, PAD_KEY = KEYS = ("key1", "key2", "key3")
ADDRESS_BITS, NUMBER_BITS = 32, 88


class Purpose(IntEnum):
    SUB_BLOCK = 0
    SIGNATURE = 1
    NUMBER = 2
    NUMBER_TABLE = 3
    PAGE_ROOT = 4
    PROGRAM_ROOT = 5


def padded(purpose: Purpose, address: int, number: int = 0) -> int:
    return (purpose << NUMBER_BITS | number) << ADDRESS_BITS | address


def sign_word(chip: Chip, word: Word, purpose: Purpose, address: int, number: int = 0) -> Word:
    return chip.aes(SIGNING_KEY, word ^ chip.aes(TWEAK_KEY, padded(purpose, address, number)))


def pmac(chip: Chip, words: Sequence[Word], address: int, number: int = 0) -> Word:
    return xor_all(
        sign_word(chip, word, Purpose.SUB_BLOCK, address + WORD_BYTES * at, number)
        for at, word in enumerate(words)
    )


def cbc_mac(chip: Chip, words: Sequence[Word], address: int) -> Word:
    chain = chip.aes(TWEAK_KEY, padded(Purpose.SUB_BLOCK, address))
    for word in words:
        chain = chip.aes(SIGNING_KEY, word ^ chain)
    return chain


def _pads(chip: Chip, sub_blocks: int, address: int, number: int) -> list[Word]:
    inputs = [
        padded(Purpose.SUB_BLOCK, address + WORD_BYTES * at, number) for at in range(sub_blocks)
    ]
    return [chip.aes(PAD_KEY, sp) for sp in (*inputs, padded(Purpose.SIGNATURE, address, number))]


def encrypt_block(chip: Chip, signed: Sequence[Word], address: int, number: int = 0) -> list[Word]:
    """`signed` is a block's words and then its signature."""
    pads = _pads(chip, len(signed) - 1, address, number)
    return [chip.encrypt(word, pad) for word, pad in zip(signed, pads, strict=True)]


def decrypt_block(chip: Chip, stored: Sequence[Word], address: int, number: int = 0) -> list[Word]:
    pads = _pads(chip, len(stored) - 1, address, number)
    return [word ^ pad for word, pad in zip(stored, pads, strict=True)]
