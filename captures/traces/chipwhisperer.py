"""ChipWhisperer 5 and 6 projects: a .cwp file that lists segments, each a few .npy files."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from sidelock.captures.damage import reading
from sidelock.captures.traces.numpy_files import npy_rows
from sidelock.captures.traces.rows import first_rows, joined
from sidelock.captures.traces.traceset import TRACES, Rows
from sidelock.harness.errors import InputError
from sidelock.harness.text import read_text

# knownkey.npy is left alone: it can be a pickle.
_FILES = {TRACES: "traces", "plaintext": "textin", "ciphertext": "textout", "key": "keylist"}
_MAX_SETTINGS_BYTES = 1 << 20
_WHOLE = "Copy the project together with its _data folder."


def _settings(path: Path) -> dict[str, str]:
    pairs = re.findall(
        r"^[ \t]*(\w+)[ \t]*=(.*)$", read_text(path, _MAX_SETTINGS_BYTES), re.MULTILINE
    )
    return {name.lower(): value.strip().strip("\"'") for name, value in pairs}


def segments(path: Path) -> Iterator[tuple[Path, int, dict[str, Path]]]:
    """Each listed segment's settings, number of traces and files. Stale ones may lie beside it."""
    project, seen = _settings(path), set()
    for name, listed in project.items():
        number = name.removeprefix("tracefile")
        if not number.isdigit() or project.get(f"enabled{number}", "").lower() == "false":
            continue
        parts = PureWindowsPath(listed).parts
        # A project that was moved or renamed keeps its old paths.
        places = [
            path.parent.joinpath(*parts[-3:]),
            Path(f"{path.with_suffix('')}_data", *parts[-2:]),
        ]
        if (config := next(filter(Path.is_file, places), None)) is None:
            raise InputError(f"lists {places[0]}, which is missing", file=path, fix=_WHOLE)
        if config.resolve() in seen:
            raise InputError(f"lists {config.name} twice", file=path, fix="Disable one of them.")
        seen.add(config.resolve())
        settings = _settings(config)
        if not settings.get("numtraces", "").isdigit() or "prefix" not in settings:
            raise InputError("gives no numTraces or no prefix", file=config, fix=_WHOLE)
        stem = config.parent / PureWindowsPath(settings["prefix"] + "_").name
        files = {role: Path(f"{str(stem)[:-1]}{ending}.npy") for role, ending in _FILES.items()}
        present = {role: file for role, file in files.items() if role == TRACES or file.exists()}
        yield config, int(settings["numtraces"]), present


def read_cwp(path: Path) -> dict[str, Rows]:
    parts: dict[str, list[Rows]] = {role: [] for role in _FILES}
    for _, count, files in segments(path):
        for role, file in files.items() if count else ():
            try:
                with reading(file):
                    rows = npy_rows(file)
            except InputError:
                if role in (TRACES, "plaintext"):
                    raise
                continue  # a capture without keys or replies stores a pickle of None
            if role == TRACES and rows.shape[0] < count:
                cause = f"has {rows.shape[0]:,} traces, and the project counts {count:,}"
                raise InputError(cause, file=file, fix=_WHOLE)
            if parts[role] and rows.shape[1:] != parts[role][0].shape[1:]:
                fix = "Disable the segments of other captures in the .cwp file."
                raise InputError("is not as wide as in the first segment", file=file, fix=fix)
            if rows.shape[0] >= count or role == "plaintext":
                parts[role].append(first_rows(rows, count))  # the rest are spare rows
    if not parts[TRACES]:
        raise InputError("lists no traces", fix="Call project.save() after the capture.")
    return {role: joined(rows) for role, rows in parts.items() if len(rows) == len(parts[TRACES])}
