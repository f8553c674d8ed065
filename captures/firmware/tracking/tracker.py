"""The tracker as Python sees it: shadows to set and read, and the sites where a secret showed."""

import ctypes
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import unicorn

from sidelock.captures.firmware.emulation.attach import address_of, attach, handle_of
from sidelock.captures.firmware.tracking import layout as at
from sidelock.captures.firmware.tracking.file import Block, UntrackableError
from sidelock.captures.firmware.tracking.lifting import LONGEST_IT_BLOCK, Fork, Instruction, Lifter
from sidelock.captures.firmware.tracking.processors import Processor
from sidelock.captures.firmware.tracking.steps import alarm, unchanged

_unicorn: Any = unicorn  # its classes are not exported to type checkers
_ASK = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)
_PAGE = 1024  # the least that Unicorn maps
_CODE_BYTES = 512 << 20
_STACK_DEPTH = 32
_BEFORE_A_JUMP = 8  # instructions, from the load of a jump table's entry
_HELD_VISITS = 256  # enough to compare a signature a byte at a time, and then a retry loop may end


class Caller(NamedTuple):
    pc: int
    top: int
    """The stack pointer as the call was made."""
    frame_pointer: int


@dataclass(frozen=True, eq=False)
class Site:
    """An instruction that showed a secret under some callers, as it first did so."""

    pc: int
    kind: int
    address: int
    callers: tuple[Caller, ...]
    """The innermost first."""
    registers: tuple[int, ...]


class Showing(NamedTuple):
    hits: int
    trail: int
    """A hash of the addresses, conditions or operands."""
    least: int
    most: int
    tainted_bits: int
    residues: int
    """A set of bits, as layout.py says."""


class Hold(NamedTuple):
    """On coming to `address`, a run has `value` put in that one of Unicorn's registers."""

    address: int
    register: int
    value: int
    is_tracked: bool = False
    """Whether the instruction there is then followed as usual."""


class Pick(NamedTuple):
    """A load from `area` that might as well have read other places there.

    Those are a multiple of `stride` away, and their addresses differ only in `bits`.
    """

    pc: int
    area: range
    stride: int
    bits: int

    def rivals(self, address: int) -> Iterator[int]:
        spaced = self.area[(address - self.area.start) % self.stride :: self.stride]
        return (other for other in spaced if not (other ^ address) & ~self.bits)


def _words(*values: int) -> bytes:
    return array("q", values).tobytes()


class Tracker:
    """A monitor, which follows all that `engine` runs. A site saves these `registers`."""

    def __init__(
        self,
        engine: Any,
        processor: Processor,
        limit: int,
        registers: Sequence[int] = (),
        *,
        slow_products: bool = False,
    ) -> None:
        self._engine, self._processor, self._saved = engine, processor, list(registers)
        self._lifter = Lifter(processor, slow_products)
        self.file = self._lifter.file
        self._header, self._code = Block(8 * at.HEADER_WORDS), Block(_CODE_BYTES)
        self._records = Block(8 * at.SITE_WORDS * at.SITE_SLOTS // 2)
        self._instructions: dict[int, int] = {}
        self.forks: dict[int, Fork] = {}
        self._holds: dict[int, Hold] = {}
        self.compared: dict[int, list[int]] = {}
        """Each instruction that compares, and the general registers that it reads."""
        self._selecting: list[int] = []
        self._storing: list[int] = []
        self.jumps: list[tuple[int, int]] = []
        """Each indirect branch with each place that it went to."""
        self._sites: list[Site] = []
        self._failure: BaseException | None = None
        self.limit = limit
        self.arguments = range(0)
        """Where a caller from outside puts a return address, and arguments."""
        self._tables = {
            at.CODE: Block(16 * at.CODE_SLOTS),
            at.SITES: Block(16 * at.SITE_SLOTS),
            at.TARGETS: Block(16 * at.SITE_SLOTS),
            at.FRAMES: Block(8 * at.FRAME_WORDS * at.MAX_FRAMES),
        }
        self._state, self._ask = self._header.words, _ASK(self._answer)
        for word, value in {
            at.ENGINE: handle_of(engine),
            at.READ_REGISTER: address_of("uc_reg_read"),
            at.READ_MEMORY: address_of("uc_mem_read"),
            at.STOP: address_of("uc_emu_stop"),
            at.ASK: ctypes.cast(self._ask, ctypes.c_void_p).value or 0,
            at.SP_ID: self.file.ids[processor.stack_pointer],
            at.FP_ID: self.file.ids[processor.frame_pointer],
            **{word: table.address for word, table in self._tables.items()},
        }.items():
            self._state[word] = value
        self._map_shadows()
        self.watch([])
        interpreter = f"{__package__}.interpreter"
        attach(engine, unicorn.UC_HOOK_CODE, interpreter, "on_instruction", self._header.address)

    def _table(self, word: int, count_word: int, rows: Sequence[Sequence[int]]) -> None:
        data = _words(*itertools.chain(*rows))
        self._tables[word] = Block(len(data) + 8)
        self._state[word], self._state[count_word] = self._tables[word].add(data), len(rows)

    def _map_shadows(self) -> None:
        areas: list[range] = []
        for start, last, allowed in sorted(self._engine.mem_regions()):
            if allowed & unicorn.UC_PROT_WRITE:
                if areas and areas[-1].stop == start:
                    start = areas.pop().start
                areas.append(range(start, last + 1))
        self._shadows = {area: Block(len(area) + 8) for area in areas}
        rows = [(area.start, area.stop, block.address) for area, block in self._shadows.items()]
        self._table(at.REGIONS, at.REGION_COUNT, rows)

    def shadow(self, area: range) -> memoryview:
        """Of some writable memory, to read or to set."""
        region = next(r for r in self._shadows if r.start <= area.start and area.stop <= r.stop)
        start = area.start - region.start
        return memoryview(self._shadows[region].bytes)[start : start + len(area)]

    def shadows(self) -> list[memoryview]:
        """Of all writable memory, in rising order."""
        return list(map(self.shadow, self._shadows))

    def tainted_bytes(self) -> set[int]:
        return {
            area.start + found.start()
            for area, block in self._shadows.items()
            for found in re.finditer(rb"[^\0]", block.bytes)
        }

    def watch(self, areas: Sequence[tuple[range, "array[int]"]], block: bytes = b"") -> None:
        """Count the stores to each byte of these areas, as layout.py says.

        Wherever memory holds the whole of `block`, it is public.
        """
        self._watched = areas
        rows = [(area.start, area.stop, counters.buffer_info()[0]) for area, counters in areas]
        self._table(at.WATCHES, at.WATCH_COUNT, rows)
        block = block[: 8 * (at.WINDOW - at.BLOCK)]
        self._state[at.BLOCK_BYTES] = len(block)
        self._header.bytes[8 * at.BLOCK : 8 * at.BLOCK + len(block)] = block

    def reset(self) -> None:
        """A run begins, with all memory and registers public."""
        self._hold_for(_HELD_VISITS)
        self.file.clear()
        for area, block in self._shadows.items():
            ctypes.memset(block.address, 0, len(area))

    def hold(self, holds: Iterable[Hold]) -> None:
        """In the runs from now on. Each is at an instruction that has run."""
        self._hold_for(0)
        self._holds = {each.address: each for each in holds}

    def _hold_for(self, visits: int) -> None:
        for address in self._holds:
            self._code.words[self._index(address, at.HELD)] = visits

    def pick(self, picks: Iterable[Pick]) -> None:
        """From now on, these loads are tainted by all that they might have read."""
        rows = [(p.area.start, p.area.stop, p.pc, p.stride, p.bits) for p in picks]
        self._table(at.PICKS, at.PICK_COUNT, rows)

    def loads(self, address: int) -> bool:
        """Whether this instruction has ever loaded a public value."""
        return bool(self._word(address, at.LOADED_FROM))

    def precedes_jump(self, address: int) -> bool:
        """Whether this instruction, or one just after it, computes where it goes."""
        with suppress(_unicorn.UcError):  # the code ends first
            for _ in range(_BEFORE_A_JUMP):
                self._lift(address)
                if self._word(address, at.INDIRECT):
                    return True
                if address in self.forks:
                    break
                address += self._word(address, at.LENGTH)
        return False

    def places_read(self) -> dict[int, int]:
        """At least so many public values have been loaded by each instruction that read several."""
        words = range(at.PLACES, at.INSTRUCTION_WORDS)
        return {
            each: sum((self._word(each, word) % (1 << 64)).bit_count() for word in words)
            for each in self._instructions
            if self.stride(each)
        }

    def index_bits(self, address: int) -> int:
        """Those that public inputs decide, of what this load adds to the place of its table."""
        return self._word(address, at.INDEX_BITS) % (1 << 64)

    def stride(self, address: int) -> int:
        """Of the public values that this instruction has loaded; 0 if all came from one place."""
        return self._word(address, at.STRIDE)

    def set_mode(self, mode: int) -> None:
        """One of those in layout.py."""
        self._state[at.MODE] = mode

    def start(self, stage: int | None = None) -> None:
        """A stage begins, which may run `limit` instructions. With a number, its stores count."""
        state, self._failure = self._state, None
        state[at.STAGE] = 0 if stage is None else 1 << stage
        state[at.REMAINING], state[at.IS_STOPPED], state[at.SECRET_LOADS] = self.limit, 0, 0
        ctypes.memset(self._records.address, 0, self._records.used)

    def enter(self) -> None:
        """A function is about to be called from outside. Only lasting registers stay secret."""
        self._note_return()
        self._state[at.DEPTH] = 0
        kept = {name: self.file.shadow(name) for name in self._processor.lasting}
        self.file.clear()
        for name, shadow in kept.items():
            self.file.set_shadow(name, shadow)
        if self.arguments:
            self.shadow(self.arguments)[:] = bytes(len(self.arguments))

    def _note_return(self) -> None:
        """The last call may have ended in a conditional return, after which no hook ran."""
        if last := self._state[at.LAST]:
            self._code.words[(last - self._code.address) // 8 + at.WAYS] |= at.JUMPED
        self._state[at.LAST] = 0

    def add_stores(self, address: int, data: bytes) -> None:
        """What a stub writes is no secret. It may be a message, so it is probed like one."""
        taint = b"\xff" if self._state[at.MODE] == at.PROBING else b"\0"
        self.shadow(range(address, address + len(data)))[:] = taint * len(data)

    def add_stubs(self, stubs: Iterable[int]) -> None:
        """The functions at these addresses, which have yet to run, only return a public value."""
        result, zero = self.file.register(self._processor.result), self.file.constant(0, 1)
        for address in stubs:
            self._add(Instruction(address, 0, [at.Step(at.COPY, *result[:2], *zero[:2])]))

    @property
    def pc(self) -> int:
        return self._state[at.PC]

    @property
    def instructions(self) -> int:
        return self.limit - self._state[at.REMAINING]

    @property
    def is_exhausted(self) -> bool:
        if self._failure:
            raise self._failure
        return bool(self._state[at.IS_STOPPED])

    @property
    def secret_loads(self) -> int:
        return self._state[at.SECRET_LOADS]

    def showings(self) -> dict[Site, Showing]:
        """Since the stage began."""
        words, width = self._records.words, at.SITE_WORDS
        return {
            site: Showing._make(
                (*record[: at.LAST_HIT], int.from_bytes(record[at.RESIDUES :], "little"))
            )
            for number, site in enumerate(self._sites)
            if (record := words[width * number : width * (number + 1)])[at.HITS]
        }

    def _index(self, address: int, word: int) -> int:
        """Of a word of the instruction at this address."""
        return (self._instructions[address] - self._code.address) // 8 + word

    def _word(self, address: int, word: int) -> int:
        return self._code.words[self._index(address, word)]

    def secret_stores(self, stage: int) -> dict[int, int]:
        """Each instruction that has stored a secret in that stage, and where it last did."""
        found = (each for each in self._storing if self._word(each, at.STORED) >> stage & 1)
        return {each: self._word(each, at.STORED_AT) for each in found}

    def forget_stores(self) -> None:
        for address in self._storing:
            self._code.words[self._index(address, at.STORED)] = 0

    @property
    def followed(self) -> Iterable[int]:
        """The address of each instruction that has run."""
        return self._instructions.keys()

    def reach(self) -> int:
        """It grows whenever a run comes to new code, or a branch or selection goes a new way."""
        self._note_return()
        ways = [self._word(each, at.WAYS) for each in self.forks]
        ways += (self._word(each, at.CHOICES) & at.BOTH_WAYS for each in self._selecting)
        return len(self._instructions) + sum(ways)

    def comparisons(self) -> dict[int, tuple[int, int]]:
        """The public values that each instruction last found unequal, by its address."""
        pairs = (
            (address, self._word(address, at.FIRST), self._word(address, at.SECOND))
            for address in self.compared
        )
        return {address: (a % (1 << 64), b % (1 << 64)) for address, a, b in pairs if a != b}

    def one_way_branches(self) -> Iterator[tuple[int, bool]]:
        """Each conditional branch that has only ever gone one way, and whether it jumped."""
        self._note_return()
        for address in sorted(self.forks):
            ways = self._word(address, at.WAYS)
            if ways in (at.JUMPED, at.FELL_THROUGH):
                yield address, ways == at.JUMPED

    def one_way_selections(self) -> dict[int, int]:
        """The CHOICES of each conditional instruction or mask that has only ever gone one way."""
        every = ((each, self._word(each, at.CHOICES)) for each in sorted(self._selecting))
        return {each: n for each, n in every if n & at.BOTH_WAYS in (at.JUMPED, at.FELL_THROUGH)}

    def _answer(self, question: int, first: int, second: int, _unused: int) -> int:
        try:
            if question == at.HOLD:
                hold = self._holds[first]
                self._engine.reg_write(hold.register, hold.value)
                return at.GOES_ON if hold.is_tracked else at.DIVERTED
            if question == at.NEW_TARGET:
                return self._new_target(first, second)
            return self._lift(first) if question == at.LIFT else self._new_site(first, second)
        except BaseException as error:  # it cannot pass through Unicorn
            self._failure = error
            return 0

    def _code_at(self, address: int) -> bytes:
        size = LONGEST_IT_BLOCK if self._processor.has_it_blocks else self._processor.longest
        try:
            return bytes(self._engine.mem_read(address, size))
        except _unicorn.UcError:
            return bytes(self._engine.mem_read(address, -address % _PAGE))

    def _lift(self, address: int) -> int:
        if address not in self._instructions:
            code = self._code_at(address)
            try:
                lifted = self._lifter.lift(code, address)
            except UntrackableError:
                lifted = [Instruction(address, 0, [alarm(self.file)])]
            if any(address in area for area in self._shadows):  # so it may be rewritten
                first, size = lifted[0], sum(each.length for each in lifted)
                steps = [*unchanged(code[:size], address, self.file), *first.steps]
                lifted[0] = first._replace(steps=steps)
            for instruction in lifted:
                self._add(instruction)
        return self._instructions[address]

    def _add(self, instruction: Instruction) -> None:
        if len(self._instructions) >= at.CODE_SLOTS // 2:
            raise UntrackableError("the program is too large for the tracker")
        address, length, steps, fork, next_is_skippable, is_indirect = instruction
        head = _words(length, len(steps), next_is_skippable, is_indirect)
        words = head.ljust(8 * at.INSTRUCTION_WORDS, b"\0") + _words(*itertools.chain(*steps))
        self._instructions[address] = self._code.add(words)
        if fork:
            self.forks[address] = fork
        if any(at.EQUAL <= step.code <= at.SAT_MOST for step in steps):
            read = (step.extra for step in steps if step.code == at.FETCH)
            self.compared[address] = [each for each in read if each in self._saved]
        if any(step.code == at.CHOOSE or (step.code < at.MIX and step.extra) for step in steps):
            self._selecting.append(address)
        if any(step.code == at.STORE for step in steps):
            self._storing.append(address)

    def _new_target(self, source: int, target: int) -> int:
        if len(self.jumps) >= at.SITE_SLOTS // 2:
            raise UntrackableError("the program is too large for the tracker")
        self.jumps.append((source, target))
        return len(self.jumps)

    def _new_site(self, kind: int, address: int) -> int:
        frames, depth = self._tables[at.FRAMES].words, self._state[at.DEPTH]
        levels = range(depth, max(0, depth - _STACK_DEPTH), -1)
        starts = (at.FRAME_WORDS * (level % at.MAX_FRAMES) for level in levels)
        callers = tuple(
            Caller(frames[n], frames[n + at.TOP], frames[n + at.FRAME_POINTER]) for n in starts
        )
        registers = tuple(self._engine.reg_read_batch(self._saved)) if self._saved else ()
        record = self._records.add(bytes(8 * at.SITE_WORDS))
        self._sites.append(Site(self.pc, kind, address, callers, registers))
        return record
