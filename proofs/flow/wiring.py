"""Where a design's secrets can go by its wiring alone.

An output that no path from a secret reaches, through logic, registers, memories, resets or clocks,
is the same in every cycle whatever the secrets are. That settles most cipher cores with no solver.
The outputs that a path does reach are the suspects, and comparison.py decides those.
"""

from dataclasses import dataclass
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import top_module
from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.elaboration.flattening import FlawError, run_checked
from sidelock.proofs.manifest.tables import SecretFlow
from sidelock.proofs.model import ProofModel
from sidelock.proofs.tag_check import copies
from sidelock.proofs.tag_check.cut_out import FLAT_DESIGN
from sidelock.proofs.tag_check.wires import Wires


@dataclass(frozen=True, kw_only=True)
class FlowModel(ProofModel):
    spec: SecretFlow


class Wiring:
    """The flat design, and the public outputs that are suspect."""

    def __init__(self, model: FlowModel, folder: Path, origins: dict[str, Path]) -> None:
        self.spec, self.sources = model.spec, model.files.sources(origins)
        script = [
            *self.sources.read(model.top, model.parameters, free_cases=True),
            # A black box would hide what it does with a secret.
            "rename -top bound_design; hierarchy -simcheck -top bound_design",
            *FLAT_DESIGN,
            "delete t:$print; memory_collect; hierarchy -top bound_design",
            "write_json flat.json",
        ]
        run_checked(self.sources, folder, script)
        self.graph = graph = top_module(folder / "flat.json")
        self.wires = Wires(graph)
        self.public = [name for name in self.wires.outputs if name not in self.spec.secret_outputs]
        self._check_names()

        secrets = self.spec.secret_inputs
        reached = graph.fan_out(graph.bits(secrets))
        self.suspects = [name for name in self.public if not reached.isdisjoint(graph.wires[name])]
        # Outputs that are called secret and are not suggest that the wrong inputs were named.
        if self.spec.secret_outputs and reached.isdisjoint(graph.bits(self.wires.outputs)):
            raise FlawError(f"no output at all depends on {listed(secrets)}, so the proof is empty")

    def unused_secrets(self) -> list[str]:
        graph = self.graph
        read = {
            bit
            for cell in graph.cells.values()
            for bits in cell.connections.values()
            for bit in bits
        }
        read.update(graph.bits(self.wires.outputs))
        return [name for name in self.spec.secret_inputs if read.isdisjoint(graph.wires[name])]

    def _check_names(self) -> None:
        spec, wires = self.spec, self.wires
        copies.check_inputs(spec, wires, "flow")
        copies.check_ports(spec.secret_outputs, wires.outputs, "an output", "flow.secret_outputs")
        copies.check_ports(spec.covers, spec.secret_outputs, "a secret output", "flow.covers")
        for role, name in (
            ("clock", spec.clock),
            ("reset", spec.reset and spec.reset.lstrip("!~")),
        ):
            if name and name in spec.secret_inputs:
                cause = f"{quoted(name)} is the {role}, which cannot be secret"
                raise InputError(cause, place="flow.secret_inputs")
            if name and len(self.graph.wires[name]) != 1:
                raise InputError(f"{quoted(name)} is wider than one bit", place=f"flow.{role}")
        if not self.public:
            cause = "leaves no public output, so there is nothing to prove"
            raise InputError(cause, place="flow.secret_outputs")


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
