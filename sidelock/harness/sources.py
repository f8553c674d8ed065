"""The user's RTL, copied into a job's folder under names that are safe in any script.

Yosys's own front end reads a design if it can, since it is the quicker and defines the dialect that
open formal tools use. What it refuses, or is known to misread, goes through slang.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from sidelock.harness.errors import InputError, quoted, require
from sidelock.harness.files import check_readable, write_atomic
from sidelock.harness.files.text import read_text
from sidelock.harness.hdl import (
    CONVERTED,
    LIBERTY_SUFFIXES,
    LIBRARY_MARK,
    VHDL_SUFFIXES,
    Reading,
    branches,
)
from sidelock.harness.hdl.cases import PROMISE, free_broken_cases
from sidelock.harness.hdl.file_lists import expand
from sidelock.harness.hdl.messages import explained
from sidelock.harness.hdl.misreads import HAS_INTERFACE, misread_port, misread_type, with_signs
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.yosys import elaborate, identifier, run_yosys

# Comments come first, so that a file named inside one is passed over.
_REFERENCE = re.compile(
    r'//.*|/\*(?s:.*?)(?:\*/|\Z)|(`include\s*|\$readmem[hb]\s*\(\s*)"([^"\n]+)"'
)
_COMPUTED_FILE = re.compile(r'`include\s*[^\s"]|\$readmem[hb]\s*\(\s*[^\s"]')
_UNPLACED = ("Multiple edge sensitive", "Found non-synthesizable event list", "Async reset")
"""Of faults in a block's events, which Yosys finds late and gives no line."""
_BRANCH = re.compile(r"\b(?:if|case[xz]?)\b|`include")
"""A design with none is spared the run of Yosys that keeps the multiplexers of its branches."""
_DEFINES = "defines_"
_MACRO = re.compile(r"([A-Za-z_][A-Za-z0-9_$]*)(?:=((?:(?!/\*)[^\n\r])*(?<!\\)))?")
# Yosys makes a new wire of one bit for a name inside an instance or an array, and only warns.
_REFUSE_PATHS = 'logger -werror "Identifier [^ ]*[.][^ ]* is implicitly declared"'
# It triggers a statement by an asynchronous reset as well, which no later pass can model.
_REFUSE_RESETS = "select -assert-none t:$check r:TRG_WIDTH>1 %i"
_MISREAD = re.compile(
    r"Identifier \S*\.\S* is implicitly declared(?! and)|Assertion failed: selection"
)


def names_unknown_files(texts: Iterable[str]) -> bool:
    """Whether a macro or a parameter names a file, so that the texts are not all that is read."""
    return any(map(_COMPUTED_FILE.search, texts))


def _is_verilog(name: str) -> bool:
    return name != CONVERTED and not name.lower().endswith((*VHDL_SUFFIXES, *LIBERTY_SUFFIXES))


class Sources:
    """Source files with all that they include, as plain UTF-8. Line numbers stay the same."""

    uses_slang = False
    """Once a design has needed it, every later one goes through it too."""

    def __init__(self, paths: Iterable[Path] = (), include_dirs: Sequence[Path] = ()) -> None:
        self.texts: dict[str, str] = {}
        """The content of each file, by its name in the job's folder."""
        self.origins: dict[str, Path] = {}
        """The user's path of each."""
        self.units: list[str] = []
        """The names to compile, in order; the others are included."""
        self._readings: dict[str, Reading] = {}
        self._include_dirs = include_dirs
        self._names: dict[Path, str] = {}
        for path in paths:
            self.add(path)

    @classmethod
    def named(
        cls,
        names: Iterable[str],
        home: Path,
        include_dirs: Sequence[Path] = (),
        defines: Sequence[str] = (),
        given: Mapping[Path, str] | None = None,
    ) -> Self:
        """From paths, globs and file lists. `given` has the text of files that are not on disk."""
        listing = expand(names, home)
        sources = cls((), [*include_dirs, *listing.include_dirs])
        sources.units += sources._defining([*listing.defines, *defines])
        for path in listing.files:
            sources.add(path, (given or {}).get(path))
        shelved = {
            path.stem: path
            for folder in reversed(listing.libraries)
            for path in (*folder.glob("*.v"), *folder.glob("*.sv"))
        }
        while shelved:
            text = "\n".join(sources.texts.values())
            defined = re.findall(r"^\s*(?:module|interface|package)\s+(\w+)", text, re.MULTILINE)
            wanted = shelved.keys() & set(re.findall(r"\w+", text)) - set(defined)
            if not wanted:
                break
            for name in sorted(wanted):
                sources.add(shelved.pop(name))
        for path in listing.lists:  # a run depends on them too
            sources._stage(path, None)
        return sources

    def _defining(self, macros: Sequence[str]) -> list[str]:
        """A file of these macros, if there are any. No script could hold their values safely."""
        if not (text := "".join(map(_definition, macros))):
            return []
        name = f"{_DEFINES}{_digest(text)}.vh"
        self.texts[name] = text
        return [name]

    def add(self, path: Path, text: str | None = None) -> str:
        """Add a file to compile, with `text` in place of its content if given."""
        name = self._stage(path, text)
        if name not in self.units:
            self.units.append(name)
        return name

    def _stage(self, path: Path, text: str | None) -> str:
        if text is None:
            check_readable(path)
        known = self._names.get(path.resolve())
        if known and text is None:
            return known
        plain = re.sub(r"[^A-Za-z0-9_.]", "_", path.name[-80:])
        name = self._names[path.resolve()] = known or f"{len(self._names)}_{plain}"
        self.origins[name] = path

        def redirect(reference: re.Match[str]) -> str:
            if reference[2]:
                for folder in (path.parent, *self._include_dirs):
                    found = folder / reference[2].replace("\\", "/")
                    if os.path.isfile(found):  # noqa: PTH113 - Path's raises on a long name
                        return f'{reference[1]}"{self._stage(found, None)}"'
            return reference[0]

        self.texts[name] = _REFERENCE.sub(redirect, read_text(path) if text is None else text)
        return name

    def by_origin(self) -> dict[Path, str]:
        """The text of each of the user's files."""
        return {path: self.texts[name] for name, path in self.origins.items()}

    def write(self, folder: Path) -> None:
        for name, text in self.texts.items():
            write_atomic(folder / name, with_signs(text) if _is_verilog(name) else text)

    def read(
        self,
        top: str,
        parameters: Mapping[str, int],
        defines: Iterable[str] = (),
        *,
        formal: bool = False,
        units: Sequence[str] | None = None,
        apart: str | None = None,
        multiclock: bool = False,
        split: Iterable[str] = (),
        every_gate: bool = False,
        free_cases: bool = False,
    ) -> list[str]:
        """Commands for `run_yosys` that elaborate a user's design, in whichever language.

        The options are those of a Reading. With `apart`, missing modules are left to the caller.
        """
        units = list(self.units if units is None else units)
        start = sum(name.startswith(_DEFINES) for name in units)
        units[start:start] = self._defining(list(defines))
        structs = sorted(set(map(identifier, split)))
        options = formal, apart, multiclock, structs, every_gate, free_cases and self._promises()
        reading = Reading(units, identifier(top), dict(parameters), *options)
        name = f"read_{_digest(repr(reading))}"
        self._readings[name] = reading
        return [f"script {name}.ys"]

    def _promises(self) -> bool:
        """Whether a `case` may promise synthesis anything. None in VHDL can."""
        return any(map(PROMISE.search, self._verilog()))

    def _verilog(self) -> list[str]:
        return [text for name, text in self.texts.items() if _is_verilog(name)]

    def read_commands(self, defines: Iterable[str] = (), *, formal: bool = False) -> list[str]:
        """For our own RTL, which Yosys's front end reads."""
        return _read_verilog(self.units, defines, ["-formal"] if formal else [])

    def run_yosys(self, folder: Path, script: Sequence[str]) -> str:
        """Write the files into `folder`, run the commands there and return the warnings."""
        self.write(folder)
        readings = {
            name: reading
            for name, reading in self._readings.items()
            if any(f"script {name}.ys" in command for command in script)
        }
        try:
            return self._run(folder, script, readings)
        except InputError as error:
            raise self.locate(error) from None

    def _run(self, folder: Path, script: Sequence[str], readings: dict[str, Reading]) -> str:
        readings = {name: self._without_vhdl(folder, each) for name, each in readings.items()}
        warnings: list[str] = []

        def with_yosys() -> str:
            for name, reading in readings.items():
                (folder / f"{name}.done").unlink(missing_ok=True)
                commands = [*_yosys_reading(reading), f"tee -q -o {name}.done log read"]
                if reading.every_gate and any(map(_BRANCH.search, self.texts.values())):
                    commands += [branches.BEFORE, f"write_rtlil {name}.il"]
                    warnings.append(run_yosys(folder, commands, self.origins))
                    branches.keep_multiplexers(folder / f"{name}.il")
                    commands = [f"read_rtlil {name}.il", "proc_mux"]
                elif reading.free_cases:
                    commands += [f"write_rtlil {name}.il"]
                    warnings.append(run_yosys(folder, commands, self.origins))
                    free_broken_cases(folder / f"{name}.il")
                    commands = [f"read_rtlil {name}.il"]
                write_atomic(folder / f"{name}.ys", "\n".join([*commands, ""]))
            return run_yosys(folder, script, self.origins)

        if any(_liberty_files(reading.units) for reading in readings.values()):
            log, texts = with_yosys(), self._verilog()  # slang would not know the cells
            if what := misread_type(texts) or misread_port("".join([*warnings, log]), texts):
                fix = "Give Verilog models of the cells in its place."
                raise InputError(f"with a Liberty file, Yosys may misread {what}", fix=fix)
            return log
        refusal = None
        if not self.uses_slang and not (readings and misread_type(self._verilog())):
            try:
                log = with_yosys()
                if not (readings and misread_port("".join([*warnings, log]), self._verilog())):
                    return log
            except (InputError, NoAnswerError) as error:
                is_read = all((folder / f"{name}.done").exists() for name in readings)
                if is_read and not (readings and str(error).startswith(_UNPLACED)):
                    raise
                refusal = error if isinstance(error, InputError) else None
        try:
            for name, reading in readings.items():
                write_atomic(folder / f"{name}.json", self.through_slang(folder, reading))
                check = "" if reading.apart else f"hierarchy -check -top {reading.top}\n"
                write_atomic(folder / f"{name}.ys", f"read_json {name}.json\n{check}")
        except InputError as error:
            if refusal is None:
                raise
            # The one that parsed the text knows better what is wrong with it.
            is_dialect = error.cause.startswith("syntax") and "syntax" not in refusal.cause
            raise refusal if is_dialect and not _MISREAD.match(refusal.cause) else error from None
        self.uses_slang = True
        return run_yosys(folder, script, self.origins)

    def through_slang(self, folder: Path, reading: Reading) -> str:
        """The design as Yosys's JSON. The files must be in `folder`."""
        require("pyslang", "rtl")
        from sidelock.harness.hdl import slang

        return slang.netlist(folder, reading, self.texts)

    def _without_vhdl(self, folder: Path, reading: Reading) -> Reading:
        if not any(name.lower().endswith(VHDL_SUFFIXES) for name in reading.units):
            return reading
        from sidelock.harness.hdl.ghdl import converted

        self.texts.pop(CONVERTED, None)
        reading, self.texts[CONVERTED] = converted(folder, reading, self.texts)
        write_atomic(folder / CONVERTED, self.texts[CONVERTED])
        return reading

    def locate(self, error: InputError) -> InputError:
        return explained(error, self.texts, self.origins)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _definition(macro: str) -> str:
    if not (parts := _MACRO.fullmatch(macro)):
        raise InputError(f"{quoted(macro)} is not NAME or NAME=VALUE", place="defines")
    return f"`define {parts[1]} {parts[2] or ''}\n"


def _read_verilog(units: Sequence[str], defines: Iterable[str], more: Sequence[str]) -> list[str]:
    options = ["-defer", *(f"-D{identifier(name)}" for name in defines), *more]
    # Verilog may use SystemVerilog's keywords as names.
    return [
        " ".join(
            ["read_verilog", *options, *([] if name.lower().endswith(".v") else ["-sv"]), name]
        )
        for name in units
    ]


def _liberty_files(units: Sequence[str]) -> list[str]:
    return [name for name in units if name.lower().endswith(LIBERTY_SUFFIXES)]


def _read_liberty(files: Sequence[str]) -> list[str]:
    """A cell whose function is not given is left out, and so is missing if it is used."""
    options = "-ignore_miss_func -ignore_miss_dir -ignore_miss_data_latch -ignore_buses"
    commands = [f"read_liberty {options} {name}" for name in files]
    marks = [
        f"setattr -mod -set {LIBRARY_MARK} 1",
        f"setattr -set {LIBRARY_MARK} 1 c:* w:* x:* %d",
        'setattr -set src "library" c:*',  # flattening adds an instance's place only to another
    ]
    return [*commands, *marks] if files else []


def _yosys_reading(reading: Reading) -> list[str]:
    options = [*(["-formal"] if reading.formal else []), *(["-pwires"] if reading.apart else [])]
    hierarchy = elaborate(reading.top, reading.parameters)
    libraries = _liberty_files(reading.units)
    return [
        _REFUSE_PATHS,
        *_read_liberty(libraries),
        *_read_verilog([name for name in reading.units if name not in libraries], (), options),
        hierarchy.replace(" -check", "") if reading.apart else hierarchy,
        f"select -assert-none A:{HAS_INTERFACE}",
        *([_REFUSE_RESETS] if reading.formal and not reading.multiclock else []),
        *(f"select -assert-none x:{port}" for port in reading.split),  # it forgets their members
    ]
