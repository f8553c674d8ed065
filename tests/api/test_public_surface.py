"""public.txt lists what is promised. A line may be added to it, but never changed or removed."""

import dataclasses
import inspect
import typing
from pathlib import Path

import pytest

import sidelock
from sidelock import cli
from sidelock.api.command import request_of
from sidelock.api.result import Result
from sidelock.harness.exits import exit_for
from support import sidelock_json

COMMANDS = {name: command.parser() for name, command in cli.COMMANDS.items()}
PUBLIC = {name: getattr(sidelock, name) for name in sidelock.__all__}
RESULTS = [each for each in PUBLIC.values() if inspect.isclass(each) and issubclass(each, Result)]
COMMON = {"--json", "--out", "--timeout", "--jobs", "--seed", "--memory", "--scheduler"}


def flags_of(command):
    options = (each for each in command.params if each.param_type_name == "option")
    return [flag for each in options for flag in (*each.opts, *each.secondary_opts)]


def parameters_of(function):
    for each in inspect.signature(function).parameters.values():
        yield each.name + "=" * (each.kind == each.KEYWORD_ONLY)


def fields_of(kind):
    for field in dataclasses.fields(kind):
        yield field.name
        for inner in filter(dataclasses.is_dataclass, typing.get_args(field.type)):
            yield from (f"{field.name}[].{name}" for name in fields_of(inner))


def surface():
    for name, command in COMMANDS.items():
        yield f"sidelock {name}", [flag for flag in flags_of(command) if flag not in COMMON]
    for name, thing in PUBLIC.items():
        if thing in RESULTS:
            yield f"result {name}", list(fields_of(thing))
        elif inspect.isfunction(thing):
            yield f"function {name}", list(parameters_of(thing))
        elif name in ("RunOptions", "InputError", "Table", "CircuitBuilder"):
            yield f"class {name}", list(parameters_of(thing))
        else:
            yield f"class {name}", []


def test_the_public_surface_is_the_promised_one():
    promised = {}
    for line in Path(__file__).with_name("public.txt").read_text().splitlines():
        name, _, items = line.partition(":")
        promised.setdefault(name, []).extend(item for item in items.split() if item[0] != ".")
        for method in (item[1:] for item in items.split() if item[0] == "."):
            assert hasattr(PUBLIC[name.split()[1]], method), (name, method)
    actual = dict(surface())
    assert {n: sorted(v) for n, v in actual.items()} == {n: sorted(v) for n, v in promised.items()}
    for name in (name for name in actual if name.startswith("function")):
        ours, theirs = ([p for p in each[name] if p[-1] != "="] for each in (actual, promised))
        assert ours == theirs, f"the order of the positional arguments of {name}"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_takes_the_common_options(name):
    assert set(flags_of(COMMANDS[name])) >= COMMON


def test_only_a_word_that_is_listed_passes():
    words = {w for kind in RESULTS for w in typing.get_args(typing.get_type_hints(kind)["status"])}
    assert {word for word in words if exit_for(word) == 3} == {"undecided", "ambiguous", "bounded"}
    assert {word for word in words if exit_for(word) == 1} == {
        "failed",
        "forged",
        "inconsistent",
        "leakage",
    }
    assert exit_for("") == exit_for("none") == exit_for("safe") == 3


@pytest.mark.parametrize("given", ["a.c", Path("a.c"), ["a.c"], iter([Path("a.c")])])
def test_one_text_is_a_list_of_one(given):
    assert request_of(sidelock.cost)(given).files == ["a.c"]


def test_an_error_names_an_option_as_its_reader_would_write_it(workdir):
    with pytest.raises(sidelock.InputError, match="`call_bytes`: must be a number above 0"):
        sidelock.cost(call_bytes=0)
    assert sidelock_json("cost", "--bytes", 0)[1]["error"]["place"] == "--bytes"
