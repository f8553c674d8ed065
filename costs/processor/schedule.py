"""How long one operation of a scheme takes. Its model runs on symbols, which yields a graph of
steps, and list scheduling gives each step a cycle: those with the longest way to go choose first.

Every unit is pipelined, and starts one step a cycle. Reads share one bus, in the model's order.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

from sidelock.costs.parameters import Processor, Protection
from sidelock.proofs.schemes.chip import WORD_BITS, WORD_BYTES, Word
from sidelock.proofs.schemes.symbolic import SymbolicChip, as_term
from sidelock.proofs.schemes.terms import Atom

_HASH_BLOCK_BYTES, _HASH_PADDING_BYTES = 64, 9  # as in SHA-1 and SHA-256
_START = 0


class EventWork(NamedTuple):
    """One operation, in cycles from its start."""

    usable: int = 0
    """When its result can be used, if the checks are not waited for."""
    done: int = 0
    """When its checks have passed, and what it writes is ready."""
    read_cycles: int = 0
    """When its last read ends."""
    write_cycles: int = 0
    """How long its writes, which are buffered, then hold the bus."""
    bytes_read: int = 0
    bytes_written: int = 0
    aes_blocks: int = 0
    hash_blocks: int = 0
    multiplies: int = 0


class TimedStep(NamedTuple):
    latency: int
    after: Sequence[int]
    """Earlier steps, by their positions."""
    unit: str | None = None


def finish_times(steps: Sequence[TimedStep]) -> list[int]:
    to_go = [step.latency for step in steps]
    for at in reversed(range(len(steps))):
        for earlier in steps[at].after:
            to_go[earlier] = max(to_go[earlier], steps[earlier].latency + to_go[at])
    finish = [0] * len(steps)
    taken: dict[str | None, set[int]] = defaultdict(set)
    for at in sorted(range(len(steps)), key=lambda at: -to_go[at]):
        latency, after, unit = steps[at]
        start = max((finish[earlier] for earlier in after), default=0)
        while unit and start in taken[unit]:
            start += 1
        taken[unit].add(start)
        finish[at] = start + latency
    return finish


def _kind(place: Any) -> Any:
    return place[0]


def _continues(place: Any, before: Any) -> bool:
    """Whether one burst can cover both: neighbours in a table, or a block and its signature."""
    return before is not None and (place[:-1] == before[:-1] or _kind(place) == "signature")


class TimedChip(SymbolicChip):
    def __init__(self, processor: Processor, protection: Protection) -> None:
        super().__init__()
        self._memory, self._units = processor, protection
        self._restart((), ())

    def _restart(self, held: Collection[str], skipped: Collection[str]) -> None:
        self._held, self._skipped, self._is_skipping = held, skipped, False
        self._steps = [TimedStep(0, ())]
        self._source: dict[Atom, int] = {}
        self._bus = self._barrier = _START
        self._totals: Counter[str] = Counter()
        self._last_read: Hashable = None
        self._last_write: Hashable = None

    def measure(
        self,
        operation: Callable[[], Sequence[Word] | None],
        held: Collection[str] = (),
        skipped: Collection[str] = (),
    ) -> EventWork:
        """Kinds of place that are `held` are on chip. Those `skipped` also need no checking."""
        self._restart(held, skipped)
        result = self._add(0, self._inputs(*operation() or ()))
        finish = finish_times(self._steps)
        units = Counter(step.unit for step in self._steps if step.unit)
        return EventWork(finish[result], max(finish), finish[self._bus], **self._totals, **units)

    def _inputs(self, *words: Word) -> list[int]:
        atoms = (atom for word in words for atom in as_term(word).atoms)
        return [self._barrier, *(self._source.get(atom, _START) for atom in atoms)]

    def _add(self, latency: int, after: Sequence[int], unit: str | None = None) -> int:
        self._steps.append(TimedStep(latency, after, unit))
        return len(self._steps) - 1

    def _aes(self, after: Sequence[int]) -> int:
        return self._add(self._units.aes_cycles, after, "aes_blocks")

    def _multiply(self, after: Sequence[int]) -> int:
        return self._add(self._units.multiply_cycles, after, "multiplies")

    def _hash(self, words: Sequence[Word], more_blocks: int = 0) -> int:
        after = self._inputs(*words)
        blocks = -(-(len(words) * WORD_BYTES + _HASH_PADDING_BYTES) // _HASH_BLOCK_BYTES)
        for _ in range(blocks + more_blocks):
            after = [self._add(self._units.hash_cycles, after, "hash_blocks")]
        return after[0]

    def _computed(self, result: Word, add_steps: Callable[[], int]) -> Word:
        """An operation computes no value twice."""
        fresh = [atom for atom in as_term(result).atoms if atom not in self._source]
        if fresh and not self._is_skipping:
            self._source |= dict.fromkeys(fresh, add_steps())
        return result

    def _burst(self, words: int, continues: bool) -> int:
        memory = self._memory
        opening = 0 if continues else memory.first_chunk_cycles - memory.next_chunk_cycles
        return opening + -(-words * WORD_BYTES // memory.bus_bytes) * memory.next_chunk_cycles

    def read(self, place: Hashable, count: int = 1) -> list[Word]:
        words = super().read(place, count)
        self._is_skipping = _kind(place) in self._skipped
        if self._is_skipping or _kind(place) in self._held:
            return words
        after, continues = (self._bus, self._barrier), _continues(place, self._last_read)
        for at, word in enumerate(words, 1):
            self._bus = self._add(self._burst(at, continues), after)
            self._source |= dict.fromkeys(as_term(word).atoms, self._bus)
        self._totals["bytes_read"] += count * WORD_BYTES
        self._last_read = place
        return words

    def write(self, place: Hashable, words: Sequence[Word]) -> None:
        super().write(place, words)
        if _kind(place) not in self._held:
            continues = _continues(place, self._last_write)
            self._totals["write_cycles"] += self._burst(len(words), continues)
            self._totals["bytes_written"] += len(words) * WORD_BYTES
            self._last_write = place

    def aes(self, key: str, word: Word) -> Word:
        return self._computed(super().aes(key, word), lambda: self._aes(self._inputs(word)))

    def hash(self, *words: Word) -> Word:
        return self._computed(super().hash(*words), lambda: self._hash(words))

    def mac(self, key: str, *words: Word) -> Word:
        """HMAC with its key blocks hashed beforehand, which leaves one more for the outer hash."""
        return self._computed(super().mac(key, *words), lambda: self._hash(words, 1))

    def multiply(self, left: Word, right: Word) -> Word:
        product = super().multiply(left, right)
        return self._computed(product, lambda: self._multiply(self._inputs(left, right)))

    def gcm_tag(
        self, key: str, iv: int, ciphertext: Sequence[Word], associated: Sequence[Word]
    ) -> Word:
        def add_steps() -> int:
            chain = _START
            for word in (*associated, *ciphertext, 0):  # the last is the block of lengths
                chain = self._multiply([chain, *self._inputs(word)])
            return self._add(0, [chain, self._aes(self._inputs())])

        return self._computed(super().gcm_tag(key, iv, ciphertext, associated), add_steps)

    def require(self, left: Word, right: Word) -> None:
        super().require(left, right)
        if not self._is_skipping:
            self._add(self._units.compare_cycles, self._inputs(left, right))

    def number(self, word: Word, limit: int = 1 << WORD_BITS) -> int:
        """A number leaves the symbols behind, so all that follows waits for it."""
        self._barrier = self._add(0, self._inputs(word))
        return super().number(word, limit)
