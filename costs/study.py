"""From a request to jobs, and from their results to each part's sheets."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from sidelock.captures.firmware.compile import build_job
from sidelock.captures.firmware.target import CALL, Calls
from sidelock.costs import bus, reencryption, shunt, workloads
from sidelock.costs.figures import Section, Sheet
from sidelock.costs.hardware import sheets as hardware_sheets
from sidelock.costs.hardware.activity import simulate_core, simulate_lanes
from sidelock.costs.hardware.cores import CORES
from sidelock.costs.hardware.synthesis import synthesise_core, synthesise_dispatcher
from sidelock.costs.ipsec.tasks import study_ipsec
from sidelock.costs.parameters import Parameters
from sidelock.costs.processor import sheets as processor_sheets
from sidelock.costs.processor.tasks import sweep_file, sweep_program
from sidelock.costs.request import TITLES, Request
from sidelock.costs.software import session
from sidelock.costs.software import sheets as software_sheets
from sidelock.costs.software.custom import parse_customs
from sidelock.costs.software.profile import Profile, profile
from sidelock.harness.errors import InputError, install_hint
from sidelock.harness.files import sha256
from sidelock.harness.files.outputs import free_name
from sidelock.harness.jobs import Job, Outcome, call
from sidelock.harness.run import Run

PROGRAM, VERSUS = "program", "versus"
_GCM = "aes128-gcm"

K = TypeVar("K")
T = TypeVar("T")


class Part(NamedTuple):
    jobs: list[Job[Any]]
    sheets: Callable[[], Iterable[Sheet]]
    """Called once all of those jobs are done."""


class Study:
    """`notes` says what was left out for want of an extra, and `unfinished` what ran out."""

    def __init__(self, run: Run, request: Request) -> None:
        self._run, self._request = run, request
        self._parameters = request.parameters
        self.notes: list[str] = []
        self.unfinished: dict[str, str] = {}
        self._images: dict[str, Path] = {}
        self._outcomes: dict[str, Outcome[object]] = {}

    def perform(self) -> list[Section]:
        """The parts that finished."""
        all_shipped = {"ipsec"} if self._request.program else {"ipsec", "software"}
        names = [n for n in self._request.parts if n not in all_shipped or self._can_emulate]
        self._run.label = "Building"
        if ending := self._build():
            self.unfinished = dict.fromkeys(names, f"the build stopped as {ending}")
            return []
        parts = {name: self._part(name) for name in names}
        # Synthesis comes last, so that a mistake in a user's file is found before it.
        ordered = sorted(names, key="hardware".__eq__)
        jobs = {job.id: job for name in ordered for job in parts[name].jobs}
        self._run.label = "Measuring"
        self._outcomes = dict(zip(jobs, self._run.map(list(jobs.values())), strict=True))
        finished = []
        for name, part in parts.items():
            for outcome in (self._outcomes[job.id] for job in part.jobs):
                outcome.raise_if_bug()
                if outcome.status != "done":
                    self.unfinished[name] = outcome.ending
            if name not in self.unfinished:
                finished.append(Section(name, TITLES[name], list(part.sheets())))
        return finished

    def _value(self, job: Job[T]) -> T:
        return cast(T, self._outcomes[job.id].value)

    def _values(self, jobs: Mapping[K, Job[T]]) -> dict[K, T]:
        return {name: self._value(job) for name, job in jobs.items()}

    def _needs_shipped(self) -> bool:
        request = self._request
        has_workload = request.program or request.address_traces
        needing = {"hardware", "software"} | (set() if has_workload else {"processor"})
        return not needing.isdisjoint(request.parts) and self._can_emulate

    @cached_property
    def _can_emulate(self) -> bool:
        if all(map(importlib.util.find_spec, ("unicorn", "elftools", "ziglang"))):
            return True
        cause = "The shipped programs, ciphers and IPsec are left out, as they need the audit extra"
        self.notes.append(f"{cause}. {install_hint('audit')}")
        return False

    def _build(self) -> str | None:
        """Why the images could not all be built, if so."""
        request, jobs = self._request, []
        if request.compiler:
            self._images[PROGRAM] = free_name(self._run.folder / "program.elf")
            sources, uses = list(map(Path, request.program)), list(request.calls.values())
            jobs.append(build_job(sources, request.compiler, uses, self._images[PROGRAM]))
        elif request.program:
            self._images[PROGRAM] = Path(request.program[0])
        if self._needs_shipped():
            self._images["shipped"] = free_name(self._run.folder / "shipped.elf")
            jobs.append(call(workloads.build_shipped, self._images["shipped"]).repeated())
        for outcome in self._run.map(jobs):
            outcome.raise_if_bug()
            if outcome.status != "done":
                return outcome.ending
        return None

    def _emulating(
        self,
        task: Callable[[Parameters, Path, str, Calls, int], T],
        image: str,
        calls: Mapping[str, Calls],
    ) -> dict[str, Job[T]]:
        if not (path := self._images.get(image)):
            return {}
        return {
            name: call(task, self._parameters, path, sha256(path), each, self._run.seed)
            for name, each in calls.items()
        }

    def _part(self, name: str) -> Part:
        request, parameters = self._request, self._parameters
        match name:
            case "hardware":
                return self._hardware()
            case "processor":
                return self._processor()
            case "software":
                return self._software()
            case "ipsec":
                return self._ipsec()
            case "session":
                return Part([], lambda: session.sheets(parameters.session))
            case "bus":
                job = call(bus.compare, parameters, request.transfers, self._run.seed)
            case "reencryption":
                job = call(reencryption.compare, parameters.reencryption)
            case _:
                assert request.shunt
                job = call(shunt.integrate, request.shunt)
        return Part([job], lambda: self._value(job))

    def _hardware(self) -> Part:
        settings, seed = self._parameters.hardware, self._run.seed
        counts = sorted(set(settings.lanes))
        in_c = self._emulating(profile, "shipped", {_GCM: workloads.CIPHERS[_GCM]})
        # The slowest jobs come first.
        core_areas = {name: call(synthesise_core, name) for name in CORES}
        lane_areas = {count: call(synthesise_dispatcher, count) for count in reversed(counts)}
        lane_times = {count: call(simulate_lanes, count) for count in reversed(counts)}
        core_times = {name: call(simulate_core, name, seed) for name in CORES}

        def sheets() -> Iterable[Sheet]:
            value = self._value
            cores = {name: (value(core_areas[name]), value(core_times[name])) for name in CORES}
            lanes = {n: (value(lane_areas[n]), value(lane_times[n])) for n in counts}
            cycles = value(in_c[_GCM]).total(CALL, "cycles") if in_c else None
            return hardware_sheets.sheets(settings, cores, lanes, cycles)

        areas = [*core_areas.values(), *lane_areas.values()]
        return Part([*in_c.values(), *areas, *lane_times.values(), *core_times.values()], sheets)

    def _processor(self) -> Part:
        request, parameters = self._request, self._parameters
        own = {name: calls for name, calls in request.calls.items() if name == PROGRAM}
        jobs = self._emulating(sweep_program, PROGRAM, own)
        for path in request.address_traces:
            name = Path(path).name
            while name in jobs:
                name += "'"
            jobs[name] = call(sweep_file, parameters, path)
        jobs = jobs or self._emulating(sweep_program, "shipped", workloads.PROGRAMS)
        return Part(
            list(jobs.values()), lambda: processor_sheets.sheets(parameters, self._values(jobs))
        )

    def _software(self) -> Part:
        request = self._request
        subject = PROGRAM if request.program else "packets"
        shipped = {name: workloads.PROGRAMS[name] for name in {subject} - {PROGRAM}}
        jobs = self._emulating(profile, PROGRAM, request.calls)
        jobs |= self._emulating(profile, "shipped", workloads.CIPHERS | shipped)

        def sheets() -> Iterator[Sheet]:
            profiles = {name: self._sized(name, self._value(job)) for name, job in jobs.items()}
            yield from software_sheets.sheets(profiles, self._parameters.software.caches)
            if request.customs:
                estimates = parse_customs(request.customs)
                yield software_sheets.custom_sheet(subject, profiles[subject], estimates)

        return Part(list(jobs.values()), sheets)

    def _ipsec(self) -> Part:
        job = call(study_ipsec, self._parameters, self._request.pcap, self._run.seed)

        def sheets() -> list[Sheet]:
            self.notes += self._value(job).notes
            return self._value(job).sheets

        return Part([job], sheets)

    def _sized(self, name: str, found: Profile) -> Profile:
        if name in self._request.calls and self._request.call_bytes:
            return replace(found, size=self._request.call_bytes)
        if found.size >= found.buffer_bytes:
            cause = f"reads all {found.buffer_bytes} bytes of its input, and may run past them"
            fix = "Pass less; or pass longer buffers within ctx or `ram`, and give `call_bytes`."
            raise InputError(cause, place="`call`" if name == PROGRAM else "`versus`", fix=fix)
        return found
