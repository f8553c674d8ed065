"""`bus` and `residue` of any function, from runs that differ only in their secrets.

Runs come in groups that share their public inputs and their randomness, so whatever differs within
a group depends on a secret. A group's second run has every bit of the first one's secrets flipped,
which shows each copied bit for certain. The inputs never depend on the user's seed, so one binary
has one verdict. A long call gets fewer runs, and no run's events are kept. Each rare path that the
tracker came upon then gets a group too.

A byte that is left behind is public after all if it changes, from run to run, exactly as some byte
of a declassified buffer does.
"""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.audit.findings import VariableLeak, finding
from sidelock.attacks.audit.profile import AuditSettings, Seen, Sighting, TargetProfile
from sidelock.attacks.audit.results import BUS, RESIDUE, LiveVariable
from sidelock.attacks.audit.tracking.access import Tracking, declared_roles
from sidelock.attacks.audit.tracking.runs import Case, flipped, patience
from sidelock.captures.firmware.architectures import X86_64
from sidelock.captures.firmware.debug import Frame
from sidelock.captures.firmware.emulation.events import STORE, Indices
from sidelock.captures.firmware.emulation.locate import Locator, Origin, Variable
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.emulation.tally import Tally
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.notes import Footprint, notes
from sidelock.captures.firmware.target import CALL, CLEANUP, OUTPUT, PUBLIC, RETURN, SECRET, SETUP
from sidelock.harness.errors import InputError

Bytes = NDArray[np.uint8]

GROUP = 4  # runs: a random bit stays the same through one group once in 8 times
_MOST_GROUPS = 16
_INSTRUCTIONS_A_SECOND = 400_000  # of `budget`. Far below the real rate, which no verdict may sense
_SURE_BITS = 20  # a lone byte is excused as a copy only if chance would do so once in 2^this


class _Changes:
    """Which of some bytes differ within a group, and a signature of each one's changes."""

    def __init__(self, first: Bytes) -> None:
        self._first = self._leader = first
        self.secret_bits = np.zeros(len(first), np.uint8)
        self.signatures = np.zeros(len(first), np.uint64)

    def add(self, values: Bytes, number: int) -> Indices:
        """Returns the bytes that this run is the first to show as secret."""
        changed = np.flatnonzero(values != self._first)
        weight = np.uint64(random.Random(number).getrandbits(64) | 1)
        self.signatures[changed] += (values[changed] ^ self._first[changed]) * weight
        if not number % GROUP:
            self._leader = values
        differing = np.flatnonzero(values != self._leader)
        fresh = differing[self.secret_bits[differing] == 0]
        self.secret_bits[differing] |= values[differing] ^ self._leader[differing]
        return np.asarray(fresh)


@dataclass
class _Stage:
    """`left` covers a dump, and then the registers. `writers` has a site for each of its bytes."""

    instructions: int
    last_pc: int
    left: _Changes
    writers: NDArray[np.uint32]
    written_in: NDArray[np.int8]
    digests: NDArray[np.uint64]
    stored: Counter[int]
    """The bytes that each site stored, if they differed within a group."""


class _Comparison:
    def __init__(self, machine: Machine, tally: Tally) -> None:
        self._machine, self._tally, self._target = machine, tally, machine.target
        self._order = list(machine.calls)
        self._size = sum(size for _, size in machine.memory.writable)
        self.stages: dict[str, _Stage] = {}
        self.runs = self._longest = 0

    def run(self, inputs: dict[str, bytes], randomness: int, is_pattern: bool) -> None:
        """The code may rightly trap or hang on a pattern. Then the stages that it ended count."""
        most = self._target.instruction_limit
        self._tally.limit = min(most, patience(self._longest)) if is_pattern else most
        with suppress(*[InputError] * is_pattern):
            self._run(inputs, randomness)
        self.runs += 1

    def _run(self, inputs: dict[str, bytes], randomness: int) -> None:
        machine, tally = self._machine, self._tally
        for name in machine.stages(inputs, randomness, lambda s: tally.start(self._order.index(s))):
            values = np.concatenate([machine.memory.dump(), machine.registers().view(np.uint8)])
            digests, stored = tally.digests()
            if not self.runs % GROUP:
                self._longest = max(self._longest, tally.instructions)
            if name not in self.stages:
                writers, written_in = tally.writers(slice(None))
                left = _Changes(values)
                self.stages[name] = _Stage(
                    tally.instructions, tally.pc, left, writers, written_in, digests, Counter()
                )
                if name == CALL:
                    self._after_call = values[: self._size], writers.copy()
            stage = self.stages[name]
            fresh = stage.left.add(values, self.runs)
            writers, written_in = tally.writers(fresh := fresh[fresh < self._size])
            kept = writers != 0
            stage.writers[fresh[kept]], stage.written_in[fresh[kept]] = (
                writers[kept],
                written_in[kept],
            )
            if not self.runs % GROUP:
                stage.digests = digests
            leader = np.pad(stage.digests, (0, len(digests) - len(stage.digests)))
            for site in np.flatnonzero(digests != leader).tolist():
                stage.stored[site] = max(stage.stored[site], int(stored[site]), 1)

    def _read_before_cleanup(self, part: slice | Indices) -> NDArray[np.bool_]:
        stages = range(self._order.index(CALL) + 1)
        return np.asarray(np.any([self._tally.was_read(part, at) for at in stages], axis=0))

    def check_secrets_are_read(self, names: list[str]) -> None:
        memory = self._machine.memory
        for name in names:
            if not self._read_before_cleanup(memory.within(memory.buffers[name])).any():
                fix = "Check the order of the arguments, and the lengths."
                raise InputError(f"the call never reads {name}", place="`secret`", fix=fix)

    def footprint(self) -> Footprint:
        memory, sites = self._after_call
        pcs = self._tally.site_addresses()
        return Footprint(memory, self._read_before_cleanup(slice(None)), pcs[sites])

    def bus(self, name: str, locator: Locator) -> list[VariableLeak]:
        leaks: dict[Variable, VariableLeak] = {}
        for number, size in self.stages[name].stored.items():
            origin = self._origin(number, self._tally.site(number).address, locator)
            _add(leaks, origin, size, 8 * size)
        return list(leaks.values())

    def _origin(self, number: int, address: int, locator: Locator) -> Origin:
        if not number:  # a stub wrote it
            return locator.origin_elsewhere(STORE, 0, address)
        site = self._tally.site(number)
        return locator.origin_in(site.activation, STORE, site.pc, address, site.registers)

    def _register(self, number: int, size: int) -> slice:
        """The first bytes of a general register, among those that a stage left."""
        return slice(start := self._size + 4 * number, start + size)

    def _result_places(self, locator: Locator) -> list[slice]:
        """Above a narrow result, its register may still hold a secret."""
        machine, architecture = self._machine, self._machine.image.architecture
        result = architecture.registers[architecture.result]
        words = [at for at, name in enumerate(machine.register_names) if name == result]
        size = locator.debug.function(machine.calls[CALL][-1][1]).result_bytes
        size = size if size and architecture is X86_64 else architecture.word  # the rest extend it
        return [self._register(at, min(4, size)) for at in words[: -(-size // 4)]]

    def _public_signatures(self, declassified: list[str], locator: Locator) -> NDArray[np.uint64]:
        memory, found = self._machine.memory, [np.zeros(0, np.uint64)]
        for name, stage in self.stages.items():
            for buffer in declassified if name != SETUP else ():  # which may leave scratch there
                if buffer != RETURN:
                    part = memory.within(memory.buffers[buffer])
                    found.append(stage.left.signatures[part][stage.writers[part] != 0])
                elif name == CALL:
                    found += (stage.left.signatures[part] for part in self._result_places(locator))
        return np.unique(np.concatenate(found))

    def _is_live(self, name: str, places: Indices) -> NDArray[np.bool_]:
        """Until cleanup: ctx, and what setup left off the stack for the call to read.

        With no cleanup to wait for, what the call itself put in ctx counts at once.
        """
        memory, stage = self._machine.memory, self.stages[name]

        def within(area: range) -> NDArray[np.bool_]:
            part = memory.within(area)
            return np.asarray((places >= part.start) & (places < part.stop))

        in_context = within(memory.buffers["ctx"])
        is_needed = in_context | self._tally.was_read(places, self._order.index(CALL))
        is_setups = (stage.written_in[places] == 0) & (SETUP in self.stages)
        is_live = is_setups & is_needed & ~within(memory.stack)
        return np.asarray((is_live | in_context & (CLEANUP in self.stages)) & (name != CLEANUP))

    def residue(
        self, name: str, locator: Locator, own: list[str], declassified: list[str]
    ) -> tuple[list[VariableLeak], list[VariableLeak]]:
        """What counts, and the live context. The `own` buffers are the caller's to wipe."""
        machine, memory, stage = self._machine, self._machine.memory, self.stages[name]
        bits = stage.left.secret_bits.copy()
        for buffer in own:
            bits[memory.within(memory.buffers[buffer])] = 0
        places, public = np.flatnonzero(bits), self._public_signatures(declassified, locator)
        is_copy = np.isin(stage.left.signatures[places], public)
        if len(public).bit_length() + _SURE_BITS > 8 * (self.runs - 1):
            copies = places[is_copy]
            is_copy &= np.isin(places - 1, copies) | np.isin(places + 1, copies)
        if RETURN in declassified and name == CALL:
            for part in self._result_places(locator):
                is_copy |= (places >= part.start) & (places < part.stop)
        places = places[~is_copy]
        in_memory = places[places < self._size]
        counted: dict[Variable, VariableLeak] = {}
        live: dict[Variable, VariableLeak] = {}
        addresses, is_live = memory.addresses[in_memory], self._is_live(name, in_memory)
        for place, address, waits in zip(
            in_memory.tolist(), addresses.tolist(), is_live, strict=True
        ):
            origin = self._origin(int(stage.writers[place]), address, locator)
            _add(live if waits else counted, origin, 1, int(bits[place]).bit_count())
        returning: tuple[Frame, ...] = tuple(locator.debug.frames(stage.last_pc))
        for place in places[len(in_memory) :].tolist():
            register = Variable(machine.register_names[(place - self._size) // 4], None, "register")
            _add(counted, Origin(register, returning), 1, int(bits[place]).bit_count())
        return list(counted.values()), list(live.values())


def _add(leaks: dict[Variable, VariableLeak], origin: Origin, count: int, bits: int) -> None:
    if origin.variable not in leaks:
        leaks[origin.variable] = VariableLeak(origin.variable, depends_on="key")
    leak = leaks[origin.variable]
    leak.origins[origin] += count
    leak.secret_origins[origin] += bits
    leak.secret_bits += bits
    leak.unmatched_bits += bits


def _cases(settings: AuditSettings) -> Iterator[tuple[dict[str, bytes], int, bool]]:
    """Inputs, a seed of randomness, and whether the secrets have a pattern, which may be invalid.

    Random secrets never pass a comparison, so later groups also have secrets that equal each
    public input, and that are zero.
    """
    target, source = settings.target, random.Random(0)

    def drawn(role: str) -> dict[str, bytes]:
        return {name: source.randbytes(target.buffers[name]) for name in target.named(role)}

    for number in itertools.count():
        public, randomness, first = drawn(PUBLIC), source.getrandbits(64), drawn(SECRET)
        yield from (
            ({**public, **secrets}, randomness, False) for secrets in (first, flipped(first))
        )
        patterns = [*public.values(), b""][max(0, number - 1) * (GROUP - 2) :] if number else []
        for at in range(GROUP - 2):
            secrets = drawn(SECRET)
            if is_pattern := at < len(patterns):
                secrets = {n: patterns[at][: len(s)].ljust(len(s), b"\0") for n, s in first.items()}
            yield public | secrets, randomness, is_pattern


def _group_of(opener: Case) -> Iterator[tuple[dict[str, bytes], int, bool]]:
    """The run that opened a path, and others under its public inputs, which may be invalid."""
    source, first = random.Random(0), opener.secrets
    drawn = ({n: source.randbytes(len(s)) for n, s in first.items()} for _ in range(GROUP - 2))
    for number, secrets in enumerate((first, flipped(first), *drawn)):
        yield {**opener.public, **secrets}, opener.randomness, number > 0


def _run_count(settings: AuditSettings, instructions: int) -> int:
    affordable = settings.budget * _INSTRUCTIONS_A_SECOND / (GROUP * max(1, instructions))
    return settings.runs or GROUP * max(1, min(_MOST_GROUPS, int(affordable)))


def compare_runs(image: Path, settings: AuditSettings, cores: int) -> TargetProfile:
    target = settings.target
    declassified = list(target.declassify)
    public = [name for name in declassified if name != RETURN]
    machine = Machine(Image(image, settings.flat), target, partial(Tally, public=public))
    assert isinstance(machine.monitor, Tally)
    comparison, cases = _Comparison(machine, machine.monitor), _cases(settings)

    def compare() -> dict[str, int]:
        comparison.run(*next(cases))
        instructions = {name: stage.instructions for name, stage in comparison.stages.items()}
        while comparison.runs < _run_count(settings, sum(instructions.values())):
            comparison.run(*next(cases))
        return instructions

    # Unicorn lets go of the GIL, so with a core to spare the tracker runs meanwhile.
    with ThreadPoolExecutor(min(2, cores)) as pool:
        compared = pool.submit(compare)
        tracked = pool.submit(Tracking, machine.image, settings, declared_roles(target))
        instructions = compared.result()
        if tracked.exception():  # this says more than the tracker can of a secret that is not read
            comparison.check_secrets_are_read(target.named(SECRET))
        tracking = tracked.result()
    while tracking.seen.openers and comparison.runs % GROUP:
        comparison.run(*next(cases))
    for case in itertools.chain.from_iterable(map(_group_of, tracking.seen.openers)):
        comparison.run(*case)
    comparison.check_secrets_are_read(target.named(SECRET))
    locator, sightings = Locator(machine), []
    own = [*target.named(SECRET), *target.named(OUTPUT), *public]
    for stage in comparison.stages:
        left, live = comparison.residue(stage, locator, own, declassified)
        sightings.append(_sighting(BUS, stage, comparison.bus(stage, locator), []))
        sightings.append(_sighting(RESIDUE, stage, left, live))
    profile = TargetProfile(
        architecture=machine.image.architecture.name,
        instructions=instructions,
        interrupts=0,
        flushes=0,
        runs=comparison.runs,
        telling_runs=comparison.runs,
        key="",
        key_bits=0,
        sightings=sightings,
        exposure=[],
        notes=notes(machine, locator.debug, comparison.footprint()),
    )
    return tracking.completed(profile)


def _sighting(
    observer: str, stage: str, leaks: list[VariableLeak], live: list[VariableLeak]
) -> Sighting:
    leaks.sort(key=lambda leak: -leak.secret_bits)
    return Sighting(
        observer=observer,
        stage=stage,
        findings=[finding(observer, stage, leak, None) for leak in leaks],
        live_context=[
            LiveVariable(variable=leak.variable.name, bytes=leak.origins.total()) for leak in live
        ],
        seen=Seen((), ()),
        is_exhaustive=True,
        is_sound=True,
    )
