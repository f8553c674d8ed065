"""`capture`: power traces from a ChipWhisperer bench or the simulated board."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated

from sidelock.api import marks
from sidelock.api.command import Output, Replacing, command
from sidelock.api.inputs import cipher_inputs
from sidelock.api.result import WrittenFile, claim, conclude
from sidelock.captures.board.settings import Settings
from sidelock.captures.traces.source import fingerprint
from sidelock.captures.traces.write import writer_for
from sidelock.harness.errors import InputError, require
from sidelock.harness.files import unwritable
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.progress import warn
from sidelock.harness.records import Json
from sidelock.harness.run import Run

_TASKS = "sidelock.captures.board.tasks"
_CHUNKS = "chunks"
_FROM_SETTINGS = ("board", "target", "cipher", "core", "plan", "simulated")
_LEAST_RANGE = 0.05


@dataclass(frozen=True)
class CaptureRequest(Settings, Replacing):
    output: Output
    _: KW_ONLY
    store_key: Annotated[bool, Option("", "Whether the file holds the key.")] = True


@dataclass(frozen=True, kw_only=True)
class Capture(WrittenFile):
    """`traces` counts those captured: if the file is not written, they wait in the run's folder."""

    board: str
    target: str | None
    cipher: str | None
    core: str | None
    plan: str
    simulated: bool
    key: str | None = None
    fixed: str | None = None
    samples: int | None = None
    traces: int = 0
    resumed: int = 0
    clipped: int = 0
    retries: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        return self.warnings


@command
def capture(request: CaptureRequest, options: RunOptions) -> Capture:
    """Encrypt blocks under one key, and write their traces as .npz, .trs or HDF5.

    A trace is stored only if the reply is the right ciphertext.
    """
    settings, output = request.part(Settings).checked(), Path(request.output)
    _check_tools(settings, output)
    inputs = [*cipher_inputs(settings.cipher), *cipher_inputs(settings.core)]
    with Run(
        "capture",
        settings.identity,
        options if settings.simulated else replace(options, jobs=1),
        inputs=dict.fromkeys([*inputs, *([Path(request.program)] if request.program else [])]),
        packages=["numpy", *(["chipwhisperer"] if settings.target else [])],
    ) as run:
        return _Session(run, settings, options.progress, request.force).capture(
            output, request.store_key
        )


def _check_tools(settings: Settings, output: Path) -> None:
    writer_for(output)
    if settings.target:
        require("chipwhisperer", "board")


class _Session:
    def __init__(self, run: Run, settings: Settings, warn_early: bool, force: bool) -> None:
        self._run, self._settings, self._warn_early = run, settings, warn_early
        self._force, self._folder = force, run.folder / _CHUNKS
        self._arguments = {"settings": asdict(settings), "seed": run.seed}
        self._totals: Counter[str] = Counter()
        self._retries: Counter[str] = Counter()
        self._details: Json = {"top_code": settings.scope.top_code, "bench": {}, "curves": None}

    def capture(self, output: Path, store_key: bool) -> Capture:
        is_ours = self._run.earlier is not None or not self._folder.exists()
        try:
            result, details = self._kept(output, store_key) or self._record(output, store_key)
            conclude(self._run, result, details)
            if result.file:  # only now, so that a kill before this costs no trace
                for chunk in self._chunks():
                    chunk.unlink()
            return result
        finally:
            if is_ours:
                with suppress(OSError):  # unless it is empty
                    self._folder.rmdir()

    def _chunks(self) -> list[Path]:
        """The folder may hold the user's files too."""
        return list(self._folder.glob(f"{self._settings.chunk_prefix(self._run.seed)}-*.npz"))

    def _kept(self, output: Path, store_key: bool) -> tuple[Capture, Json] | None:
        """A finished capture whose file still stands. A board would give other traces."""
        earlier = self._run.earlier or {}
        details = earlier.get("details", {})
        if not output.is_file() or details.get("store_key") != store_key:
            return None
        if details.get("written") != fingerprint([output]):
            return None
        stored = {each.name: earlier["result"][each.name] for each in fields(Capture)}
        stored |= {"run": str(self._run.folder), "resumed": stored["traces"]}
        return Capture(**stored), details

    def _record(self, output: Path, store_key: bool) -> tuple[Capture, Json]:
        # Refuse a name that cannot be written before the capture, not after it.
        claim(self._run, output, marks.simulated_traces, self._force)
        if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
            fix = "Check that its folder exists and is writable."
            raise InputError("cannot be written", file=output, fix=fix)
        try:
            last = self._run_jobs(output, store_key)
        except InputError as error:
            if self._totals["traces"]:
                error.fix = f"{error.fix or ''} {self._how_to_resume()}".lstrip()
            raise
        last.raise_if_bug()
        written = last.status == "done"
        if written:
            self._details |= {"curves": last.value, "written": fingerprint([output])}
        settings, bench = self._settings, self._details["bench"]
        result = Capture(
            run=str(self._run.folder),
            status="written" if written else "undecided",
            file=str(output) if written else None,
            reason=None if written else f"{last.ending}. {self._how_to_resume()}",
            **{name: getattr(settings, name) for name in _FROM_SETTINGS},
            **{name: bench.get(name) for name in ("key", "fixed", "samples")},
            traces=self._totals["traces"],
            resumed=self._totals["resumed"],
            clipped=self._totals["clipped"],
            retries=dict(self._retries.most_common()),
            warnings=self._warnings(),
        )
        return result, self._details | {"store_key": store_key}

    def _run_jobs(self, output: Path, store_key: bool) -> Outcome:
        """The outcome of the last job: that which wrote the file, unless an earlier one failed."""
        run, wanted = self._run, self._settings.traces
        (tried,) = run.map([Job(f"{_TASKS}:try_bench", self._arguments)])
        if tried.status != "done":
            return tried
        bench = self._details["bench"] = tried.value
        self._make_room(output, wanted * bench["row_bytes"])
        arguments = self._arguments | {"folder": str(self._folder)}
        starts = range(0, wanted, bench["chunk_rows"])
        for index, start in enumerate(starts):
            chunk = {"index": index, "rows": min(starts.step, wanted - start)}
            run.submit(Job(f"{_TASKS}:capture_chunk", arguments | chunk, reusable=False))
        for _, outcome in run.outcomes():
            if outcome.status != "done":
                return outcome
            self._count(dict(outcome.value))
        claim(run, output, marks.simulated_traces, self._force)  # hours may have passed
        joining = {"chunks": len(starts), "output": str(output), "store_key": store_key}
        return run.map([Job(f"{_TASKS}:join_chunks", arguments | joining, reusable=False)])[0]

    def _make_room(self, output: Path, size: int) -> None:
        """The chunks and the file each take `size` bytes, until the file is finished."""
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise unwritable(self._folder, error) from None
        chunks = size - sum(path.stat().st_size for path in self._chunks())
        shared = self._folder.stat().st_dev == output.parent.stat().st_dev
        file = size * (2 if output.suffix.lower() == ".npz" else 1)  # its arrays are spooled first
        for folder, needed in ((output.parent, file + chunks * shared), (self._folder, chunks)):
            if needed > (free := shutil.disk_usage(folder).free):
                cause = f"has {free >> 20:,} MiB free, and the capture needs {needed >> 20:,}"
                fix = "Make room, or capture fewer traces or samples."
                raise InputError(cause, file=folder.resolve(), fix=fix)

    def _count(self, chunk: Json) -> None:
        if chunk["clipped"] and not self._totals["clipped"] and self._warn_early:
            warn("samples are clipping. Lower --gain.")
        self._retries.update(chunk.pop("retries"))
        self._totals.update(chunk)
        self._details["recording_seconds"] = self._totals["seconds"]

    def _how_to_resume(self) -> str:
        kept = f"{self._totals['traces']:,} of {self._settings.traces:,} traces are kept"
        return f"{kept}: to go on, repeat the command with --out {self._run.folder}"

    def _warnings(self) -> list[str]:
        warnings, curves = [], self._details["curves"]
        if clipped := self._totals["clipped"]:
            count = f"{clipped:,} of {self._totals['traces']:,} traces"
            warnings.append(f"{count} are clipped at the converter's limit. Lower --gain.")
        if curves:
            used = (max(curves["high"]) - min(curves["low"])) / self._settings.scope.top_code
            if used < _LEAST_RANGE:
                cause = f"The traces span {used:.1%} of the converter's range."
                warnings.append(f"{cause} Check the probe and --offset, or raise --gain.")
        return warnings
