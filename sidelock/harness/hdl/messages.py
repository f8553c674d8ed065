"""Yosys's complaints about a design, in the words of the person who wrote it."""

import re
from typing import NamedTuple


class Complaint(NamedTuple):
    cause: str
    fix: str | None = None
    signal: str | None = None
    """By which its line can be found, where Yosys gives none."""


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


def reworded(cause: str) -> Complaint:
    for pattern, (wording, fix) in _WORDING.items():
        if found := re.match(pattern, cause):
            return Complaint(wording.format(**found.groupdict()), fix, found["signal"])
    return Complaint(cause)
