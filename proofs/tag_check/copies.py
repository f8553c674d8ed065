"""Two copies of a design that share its public inputs, inside a proof's top module.

This is self-composition (Barthe, D'Argenio and Rezk, 2004): an output shows nothing of a secret if
it is the same in any two runs that differ only in that secret. The tag check's `secrecy`, its
search for unchecked data and `[flow]` all set up their copies here. The design is the flat module
`bound_design`, and the top module has `clk` and `rst`.
"""

import re
from collections.abc import Collection, Iterable, Mapping

import jinja2

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.proofs.manifest.tables import SecretFlow, TagCheck
from sidelock.proofs.tag_check.properties import HARNESS_FOLDER
from sidelock.proofs.tag_check.wires import DUT, TWIN, Wires, in_copy


def drivers(
    spec: TagCheck | SecretFlow, wires: Wires, secret: Collection[str] = ()
) -> dict[str, dict[str, str]]:
    """Of each copy's inputs. The twin shares all but the secret ones."""
    fixed = {spec.clock: "clk"} if spec.clock else {}
    if spec.reset:
        reset = spec.reset.lstrip("!~")
        fixed[reset] = "rst" if reset == spec.reset else "!rst"
    free = dict.fromkeys(wires.inputs, "$anyseq")
    shared = {name: in_copy(DUT, name) for name in free if name not in secret}
    return {DUT: free | fixed, TWIN: free | shared | fixed}


def instantiate(wires: Wires, inputs: Mapping[str, Mapping[str, str]], watched: str) -> str:
    """A copy for each entry, which drives its inputs. `watched` may name wires, as `dut.state`."""
    watched += " ".join(driver for copy in inputs.values() for driver in copy.values())
    used = set(re.findall(r"\b(?:dut|twin)\.([\w.$]+)", watched))
    used |= set(re.findall(r"\\(?:dut|twin)\.(\S+)", watched))
    declared = used.union(wires.inputs, wires.unit_outputs)
    return render(
        "copies.svh",
        copies=inputs,
        constants={name: value for name, value in wires.constants.items() if name in used},
        wires={name: span for name, span in wires.ranges.items() if name in declared},
    )


def render(name: str, **values: object) -> str:
    """One of the harness's templates."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HARNESS_FOLDER),
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(f"{name}.j2").render(values)


def check_inputs(spec: TagCheck | SecretFlow, wires: Wires, table: str) -> None:
    reset = spec.reset and spec.reset.lstrip("!~")
    for key, name in (("clock", spec.clock), ("reset", reset)):
        check_ports([name] if name else [], wires.inputs, "an input", f"{table}.{key}")
    check_ports(spec.secret_inputs, wires.inputs, "an input", f"{table}.secret_inputs")


def check_ports(names: Iterable[str], ports: Collection[str], kind: str, place: str) -> None:
    for name in names:
        if name not in ports:
            cause = f"{quoted(name)} is not {kind} of the design"
            raise InputError(cause, place=place, fix=nearest(name, ports))
