"""The start of a .sby script, as sources that sidelock's own front ends can read.

That serves a script written for Verific, slang or GHDL, or one whose files Yosys refuses. slang
flattens a design, so a later command that picks out a module would pick nothing, and an assumption
that it was to remove would stay. Such a script is not translated.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.hdl.file_lists import expand
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.sources import Sources

OTHER_FRONT_ENDS = ("verific", "read_slang", "ghdl", "plugin")
_READS = ("read", "read_verilog", "verilog_defines", *OTHER_FRONT_ENDS)
_IDLE = re.compile(
    r"-(?:sv\d*|vlog\w+|vhdl\w*|(?:no)?verific|defer|-std=08|-single-unit|-compat-mode|fpsl"
    r"|check|smtcheck)"
)
_WHOLE_DESIGN = re.compile(
    r"(?:prep|proc|flatten|opt\w*|memory\w*|async2sync|clk2fflogic|chformal|setundef|techmap"
    r"|tribuf|dffunmap|check|stat|hierarchy)(?:\s+(?:-\S+|\d+))*"
)
_NUMBER = re.compile(r"(?:(?:32)?'[sS]?([bodhBODH]))?(-?[\da-fA-F_]+)")
"""Another width would be lost, and a parameter with no type takes its value's."""
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}


class UntranslatableError(NoAnswerError):
    def __init__(self, command: str) -> None:
        cause = f"the script's command {quoted(command, 80)} cannot be applied"
        super().__init__(f"{cause} to a design that is read through slang or GHDL")


@dataclass
class Script:
    """Files are named from the task's folder of sources."""

    steps: list[str | Path] = field(default_factory=list)
    """In order, each file and the directives between them."""
    include_dirs: list[Path] = field(default_factory=lambda: [Path()])
    macros: set[str] = field(default_factory=set)
    """Those that outlast one command."""
    top: str = ""
    parameters: dict[str, int] = field(default_factory=dict)
    rest: list[str] = field(default_factory=list)
    """The commands that follow the reading."""

    def define(self, macros: Sequence[str]) -> None:
        self.steps.append("".join(map(_define, macros)))
        self.macros.update(macro.partition("=")[0] for macro in macros)

    def sources(self, folder: Path) -> Sources:
        sources = Sources((), [folder / each for each in self.include_dirs])
        for number, step in enumerate(self.steps):
            if isinstance(step, Path):
                sources.add(folder / step)
            else:
                sources.add(folder / f"script{number}.svh", step)
        return sources


def translate(commands: Sequence[str], folder: Path) -> Script:
    script, modules = Script(), set()
    for command in commands:
        name, *words = command.split()
        try:
            if name in _READS and not script.rest:
                if name != "plugin":
                    _read(script, name, iter(words), folder)
            elif name in ("hierarchy", "chparam") and not script.rest:
                modules.update(_settings(script, iter(words)))
            else:
                script.rest.append(_later(script, command))
        except (ValueError, StopIteration):
            raise UntranslatableError(command) from None
    if modules - {script.top}:
        raise UntranslatableError(f"chparam {min(modules - {script.top})}")
    if not script.top:
        raise InputError("the script names no top module", fix="End it with `prep -top NAME`.")
    return script


def _read(script: Script, command: str, words: Iterator[str], folder: Path) -> None:
    files: list[Path] = []
    macros: list[str] = []
    mode = ["SYNTHESIS"]
    for word in words:
        if word in ("-define", "-vlog-define"):
            script.define(list(words))
        elif word in ("-undef", "-vlog-undef"):
            for name in words:
                script.steps.append(f"`undef {name}\n")
                script.macros.discard(name)
        elif word in ("-incdir", "-vlog-incdir"):
            script.include_dirs += map(Path, words)
        elif word in ("--top", "-import", "-e"):
            script.top = next(words)
        elif word.startswith("-D"):
            macros.append(word[2:] or next(words))
        elif word.startswith("-I"):
            script.include_dirs.append(Path(word[2:] or next(words)))
        elif word.startswith(("-G", "-g")):
            name, value = (word[2:] or next(words)).split("=")
            script.parameters[name] = _number(value)
        elif word == "-j":
            next(words)
        elif word in ("-formal", "-nosynthesis", "--no-synthesis-define"):
            mode = ["FORMAL"] if word == "-formal" else []
        elif word[0] not in "-+" or word in ("-f", "-F"):
            listing = expand([next(words) if word[0] == "-" else word], folder)
            files += listing.files
            macros += listing.defines
            script.include_dirs += listing.include_dirs
        elif not _IDLE.fullmatch(word):
            raise ValueError(word)
    if command == "verilog_defines":
        script.define(macros)
    elif files:
        # Each command has its own macros, and a file read without -formal may hide assumptions.
        macros = [*mode, *macros]
        own = [macro for macro in macros if macro.partition("=")[0] not in script.macros]
        undefine = "".join(f"`undef {macro.partition('=')[0]}\n" for macro in own)
        start = "" if "FORMAL" in script.macros else "`undef FORMAL\n"
        script.steps += [start + "".join(map(_define, macros)), *files, undefine]


def _define(macro: str) -> str:
    name, _, value = macro.partition("=")
    return f"`define {name} {value or 1}\n"


def _number(text: str) -> int:
    if not (found := _NUMBER.fullmatch(text)):
        raise ValueError(text)
    return int(found[2], _BASES[(found[1] or "d").lower()])


def _settings(script: Script, words: Iterator[str]) -> list[str]:
    """Returns the modules that the command is limited to."""
    modules = []
    for word in words:
        if word == "-top":
            script.top = next(words)
        elif word in ("-chparam", "-set"):
            name = next(words)
            script.parameters[name] = _number(next(words))
        elif word[0] != "-":
            modules.append(word)
        elif not _IDLE.fullmatch(word):
            raise ValueError(word)
    return modules


def _later(script: Script, command: str) -> str:
    if top := re.search(r"\s-top\s+(\S+)", command):
        if script.top not in ("", top[1]):
            raise ValueError(command)
        script.top = top[1]
    bare = command.replace(top[0], "") if top else command
    cuts_the_top = re.fullmatch(rf"cutpoint(?:\s+{re.escape(script.top)}/\w+)+", command)
    if not (cuts_the_top or _WHOLE_DESIGN.fullmatch(bare)):
        raise ValueError(command)
    return command
