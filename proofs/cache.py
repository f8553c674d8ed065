"""Findings, kept between runs under the hash of all that they depend on."""

import hashlib
import json
import os
import stat
from contextlib import suppress
from importlib import resources
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import write_atomic
from sidelock.harness.files.text import read_text
from sidelock.harness.version import package_version
from sidelock.proofs.steps import Finding, Step

_VERSION = 1
_CODE = {
    "proofs": ["**/*.py"],
    "harness": ["sources.py", "yosys.py"],
    "cnf_gen": ["netlist/*.py", "circuit/table.py"],
    "rtl_props": ["tag_check/*.j2"],
}
"""The files of each of our packages that a finding depends on."""


class Cache:
    """With no folder it keeps nothing. An entry that is damaged or of another version is a miss."""

    def __init__(self, folder: Path | None, yosys: str | None) -> None:
        self._folder = folder
        self._tools = hashlib.sha256(f"{yosys} {package_version('z3-solver')}".encode())
        for package, patterns in _CODE.items():
            home = Path(str(resources.files(f"sidelock.{package}")))
            for file in sorted(file for pattern in patterns for file in home.glob(pattern)):
                self._tools.update(file.read_bytes())

    def key(self, step: Step) -> str:
        return hashlib.sha256(self._tools.digest() + step.model_dump_json().encode()).hexdigest()

    def recall(self, key: str) -> Finding | None:
        with suppress(OSError, InputError, ValueError, KeyError, TypeError):
            if self._folder and _is_ours_alone(self._folder / f"{key}.json"):
                entry = json.loads(read_text(self._folder / f"{key}.json"))
                if (entry["version"], entry["key"]) == (_VERSION, key):
                    return Finding.model_validate(entry["finding"] | {"cached": True})
        return None

    def store(self, key: str, finding: Finding) -> None:
        if self._folder and finding.status != "undecided":
            entry = {"version": _VERSION, "key": key, "finding": finding.model_dump()}
            # A cache that cannot be written costs time, not a verdict.
            with suppress(OSError, InputError):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomic(self._folder / f"{key}.json", json.dumps(entry))
                (self._folder / f"{key}.json").chmod(0o600)


def _is_ours_alone(path: Path) -> bool:
    """Whoever else could have written an entry could have forged a verdict."""
    status = path.lstat()
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
