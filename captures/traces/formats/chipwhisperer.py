"""ChipWhisperer 5 and 6 projects: a .cwp file that lists segments, each a few .npy files.

An exported project is a zip of the same files, and is read without being unpacked.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import NamedTuple, cast

from sidelock.captures.damage import reading
from sidelock.captures.traces.formats.numpy_files import PickleError, member_rows, npy_rows
from sidelock.captures.traces.rows import first_rows, joined
from sidelock.captures.traces.stored import Stored, TraceFormat, listed
from sidelock.captures.traces.traceset import TRACES, Rows
from sidelock.harness.errors import InputError
from sidelock.harness.files.text import read_text, whole_lines

# knownkey.npy is left alone: it can be a pickle.
_FILES = {TRACES: "traces", "plaintext": "textin", "ciphertext": "textout", "key": "keylist"}
_MAX_SETTINGS_BYTES = 1 << 20
_EMPTY_PICKLE_BYTES = 512
"""A capture without keys or replies pickles a None for each, in this and a byte or two a trace."""
_WHOLE = "Copy the project together with its _data folder."


class _Folder:
    def size(self, file: PurePath) -> int | None:
        return Path(file).stat().st_size if Path(file).is_file() else None

    def text(self, file: PurePath) -> str:
        return read_text(Path(file), _MAX_SETTINGS_BYTES)

    def rows(self, file: PurePath) -> Rows:
        return npy_rows(Path(file))

    def beside(self, file: PurePath) -> set[PurePath]:
        return set(Path(file).parent.iterdir())

    def shown(self, file: PurePath) -> Path:
        return Path(file)


class _Archive(_Folder):
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._archive = path, archive
        self._members: dict[PurePath, zipfile.ZipInfo] = {
            PurePosixPath(member.filename): member for member in archive.infolist()
        }

    def size(self, file: PurePath) -> int | None:
        return self._members[file].file_size if file in self._members else None

    def text(self, file: PurePath) -> str:
        if (member := self._members[file]).file_size > _MAX_SETTINGS_BYTES:
            raise InputError("is too large for a project's settings", file=self.shown(file))
        stream = cast(io.BufferedIOBase, self._archive.open(member))
        return "".join(whole_lines(self._path, _MAX_SETTINGS_BYTES, lambda _: stream))

    def rows(self, file: PurePath) -> Rows:
        return member_rows(self._path, self._archive, self._members[file])

    def beside(self, file: PurePath) -> set[PurePath]:
        return {each for each in self._members if each.parent == file.parent}

    def shown(self, file: PurePath) -> Path:
        return self._path / file


class _Segment(NamedTuple):
    is_enabled: bool
    config: PurePath | None = None
    traces: int = 0
    files: dict[str, PurePath] = {}  # noqa: RUF012


def _settings(store: _Folder, file: PurePath) -> dict[str, str]:
    pairs = re.findall(r"^[ \t]*(\w+)[ \t]*=(.*)$", store.text(file), re.MULTILINE)
    names = [name.lower() for name, _ in pairs if name.lower().startswith("tracefile")]
    if len(set(names)) < len(names):
        fix = "Give each tracefile its own number."
        raise InputError("numbers two segments alike", file=store.shown(file), fix=fix)
    return {name.lower(): value.strip().strip("\"'") for name, value in pairs}


def _segment(store: _Folder, project: PurePath, entry: str, is_enabled: bool) -> _Segment:
    parts = PureWindowsPath(entry).parts
    # A project that was moved or renamed keeps its old paths.
    places = [
        project.parent.joinpath(*parts[-3:]),
        project.parent.joinpath(f"{project.stem}_data", *parts[-2:]),
    ]
    if (config := next((each for each in places if store.size(each) is not None), None)) is None:
        cause = f"lists {places[0]}, which is missing"
        raise InputError(cause, file=store.shown(project), fix=_WHOLE)
    settings = _settings(store, config)
    if not settings.get("numtraces", "").isdigit() or "prefix" not in settings:
        raise InputError("gives no numTraces or no prefix", file=store.shown(config), fix=_WHOLE)
    prefix = PureWindowsPath(settings["prefix"] + "_").name[:-1]
    files = {role: config.parent / f"{prefix}{ending}.npy" for role, ending in _FILES.items()}
    if is_enabled and int(settings["numtraces"]) and store.size(files[TRACES]) is None:
        raise InputError("is missing", file=store.shown(files[TRACES]), fix=_WHOLE)
    present = {role: file for role, file in files.items() if store.size(file) is not None}
    return _Segment(is_enabled, config, int(settings["numtraces"]), present)


def _segments(store: _Folder, project: PurePath) -> Iterator[_Segment]:
    settings, seen = _settings(store, project), set()
    for name, entry in settings.items():
        if not (number := name.removeprefix("tracefile")).isdigit():
            continue
        is_enabled = settings.get(f"enabled{number}", "true").lower() == "true"
        try:
            segment = _segment(store, project, entry, is_enabled)
        except InputError:
            if is_enabled:
                raise
            segment = _Segment(is_enabled)
        if is_enabled and segment.config:
            if (config := store.shown(segment.config).resolve()) in seen:
                cause = f"lists {config.name} twice"
                raise InputError(cause, file=store.shown(project), fix="Disable one of them.")
            seen.add(config)
        yield segment


def files_of(path: Path) -> Iterator[Path]:
    for segment in _segments(_Folder(), path):
        yield from [Path(segment.config)] if segment.config else []
        yield from map(Path, segment.files.values() if segment.is_enabled else [])


def _left_out(store: _Folder, segments: list[_Segment]) -> Iterator[str]:
    if disabled := [segment for segment in segments if not segment.is_enabled]:
        count, total = (sum(each.traces for each in some) for some in (disabled, segments))
        bound = "" if all(segment.config for segment in disabled) else "at least "
        yield (
            f"{bound}{count:,} of its {total:,} traces were left out: the project disables "
            f"{len(disabled):,} of its {len(segments):,} segments"
        )
    configs = {segment.config for segment in segments if segment.config}
    beside = store.beside(min(configs)) - configs
    if stale := sorted(file.name for file in beside if file.match("config_*.cfg")):
        yield f"segments that the project does not list were left out: {listed(stale)}"


def _segment_rows(store: _Folder, segment: _Segment, role: str) -> Rows | None:
    """None if the capture recorded none."""
    if (file := segment.files.get(role)) is None:
        return None
    with reading(store.shown(file)):
        try:
            rows = store.rows(file)
        except PickleError:
            if role == TRACES or (store.size(file) or 0) > _EMPTY_PICKLE_BYTES + 2 * segment.traces:
                raise
            return None
        if role != TRACES and 0 in rows.shape:
            return None
        if rows.shape[0] < segment.traces:
            cause = f"has {rows.shape[0]:,} rows, and the project counts {segment.traces:,} traces"
            raise InputError(cause, fix=_WHOLE)
        return first_rows(rows, segment.traces)  # the rest are spare rows


def _joined(store: _Folder, segments: list[_Segment], role: str) -> Rows | None:
    parts = [_segment_rows(store, segment, role) for segment in segments]
    if not (present := [rows for rows in parts if rows is not None]):
        return None
    fix = "Disable the segments of other captures in the .cwp file."
    if len(present) < len(parts):
        raise InputError(f"only {len(present):,} of {len(parts):,} segments have a {role}", fix=fix)
    for segment, rows in zip(segments, present, strict=True):
        if rows.shape[1:] != present[0].shape[1:]:
            file = store.shown(segment.files[role])
            raise InputError("is not as wide as in the first segment", file=file, fix=fix)
    return joined(present)


def _read(store: _Folder, project: PurePath) -> Stored:
    segments = list(_segments(store, project))
    if not (used := [segment for segment in segments if segment.is_enabled and segment.traces]):
        fix = "Call project.save() after the capture, and enable a segment."
        raise InputError("lists no traces", fix=fix)
    stored = Stored(warnings=list(_left_out(store, segments)))
    for role in _FILES:
        try:
            if (rows := _joined(store, used, role)) is not None:
                stored.arrays[role] = rows
        except InputError as error:
            if role in (TRACES, "plaintext"):
                raise
            stored.warnings.append(f"its {role}s were left out: {error}".rstrip("."))
    return stored


def read_cwp(path: Path) -> Stored:
    return _read(_Folder(), path)


def read_exported(path: Path, projects: list[PurePosixPath]) -> Stored:
    if len(projects) > 1:
        raise InputError(f"holds {len(projects)} projects", fix="Unpack it, and name one.")
    with zipfile.ZipFile(path) as archive:
        return _read(_Archive(path, archive), projects[0])


CWP = TraceFormat((".cwp",), read_cwp, is_whole_set=True, other_files=files_of)
