"""Flattening a design without losing what Yosys drops on the way: drivers and initial values."""

import re
from collections.abc import Sequence
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import read_modules
from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import yosys_error

FLATTEN = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten"
OUTLINE = "outline.json"
"""The flat design before any optimisation."""
_DRIVERS, _PROBLEMS = "drivers.log", "problems.log"
CHECK = f"tee -o {_PROBLEMS} check -assert"
# An assignment only joins two nets, so a constant can displace a driver unseen. As a buffer it is
# a driver of its own.
LIST_DRIVERS = f"design -push-copy; insbuf; tee -q -o {_DRIVERS} check; design -pop"
_CONFLICT = re.compile(r"conflicting drivers for (.*):|Drivers conflicting with .*:\s+(.*)")


class FlawError(Exception):
    """The proof is set up so that passing would mean nothing."""


def run_checked(sources: Sources, folder: Path, script: Sequence[str]) -> None:
    """Run a script, and report what its LIST_DRIVERS and CHECK find."""
    for name in (_DRIVERS, _PROBLEMS):
        (folder / name).unlink(missing_ok=True)
    try:
        sources.run_yosys(folder, script)
    except InputError as error:
        problems = _log(folder / _PROBLEMS)
        check_drivers(_log(folder / _DRIVERS) + problems)
        if "Warning" in problems:
            error = yosys_error(f"{problems}\nERROR: check -assert", sources.origins) or error
        # The solver would be free to drive the wire, in whatever way suits an assumption.
        if "has no driver" in error.cause:
            raise FlawError(f"undriven wire: {error.cause}") from None
        raise error from None
    check_drivers(_log(folder / _DRIVERS))


def _log(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def check_drivers(log: str) -> None:
    """Refuse a conflict that Yosys's `check` reports in a log."""
    if conflict := _CONFLICT.search(log):
        wire = conflict[1].rpartition(".\\")[2] if conflict[1] else f"the wire of {conflict[2]}"
        raise InputError(
            f"there are conflicting drivers for {wire}".replace("\\", ""),
            fix="Keep one. An initial value counts as a driver unless the variable is a register.",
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
