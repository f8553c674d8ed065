"""Encrypted lines with a version each on chip, and a tag that forgets to cover it.

    sidelock forge examples/versioned_lines.py                          # forged
    sidelock forge examples/versioned_lines.py --set tag_version=true   # none found

The version is in the pad, so an old line no longer decrypts to its old data. But its tag still
passes, and the program is handed garbage without an alarm.
"""

from sidelock import Chip


class Scheme:
    words = 2

    def __init__(self, chip: Chip, lines: int = 2, tag_version: bool = False):
        self.chip, self.lines, self.tag_version = chip, lines, tag_version
        self.versions = [0] * lines

    def store(self, line, data):
        self.versions[line] += 1
        sealed = [self.chip.encrypt(word, self.pad(line, at)) for at, word in enumerate(data)]
        self.chip.write(("line", line), [*sealed, self.tag(line, sealed)])

    def load(self, line):
        if self.versions[line] == 0:
            return [0] * self.words
        *sealed, tag = self.chip.read(("line", line), self.words + 1)
        self.chip.require(tag, self.tag(line, sealed))
        return [word ^ self.pad(line, at) for at, word in enumerate(sealed)]

    def pad(self, line, at):
        return self.chip.aes("pad", self.versions[line] << 64 | line << 8 | at)

    def tag(self, line, sealed):
        version = self.versions[line] if self.tag_version else 0
        return self.chip.mac("tag", line, version, *sealed)
