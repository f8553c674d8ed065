"""VHDL through GHDL: each entity that a design needs becomes a Verilog module of the same name."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import write_atomic
from sidelock.harness.hdl import CONVERTED, VHDL_SUFFIXES, Reading
from sidelock.harness.hdl.ghdl_folds import Marks
from sidelock.harness.hdl.ghdl_gates import verilog_of
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.yosys import is_installed

_STANDARDS = ("08", "93c")
"""The older is for sources that use a later keyword as a name."""
_ENTITY = re.compile(r"^\s*entity\s+(\w+)\s+is\b", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
# A comment that starts with `psl` is code, over as many lines as its directive takes.
_PSL_OR_PROSE = re.compile(r"""(--\s*psl\b[^;]*.*)|--.*|/\*(?s:.*?)\*/|'"'|"[^"\n]*\"""", re.I)
_STRONG = re.compile(r"\b(?:eventually|until|before|next_event\w*)!|\}\s*!", re.IGNORECASE)
_MESSAGE = re.compile(r"^(\S+?):(\d+):\d+:(?!warning|note)(?:error:)? *(.*)", re.MULTILINE)


def converted(folder: Path, reading: Reading, texts: Mapping[str, str]) -> tuple[Reading, str]:
    """The reading with CONVERTED in place of its VHDL files, and that file's text."""
    files = [name for name in reading.units if name.lower().endswith(VHDL_SUFFIXES)]
    if not is_installed("ghdl"):
        fix = "Install it and put it on PATH, for example with `apt install ghdl`."
        raise InputError("VHDL needs the program ghdl, which is missing", file=files[0], fix=fix)
    for name in files if reading.formal else ():
        _refuse_liveness(name, texts[name])
    vhdl = "\n".join(texts[name] for name in files)
    entities = set(map(str.lower, _ENTITY.findall(vhdl)))
    verilog = _COMMENT.sub("", "\n".join(text for name, text in texts.items() if name not in files))
    instantiated = re.findall(r"\b(\w+)\s+(?:#|\w+\s*[(\[])", verilog)
    defined = re.findall(r"\bmodule\s+(\w+)", verilog)
    modules = []
    for name in dict.fromkeys([reading.top, *instantiated]):
        if name.lower() in entities and name not in defined:
            generics = reading.parameters if name == reading.top else {}
            settings = [_setting(generic, value, vhdl) for generic, value in generics.items()]
            dump, marks = _synthesise(folder, [*settings, *files, "-e", name]), None
            if reading.every_gate:
                marks = Marks({file: texts[file] for file in files})
                dump = _with_every_gate(folder, settings, marks, name)
            modules.append(verilog_of(dump, name, generics, marks, formal=reading.formal))
    others = [name for name in reading.units if name not in files]
    return replace(reading, units=[*others, CONVERTED]), "".join(modules)


def _with_every_gate(folder: Path, settings: list[str], marks: Marks, entity: str) -> str:
    for name, text in marks.texts.items():
        write_atomic(folder / name, text)
    try:
        # These leave the gates that nothing reads, which making memories would sweep away too.
        return _synthesise(folder, ["-dc", "-dm", *settings, *marks.texts, "-e", entity])
    except InputError as error:
        file, line = marks.origin(str(error.file), (error.place or "").removeprefix("line "))
        place = f" at {file.partition('_')[2]}:{line}" if error.file else ""
        raise NoAnswerError(f"GHDL could not keep every gate{place} ({error.cause})") from None


def _refuse_liveness(name: str, text: str) -> None:
    """GHDL takes a strong operator of PSL for a weak one, which may wait for ever."""
    code = _PSL_OR_PROSE.sub(lambda each: each[1] or "\n" * each[0].count("\n"), text)
    if found := _STRONG.search(code):
        line = code.count("\n", 0, found.start()) + 1
        cause = f"liveness, as `{found[0]}` asks for, is not supported"
        fix = "Assert a bound instead, with next_e[m to n]."
        raise InputError(cause, file=name, place=f"line {line}", fix=fix)


def _setting(generic: str, value: int, vhdl: str) -> str:
    declared = rf"\b{re.escape(generic)}\b[\w\s,]*:\s*(?:in\s+)?boolean\b"
    is_boolean = re.search(declared, vhdl, re.IGNORECASE)
    return f"-g{generic}={bool(value) if is_boolean else int(value)}"


def _synthesise(folder: Path, arguments: list[str]) -> str:
    logs = []
    for standard in _STANDARDS:
        options = [f"--std={standard}", "-frelaxed", "-fsynopsys", "-fpsl", "--out=dump"]
        done = subprocess.run(
            ["ghdl", "--synth", *options, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode == 0:
            return done.stdout
        logs.append(done.stderr + done.stdout)
    if message := _MESSAGE.search(logs[0]):
        raise InputError(message[3], file=message[1], place=f"line {message[2]}")
    if done.returncode < 0 or "GHDL Bug occurred" in logs[0]:
        raise NoAnswerError("GHDL crashed")
    raise InputError(logs[0].strip().rpartition("\n")[2].rpartition(": ")[2])
