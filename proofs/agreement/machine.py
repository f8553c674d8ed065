"""RTL as Z3 terms: its outputs and next state, as functions of its registers and inputs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import z3

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.yosys import run_yosys
from sidelock.proofs.elaboration.netlist import NETLIST

Term = Any
"""A bit vector of Z3's, or where said a truth value."""
State = tuple[Term, ...]
Case = list[tuple[Term, Term]]
"""Variables, each with its value."""

_SIGNAL = re.compile(r"^; yosys-smt2-(input|output|register|wire) (\S+) (\d+)$", re.MULTILINE)
_UNKNOWN = re.compile(r"(.*\.unknown_(\w+))\.result")


class StandIn(NamedTuple):
    function: str
    arguments: Term
    result: Term
    finish: str


def width_of(term: Term) -> int:
    return 1 if z3.is_bool(term) else int(term.size())


def constant_like(term: Term, value: int) -> Term:
    return z3.BoolVal(bool(value)) if z3.is_bool(term) else z3.BitVecVal(value, term.size())


def bundle(terms: Sequence[Term]) -> Term:
    """One term that holds them all, so that Z3 visits what they share only once."""
    return z3.Function("bundle", *(term.sort() for term in terms), z3.BoolSort())(*terms)


def replace_in(term: Term, pairs: Iterable[tuple[Term, Term]]) -> Term:
    """As z3.substitute, whose checks in Python take longer than the work. It also simplifies."""
    listed = list(pairs)
    old, new = ((z3.Ast * len(listed))(*(pair[side].ast for pair in listed)) for side in (0, 1))
    replaced = z3.Z3_substitute(term.ctx.ref(), term.ast, len(listed), old, new)
    return z3.simplify(z3.ExprRef(replaced, term.ctx))


def substitute(terms: Sequence[Term], pairs: Iterable[tuple[Term, Term]]) -> list[Term]:
    return list(replace_in(bundle(terms), pairs).children())


class SymbolicRtl:
    """Each register and each input is a variable. So is each stand-in's result."""

    def __init__(self, folder: Path) -> None:
        """From the NETLIST in `folder`."""
        script = [f"read_rtlil {NETLIST}", "setundef -anyseq", "dffunmap"]
        run_yosys(folder, [*script, "write_smt2 -nomem -wires machine.smt2"], {})
        text = (folder / "machine.smt2").read_text()
        signals = _SIGNAL.findall(text)
        self.inputs = [name for kind, name, _ in signals if kind == "input"]
        self.outputs = [name for kind, name, _ in signals if kind == "output"]
        names = list(dict.fromkeys(name for _, name, _ in signals))
        wires, updates = _parse(text, names)

        # Yosys writes a register or an input as a function of an abstract state.
        leaves = _leaves([*wires, *updates.values()])
        variables = {str(leaf.decl()): z3.Const(str(leaf.decl()), leaf.sort()) for leaf in leaves}
        pairs = [(leaf, variables[str(leaf.decl())]) for leaf in leaves]
        registers = [name for name in updates if name in variables]
        self.wires = dict(zip(names, substitute(wires, pairs), strict=True))
        self.registers: State = tuple(variables.pop(name) for name in registers)
        self.following: State = tuple(substitute([updates[name] for name in registers], pairs))
        self.stand_ins = [
            StandIn(
                unit[2],
                self.wire(f"{unit[1]}.arguments_q"),
                self.wire(unit[0]),
                f"{unit[1]}.finish",
            )
            for unit in filter(None, map(_UNKNOWN.fullmatch, names))
        ]
        results = {unit.result.get_id() for unit in self.stand_ins}
        self.free = [each for each in variables.values() if each.get_id() not in results]
        """The inputs, and whatever else may change at will in each cycle."""

    def wire(self, name: str) -> Term:
        if name not in self.wires:
            raise InputError(f"the RTL has no wire {quoted(name)}", fix=nearest(name, self.wires))
        return self.wires[name]

    def drive(self, values: Mapping[str, int]) -> Case:
        """The substitution that gives these inputs these values."""
        pairs = []
        for name, value in values.items():
            (variable,) = variables_in(self.wire(name))
            pairs.append((variable, constant_like(variable, value)))
        return pairs

    def values(self, names: Sequence[str], state: State) -> list[Term]:
        return substitute(list(map(self.wire, names)), zip(self.registers, state, strict=True))


def variables_in(*terms: Term) -> list[Term]:
    return [leaf for leaf in _leaves(terms) if not leaf.children()]


def _parse(text: str, names: Sequence[str]) -> tuple[list[Term], dict[str, Term]]:
    """Each wire, and each register's next value by the register's own symbol."""
    (top,) = re.findall(r"^; yosys-smt2-topmod (\S+)$", text, re.MULTILINE)
    questions = [f"(declare-const {state} |{top}_s|)" for state in ("now", "then")]
    questions += (f"(assert (= (|{top}_n {name}| now) (|{top}_n {name}| now)))" for name in names)
    questions.append(f"(assert (|{top}_t| now then))")
    *equations, transition = z3.parse_smt2_string("\n".join([text, *questions]))
    wires = [each.arg(0) for each in equations]
    wires = [z3.If(wire, z3.BitVecVal(1, 1), 0) if z3.is_bool(wire) else wire for wire in wires]
    updates = transition.children() if z3.is_and(transition) else [transition]
    return wires, {str(each.arg(1).decl()): each.arg(0) for each in updates if z3.is_eq(each)}


def _leaves(terms: Iterable[Term]) -> list[Term]:
    """The outermost applications of symbols that Z3 does not know."""
    seen, found, pending = set(), [], list(terms)
    while pending:
        term = pending.pop()
        if term.get_id() not in seen:
            seen.add(term.get_id())
            if term.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                found.append(term)
            else:
                pending += term.children()
    return found
