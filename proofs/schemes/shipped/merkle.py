"""A Merkle tree over sets of words, and store-hash, which is the tree of depth 0."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidelock.proofs.schemes.chip import Chip, Word, check_setting


@dataclass
class Merkle:
    """The hashes `depth` levels above the sets' own are on chip.

    A set's own hash is never stored: a check reads the neighbouring set instead, and then one
    hash a level, 2 * words + depth - 1 words in all. That follows the embedded-security study's
    walk through the tree; its table 6.1 counts one more, the root on chip.
    """

    chip: Chip
    lines: int = 4
    words: int = 1
    depth: int = 2

    def __post_init__(self) -> None:
        check_setting(self.lines % (1 << self.depth) == 0, "lines must be a multiple of 2**depth")
        zeros = [0] * self.words
        for line in range(self.lines):
            self.chip.write(("data", line), zeros)
        node = self.chip.hash(*zeros)
        for level in range(self.depth):
            for index in range(self.lines >> level if level else 0):
                self.chip.write(("hash", level, index), [node])
            node = self.chip.hash(node, node)
        self._roots = [node] * (self.lines >> self.depth)

    def load(self, line: int) -> list[Word]:
        return self._verify(line)[0]

    def store(self, line: int, data: Sequence[Word]) -> None:
        *below, root = self._path(line, data, self._verify(line)[1])
        self.chip.write(("data", line), data)
        for level in range(1, self.depth):
            self.chip.write(("hash", level, line >> level), [below[level]])
        self._roots[line >> self.depth] = root

    def _verify(self, line: int) -> tuple[list[Word], list[Word]]:
        """The set, and the hashes beside its path."""
        data = self.chip.read(("data", line), self.words)
        siblings = [self._sibling(line, level) for level in range(self.depth)]
        self.chip.require(self._path(line, data, siblings)[-1], self._roots[line >> self.depth])
        return data, siblings

    def _sibling(self, line: int, level: int) -> Word:
        if level == 0:
            return self.chip.hash(*self.chip.read(("data", line ^ 1), self.words))
        return self.chip.read(("hash", level, line >> level ^ 1))[0]

    def _path(self, line: int, data: Sequence[Word], siblings: list[Word]) -> list[Word]:
        path = [self.chip.hash(*data)]
        for level, sibling in enumerate(siblings):
            children = (sibling, path[-1]) if line >> level & 1 else (path[-1], sibling)
            path.append(self.chip.hash(*children))
        return path
