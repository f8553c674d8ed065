"""A run's folder: who may use it, and its record, run.json."""

import fcntl
import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import unwritable, write_atomic
from sidelock.harness.files.outputs import is_free, opens_with
from sidelock.harness.files.text import read_text
from sidelock.harness.files.versions import check_version
from sidelock.harness.progress import warn
from sidelock.harness.records import Json

FORMAT = "sidelock-run"
FORMAT_VERSION = 1
RECORD = "run.json"
REPORT = "report.html"
_JOURNAL = "jobs.jsonl"
_SCRATCH = ".sidelock-scratch"
_REPORT_MARK = opens_with(".*? · sidelock [a-z-]+</title>".encode())
_ELSEWHERE = "Give `out` a new folder."


def read_record(folder: Path) -> Json:
    path = folder / RECORD
    try:
        record = json.loads(read_text(path, limit=1 << 30))
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("is not a sidelock run record", file=path, fix=_ELSEWHERE)
    try:
        check_version(record.get("format_version"), FORMAT_VERSION)
    except InputError as error:
        raise error.at(path) from None
    return record


def check_report_is_ours(folder: Path) -> None:
    if not is_free(folder / REPORT, _REPORT_MARK):
        raise InputError("is not a report of sidelock's", file=folder / REPORT, fix="Move it away.")


class RunFolder:
    """Holds a lock on the folder until closed; the system drops it if the process dies."""

    def __init__(self, out: Path | None, command: str) -> None:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{command}-{os.urandom(2).hex()}"
        self.path = out or Path("sidelock-runs") / stamp
        self.journal, self.scratch = self.path / _JOURNAL, self.path.resolve() / _SCRATCH
        try:
            self._created = [path for path in (self.path, *self.path.parents) if not path.exists()]
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._found = set(self.path.iterdir())
            self._mode = self.path.stat().st_mode
            if not self._found:
                self.path.chmod(0o700)
            self._lock = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise unwritable(self.path, error) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            fix = "Wait for it, or give `out` another folder."
            raise InputError("is in use by another run", file=self.path, fix=fix) from None
        except OSError as error:  # some clusters' file systems have no locks
            warn(f"{self.path} cannot be locked ({error.strerror}): start no second run there")

    def earlier_record(self) -> Json | None:
        if os.path.lexists(self.path / RECORD):
            record = read_record(self.path)
            check_report_is_ours(self.path)
            return record
        for name in (REPORT, _JOURNAL):
            if os.path.lexists(self.path / name):
                raise InputError("would be overwritten", file=self.path / name, fix=_ELSEWHERE)
        return None

    def write_record(self, record: Json) -> None:
        header = {"format": FORMAT, "format_version": FORMAT_VERSION}
        write_atomic(self.path / RECORD, json.dumps(header | record, indent=1) + "\n")

    def holds_work(self) -> bool:
        """Whether a job has finished, or a run of its own has begun inside, since it was opened."""
        made = set(self.path.iterdir()) - self._found if self.path.is_dir() else set()
        return self.journal.exists() or any(any(path.glob(f"*/{RECORD}")) for path in made)

    def discard(self) -> None:
        """Take back a run that was refused, so that the corrected command can use the folder."""
        (self.path / RECORD).unlink(missing_ok=True)
        self._clear_scratch()
        with suppress(OSError):
            self.path.chmod(self._mode)
        for path in self._created:
            with suppress(OSError):
                path.rmdir()

    def _clear_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def close(self) -> None:
        self._clear_scratch()
        os.close(self._lock)
