"""A run's folder: run.json, and a journal of the jobs that have finished."""

import fcntl
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import read_text, unwritable, write_atomic
from sidelock.harness.jobs import Job, Json, Outcome

FORMAT = "sidelock-run"
FORMAT_VERSION = 1
RECORD = "run.json"
REPORT = "report.html"
_JOURNAL = "jobs.jsonl"
_ELSEWHERE = "Give --out a new folder."


def read_record(folder: Path) -> Json:
    path = folder / RECORD
    try:
        record = json.loads(read_text(path, limit=1 << 30))
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("is not a sidelock run record", file=path, fix=_ELSEWHERE)
    if record.get("format_version") != FORMAT_VERSION:
        raise InputError("was written by a newer sidelock", file=path, fix="Upgrade sidelock.")
    return record


class RunFolder:
    """Holds a lock on the folder until closed; the system drops it if the process dies."""

    def __init__(self, out: Path | None, command: str) -> None:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{command}-{os.urandom(2).hex()}"
        self.path = out or Path("sidelock-runs") / stamp
        try:
            self._created = [path for path in (self.path, *self.path.parents) if not path.exists()]
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(self.path.iterdir()):
                self.path.chmod(0o700)
            self._lock = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise unwritable(self.path, error) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            fix = "Wait for it, or give --out another folder."
            raise InputError("is in use by another run", file=self.path, fix=fix) from None

    def earlier_record(self) -> Json | None:
        if (self.path / RECORD).exists():
            return read_record(self.path)
        for name in (REPORT, _JOURNAL):
            if (self.path / name).exists():
                raise InputError("would be overwritten", file=self.path / name, fix=_ELSEWHERE)
        return None

    def write_record(self, record: Json) -> None:
        header = {"format": FORMAT, "format_version": FORMAT_VERSION}
        write_atomic(self.path / RECORD, json.dumps(header | record, indent=1) + "\n")

    def finished_jobs(self) -> dict[str, Outcome]:
        outcomes = {}
        with suppress(FileNotFoundError), (self.path / _JOURNAL).open("rb") as journal:
            for line in journal:
                # A kill can tear the last line; that job simply runs again.
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    outcomes[entry["id"]] = Outcome(**entry["outcome"])
        return outcomes

    def save_job(self, job: Job, outcome: Outcome) -> None:
        entry = {"id": job.id, "job": asdict(job), "outcome": vars(outcome)}
        path = self.path / _JOURNAL
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "w") as journal:
                # The newline comes first, to part this entry from a torn one.
                journal.write("\n" + json.dumps(entry))
        except OSError as error:
            raise unwritable(path, error) from None

    def discard(self) -> None:
        """Take back a run that was refused before any job finished."""
        if not (self.path / _JOURNAL).exists():
            (self.path / RECORD).unlink(missing_ok=True)
            for path in self._created:
                with suppress(OSError):
                    path.rmdir()

    def close(self) -> None:
        os.close(self._lock)
