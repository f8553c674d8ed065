"""Declaring options, and those that every command takes.

An option is one field of a dataclass, with its type, its default, and an `Option` that gives its
help and range. The Python function, the command line and the manual's tables are all made from
that field. Commands share options by inheriting them.

An error names an option as its field, in backticks. The command line respells it as the flag.
"""

import inspect
import math
import os
import re
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar

from sidelock.harness.errors import InputError, nearest, quoted

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Option:
    """A field that is a sequence or a mapping may be repeated on the command line.

    flags: its spellings there, if they are not the field's name with dashes.
    within, positive, choices: what each value must be.
    commas: on the command line, commas part its values too.
    spaces: on the command line, several values may follow its flag.
    parse: reads a value from the command line, where its type alone would not.
    joiner: several texts may be given for this one, and are joined by this.
    off: a second flag, which sets it to False.
    arrays: in Python, arrays may stand for this file.
    """

    metavar: str
    help: str
    flags: tuple[str, ...] = ()
    within: tuple[float, float] | None = None
    positive: bool = False
    choices: Collection[str] = ()
    commas: bool = False
    spaces: bool = False
    parse: Callable[[str], object] | None = None
    joiner: str | None = None
    off: str | None = None
    arrays: bool = False


@dataclass(frozen=True)
class Declaration:
    """One field, taken apart. `shape` is list, dict or None, and `kind` the type of each value."""

    name: str
    option: Option
    default: object
    is_positional: bool
    shape: type | None
    kind: type

    @property
    def is_argument(self) -> bool:
        """On the command line, where a flag may stand for what Python takes by position."""
        return self.is_positional and not self.option.flags

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    @property
    def flags(self) -> tuple[str, ...]:
        return self.option.flags or (f"--{self.name.replace('_', '-')}",)

    def checked(self, value: Any) -> object:
        """A path stands for its text, and one value for a list of one: never for its letters."""
        if value is None:
            return None
        if self.shape is dict:
            return {name: self._one(each) for name, each in dict(value).items()}
        is_several = isinstance(value, Iterable) and not isinstance(value, str)
        if self.shape is list:
            return [self._one(each) for each in (value if is_several else [value])]
        if self.option.joiner is not None and is_several:
            return self.option.joiner.join(map(os.fspath, value))
        return self._one(value)

    def _one(self, value: Any) -> object:
        option, place = self.option, f"`{self.name}`"
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if option.choices:
            return choose(value, option.choices, place)
        if option.positive and not 0 < value < math.inf:
            raise InputError(f"must be a number above 0, not {value}", place=place)
        if option.within:
            check_range(value, *option.within, place)
        return value


def choose(name: str, known: Collection[str], place: str) -> str:
    """Its proper spelling."""
    for proper in known:
        if proper.casefold() == name.strip().casefold():
            return proper
    fix = " ".join(filter(None, [nearest(name, known), f"Use {', '.join(known)}."]))
    raise InputError(f"unknown name {quoted(name)}", place=place, fix=fix)


def check_range(value: float | None, least: float, most: float, place: str) -> None:
    if value is not None and not least <= value <= most:
        limits = f"from {least:,.10g} to {most:,.10g}" if most < math.inf else f"{least:,} or more"
        raise InputError(f"must be {limits}, not {value:,}", place=place)


def _first(annotation: Any) -> Any:
    if typing.get_origin(annotation) in (UnionType, typing.Union):
        return next(each for each in typing.get_args(annotation) if each is not NoneType)
    return annotation


def declarations(kind: type) -> list[Declaration]:
    """Positional ones first, then a class's own before those that it inherits."""
    return _declarations(kind)


@cache
def _declarations(kind: type) -> list[Declaration]:
    hints, found = typing.get_type_hints(kind, include_extras=True), []
    by_name = {each.name: each for each in fields(kind)}
    names = (name for base in kind.__mro__ for name in inspect.get_annotations(base))
    for field in (by_name[name] for name in dict.fromkeys(names) if name in by_name):
        annotation, option = typing.get_args(hints[field.name])
        each = _first(annotation)
        shape = {Sequence: list, Mapping: dict}.get(typing.get_origin(each))
        each = _first(typing.get_args(each)[-1]) if shape else each
        found.append(Declaration(field.name, option, field.default, not field.kw_only, shape, each))
    places = [name for name, each in by_name.items() if not each.kw_only]
    return sorted(found, key=lambda e: places.index(e.name) if e.is_positional else len(places))


Group = TypeVar("Group", bound="Options")


@dataclass(frozen=True)
class Options:
    """The base of every dataclass of options. Making one checks each value."""

    def __post_init__(self) -> None:
        for each in declarations(type(self)):
            object.__setattr__(self, each.name, each.checked(getattr(self, each.name)))

    def part(self, group: type[Group]) -> Group:
        """Only the options that it inherits from this class."""
        return group(**{each.name: getattr(self, each.name) for each in fields(group)})


def spelt_as_flags(text: str, flags: Mapping[str, str]) -> str:
    return re.sub(r"`(\w+)`", lambda name: flags.get(name[1], name[0]), text)


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Where a command keeps its run, and what it may spend. `out` may be a path."""

    out: Annotated[
        PathLike | None,
        Option("DIR", "The run's folder, new or to resume (default: under sidelock-runs/)."),
    ] = None
    timeout: Annotated[
        float | None, Option("S", "Wall-clock seconds for the whole command.", positive=True)
    ] = None
    jobs: Annotated[
        int | None,
        Option("N", "Jobs at once (default: one for each core).", positive=True),
    ] = None
    seed: Annotated[
        int | None, Option("N", "The random seed (default: a fresh one, which is recorded).")
    ] = None
    memory: Annotated[int, Option("MIB", "The memory limit of one job.", positive=True)] = 4096
    scheduler: Annotated[
        str | None, Option("ADDRESS", "Run the jobs on this Dask scheduler's workers.")
    ] = None
    progress: Annotated[bool, Option("", "Show progress on standard error.")] = False

    @property
    def workers(self) -> int:
        """On this machine."""
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
        wanted = self.jobs or cores
        return wanted if self.scheduler is None else min(wanted, cores)
