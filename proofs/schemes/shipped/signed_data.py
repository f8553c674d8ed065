"""Signed data with sequence numbers, page roots and a program root. It is broken as published.

Nothing is cached, so each access checks all three levels and gives the adversary every chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sidelock.proofs.schemes.chip import WORD_BITS, WORD_BYTES, Chip, Word, check_setting, xor_all
from sidelock.proofs.schemes.shipped.signing import (
    NUMBER_BITS,
    TWEAK_KEY,
    Purpose,
    decrypt_block,
    encrypt_block,
    padded,
    pmac,
    sign_word,
)

REPAIRS = ("bind_numbers", "mac_roots", "sign_used_bits", "split_counters", "mask_page_roots")


@dataclass
class _Page:
    """A page's tables, once they are verified."""

    index: int
    root: Word
    table: list[int]
    used: int


@dataclass
class SignedData:
    """With no repair this is the published form, reading Eq. 9 and 12 as having no address.

    bind_numbers: the sequence number is in each sub-block's tweak, not XORed onto the signature.
    mac_roots: the program root sums a MAC of each (page, root), not the roots.
    sign_used_bits: a line's used bit lies beside its sequence number, not in the page table.
    split_counters: a word of the table has a major counter above its minor ones, so none wraps.
    mask_page_roots: a page's sum of signatures is signed again before it goes to memory.
    """

    chip: Chip
    lines: int = 3
    page_lines: int = 2
    numbers_per_word: int = 1
    number_bits: int = 16
    encrypted: bool = False
    double: bool = False
    bind_numbers: bool = False
    mac_roots: bool = False
    sign_used_bits: bool = False
    split_counters: bool = False
    mask_page_roots: bool = False

    def __post_init__(self) -> None:
        sizes = (self.page_lines, self.numbers_per_word, self.number_bits)
        check_setting(min(sizes) > 0, "page_lines, numbers_per_word and number_bits start at 1")
        self.words = 4 if self.double else 2
        self._entry_bits = self.number_bits + self.sign_used_bits
        self._major_shift = self._entry_bits * self.numbers_per_word
        self._major_bits = min(WORD_BITS - self._major_shift, NUMBER_BITS - self.number_bits)
        check_setting(self._major_bits >= self.split_counters, "the numbers do not fit a word")
        self._pages = -(-self.lines // self.page_lines)
        self._table_words = -(-self.page_lines // self.numbers_per_word)
        self._program_root: Word = 0
        for index in range(self._pages):
            self._save(_Page(index, 0, [0] * self._table_words, 0))

    def load(self, line: int) -> list[Word]:
        page = self._open(line // self.page_lines)
        return self._read(page, line) if self._is_used(page, line) else [0] * self.words

    def store(self, line: int, data: Sequence[Word]) -> None:
        page = self._open(line // self.page_lines)
        word, shift = self._slot(line)
        last = (1 << self.number_bits) - 1
        minor = self._number(page, line) & last
        changed = {line: data}
        if minor == last and self.split_counters:
            changed |= {other: self._read(page, other) for other in self._sharers(page, line)}
            if (page.table[word] >> self._major_shift) + 1 >> self._major_bits:
                self.chip.alarm()
            page.table[word] += 1 << self._major_shift
        page.table[word] ^= (minor ^ minor + 1 & last) << shift
        if self.sign_used_bits:
            page.table[word] |= 1 << shift + self.number_bits
        else:
            page.used |= 1 << line % self.page_lines
        for target, words in changed.items():
            self._write(page, target, words)
        self._program_root ^= self._share(page.index, page.root)
        self._save(page)

    def _open(self, index: int) -> _Page:
        roots = [self.chip.read(("page root", page))[0] for page in range(self._pages)]
        shares = (self._share(page, root) for page, root in enumerate(roots))
        self.chip.require(xor_all(shares), self._program_root)
        table = self.chip.read(("sequence numbers", index), self._table_words)
        self.chip.require(self._page_root(index, table), roots[index])
        used = 0
        if not self.sign_used_bits:
            used = self.chip.number(self.chip.read(("used bits", index))[0], 1 << self.page_lines)
        return _Page(index, roots[index], [self.chip.number(word) for word in table], used)

    def _save(self, page: _Page) -> None:
        root = self._page_root(page.index, page.table)
        self.chip.write(("sequence numbers", page.index), page.table)
        self.chip.write(("page root", page.index), [root])
        if not self.sign_used_bits:
            self.chip.write(("used bits", page.index), [page.used])
        self._program_root ^= self._share(page.index, root)

    def _page_root(self, index: int, table: Sequence[Word]) -> Word:
        total = xor_all(
            sign_word(self.chip, word, Purpose.NUMBER_TABLE, at * WORD_BYTES)
            for at, word in enumerate(table, index * self._table_words)
        )
        if self.mask_page_roots:
            return sign_word(self.chip, total, Purpose.PAGE_ROOT, index)
        return total

    def _share(self, index: int, root: Word) -> Word:
        """What a page adds to the program root."""
        return sign_word(self.chip, root, Purpose.PROGRAM_ROOT, index) if self.mac_roots else root

    def _slot(self, line: int) -> tuple[int, int]:
        word, entry = divmod(line % self.page_lines, self.numbers_per_word)
        return word, entry * self._entry_bits

    def _number(self, page: _Page, line: int) -> int:
        word, shift = self._slot(line)
        minor = page.table[word] >> shift & (1 << self.number_bits) - 1
        major = page.table[word] >> self._major_shift & (1 << self._major_bits) - 1
        return major << self.number_bits | minor

    def _is_used(self, page: _Page, line: int) -> bool:
        word, shift = self._slot(line)
        if self.sign_used_bits:
            return bool(page.table[word] >> shift + self.number_bits & 1)
        return bool(page.used >> line % self.page_lines & 1)

    def _sharers(self, page: _Page, line: int) -> list[int]:
        """The other used lines under this line's major counter."""
        first = page.index * self.page_lines
        return [
            other
            for other in range(first, min(first + self.page_lines, self.lines))
            if other != line
            and self._slot(other)[0] == self._slot(line)[0]
            and self._is_used(page, other)
        ]

    def _signature(self, data: Sequence[Word], address: int, number: int) -> Word:
        if self.bind_numbers:
            return pmac(self.chip, data, address, number)
        mask = self.chip.aes(TWEAK_KEY, padded(Purpose.NUMBER, 0, number))
        return pmac(self.chip, data, address) ^ mask

    def _read(self, page: _Page, line: int) -> list[Word]:
        address, number = line * self.words * WORD_BYTES, self._number(page, line)
        stored = self.chip.read(("data", line), self.words) + self.chip.read(("signature", line))
        if self.encrypted:
            stored = decrypt_block(self.chip, stored, address, number)
        *data, signature = stored
        self.chip.require(signature, self._signature(data, address, number))
        return data

    def _write(self, page: _Page, line: int, data: Sequence[Word]) -> None:
        address, number = line * self.words * WORD_BYTES, self._number(page, line)
        stored = [*data, self._signature(data, address, number)]
        if self.encrypted:
            stored = encrypt_block(self.chip, stored, address, number)
        self.chip.write(("data", line), stored[:-1])
        self.chip.write(("signature", line), stored[-1:])
