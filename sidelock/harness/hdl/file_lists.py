"""The files that names stand for: a path, a glob, or a simulator's `.f` list with its options."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files.text import read_text
from sidelock.harness.hdl import LIST_SUFFIXES, RTL_SUFFIXES

_WORD = re.compile(r'//.*|#.*|/\*(?s:.*?)\*/|\\$|((?:"[^"\n]*"|[^\s"])+|")', re.MULTILINE)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\((\w+)\))")
_TAKES_A_VALUE = ("-f", "-F", "-v", "-y", "-I", "-incdir", "-D", "-define")
_TAKES_AN_IDLE_VALUE = ("-timescale", "--timescale", "-top", "--top", "--top-module", "-work")
_IDLE = re.compile(r"-(?:sv|sverilog|full64|64bit|W\S+|timescale=\S+)|\+(?:v2k|sv|libext\+\S*)")
"""Options that change nothing in the design."""
_DEEPEST = 100
"""Of folders in a glob, and of lists inside lists. Each takes a level of Python's stack."""


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    lists: list[Path] = field(default_factory=list)
    include_dirs: list[Path] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)
    """Folders in which a module is sought, in a file of its own name."""


def expand(names: Iterable[str], home: Path) -> Listing:
    """Relative names are from `home`."""
    listing = Listing()
    for name in names:
        for path in matches(name, home):
            _Lists(listing, home).add(path)
    return listing


def matches(name: str, home: Path) -> list[Path]:
    """A file of that very name, or else those that it matches, in order."""
    if "\0" in name:
        raise InputError(f"{quoted(name)} is not a file name")
    name = name.replace("\\", "/")
    if os.path.lexists(home / name) or not re.search(r"[*?\[]", name):
        return [home / name]
    if name.count("/") > _DEEPEST:
        raise InputError(f"{quoted(name)} is more than {_DEEPEST} folders deep")
    found = [home / each for each in sorted(glob.glob(name, root_dir=home, recursive=True))]  # noqa: PTH207
    if name.endswith("*"):
        found = [path for path in found if path.suffix.lower() in RTL_SUFFIXES]
    if not found:
        raise InputError(f"{quoted(name, 200)} matches no file")
    return found


class _Lists:
    def __init__(self, listing: Listing, home: Path) -> None:
        self._listing, self._home = listing, home
        self._open: list[Path] = []
        self._read: set[Path] = set()

    def add(self, path: Path, *, is_list: bool = False) -> None:
        if not is_list and path.suffix.lower() not in LIST_SUFFIXES:
            self._listing.files.append(path)
            return
        text = read_text(path)
        if path.resolve() in self._open:
            raise InputError(f"{quoted(path.name)} includes itself")
        if len(self._open) >= _DEEPEST:
            raise InputError(f"lists are nested more than {_DEEPEST} deep")
        if path.resolve() in self._read:
            return
        self._read.add(path.resolve())
        self._listing.lists.append(path)
        self._open.append(path.resolve())
        words = (found for found in _WORD.finditer(text) if found[1])
        for word in words:
            try:
                self._take(_plain(word[1]), (_plain(each[1]) for each in words), path.parent)
            except InputError as error:
                line = text.count("\n", 0, word.start()) + 1
                raise error if error.file else error.at(path, f"line {line}") from None
        self._open.pop()

    def _take(self, word: str, rest: Iterator[str], folder: Path) -> None:
        if word in _TAKES_A_VALUE + _TAKES_AN_IDLE_VALUE:
            option, values = word, [next(rest, "")]
            if not values[0]:
                raise InputError(f"{word} needs a value")
        elif word.startswith(("+incdir+", "+define+")):
            option, values = f"-{word[1:7]}", list(filter(None, word[8:].split("+")))
        elif word.startswith(("-I", "-D")):
            option, values = word[:2], [word[2:]]
        elif _IDLE.fullmatch(word):
            return
        elif word.startswith(("-", "+")):
            fix = "A list may hold files, +incdir+, +define+, -I, -D, -f, -F, -v and -y."
            raise InputError(f"the option {quoted(word)} is not known", fix=fix)
        else:
            option, values = "-v", [word]

        for value in values:
            if option in ("-D", "-define"):
                self._listing.defines.append(value)
            elif option in ("-I", "-incdir"):
                self._listing.include_dirs += self._find(value, folder, needed=False)
            elif option == "-y":
                self._listing.libraries += self._find(value, folder)
            elif option not in _TAKES_AN_IDLE_VALUE:
                for path in self._find(value, folder):
                    self.add(path, is_list=option != "-v")

    def _find(self, name: str, folder: Path, *, needed: bool = True) -> list[Path]:
        """Some tools start from the list's folder, and others from where they are run."""
        found: dict[frozenset[Path], list[Path]] = {}
        for start in (folder, self._home):
            try:
                paths = [path for path in matches(name, start) if os.path.lexists(path)]
            except InputError:
                continue
            if paths:
                found.setdefault(frozenset(path.resolve() for path in paths), paths)
        if len(found) > 1 and needed:
            cause = f"{quoted(name, 200)} is both in {folder} and in {self._home}"
            raise InputError(cause, fix="Remove one, or give its whole path.")
        if not found and needed:
            raise InputError(f"{quoted(name, 200)} is not found")
        return [path for paths in found.values() for path in paths]


def _plain(word: str) -> str:
    def value(variable: re.Match[str]) -> str:
        name = variable[1] or variable[2] or variable[3]
        if name not in os.environ:
            raise InputError(f"the environment variable {name} is not set")
        return os.environ[name]

    # The quotes of a macro's value belong to it.
    is_macro = word.startswith(("+define+", "-D")) or "=" in word
    return _VARIABLE.sub(value, word if is_macro else word.replace('"', ""))
