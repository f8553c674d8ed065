"""One command in a folder of its own, and what must hold however it ends."""

import hashlib
import json
import os
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from dask_cluster import eventually

from support import COMMAND

PLACES = ("runs", "made", "cache", "tmp")
_VARYING = ("seconds", "worst_seconds", "cached", "report", "vcd")
_DATA = (".npz", ".h5")


@dataclass(frozen=True)
class Ending:
    code: int
    result: dict
    messages: list[str]
    """What it said on standard error, but for warnings and progress."""


def _steady(value):
    if isinstance(value, dict):
        return {name: _steady(each) for name, each in value.items() if name not in _VARYING}
    return list(map(_steady, value)) if isinstance(value, list) else value


class Trial(ExitStack):
    def __init__(self, folder, case, inputs):
        super().__init__()
        self.folder, self.case, self._started = folder.resolve(), case, []
        for place in PLACES:
            (folder / place).mkdir()
        (folder / "in").symlink_to(inputs)
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        # Other programs keep their own caches, which take minutes to fill.
        others = {"YOWASP_CACHE_DIR": "YoWASP", "ZIG_GLOBAL_CACHE_DIR": "zig"}
        others["MPLCONFIGDIR"] = "matplotlib"
        ours = {"XDG_CACHE_HOME": str(folder / "cache"), "TMPDIR": str(folder / "tmp")}
        self._environment = {k: str(usual / v) for k, v in others.items()} | os.environ | ours

    def start(self, out="runs/first"):
        common = ["--json", "--out", out, "--seed", "1", "--jobs", "2", "--timeout", "3000"]
        log = self.folder / f"{len(self._started)}.log"
        with log.open("w") as errors, log.with_suffix(".json").open("w") as answer:
            process = subprocess.Popen(
                [*COMMAND, *self.case.arguments, *common],
                cwd=self.folder,
                env=self._environment,
                stdout=answer,
                stderr=errors,
                umask=0o022,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        process.log = log
        self._started.append(process)
        return process

    def await_run(self, process):
        """Until then, Python itself may be starting, and take a signal in its own way."""
        eventually(lambda: process.poll() is not None or (self.folder / "runs/first").exists())
        return time.monotonic()

    def end(self, *processes):
        for process in processes:
            process.wait()
        eventually(lambda: not self._processes())
        return [self._ending(process) for process in processes]

    def _ending(self, process):
        errors, answer = process.log.read_text(), process.log.with_suffix(".json").read_text()
        assert "Traceback" not in errors + answer, errors + answer
        chatter = ("warning: ", "Compiling Yosys", "Enabling: ", "Adding ")
        lines = [line for line in errors.splitlines() if not line.startswith(chatter)]
        messages = [line for line in lines if " jobs, " not in line]
        assert len(messages) <= 1, errors
        return Ending(process.returncode, json.loads(answer or "{}"), messages)

    def _processes(self):
        """Orphans too: all that the command starts works somewhere in the folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.folder):
                    found.append(process)
        return found

    def decided(self, ending):
        fields = ("status", *self.case.decided.split())
        return ending.code, _steady({name: ending.result.get(name) for name in fields})

    def files(self, *places):
        paths = (path for place in places for path in (self.folder / place).rglob("*"))
        return sorted(str(path.relative_to(self.folder)) for path in paths)

    def written(self):
        """The hash of each file of data that the command was asked for."""
        paths = (path for path in (self.folder / "made").iterdir() if path.suffix in _DATA)
        return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}

    def readable_by_others(self):
        paths = (self.folder / name for name in self.files(*PLACES))
        return [path for path in paths if path.is_file() and path.stat().st_mode & 0o077]

    def finished_work(self):
        """Each whole line of each journal, as its folder and its job."""
        jobs = []
        for journal in (self.folder / "runs").rglob("jobs.jsonl"):
            for line in journal.read_text().splitlines():
                with suppress(ValueError):
                    jobs.append((journal.parent, json.loads(line)["id"]))
        return jobs
