"""The runs that the tracker follows, and the sites where it saw a secret.

The tracker needs no luck with the secret, but sees only the paths that it is taken down. So the
first runs vary all of the inputs, and the next are steered by what those compared. Then, for each
site that they found, runs that change nothing but the secrets look for a *witness*: a pair in which
that site does different things. No input depends on the user's seed, and budgets are in
instructions, so one binary always has one verdict.

A declassified byte becomes public at its last store before cleanup. Until then the buffer may be
scratch space, as it is for an AES that works in place. To know which store is the last, a run goes
*strictly* first, with nothing declassified, and is repeated only if that showed anything.
"""

import itertools
import random
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from sidelock.attacks.audit.tracking.remains import Remains
from sidelock.attacks.audit.tracking.steering import HEAD_BYTES, Patch, patches
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.emulation.views import REGISTER_SPACE
from sidelock.captures.firmware.target import CALL, CLEANUP
from sidelock.captures.firmware.tracking import layout
from sidelock.captures.firmware.tracking.layout import BRANCH, CONDITION, UNTRACKED
from sidelock.captures.firmware.tracking.tracker import Showing, Site, Tracker
from sidelock.harness.errors import InputError

_MOST_RUNS = 4 + 256  # the first four, and then each value of a byte
_FEWEST_RUNS = 2
_WITNESS_TRIES = 3 + 8  # the three plain patterns, and enough for a test that is even odds
_RUN_COST = 4000  # in instructions, of resetting memory
_PATIENCE = 8  # on plain patterns, which may be invalid: times the longest other run
_LEAST_PATIENCE = 1_000_000  # instructions, since the other runs may all have been turned away
_SURE_RUNS = 4  # that are steered to a magic word, whatever they cost
_QUOTED_BYTES = 16  # of a public input, in a message
_FORKS = (BRANCH, CONDITION)
_DISTINCT_BYTES = 4  # fewer in a block may be no ciphertext, but a buffer that was never written

Inputs = Mapping[str, bytes]
Spot = tuple[str, Site]
"""A site in a stage."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What each buffer is. `secrets` has a way to draw each one, and `public` their sizes."""

    secrets: Mapping[str, Callable[[random.Random], bytes]]
    public: Mapping[str, int]
    declassified: Mapping[str, Sequence[str]]
    """In each stage."""
    ciphertext_in: Sequence[str] = ()
    """And inputs that are as public, such as an IV. A strict run takes these to be secret."""
    ciphertext_out: tuple[str, int] | None = None
    """A buffer and a size: any copy of what the call leaves there is public."""

    @property
    def has_ciphertext(self) -> bool:
        return bool(self.ciphertext_in or self.ciphertext_out)


class Case(NamedTuple):
    secrets: Inputs
    public: Inputs
    randomness: int
    is_plain: bool = False
    """Whether it has a pattern, such as all zeros, on which the code may rightly fail."""


class Stop(NamedTuple):
    """Why a run ended before its time."""

    stage: str
    cause: str


class Trial(NamedTuple):
    """Of a run that no input need bring about."""

    shown: list[Spot]
    leave_more: list[str]
    """The stages that left a secret where no real run did."""
    has_ended: bool


@dataclass
class Seen:
    hits: Counter[Spot] = field(default_factory=Counter)
    """The most in any run."""
    bounds: dict[Spot, tuple[int, int]] = field(default_factory=dict)
    residues: dict[Spot, int] = field(default_factory=dict)
    witnesses: dict[Spot, tuple[Case, Case]] = field(default_factory=dict)
    strictly: set[Spot] = field(default_factory=set)
    """The sites of the strict runs."""
    left: dict[tuple[str, bool], set[int]] = field(default_factory=dict)
    """With a ciphertext: what each stage left tainted in any run, strict or not."""
    left_usually: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    left_rarely: dict[str, set[int]] = field(default_factory=dict)
    """With a cipher: what a stage left tainted under random inputs, and only on other paths."""
    openers: list[Case] = field(default_factory=list)
    """After the first, each run that went a new way or had a magic word, and came to its end."""
    unfinished: Stop | None = None
    """The first run that its public inputs kept from its end."""
    has_scratch: bool = False
    """Whether a byte of a declassified buffer was stored to more than once."""
    runs: int = 0
    secret_loads: int = 0
    """By the call."""


def patience(longest: int) -> int:
    """The instructions to allow a run with a pattern, if no other took more than `longest`."""
    return max(_LEAST_PATIENCE, _PATIENCE * longest)


def _filled(inputs: Inputs, byte: int) -> Inputs:
    return {name: bytes([byte]) * len(data) for name, data in inputs.items()}


def _has_pattern(inputs: Inputs) -> bool:
    return inputs in (_filled(inputs, 0), _filled(inputs, 0xFF))


def flipped(inputs: Inputs) -> Inputs:
    return {name: data.translate(bytes(range(255, -1, -1))) for name, data in inputs.items()}


def _described(inputs: Inputs) -> str:
    return " and ".join(
        f"{name} = {data[:_QUOTED_BYTES].hex()}{'…' if len(data) > _QUOTED_BYTES else ''}"
        for name, data in inputs.items()
    )


class TrackedRuns:
    """`remains` gathers what the runs leave behind. A cipher's audit has none."""

    def __init__(
        self, machine: Machine, tracker: Tracker, roles: Roles, remains: Remains | None
    ) -> None:
        self._remains = remains
        self.telling: list[Case] = []
        """Each run that went a new way, or left a secret in a new place."""
        self._machine, self._tracker, self.roles = machine, tracker, roles
        self._source, self._limit = random.Random(0), tracker.limit
        self.cost = self._longest = 0
        self.visits = 0
        """The runs that had new public inputs."""
        self.bounds: dict[int, set[int]] = {}
        """The operands that each comparison had in every telling run that came to it."""
        self._leave_more: list[str] | None = None
        """Only in a trial."""
        self._block = b""
        self._left_now: dict[str, set[int]] = {}
        self._stop: Stop | None = None
        self._reach = 0
        self._firsts: dict[Spot, tuple[Case, dict[Spot, Showing]]] = {}
        self._steered: deque[tuple[Case, Patch]] = deque()
        self._patched: set[tuple[int, Patch]] = set()
        self.seen = Seen()

    def explore(self, instructions: float, runs: int | None) -> None:
        """So many `runs`, or as many as fit in `instructions`; the next steps get as much."""
        for number, case in enumerate(itertools.islice(self._cases(), runs or _MOST_RUNS)):
            if not runs and number >= _FEWEST_RUNS and self.cost >= instructions:
                break
            self._visit(case, steers=not case.is_plain)
        self._steer(instructions)
        self.cost = 0
        tried: set[int] = set()
        for case, shown in self._firsts.values():
            if id(case) not in tried:
                tried.add(id(case))
                self._find_witnesses(case, shown, instructions)
        if self.roles.public:  # a comparison of a secret with random bytes all but never succeeds
            case = next(self._cases())
            blank = Case(_filled(case.secrets, 0), _filled(case.public, 0), 0, is_plain=True)
            if self._lacks_witness(self.seen.hits):
                self._find_witnesses(blank, self._run(blank), 0)

    def declassify_remains(self) -> None:
        """Gather them again: those of strict runs include whatever is made of a public result."""
        assert self._remains
        self._remains.clear()
        for case in self.telling:
            self._run(case, gathers=True, is_exact=True)

    @contextmanager
    def _aside(self, mode: int) -> Iterator[None]:
        """For a run that must not count as seen."""
        seen, self.seen = self.seen, Seen(left_usually=self.seen.left_usually)
        self._tracker.set_mode(mode)
        yield
        self._tracker.set_mode(layout.USUAL)
        self.seen = seen

    def probe(self, case: Case) -> dict[Spot, Showing]:
        """The sites that the public inputs decide."""
        with self._aside(layout.PROBING):
            swapped = Case(case.public, case.secrets, case.randomness, is_plain=True)
            return self._once(swapped, {}, is_strict=True)

    def suppose(self, case: Case, mode: int) -> Trial:
        """Under the tracker's holds and picks."""
        more = self._leave_more = list[str]()
        with self._aside(mode):
            shown = self._run(case._replace(is_plain=True))
        self._leave_more = None
        return Trial(list(shown), more, has_ended=not self._stop)

    def _leaves_more(self, stage: str) -> bool:
        if not self._remains:
            return not self._left_now[stage] <= self.seen.left_usually[stage]
        own = self._machine.memory.buffers.keys() - self.roles.public.keys()
        is_last = stage == list(self._machine.calls)[-1]  # until then, ctx is live
        return self._remains.would_grow(stage, own - {"ctx"} if is_last else own)

    def _visit(self, case: Case, *, steers: bool, is_magic: bool = False) -> None:
        """A run with new public inputs. If it goes a new way, more may be steered from there."""
        places = self._remains and self._remains.places
        shown, seen = self._run(case, gathers=True), self.seen
        self._firsts |= {spot: (case, shown) for spot in shown if spot not in self._firsts}
        before, self._reach = self._reach, self._tracker.reach()
        self.visits += 1
        if self._reach != before or places != (self._remains and self._remains.places):
            self.telling.append(case)
            for address, pair in self._tracker.comparisons().items():
                self.bounds.setdefault(address, set(pair)).intersection_update(pair)
        stop = self._stop
        is_weak = _has_pattern(case.secrets)
        if stop and is_weak and shown:  # a finding may explain it, unless other secrets stop too
            secrets = next(s for s in iter(self._drawn, None) if not _has_pattern(s))
            self._visit(case._replace(secrets=secrets), steers=steers)
            return
        if not (is_weak and any(site.kind in _FORKS for _, site in shown)):
            self._sort_left(case, is_new=self._reach != before)
        if stop:
            inputs = _described(case.public) or "a secret of all zeros or all ones"
            seen.unfinished = seen.unfinished or Stop(stop.stage, f"with {inputs}, {stop.cause}")
        if not case.public or (self._reach == before and not is_magic):
            return
        if before and not stop:
            seen.openers.append(case)
        for address, pair in self._tracker.comparisons().items() if steers else ():
            for patch in patches(pair, case.public):
                if (address, patch) not in self._patched:
                    self._patched.add((address, patch))
                    add = self._steered.appendleft if patch.is_sure else self._steered.append
                    add((case, patch))

    def _sort_left(self, case: Case, *, is_new: bool) -> None:
        for stage, left in self._left_now.items():
            usual, rare = (
                self.seen.left_usually[stage],
                self.seen.left_rarely.setdefault(stage, set()),
            )
            if not case.is_plain:
                usual |= left
            elif is_new:
                rare |= left
            rare -= usual

    def _steer(self, instructions: float) -> None:
        self.cost = 0
        for number in range(_MOST_RUNS):
            if not self._steered:
                return
            case, patch = self._steered.popleft()
            is_dear = self.cost + _PATIENCE * self._longest > instructions
            if is_dear and not (patch.is_sure and number < _SURE_RUNS):
                return
            case = case._replace(public=patch.applied(case.public), is_plain=True)
            self._visit(case, steers=True, is_magic=patch.is_sure)

    def _drawn(self) -> Inputs:
        return {name: draw(self._source) for name, draw in self.roles.secrets.items()}

    def _cases(self) -> Iterator[Case]:
        source, sizes = self._source, self.roles.public

        def with_public(public: Inputs) -> Case:
            return Case(self._drawn(), public, source.getrandbits(64))

        yield (first := with_public({name: source.randbytes(n) for name, n in sizes.items()}))
        yield with_public(flipped(first.public))
        for byte in (0, 0xFF):
            yield Case(_filled(first.secrets, byte), _filled(first.public, byte), 0, is_plain=True)
        while True:
            heads = {
                name: [source.sample(range(256), 256) for _ in range(min(size, HEAD_BYTES))]
                for name, size in sizes.items()
            }
            for number in range(256):
                starts = {name: bytes(each[number] for each in heads[name]) for name in sizes}
                yield with_public(
                    {n: s + source.randbytes(sizes[n] - len(s)) for n, s in starts.items()}
                )

    def _lacks_witness(self, spots: Mapping[Spot, object]) -> bool:
        return not spots.keys() <= self.seen.witnesses.keys()

    def _find_witnesses(self, case: Case, shown: dict[Spot, Showing], instructions: float) -> None:
        secrets = case.secrets
        patterns = [flipped(secrets), _filled(secrets, 0), _filled(secrets, 0xFF)]
        for number in range(_WITNESS_TRIES):
            if not self._lacks_witness(shown) or (number and self.cost >= instructions):
                return
            is_pattern = number < len(patterns)
            other = case._replace(
                secrets=patterns[number] if is_pattern else self._drawn(),
                is_plain=case.is_plain or is_pattern,
            )
            for spot, showing in self._run(other).items():
                # If only the number of visits differs, the cause is some branch before this site.
                before = shown.get(spot, showing)
                is_its_own = before.hits == showing.hits or spot[1].kind in _FORKS
                if before.trail != showing.trail and is_its_own:
                    self.seen.witnesses.setdefault(spot, (case, other))

    def _run(
        self, case: Case, *, gathers: bool = False, is_exact: bool = False
    ) -> dict[Spot, Showing]:
        """If it `gathers` remains, it does so from the strict run, unless they are to be exact."""
        roles, buffers = self.roles, self._machine.memory.buffers
        # Setup and the call count together, since one may leave scratch for the other.
        stores = {
            (name, stage == CLEANUP): array("q", bytes(8 * len(buffers[name])))
            for stage, names in roles.declassified.items()
            for name in names
        }
        counters = {
            stage: [(buffers[name], stores[name, stage == CLEANUP]) for name in names]
            for stage, names in roles.declassified.items()
        }
        self._block = b""
        shown = self._once(case, counters, is_strict=True, gathers=gathers and not is_exact)
        self.seen.strictly |= shown.keys()
        self.seen.has_scratch |= any(max(counts) > 1 for counts in stores.values())
        is_telling = shown or self._leave_more
        if (is_telling and any(counters.values())) or roles.has_ciphertext or is_exact:
            for counts in stores.values():
                counts[:] = array("q", (-n for n in counts))
            shown = self._once(case, counters, is_strict=False, gathers=is_exact)
        self.seen.hits |= Counter({spot: showing.hits for spot, showing in shown.items()})
        for spot, showing in shown.items():
            least, most = self.seen.bounds.get(spot, (showing.least, showing.most))
            self.seen.bounds[spot] = min(least, showing.least), max(most, showing.most)
            self.seen.residues[spot] = self.seen.residues.get(spot, 0) | showing.residues
        self.seen.runs += 1
        return shown

    def _once(
        self,
        case: Case,
        counters: Mapping[str, Sequence[tuple[range, "array[int]"]]],
        is_strict: bool,
        gathers: bool = False,
    ) -> dict[Spot, Showing]:
        remains = self._remains if gathers else None
        machine, tracker, roles = self._machine, self._tracker, self.roles
        shown: dict[Spot, Showing] = {}
        inputs, block = {**case.public, **case.secrets}, self._block
        tracker.limit = min(self._limit, patience(self._longest)) if case.is_plain else self._limit
        begun: list[str] = []
        self._stop, self._left_now = None, {}
        if self._leave_more:
            self._leave_more.clear()

        def taint(names: Sequence[str]) -> None:
            for name in names:
                area = machine.memory.buffers[name][: len(inputs[name])]
                tracker.shadow(area)[:] = b"\xff" * len(area)

        def start(stage: str) -> None:
            if is_strict and (stage == CALL or not begun):  # setup may take the IV
                taint(roles.ciphertext_in)
            tracker.watch(counters.get(stage, ()), block)
            tracker.start(len(begun) if remains else None)
            begun.append(stage)

        tracker.reset()
        taint(list(case.secrets))
        try:
            for stage in machine.stages(inputs, case.randomness, start):
                shown |= {(stage, site): each for site, each in tracker.showings().items()}
                self.cost += tracker.instructions + _RUN_COST
                if not case.is_plain:
                    self._longest = max(self._longest, tracker.instructions)
                if stage == CALL:
                    self._after_call()
                if remains:
                    remains.add(stage)
                if not self._remains:
                    left = self._left_now[stage] = self._left()
                    if roles.has_ciphertext and not case.is_plain:
                        self.seen.left.setdefault((stage, is_strict), set()).update(left)
                if self._leave_more is not None and self._leaves_more(stage):
                    self._leave_more.append(stage)
        except InputError as error:
            if not case.is_plain:
                raise
            shown |= {
                (begun[-1], site): each
                for site, each in tracker.showings().items()
                if (site.kind, site.pc) != (UNTRACKED, tracker.pc)  # a trap has no p-code
            }
            self.cost += min(tracker.instructions, _PATIENCE * self._longest) + _RUN_COST
            self._stop = Stop(begun[-1], error.cause)
        return shown

    def _left(self) -> set[int]:
        file, machine = self._tracker.file, self._machine
        tainted = {number for name, number in file.ids.items() if file.shadow(name)}
        architecture = machine.image.architecture
        counted = (*architecture.registers, *architecture.kept_in)
        names = zip(counted, machine.register_ids, strict=False)
        left = {name for name, number in names if number in tainted}
        words = (at for at, name in enumerate(machine.register_names) if name in left)
        return self._tracker.tainted_bytes() | {REGISTER_SPACE + at for at in words}

    def _after_call(self) -> None:
        self.seen.secret_loads += self._tracker.secret_loads
        if self.roles.ciphertext_out:
            name, size = self.roles.ciphertext_out
            block = self._machine.read(name)[:size]
            self._block = block if len(set(block)) >= _DISTINCT_BYTES else b""
