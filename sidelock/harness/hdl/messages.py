"""Yosys's complaints about a design, in the words of the person who wrote it."""

import re
from collections.abc import Mapping
from pathlib import Path

from sidelock.harness.errors import InputError

_INSTANCE_ERROR = re.compile(r"Module `([^']+)' referenced in module `[^']+' in cell `([^']+)'")
_INCLUDE_ERROR = re.compile(r"Can't open include file `([^']+)'")
_PROCESS = re.compile(r"process `[^$']*\$(?:proc\$)?([^']+):(\d+)\$[^':]*'")
_STAGED_NAME = re.compile(r"(?<![/\w.-])[\w.-]+(?=:\d)")
_INSTANCE = r"Module `(?P<module>[^']+)' referenced in module `[^']+' in cell `(?P<signal>[^']+)' "
_WORDING = {
    r"Latch inferred for signal `(?:\w+\.)?(?P<signal>[^']+)' from always_comb": (
        "{signal} keeps its value on some path through always_comb, which makes a latch",
        "Assign it on every path.",
    ),
    r"Failed to get a constant init value for (?P<signal>[^\s:]+)": (
        "the initial value of {signal} is not a constant",
        "Use a wire for logic, or `initial assume` to constrain the first cycle.",
    ),
    r"Conflicting init\w* values for (?:signal )?(?P<signal>\S+)": (
        "{signal} has two initial values",
        "Keep one.",
    ),
    _INSTANCE + r"is not part of the design": (
        "no source has the module '{module}'",
        "Add its file to the sources.",
    ),
    _INSTANCE + r"is a blackbox": (
        "the module {module} is empty or a black box, so {signal} cannot be modelled",
        "Give it a body, with (* anyseq *) on any output that is to be free.",
    ),
    _INSTANCE + r"does not have a port named '(?P<port>[^']+)'": (
        "the module {module} of {signal} does not have a port named '{port}'",
        None,
    ),
}


def explained(
    error: InputError, texts: Mapping[str, str], origins: Mapping[str, Path]
) -> InputError:
    """With the user's own paths, a fix, and the line where Yosys names none."""
    original = _STAGED_NAME.sub(lambda name: str(origins.get(name[0], name[0])), error.cause)
    cause, fix, signal = original, error.fix, ""
    for pattern, (wording, advice) in _WORDING.items():
        if found := re.match(pattern, original):
            cause, fix, signal = wording.format(**found.groupdict()), advice, found["signal"]
    if process := _PROCESS.search(original):
        return InputError(cause, file=process[1], place=f"line {process[2]}", fix=fix)
    for pattern in () if error.file else _patterns(original, signal):
        for staged, path in origins.items():
            if found := re.search(pattern, texts.get(staged, "")):
                line = found.string.count("\n", 0, found.end()) + 1
                return InputError(cause, file=path, place=f"line {line}", fix=fix)
    file = origins.get(error.file or "", error.file)
    return InputError(cause, file=file, place=error.place, fix=fix)


def _patterns(cause: str, signal: str) -> list[str]:
    """That find what it is about in a source, the likeliest first."""
    name = re.escape(re.split(r"[ \[]", signal.rpartition(".")[2])[0])
    if instance := _INSTANCE_ERROR.match(cause):
        return [rf"\b{re.escape(instance[1])}\b[^;]*?\b{name}\s*\(", rf"\b{name}\s*\("]
    if include := _INCLUDE_ERROR.match(cause):
        return [rf'`include\s*"{re.escape(include[1])}"']
    return [rf"\b(?:initial|reg|logic)\b[^;]*?\b{name}\s*<?="] if name else []
