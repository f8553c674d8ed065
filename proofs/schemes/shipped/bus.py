"""Cache-to-cache transfers between processors: the GCM unit, and SENSS as its baseline.

A channel is one direction of one pair. Its two ends keep their state apart, as two chips would.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from sidelock.proofs.schemes.chip import Chip, ExtendedChip, Word, check_setting
from sidelock.proofs.schemes.shipped.gcm import IV_BITS, GcmMessage

_PROCESSOR_BITS = 3
_COUNTER_BITS = IV_BITS - 2 * _PROCESSOR_BITS


def _channels(processors: int) -> list[str]:
    check_setting(2 <= processors <= 1 << _PROCESSOR_BITS, "processors must be from 2 to 8")
    return [f"{sender}>{receiver}" for sender, receiver in permutations(range(processors), 2)]


class _PadPool:
    """One end of a channel: its counter, and the pads of the next messages."""

    def __init__(self, chip: ExtendedChip, prefix: int, words: int, size: int) -> None:
        self._chip, self._prefix, self._words = chip, prefix, words
        self._ready = deque(self._prepare(count) for count in range(size))
        self._count = 0

    def _prepare(self, count: int) -> GcmMessage:
        if count >> _COUNTER_BITS:
            self._chip.alarm()
        return GcmMessage(self._chip, "bus", self._prefix << _COUNTER_BITS | count, self._words)

    def take(self) -> tuple[int, GcmMessage]:
        self._ready.append(self._prepare(self._count + len(self._ready)))
        self._count += 1
        return self._count - 1, self._ready.popleft()


@dataclass
class GcmBus:
    """A message is its process number, sent in the clear as associated data, and a cache line.

    The IV is (sender, receiver, counter). Without `receiver_in_iv`, two channels of one sender
    share pads wherever their counters meet.
    """

    chip: ExtendedChip
    processors: int = 3
    line_words: int = 1
    pool: int = 1
    receiver_in_iv: bool = True

    def __post_init__(self) -> None:
        check_setting(self.line_words > 0, "line_words starts at 1")
        self._names = _channels(self.processors)
        self.channels, self.words = len(self._names), 1 + self.line_words
        prefixes = [
            sender << _PROCESSOR_BITS | receiver * self.receiver_in_iv
            for sender, receiver in permutations(range(self.processors), 2)
        ]
        self._senders, self._receivers = (
            [_PadPool(self.chip, prefix, self.line_words, self.pool) for prefix in prefixes]
            for _ in range(2)
        )

    def send(self, channel: int, data: Sequence[Word]) -> None:
        process, *line = data
        count, message = self._senders[channel].take()
        place = ("message", self._names[channel], count)
        self.chip.write(place, [process, *message.seal(line, [process])])

    def receive(self, channel: int) -> list[Word]:
        count, message = self._receivers[channel].take()
        process, *sealed = self.chip.read(("message", self._names[channel], count), self.words + 1)
        return [process, *message.open(sealed, [process])]


@dataclass
class _Masks:
    """One end of a SENSS channel."""

    mask: Word
    chain: Word
    count: int = 0

    def advance(self, chip: Chip, plain: Word, sent: Word) -> None:
        self.mask = chip.aes("mask", sent)
        self.chain = chip.aes("authentication", self.chain ^ plain)


@dataclass
class SenssBus:
    """Each word is sent under a mask, and the next mask is AES of what was sent.

    Jannepally's account says only that a second CBC chain authenticates. Here it is a CBC-MAC of
    all the plaintext so far, sent with each message: bare, or encrypted once more if `seal_chain`.
    """

    chip: Chip
    processors: int = 2
    words: int = 1
    seal_chain: bool = False

    def __post_init__(self) -> None:
        self._names = _channels(self.processors)
        self.channels = len(self._names)
        starts = [(self.chip.random(), self.chip.random()) for _ in self._names]
        self._senders, self._receivers = ([_Masks(*start) for start in starts] for _ in range(2))

    def send(self, channel: int, data: Sequence[Word]) -> None:
        end, sent = self._senders[channel], []
        for word in data:
            sent.append(self.chip.encrypt(word, end.mask))
            end.advance(self.chip, word, sent[-1])
        self.chip.write(("message", self._names[channel], end.count), [*sent, self._tag(end)])
        end.count += 1

    def receive(self, channel: int) -> list[Word]:
        end, data = self._receivers[channel], []
        *sent, tag = self.chip.read(("message", self._names[channel], end.count), self.words + 1)
        for word in sent:
            data.append(word ^ end.mask)
            end.advance(self.chip, data[-1], word)
        self.chip.require(tag, self._tag(end))
        end.count += 1
        return data

    def _tag(self, end: _Masks) -> Word:
        return self.chip.aes("seal", end.chain) if self.seal_chain else end.chain
