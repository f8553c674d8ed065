"""Each scheme as the simulator sees it: the work of each kind of event, and its storage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from sidelock.captures.firmware.cache_shape import CacheShape
from sidelock.costs.figures import size_name
from sidelock.costs.parameters import Parameters
from sidelock.costs.processor.schedule import EventWork, TimedChip
from sidelock.costs.processor.trees import Tree, counter_tree, hash_tree
from sidelock.proofs.schemes.chip import WORD_BITS, WORD_BYTES
from sidelock.proofs.schemes.shipped.gcm_tree import GcmTree, Shape
from sidelock.proofs.schemes.shipped.merkle import Merkle
from sidelock.proofs.schemes.shipped.signed_code import SignedCode
from sidelock.proofs.schemes.shipped.signed_data import REPAIRS, SignedData
from sidelock.proofs.schemes.shipped.toeplitz import RepairedToeplitz, Toeplitz

BASELINE, BEST_CODE = "unprotected", "pmac-rbv"
TREES = ("gcm-tree", "merkle")
_NUMBER_WAYS = 4
_NO_WORK = EventWork()
_TABLES = ("page root", "sequence numbers", "used bits")
_BLOCK = ("data", "signature")


@dataclass(frozen=True)
class Side:
    """How the code, or the data, is protected."""

    page_lines: int
    load: EventWork
    """A miss. With double blocks, on the first line of the two."""
    store: EventWork = _NO_WORK
    second: tuple[EventWork, EventWork] | None = None
    """With double blocks, a miss on the second line: with the first absent, and present."""
    translate_cycles: int = 0
    buffer_depth: int = 0
    number_sets: int = 0
    number_ways: int = 0
    lines_per_number_line: int = 0
    numbers: tuple[EventWork, ...] = ()
    """Checking a page's sequence numbers, when 1, 2... of their lines must be fetched."""
    number_store: EventWork = _NO_WORK
    roots: tuple[EventWork, EventWork] | None = None
    """Checking the roots of one page, and of two."""
    tree: Tree | None = None
    node_sets: int = 0
    """With a cache of nodes, the tree's climbs take the place of `load` and `store`."""
    node_ways: int = 0
    memory_overhead: float = 0.0
    chip_bits: int = 0
    write_slots: int = 0
    """If any, the cache is write-through: `store` is then of a word, and so many may be queued."""

    @property
    def node_bytes(self) -> int:
        """What the cache of nodes holds, in whole sets."""
        return self.node_sets * self.node_ways * self.tree.node_bytes if self.tree else 0


class Scheme(NamedTuple):
    code: Side
    data: Side
    about: str = ""
    is_broken: bool = False
    """As published. `sidelock forge` finds the attack."""

    def label(self, name: str) -> str:
        return f"{name} (broken)" if self.is_broken else name


class _SignedDataModels:
    """Times each part of signed data alone, on a model in which one line has been stored."""

    def __init__(self, new_chip: Callable[[], TimedChip], repair: bool) -> None:
        self._new_chip = new_chip
        self._repairs = dict.fromkeys(REPAIRS, repair)
        # The repairs put a used bit beside each 16-bit number, and a major counter in each word.
        self.numbers_per_word = 7 if repair else 8

    def _model(
        self, words: int = 1, table_words: int = 1, pages: int = 1
    ) -> tuple[TimedChip, SignedData]:
        chip, page_lines = self._new_chip(), table_words * self.numbers_per_word
        sizes = pages * page_lines, page_lines, self.numbers_per_word
        model = SignedData(chip, *sizes, encrypted=True, **self._repairs)
        model.words = words
        model.store(0, chip.input(words))
        return chip, model

    def load(self, words: int, wanted: slice) -> EventWork:
        chip, model = self._model(words)
        return chip.measure(lambda: model.load(0)[wanted], skipped=_TABLES)

    def store(self, words: int) -> EventWork:
        """A page's root changes by the old and the new signature of one word of its table."""
        chip, model = self._model(words)
        return chip.measure(lambda: model.store(0, chip.input(words)), held=_TABLES)

    def check(self, kind: str, **size: int) -> EventWork:
        """Fetching and checking one of _TABLES."""
        chip, model = self._model(**size)
        others = [other for other in _TABLES + _BLOCK if other != kind]
        return chip.measure(lambda: model.load(0), skipped=others)


class Schemes:
    """The schemes for one shape of cache."""

    def __init__(self, parameters: Parameters, shape: CacheShape) -> None:
        self._processor, self._protection = parameters.processor, parameters.protection
        self._shape, self.words = shape, shape.line // WORD_BYTES
        self.lines = self._protection.protected_bytes // shape.line

    def _chip(self) -> TimedChip:
        return TimedChip(self._processor, self._protection)

    @cached_property
    def plain(self) -> Side:
        chip, place = self._chip(), ("data", 0)
        load = chip.measure(lambda: chip.read(place, self.words))
        store = chip.measure(lambda: chip.write(place, [0] * self.words))
        return Side(self._processor.page_bytes // self._shape.line, load, store)

    def written_through(self, slots: int) -> Side:
        """Unprotected. A store is of a 32-bit word, and holds the bus for one chunk."""
        store = EventWork(write_cycles=self._processor.first_chunk_cycles, bytes_written=4)
        return replace(self.plain, store=store, write_slots=slots)

    @property
    def unprotected(self) -> Scheme:
        return Scheme(self.plain, self.plain, "No protection")

    def _signed(
        self, double: bool, load: Callable[[int, slice], EventWork], extra_bytes: int = 0
    ) -> Side:
        """`load` times a block of so many words, of which the program wants a slice."""
        words, page = self.words << double, self._processor.page_bytes
        lines = page // ((words + 1) * WORD_BYTES) << double
        first = load(words, slice(self.words))
        # A cached first line is signed while the second is on its way.
        alone = load(self.words, slice(None))._replace(aes_blocks=first.aes_blocks)
        return Side(
            page_lines=lines,
            load=first,
            second=(load(words, slice(self.words, None)), alone) if double else None,
            translate_cycles=self._protection.translate_cycles,
            memory_overhead=(page + extra_bytes) / (lines * self._shape.line) - 1,
        )

    def signed_code(self, mac: str, depth: int = 0, double: bool = False) -> Side:
        def load(words: int, wanted: slice) -> EventWork:
            chip = self._chip()
            model = SignedCode(chip, mac=mac, encrypted=True)
            model.words = words
            return chip.measure(lambda: model.load(0)[wanted])

        bits = depth * self._protection.buffer_entry_bits
        return replace(self._signed(double, load), buffer_depth=depth, chip_bits=bits)

    def signed_data(self, double: bool = False, large: bool = False, repair: bool = False) -> Side:
        models, words = _SignedDataModels(self._chip, repair), self.words << double
        blocks = self._processor.page_bytes // ((words + 1) * WORD_BYTES)
        numbers_a_line = models.numbers_per_word * self.words
        table_lines = -(-blocks // numbers_a_line)
        numbers = [
            models.check("sequence numbers", table_words=count * self.words)
            for count in range(1, table_lines + 1)
        ]
        percent = self._protection.number_cache_percent << large
        cached_lines = max(1, self._shape.size * percent // 100 // self._shape.line)
        ways = min(cached_lines, _NUMBER_WAYS)
        sets = cached_lines // ways
        # A TLB entry has its page's root, and as published a used bit for each block.
        tlb_bits = self._processor.tlb_entries * (WORD_BITS + blocks * (not repair))
        return replace(
            self._signed(double, models.load, table_lines * self._shape.line + WORD_BYTES),
            store=models.store(words),
            number_sets=sets,
            number_ways=ways,
            lines_per_number_line=numbers_a_line << double,
            # The lines that are at hand are signed again too.
            numbers=tuple(work._replace(aes_blocks=numbers[-1].aes_blocks) for work in numbers),
            number_store=self.plain.store,
            roots=(models.check("page root", pages=1), models.check("page root", pages=2)),
            chip_bits=sets * ways * self._shape.line * 8 + tlb_bits + WORD_BITS,
        )

    def _uncached(self, chip: TimedChip, model: Any, extra_words: int, chip_bits: int) -> Side:
        """Nothing but the line is cached, as in the models, the RTL and table 6.1."""
        model.store(0, chip.input(self.words))
        return replace(
            self.plain,
            load=chip.measure(lambda: model.load(0)),
            store=chip.measure(lambda: model.store(0, chip.input(self.words))),
            memory_overhead=extra_words / (self.lines * self.words),
            chip_bits=chip_bits,
        )

    def merkle(self, depth: int) -> Side:
        chip = self._chip()
        model = Merkle(chip, 1, self.words, 0)
        model.depth = depth  # set afterwards, since symbols need no initialised memory
        stored = sum(self.lines >> level for level in range(1, depth))
        side = self._uncached(chip, model, stored, (self.lines >> depth) * WORD_BITS)
        return replace(side, tree=hash_tree(self._chip, self.words, depth)) if stored else side

    def toeplitz(self, kind: type[Toeplitz | RepairedToeplitz]) -> Side:
        chip, group = self._chip(), self._protection.toeplitz_group
        model = kind(chip, group, self.words, group)
        state_bits = getattr(model, "epoch_bits", WORD_BITS)
        return self._uncached(chip, model, self.lines, -(-self.lines // group) * state_bits)

    def gcm_tree(self) -> Side:
        chip, arity = self._chip(), self.words * WORD_BITS // Shape.counter_bits
        nodes = [self.lines]
        while nodes[-1] > arity:
            nodes.append(-(-nodes[-1] // arity))
        shape = Shape(self.words, len(nodes) - 1, arity)
        extra = self.lines + sum(nodes[1:]) * (self.words + 1)
        side = self._uncached(chip, GcmTree(chip, shape), extra, self.words * WORD_BITS)
        return replace(side, tree=counter_tree(self._chip, shape)) if shape.levels else side

    @cached_property
    def _trees(self) -> dict[str, Side]:
        return {"gcm-tree": self.gcm_tree(), "merkle": self.merkle(self.lines.bit_length() - 1)}

    def cached_tree(self, name: str, cache_bytes: int) -> Side:
        """One of TREES, with as many whole sets of nodes as fit in so many bytes."""
        side = self._trees[name]
        if side.tree is None or cache_bytes < side.tree.node_bytes:
            return side
        nodes = cache_bytes // side.tree.node_bytes
        ways = min(nodes, self._protection.node_cache_ways)
        return replace(side, node_sets=nodes // ways, node_ways=ways)

    @cached_property
    def all(self) -> dict[str, Scheme]:
        """Those that protect data also have the cheapest single-block protection of code."""
        depth, node_bytes = self._protection.buffer_depth, self._protection.node_cache_bytes
        best_code = self.signed_code("pmac", depth)

        def code(about: str, side: Side) -> Scheme:
            return Scheme(side, self.plain, about)

        def data(about: str, side: Side) -> Scheme:
            return Scheme(best_code, side, about)

        def tree(about: str, name: str) -> Scheme:
            side = self.cached_tree(name, node_bytes)
            cached = f"{size_name(side.node_bytes)} of nodes" if side.node_bytes else "no nodes"
            return data(f"{about}, {cached} cached", side)

        def broken(about: str, side: Side) -> Scheme:
            return Scheme(best_code, side, about, is_broken=True)

        return {
            BASELINE: self.unprotected,
            "cbc-mac": code("CBC-MAC, wait until verified", self.signed_code("cbc-mac")),
            "pmac": code("PMAC, wait until verified", self.signed_code("pmac")),
            BEST_CODE: code("PMAC, run before verify", best_code),
            "pmac-rbv-double": code(
                "The same, double blocks", self.signed_code("pmac", depth, double=True)
            ),
            "signed-data": broken("Signed data", self.signed_data()),
            "signed-data-double": broken("Double blocks", self.signed_data(double=True)),
            "signed-data-large": broken("Twice the number cache", self.signed_data(large=True)),
            "signed-data-large-double": broken("Both", self.signed_data(double=True, large=True)),
            "signed-data-repaired": data("With the five repairs", self.signed_data(repair=True)),
            "gcm-tree": tree("AES-GCM counter tree", "gcm-tree"),
            "merkle": tree("Merkle tree", "merkle"),
            "store-hash": data("Every hash on chip", self.merkle(0)),
            "toeplitz": broken("Toeplitz checker", self.toeplitz(Toeplitz)),
            "toeplitz-repaired": data("Its repair", self.toeplitz(RepairedToeplitz)),
        }

    @property
    def protecting(self) -> dict[str, Scheme]:
        return {name: scheme for name, scheme in self.all.items() if name != BASELINE}
