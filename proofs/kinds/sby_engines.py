"""The engines that a .sby file asks for, and what runs in place of those that are not installed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from sidelock.harness.yosys import is_installed

_OURS = "--unroll z3"
_SOLVERS = {"yices": "yices-smt2"}
"""Where smtbmc's name for one is not its program's."""
_KEPT_OPTIONS = ("--stbv", "--stdt", "--nomem", "--syn")
"""They choose the encoding, on which a design with quantifiers depends."""
_ONE_HALF = ("--basecase", "--induction")


@dataclass(frozen=True)
class Engines:
    lines: list[str]
    missing: list[str]
    is_replaced: bool = False
    finds_invariants: bool = False
    """Whether one that was replaced would need no helper assertions."""

    @property
    def note(self) -> str:
        """For the result, if it is not from the file's own engines."""
        if not self.missing:
            return ""
        ours = "smtbmc z3" + (" and sidelock's search for invariants" * self.finds_invariants)
        outcome = f"{ours} ran instead" if self.is_replaced else "the other engines ran"
        verb = "are" if self.missing[1:] else "is"
        return f"{', '.join(self.missing)} {verb} not installed, so {outcome}"


def available(lines: Sequence[str], *, can_infer: bool) -> Engines:
    """`can_infer` if sidelock's search for invariants applies: to a proof with one clock."""
    kept, missing = [], []
    for words in map(str.split, lines):
        if words[0] == "smtbmc" and not _solver(words):
            own = list(takewhile("--".__ne__, words))
            kept.append(" ".join([*own, _OURS, *words[len(own) :]]))
        elif all(map(is_installed, _programs(words))):
            kept.append(" ".join(words))
        else:
            missing.append(words)
    names = list(dict.fromkeys(f"{words[0]} {_solver(words)}".strip() for words in missing))
    if not missing or any(set(line.split()).isdisjoint(_ONE_HALF) for line in kept):
        return Engines(kept, names)
    options = [option for option in _KEPT_OPTIONS if any(option in words for words in missing)]
    needs_no_help = can_infer and any(words[0] != "smtbmc" for words in missing)
    return Engines([" ".join(["smtbmc", *options, _OURS])], names, True, needs_no_help)


def _solver(words: Sequence[str]) -> str:
    own = takewhile("--".__ne__, words[1:])
    return next((word for word in own if word[0] != "-" and not word.isdecimal()), "")


def _programs(words: Sequence[str]) -> list[str]:
    solver, abc = _solver(words), os.environ.get("ABC", "yosys-abc")
    match words[0]:
        case "smtbmc":
            return [_SOLVERS.get(solver, solver)]
        case "abc":
            return [abc]
        case "aiger":
            return [os.environ.get(solver.upper(), solver)]
        case "btor":
            return [os.environ.get(solver.upper(), solver), "btorsim"]
    return [] if words[0] == "none" else [words[0]]
