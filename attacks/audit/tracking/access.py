"""`access` from the tracker: each address, branch and slow operand that depends on a secret.

With a cipher, comparing runs also finds such places, and tells which wires they show. But it needs
luck with a rare branch, and takes the ciphertext for a secret. So the tracker says which places
depend on the key, and the comparison adds their wires, and those that depend on the plaintext.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from sidelock.attacks.audit.findings import VariableLeak, finding
from sidelock.attacks.audit.profile import AuditSettings, Seen, Sighting, TargetProfile
from sidelock.attacks.audit.results import ACCESS, RESIDUE, Witness
from sidelock.attacks.audit.tracking.detours import Detours, Doubt
from sidelock.attacks.audit.tracking.remains import Remains
from sidelock.attacks.audit.tracking.runs import Case, Roles, Spot, TrackedRuns
from sidelock.attacks.audit.tracking.untaken import untaken_branches
from sidelock.captures.firmware.debug import Frame
from sidelock.captures.firmware.emulation.events import JUMP, LOAD
from sidelock.captures.firmware.emulation.locate import (
    CONDITION,
    OPERAND,
    Activation,
    Locator,
    Origin,
    Variable,
)
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import CALL, PUBLIC, RETURN, SECRET, Target
from sidelock.captures.firmware.tracking import layout
from sidelock.captures.firmware.tracking.processors import processor_of
from sidelock.captures.firmware.tracking.tracker import Site, Tracker
from sidelock.harness.errors import InputError

_NAMES = {layout.OPERAND: OPERAND, layout.CONDITION: CONDITION}
# For each second of `budget`. A cipher has few paths, and the comparison runs it often.
_INSTRUCTIONS, _CIPHER_INSTRUCTIONS = 200_000, 10_000
_ARMV7 = 10  # as Tag_CPU_arch has it; the Cortex-M4 and later have other numbers
_CHOICE = "a mask, a conditional move or an index"

Line = tuple[Variable, Frame]


def _has_slow_products(image: Image, settings: AuditSettings) -> bool:
    """A Cortex-M3 ends a long multiplication early if its operands are small."""
    if settings.flat:
        return settings.flat.arch.lower() == "cortex-m3"
    sections = image.elf.iter_sections("SHT_ARM_ATTRIBUTES")
    tables = (
        t
        for s in sections
        for part in s.iter_subsections("aeabi")
        for t in part.iter_subsubsections()
    )
    return any(each.value == _ARMV7 for t in tables for each in t.iter_attributes("TAG_CPU_ARCH"))


def _declassified(target: Target) -> dict[str, list[str]]:
    return {stage: [n for n in target.declassify if n != RETURN] for stage in target.stages}


def declared_roles(target: Target) -> Roles:
    def drawn(size: int, source: random.Random) -> bytes:
        return source.randbytes(size)

    return Roles(
        secrets={name: partial(drawn, target.buffers[name]) for name in target.named(SECRET)},
        public={name: target.buffers[name] for name in target.named(PUBLIC)},
        declassified=_declassified(target),
    )


def cipher_roles(target: Target, key: Callable[[random.Random], bytes], block_bytes: int) -> Roles:
    """The ciphertext is public, whichever way it goes. A decrypted block stays secret."""
    declared, passed = declared_roles(target), target.bases(CALL) - target.declared.keys()
    blocks = [name for name in ("in", "inout") if name in passed]
    results = [name for name in ("out", "inout") if name in passed and not target.decrypt][:1]
    declassified = _declassified(target)
    declassified[CALL] = list(dict.fromkeys(declassified[CALL] + results))
    return Roles(
        secrets={**declared.secrets, target.key_buffer: key},
        public={**declared.public, **dict.fromkeys(blocks, block_bytes)},
        declassified=declassified,
        ciphertext_in=blocks if target.decrypt else (),
        ciphertext_out=(results[0], block_bytes) if results else None,
    )


def _witness(first: Case, second: Case) -> Witness:
    def in_hex(inputs: Mapping[str, bytes]) -> dict[str, str]:
        return {name: data.hex() for name, data in inputs.items()}

    secrets = [in_hex(first.secrets), in_hex(second.secrets)]
    return Witness(public=in_hex(first.public), secrets=secrets)


def _line(origin: Origin) -> Line:
    return origin.variable, origin.stack[0]


class Tracking:
    """What the tracker finds in a target."""

    def __init__(self, image: Image, settings: AuditSettings, roles: Roles) -> None:
        target, architecture = settings.target, image.architecture
        self._processor = processor_of(image)

        def monitor(machine: Machine) -> Tracker:
            tracker = Tracker(
                machine.engine,
                self._processor,
                target.instruction_limit,
                machine.register_ids[: len(architecture.registers)],
                slow_products=_has_slow_products(image, settings),
            )
            tracker.set_mode(layout.IDLE)  # while the image is loaded, there is no secret
            return tracker

        machine = self._machine = Machine(image, target, monitor)
        assert isinstance(machine.monitor, Tracker)
        self._tracker = machine.monitor
        self._tracker.set_mode(layout.USUAL)
        self._tracker.add_stubs(machine.code_address(stub.function) for stub in target.replaced)
        self._tracker.arguments = machine.memory.stack[
            machine.top_of_stack - architecture.word - machine.memory.stack.stop :
        ]
        self._has_cipher = bool(settings.cipher)
        self.remains = Remains(machine, self._tracker)
        """With a cipher, none are gathered."""
        runs = TrackedRuns(machine, self._tracker, roles, None if settings.cipher else self.remains)
        self.declassify_remains = runs.declassify_remains
        instructions = settings.budget * (
            _CIPHER_INSTRUCTIONS if settings.cipher else _INSTRUCTIONS
        )
        runs.explore(instructions, None if settings.cipher else settings.runs)
        self.seen, self._locator = runs.seen, Locator(machine)
        if not (self.seen.secret_loads or self.seen.hits):
            fix = "Check that it is given the secret, or what `setup` made of it."
            raise InputError("the call never reads a secret", place="`call`", fix=fix)
        self.untaken_branches = untaken_branches(machine, self._tracker, self._locator.debug)
        self._detours = Detours(runs, machine, self._tracker, self._variable_at)
        if roles.public or machine.surroundings.gave_randomness:
            self._detours.explore(instructions)

    def _variable_at(self, site: Site, address: int) -> Variable:
        return self._origin(replace(site, address=address)).variable

    def _origin(self, site: Site) -> Origin:
        general = self._machine.image.architecture.registers
        activation = Activation(None, 0, (), self._machine.top_of_stack)
        for caller in reversed(site.callers):
            registers = [0] * len(general)
            registers[self._frame_pointer] = caller.frame_pointer
            activation = Activation(activation, caller.pc, registers, caller.top)
        kind = LOAD if site.kind == layout.ADDRESS else JUMP
        address = site.address & 0xFFFFFFFF
        origin = self._locator.origin_in(activation, kind, site.pc, address, site.registers)
        name = _NAMES.get(site.kind, origin.variable.name)
        return origin._replace(variable=origin.variable._replace(name=name))

    @property
    def _frame_pointer(self) -> int:
        wanted = self._tracker.file.ids[self._processor.frame_pointer]
        return self._machine.register_ids.index(wanted)

    def _spots(self, stage: str) -> list[Spot]:
        own = [spot for spot in self.seen.hits if spot[0] == stage]
        # P-code tests a divisor for zero, which says nothing that the operand's finding does not.
        slow = {site.pc for _, site in own if site.kind == layout.OPERAND}
        return [
            (stage, site)
            for _, site in own
            if site.kind != layout.UNTRACKED
            and not (site.kind == layout.CONDITION and site.pc in slow)
        ]

    def leaks(self, stage: str) -> dict[Variable, VariableLeak]:
        found: dict[Variable, VariableLeak] = {}
        for spot in self._spots(stage):
            origin, hits = self._origin(spot[1]), self.seen.hits[spot]
            leak = found.setdefault(
                origin.variable, VariableLeak(origin.variable, depends_on="key", is_compared=False)
            )
            leak.origins[origin] += hits
            leak.secret_origins[origin] += hits
            outcomes = self.seen.residues[spot].bit_count()
            leak.outcomes = max(leak.outcomes, outcomes)
            leak.spread += (outcomes - 1).bit_length()
            if spot[1].kind in (layout.ADDRESS, layout.OPERAND):
                least, most = self.seen.bounds[spot]  # as far apart in any link
                leak.spread += (most - least).bit_length()
            if not leak.witness and spot in self.seen.witnesses:
                leak.witness = _witness(*self.seen.witnesses[spot])
        return found

    def merged(
        self, stage: str, compared: Mapping[Variable, VariableLeak]
    ) -> dict[Variable, VariableLeak]:
        """With what a comparison of runs found. Whatever matches a cipher's wire is kept."""
        tracked, strictly = self.leaks(stage), self.seen.strictly
        lines = {_line(origin) for leak in tracked.values() for origin in leak.origins}
        public = {_line(self._origin(site)) for at, site in strictly if at == stage} - lines
        # Past a branch on a secret or on the ciphertext, runs differ in ways that are not its own.
        stages = list(self._machine.calls)
        so_far = stages[: stages.index(stage) + 1]
        forks = {spot for spot in strictly if spot[0] in so_far and spot[1].kind == layout.BRANCH}
        is_public_fork = not forks <= self.seen.hits.keys()
        # But on a line that the tracker never came to, the comparison is all that there is.
        followed = self._detours.followed if is_public_fork and compared else ()
        vouched = {self._locator.debug.frames(pc)[0] for pc in followed}
        is_secret_fork = not forks.isdisjoint(self.seen.hits)
        for variable, leak in compared.items():
            is_consequence = is_secret_fork and leak.depends_on == "key"
            kept = Counter(
                {
                    origin: count
                    for origin, count in leak.origins.items()
                    if leak.wire_bits
                    or _line(origin) in lines
                    or not (is_consequence or _line(origin) in public or origin.stack[0] in vouched)
                }
            )
            if not kept:
                continue
            leak.origins = kept
            leak.secret_origins = Counter(
                {o: n for o, n in leak.secret_origins.items() if o in kept}
            )
            if own := tracked.get(variable):
                known = set(map(_line, kept))
                leak.origins.update({o: n for o, n in own.origins.items() if _line(o) not in known})
                leak.depends_on, leak.witness, leak.spread = "key", own.witness, own.spread
            tracked[variable] = leak
        return tracked

    def public_residue(self, stage: str) -> list[int]:
        """The bytes and registers that the stage left tainted only through the ciphertext."""
        strictly, finally_ = (self.seen.left.get((stage, s), set()) for s in (True, False))
        return sorted(strictly - finally_)

    def _place(self, pc: int) -> str:
        function, file, line = self._locator.debug.frames(pc)[0]
        where = f"{PurePath(file).name}:{line}" if file and line else None
        return f"{function or 'the code'} at {where or hex(pc - self._machine.image.base)}"

    def _gaps(self, sighting: Sighting) -> Iterator[str]:
        """Why a lack of findings there would prove nothing."""
        observer, stage = sighting.observer, sighting.stage
        seen, stages = self.seen, list(self._machine.calls)
        if failure := self._machine.load_failure:
            yield failure
        if (stop := seen.unfinished) and stages.index(stop.stage) <= stages.index(stage):
            yield f"a run did not end: {stop.cause}"
        for at, site in seen.hits if observer == ACCESS or not self._has_cipher else ():
            if at == stage and site.kind == layout.UNTRACKED:
                yield f"the tracker cannot follow the instruction of {self._place(site.pc)}"
        if observer == RESIDUE and seen.left_rarely.get(stage):
            yield (
                "a rare input leaves a secret where random ones do not; "
                "to find the variable, audit it without a cipher"
            )
        doubts = [each for each in self._detours.doubts if each.stage == stage]
        if observer == RESIDUE and not sighting.findings:  # else nearly any path leaves more
            yield from (self._described(each) for each in doubts if not each.site)
        if observer == ACCESS:
            # A comparison that is reported has more of its secret branches behind the first.
            known = {variable for variable in self.leaks(stage) if variable.storage == "code"}
            for each in doubts:
                if each.site and self._origin(each.site).variable not in known:
                    yield self._described(each)
        if observer == ACCESS or (observer == RESIDUE and not sighting.findings):
            yield from self._untried(stage)

    def _untried(self, stage: str) -> Iterator[str]:
        for switch in self._detours.switches.known.values():
            if switch.stage == stage and not switch.is_exhausted:
                yield (
                    f"the switch in {self._place(switch.site.pc)} may have cases that never ran; "
                    "raise the budget, or call a wrapper that leads to each"
                )
        if self._detours.is_cut_short:  # an untried path may lie in any stage, or leave to it
            yield "not every path that public inputs decide was tried; raise the budget"

    def _described(self, doubt: Doubt) -> str:
        what = f"leak in {self._place(doubt.site.pc)}" if doubt.site else "be left behind"
        why = f"the branch in {self._place(doubt.branch)}" if doubt.branch else _CHOICE
        return f"a secret would {what} if {why} went another way, which public inputs decide"

    def completed(self, profile: TargetProfile) -> TargetProfile:
        """With the tracker's own sightings of `access`, unless it has been merged into some."""
        sightings = list(profile.sightings)
        if all(each.observer != ACCESS for each in sightings):
            sightings += map(self._sighting, self._machine.calls)
        return replace(
            profile,
            sightings=[replace(each, gap=next(self._gaps(each), each.gap)) for each in sightings],
            tracked_runs=self.seen.runs,
            untaken_branches=self.untaken_branches,
        )

    def _sighting(self, stage: str) -> Sighting:
        leaks = sorted(self.leaks(stage).values(), key=lambda leak: not leak.witness)
        return Sighting(
            observer=ACCESS,
            stage=stage,
            findings=[finding(ACCESS, stage, leak, None) for leak in leaks],
            live_context=[],
            seen=Seen((), ()),
            is_exhaustive=True,
            is_sound=True,
        )
