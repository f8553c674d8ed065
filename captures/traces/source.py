"""Which files make up a trace set, and what they cannot say for themselves."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from sidelock.captures.damage import reading
from sidelock.captures.traces.chipwhisperer import files_of
from sidelock.captures.traces.names import is_vague, role_of
from sidelock.captures.traces.traceset import GROUP, IV, TEXTS
from sidelock.harness.errors import InputError
from sidelock.harness.files import check_readable
from sidelock.harness.options import check_positive

_BESIDE = (".npy", ".txt", ".csv", ".tsv", ".hex", ".bin", ".raw", ".dat")


@dataclass(frozen=True)
class Source:
    """docs/power-analysis.md describes each field, as an option."""

    path: str
    plaintexts: str | None = None
    ciphertexts: str | None = None
    ivs: str | None = None
    groups: str | None = None
    traces: int | None = None
    dataset: str | None = None
    transpose: bool = False
    dtype: str | None = None
    samples: int | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        check_positive(traces=self.traces, samples=self.samples, offset=self.offset or None)

    @property
    def named_files(self) -> dict[str, Path]:
        named = {"plaintext": self.plaintexts, "ciphertext": self.ciphertexts, IV: self.ivs}
        return {r: Path(f) for r, f in (named | {GROUP: self.groups}).items() if f is not None}

    def files(self) -> list[Path]:
        """Every file that may be read."""
        with reading(Path(self.path)):
            return self._files(Path(self.path))

    def _files(self, path: Path) -> list[Path]:
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if file.is_file())
        else:
            check_readable(path)
            found = [path, *(file for files in companions(path).values() for file in files)]
        if path.suffix.lower() == ".cwp":
            found += files_of(path)
        found += self.named_files.values()
        for file in found:
            check_readable(file)
        if not found:
            raise InputError("is an empty folder", file=path, fix="Name a set of traces.")
        return list(dict.fromkeys(found))


def fingerprint(files: list[Path]) -> str:
    """Changes when a file does, without reading gigabytes."""
    facts = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def companions(path: Path) -> dict[str, list[Path]]:
    """The files beside one of traces, likeliest first: run1_pt.npy goes with run1_traces.npy."""
    parts = re.fullmatch(r"(.*?)(?:trace_?array|traces?|waves?)(.*)", path.stem, re.IGNORECASE)
    if not parts or path.suffix.lower() not in _BESIDE:
        return {}
    names = {
        file: file.stem.removeprefix(parts[1]).removesuffix(parts[2])
        for file in path.parent.iterdir()
        if file.stem.startswith(parts[1]) and file.stem.endswith(parts[2])
        if file.suffix.lower() in _BESIDE and file.is_file()
    }
    found: dict[str, list[Path]] = {}
    for file in sorted(names, key=lambda f: (is_vague(names[f]), f.suffix != path.suffix, f.name)):
        if (role := role_of(names[file])) in (*TEXTS, GROUP):
            found.setdefault(role, []).append(file)
        elif file.suffix == ".npy" and re.fullmatch("(mask|label)s?", names[file], re.IGNORECASE):
            found[names[file]] = [file]
    return found
