"""From a request to jobs, and from their results to each part's sheets."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from sidelock.captures.firmware.target import CALL
from sidelock.costs import workloads
from sidelock.costs.figures import Sheet
from sidelock.costs.hardware import sheets as hardware_sheets
from sidelock.costs.hardware.activity import simulate_core, simulate_lanes
from sidelock.costs.hardware.cores import CORES
from sidelock.costs.hardware.synthesis import synthesise_core, synthesise_dispatcher
from sidelock.costs.parameters import Parameters
from sidelock.costs.processor import sheets as processor_sheets
from sidelock.costs.request import TITLES, Request
from sidelock.costs.software import session
from sidelock.costs.software import sheets as software_sheets
from sidelock.costs.software.custom import parse_customs
from sidelock.costs.software.profile import Profile
from sidelock.harness.errors import InputError, install_hint
from sidelock.harness.files import sha256
from sidelock.harness.files.outputs import free_name
from sidelock.harness.jobs import Job, call
from sidelock.harness.records import Json
from sidelock.harness.run import Run

PROGRAM, VERSUS = "program", "versus"
_GCM = "aes128-gcm"

Results = dict[str, Any]


class Part(NamedTuple):
    jobs: dict[str, Job]
    sheets: Callable[[Results], Iterable[Sheet]]
    """From the value of each of its jobs."""


def _job(task: str, **arguments: Any) -> Job:
    return Job(f"sidelock.costs.{task}", arguments)


def _whole(task: str, **arguments: Any) -> Part:
    """A part whose one job returns its sheets."""
    return Part({"": _job(task, **arguments)}, lambda results: (Sheet(**s) for s in results[""]))


class Study:
    """`notes` says what was left out for want of an extra, and `unfinished` what ran out."""

    def __init__(self, run: Run, request: Request) -> None:
        self._run, self._request = run, request
        self._parameters = Parameters.model_validate(request.parameters)
        self.notes: list[str] = []
        self.unfinished: dict[str, str] = {}
        self._images: dict[str, Path] = {}

    def perform(self) -> list[Json]:
        """The parts that finished, each with its name, title and sheets."""
        names = self._request.parts
        self._run.label = "Building"
        if ending := self._build():
            self.unfinished = dict.fromkeys(names, f"the build stopped as {ending}")
            return []
        parts = {name: self._part(name) for name in names}
        # Synthesis comes last, so that a mistake in a user's file is found before it.
        ordered = sorted(names, key="hardware".__eq__)
        jobs = {job.id: job for name in ordered for job in parts[name].jobs.values()}
        self._run.label = "Measuring"
        outcomes = dict(zip(jobs, self._run.map(list(jobs.values())), strict=True))
        finished = []
        for name, part in parts.items():
            own = {key: outcomes[job.id] for key, job in part.jobs.items()}
            for outcome in own.values():
                outcome.raise_if_bug()
                if outcome.status != "done":
                    self.unfinished[name] = outcome.ending
            if name not in self.unfinished:
                sheets = part.sheets({key: outcome.value for key, outcome in own.items()})
                finished.append(
                    {"name": name, "title": TITLES[name], "sheets": [*map(asdict, sheets)]}
                )
        return finished

    def _needs_shipped(self) -> bool:
        request = self._request
        has_workload = request.program or request.address_traces
        needing = {"hardware", "software"} | (set() if has_workload else {"processor"})
        if needing.isdisjoint(request.parts):
            return False
        if all(map(importlib.util.find_spec, ("unicorn", "elftools", "ziglang"))):
            return True
        cause = "The shipped programs and ciphers are left out, as they need the audit extra"
        self.notes.append(f"{cause}. {install_hint('audit')}")
        return False

    def _build(self) -> str | None:
        """Why the images could not all be built, if so."""
        request, jobs = self._request, []
        if request.compiler:
            self._images[PROGRAM] = free_name(self._run.folder / "program.elf")
            every = [calls[stage] for calls in request.calls.values() for stage in ("setup", CALL)]
            arguments = {
                "sources": request.program,
                "compiler": request.compiler,
                "calls": request.calls[PROGRAM] | {"setup": "", CALL: ";".join(every)},
                "output": str(self._images[PROGRAM]),
            }
            # Never reused: a header may have changed.
            jobs.append(Job("sidelock.costs.emulation:compile_sources", arguments, reusable=False))
        elif request.program:
            self._images[PROGRAM] = Path(request.program[0])
        if self._needs_shipped():
            self._images["shipped"] = free_name(self._run.folder / "shipped.elf")
            arguments = {"output": str(self._images["shipped"])}
            jobs.append(Job("sidelock.costs.workloads:build_shipped", arguments, reusable=False))
        for outcome in self._run.map(jobs):
            outcome.raise_if_bug()
            if outcome.status != "done":
                return outcome.ending
        return None

    def _emulating(self, task: str, image: str, calls: dict[str, Json]) -> dict[str, Job]:
        if image not in self._images:
            return {}
        path = self._images[image]
        shared = {"parameters": self._request.parameters, "seed": self._run.seed}
        return {
            name: _job(task, image=str(path), digest=sha256(path), calls=each, **shared)
            for name, each in calls.items()
        }

    def _profiles(self, image: str, calls: dict[str, Json]) -> dict[str, Job]:
        return self._emulating("software.tasks:profile", image, calls)

    def _part(self, name: str) -> Part:
        request = self._request
        match name:
            case "hardware":
                return self._hardware()
            case "processor":
                return self._processor()
            case "software":
                return self._software()
            case "bus":
                given = {"path": request.transfers, "seed": self._run.seed}
                return _whole("bus:compare", parameters=request.parameters, **given)
            case "reencryption":
                return _whole("reencryption:compare", parameters=request.parameters)
            case "session":
                return Part({}, lambda _: session.sheets(self._parameters.session))
        return _whole("shunt:integrate", **request.shunt or {})

    def _hardware(self) -> Part:
        settings = self._parameters.hardware
        counts = sorted(set(settings.lanes))
        jobs = self._profiles("shipped", {_GCM: workloads.CIPHERS[_GCM]})
        for name in CORES:
            jobs[f"area {name}"] = call(synthesise_core, name)
        for count in reversed(counts):
            jobs[f"area {count}"] = call(synthesise_dispatcher, count)
            jobs[f"time {count}"] = call(simulate_lanes, count)
        for name in CORES:
            jobs[f"time {name}"] = call(simulate_core, name, self._run.seed)

        def sheets(results: Results) -> Iterable[Sheet]:
            gcm = results.get(_GCM)
            in_c = Profile(gcm, gcm["bytes"]).total(CALL, "cycles") if gcm else None
            cores = {name: (results[f"area {name}"], results[f"time {name}"]) for name in CORES}
            lanes = {n: (results[f"area {n}"], results[f"time {n}"]) for n in counts}
            return hardware_sheets.sheets(settings, cores, lanes, in_c)

        return Part(jobs, sheets)

    def _processor(self) -> Part:
        request, task = self._request, "processor.tasks:sweep_program"
        jobs = self._emulating(task, PROGRAM, {PROGRAM: request.calls.get(PROGRAM, {})})
        for path in request.address_traces:
            name = Path(path).name
            while name in jobs:
                name += "'"
            jobs[name] = _job(
                "processor.tasks:sweep_file", parameters=request.parameters, path=path
            )
        jobs = jobs or self._emulating(task, "shipped", workloads.PROGRAMS)
        return Part(jobs, lambda runs: processor_sheets.sheets(self._parameters, runs))

    def _software(self) -> Part:
        request = self._request
        subject = PROGRAM if request.program else "packets"
        customs = request.customs or (() if request.program else workloads.PACKET_CUSTOMS)
        shipped = {name: workloads.PROGRAMS[name] for name in {subject} - {PROGRAM}}
        jobs = self._profiles(PROGRAM, request.calls)
        jobs |= self._profiles("shipped", workloads.CIPHERS | shipped)

        def sheets(results: Results) -> Iterator[Sheet]:
            profiles = {name: self._profile(name, found) for name, found in results.items()}
            if profiles:
                yield from software_sheets.sheets(profiles, self._parameters.software.caches)
            if customs and subject in profiles:
                estimates = parse_customs(customs)
                yield software_sheets.custom_sheet(subject, profiles[subject], estimates)

        return Part(jobs, sheets)

    def _profile(self, name: str, found: Json) -> Profile:
        if name in self._request.calls and self._request.call_bytes:
            return Profile(found, self._request.call_bytes)
        if found["bytes"] >= found["buffer_bytes"]:
            cause = f"reads all {found['buffer_bytes']} bytes of its input, and may run past them"
            fix = "Pass less; or pass longer buffers within ctx or `ram`, and give `call_bytes`."
            raise InputError(cause, place="`call`" if name == PROGRAM else "`versus`", fix=fix)
        return Profile(found, found["bytes"] or None)
