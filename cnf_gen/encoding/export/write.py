"""Writing a model as DIMACS, SMT-LIB or AIGER, with its map beside it."""

import json
from pathlib import Path

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.encoding.clauses import Formula
from sidelock.cnf_gen.encoding.export import Exported, models, wire_map_of
from sidelock.cnf_gen.evidence import Evidence, Noisy
from sidelock.cnf_gen.solvers import smt_lines
from sidelock.harness.errors import InputError
from sidelock.harness.files.outputs import deliver

MAP_FORMAT_VERSION = 1
_MAX_NODES = 400_000  # a formula is built in memory, where each signal takes many clauses
_LITERALS = {
    ".cnf": "DIMACS: n is variable n, -n its negation; variable 1 is true",
    ".smt2": "n is the Boolean xn, -n its negation; x1 is true",
    ".aig": "AIGER: 2n is variable n, 2n+1 its negation; 0 is false and 1 is true",
}


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _LITERALS:
        raise InputError("is not .cnf, .smt2 or .aig", file=path, fix="Give `output` such a name.")


def _dimacs(formula: Formula) -> str:
    lines = (" ".join(map(str, clause)) + " 0\n" for clause in formula.clauses)
    return f"p cnf {formula.variables} {len(formula.clauses)}\n" + "".join(lines)


def _smt_lib(formula: Formula) -> str:
    header = ["(set-option :produce-models true)", "(set-logic QF_UF)"]
    return "\n".join([*header, *smt_lines(formula), "(check-sat)", ""])


def _model(source: Circuit | Evidence, as_graph: bool) -> models.ExportedModel:
    if isinstance(source, Circuit):
        return models.circuit_graph(source) if as_graph else models.circuit_formula(source)
    for observation in source.observations:
        for name, value in observation.inexact.items():
            if isinstance(value, Noisy) and all(0 < rate < 1 for rate in value.flip):
                cause = f"any bit of {name} may be flipped, so no formula can require it"
                place = f"observation {observation.number}"
                raise InputError(cause, place=place, fix="Leave it out, or use recover.")
    nodes = source.circuit.nodes
    most = max(1, _MAX_NODES // max(1, sum(len(node.outputs) for node in nodes)))
    if len(source.observations) > most:
        cause = f"{len(source.observations):,} observations would make too large a file"
        raise InputError(cause, fix=f"Give `observations` {most} or fewer.")
    return models.evidence_graph(source) if as_graph else models.evidence_formula(source)


def write_model(source: Circuit | Evidence, path: Path) -> Exported:
    check_suffix(path)
    suffix = path.suffix.lower()
    model, map_path = _model(source, suffix == ".aig"), wire_map_of(path)
    body = model.body
    if isinstance(body, Formula):
        deliver(path, _dimacs(body) if suffix == ".cnf" else _smt_lib(body))
        made = Exported(map=str(map_path), variables=body.variables, clauses=len(body.clauses))
    else:
        deliver(path, body.to_bytes(model.outputs))
        made = Exported(map=str(map_path), variables=len(body.inputs) + len(body), gates=len(body))
    wire_map = {
        "format": "sidelock-wire-map",
        "format_version": MAP_FORMAT_VERSION,
        "literals": _LITERALS[suffix],
        "wires": model.wires,
        "observations": model.observations,
    }
    deliver(map_path, json.dumps(wire_map) + "\n")
    return made
