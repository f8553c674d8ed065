"""VHDL through GHDL: each entity that a design needs becomes a Verilog module of the same name."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.hdl import VHDL_SUFFIXES, Reading
from sidelock.harness.hdl.ghdl_gates import verilog_of
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.yosys import is_installed

CONVERTED = "from_vhdl.sv"
_STANDARDS = ("08", "93c")
"""The older is for sources that use a later keyword as a name."""
_ENTITY = re.compile(r"^\s*entity\s+(\w+)\s+is\b", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_MESSAGE = re.compile(r"^(\S+?):(\d+):\d+:(?!warning|note)(?:error:)? *(.*)", re.MULTILINE)


def converted(folder: Path, reading: Reading, texts: Mapping[str, str]) -> tuple[Reading, str]:
    """The reading with CONVERTED in place of its VHDL files, and that file's text."""
    files = [name for name in reading.units if name.lower().endswith(VHDL_SUFFIXES)]
    if not is_installed("ghdl"):
        fix = "Install it and put it on PATH, for example with `apt install ghdl`."
        raise InputError("VHDL needs the program ghdl, which is missing", file=files[0], fix=fix)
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
            dump = _synthesise(folder, [*settings, *files, "-e", name])
            modules.append(verilog_of(dump, name, generics, formal=reading.formal))
    others = [name for name in reading.units if name not in files]
    return replace(reading, units=[*others, CONVERTED]), "".join(modules)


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
