"""Flattening a design without losing what Yosys drops on the way: drivers and initial values."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import read_modules
from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources

FLATTEN = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten"
OUTLINE = "outline.json"
"""The flat design before any optimisation."""
_DRIVERS, _PROBLEMS = "drivers.log", "problems.log"
CHECK = f"tee -o {_PROBLEMS} check -assert"
# An assignment only joins two nets, so a constant can displace a driver unseen. As a buffer it is
# a driver of its own.
LIST_DRIVERS = f"design -push-copy; insbuf; tee -q -o {_DRIVERS} check; design -pop"
_CONFLICT = re.compile(r"conflicting drivers for (.*):|Drivers conflicting with .*:\s+(.*)")
_UNDRIVEN = re.compile(r"Wire (\S+?)\.\\?(\S+) ?(\[\d+\])? ?is used but has no driver")
_LOOP = re.compile(r"found logic loop in module .*\n((?: .*\n)*)")

Declaration = Callable[[str, str], str]
"""Gives the `src` attribute of a module's wire."""


class FlawError(Exception):
    """The proof is set up so that passing would mean nothing."""


def run_checked(sources: Sources, folder: Path, script: Sequence[str]) -> None:
    """Run a script, and report what its LIST_DRIVERS and CHECK find."""
    for name in (_DRIVERS, _PROBLEMS):
        (folder / name).unlink(missing_ok=True)

    def check(name: str, command: str) -> None:
        def declaration(module: str, wire: str) -> str:
            before = list(takewhile(lambda each: command not in each, script))
            sources.run_yosys(folder, [*before, "proc -noopt; write_json wires.json"])
            found = read_modules(folder / "wires.json").get(module.removeprefix("\\"))
            return (
                found.nets[wire].attributes.get("src", "") if found and wire in found.nets else ""
            )

        path = folder / name
        log = path.read_text(errors="replace") if path.exists() else ""
        check_drivers(log, sources, declaration)
        if command == CHECK:
            check_undriven(log, sources, declaration)
            _check_loops(log, sources)

    try:
        sources.run_yosys(folder, script)
    except InputError:
        check(_DRIVERS, LIST_DRIVERS)
        check(_PROBLEMS, CHECK)
        raise
    check(_DRIVERS, LIST_DRIVERS)


def _nowhere(module: str, wire: str) -> str:
    return ""


def _located(source: str, sources: Sources) -> tuple[Path | None, str | None]:
    """The user's file and line, from a `src` attribute."""
    for part in reversed(source.split("|")):
        name, _, span = part.partition(":")
        if name in sources.origins:
            return sources.origins[name], f"line {span.partition('.')[0]}"
    return None, None


def check_drivers(log: str, sources: Sources, declaration: Declaration = _nowhere) -> None:
    """Refuse a conflict that Yosys's `check` reports in a log."""
    if not (conflict := _CONFLICT.search(log)):
        return
    module, _, wire = (conflict[1] or "").rpartition(".\\")
    file, place = _located(declaration(module, wire.partition(" ")[0]), sources)
    wire = wire or f"the wire of {conflict[2]}"
    raise InputError(
        f"there are conflicting drivers for {wire}".replace("\\", ""),
        file=file,
        place=place,
        fix="Keep one. An initial value counts as a driver unless the variable is a register.",
    )


def check_undriven(log: str, sources: Sources, declaration: Declaration = _nowhere) -> None:
    """The solver would be free to drive the wire, in whatever way suits an assumption."""
    if not (found := _UNDRIVEN.search(log)):
        return
    file, place = _located(declaration(found[1], found[2]), sources)
    name = f"{found[1].rpartition(chr(92))[2]}.{found[2]}{found[3] or ''}"
    where = f" ({file.name}, {place})" if file else ""
    raise FlawError(
        f"undriven wire: {name}{where} is read, but nothing drives it;"
        " drive it, or mark it (* anyseq *) if it is meant to be free"
    )


def _check_loops(log: str, sources: Sources) -> None:
    if loop := _LOOP.search(log):
        wires = re.findall(r"wire \\(\S+)", loop[1])
        file, place = _located("|".join(re.findall(r"source: (\S+)", loop[1])[::-1]), sources)
        raise InputError(
            f"there is a logic loop: {wires[0] if wires else 'this logic'} depends on itself",
            file=file,
            place=place,
            fix="Assign it on every path of its block, or put a register in the loop.",
        )


def flatten(
    sources: Sources, reading: Sequence[str], folder: Path, then: Sequence[str], *, outline: bool
) -> None:
    """Flatten and check the design that `reading` leaves, and go on with `then`.

    With `outline`, write OUTLINE too. With nothing to go on with, stop there.
    """
    # Statements are named first, so that each name starts with the path of its instance.
    start = [*reading, "hierarchy -smtcheck", "proc -noopt", "rename -witness"]

    def run(probe: Sequence[str], mend: Sequence[str]) -> None:
        flat = [FLATTEN, *mend, "json -o kept.json a:init"]
        written = [*flat, f"write_json {OUTLINE}"]
        if not then:
            return run_checked(sources, folder, [*start, *probe, *written])
        copy = ["design -push-copy", *written, "design -pop"] if outline else []
        checked = ["opt_expr -keepdc", *flat, "hierarchy -smtcheck", CHECK]
        return run_checked(sources, folder, [*start, LIST_DRIVERS, *probe, *copy, *checked, *then])

    if not any("hierconn" in text for text in sources.texts.values()):
        return run([], [])
    # A hierconn wire takes the place of the register that it names, but not its initial value.
    unjoined = f"design -push-copy; delete a:hierconn; {FLATTEN}; json -o given.json a:init"
    run([unjoined, "design -pop"], [])
    given, kept = (_initial_values(folder / name) for name in ("given.json", "kept.json"))
    if lost := [_initialise(name, value) for name, value in given.items() if name not in kept]:
        run([], lost)
    return None


def _initial_values(path: Path) -> dict[str, str]:
    return {
        name: net.attributes["init"]
        for module in read_modules(path).values()
        for name, net in module.nets.items()
        if not net.hide_name
    }


def _initialise(wire: str, value: str) -> str:
    if not re.fullmatch(r"[\w.$\[\]]+", wire) or value.strip("01xz"):
        raise InputError(f"the initial value of {wire} cannot be kept", fix="Give it a plain name.")
    pattern = re.sub(r"[\[\]]", r"\\\g<0>", wire)
    return f"setattr -set init {len(value)}'b{value} w:{pattern}"
