"""A proof's netlist as a transition system: in words, in gates, and in SMT-LIB for Z3."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE
from sidelock.cnf_gen.netlist.gates import netlist_of
from sidelock.cnf_gen.netlist.yosys_json import Bit, Module, top_module
from sidelock.harness.yosys import run_yosys
from sidelock.proofs.elaboration.netlist import NETLIST, Compiled
from sidelock.proofs.invariants.lemmas import Lemma, Predicate, Signal, Term, slices_in
from sidelock.proofs.invariants.logic import Gates, Substitution
from sidelock.proofs.invariants.names import MADE_UP, REGISTERS, named_bits

SMT_MODEL = "system.smt2"
_WORDS = "system.il"
_MEMORY_BITS = 1 << 16
"""Each becomes a register and its multiplexers, and more would take minutes just to build."""


class Register(NamedTuple):
    next: int
    initial: int | None


def obstacle(folder: Path, netlist: Compiled) -> str | None:
    """Why there is no use in looking for an invariant of the NETLIST in `folder`."""
    if not netlist.sequential:
        return "it has no registers"
    cells = top_module(folder / "optimised.json").cells.values() if netlist.arrays else ()
    shapes = (cell.parameters for cell in cells if cell.type == "$mem_v2")
    if sum(int(each["SIZE"], 2) * int(each["WIDTH"], 2) for each in shapes) > _MEMORY_BITS:
        return f"its memories hold more than {_MEMORY_BITS:,} bits"
    return None


def write_words(folder: Path, netlist: Compiled) -> Module:
    """Write SMT_MODEL from the NETLIST in `folder`, without its guesses.

    The passes that give clocks, resets and undefined values their meaning are SymbiYosys's.
    """
    script = [
        f"read_rtlil {NETLIST}",
        *(f"chformal -assert -remove c:{name}" for name in netlist.guesses),
        "chformal -cover -remove; delete t:$print; delete -output; setattr -unset keep w:*",
        "memory_nordff; async2sync; chformal -assume -early; opt_clean",
        "formalff -setundef -clk2ff -ff2anyinit; memory_map -formal; formalff -clk2ff -ff2anyinit",
        "opt_clean; setundef -undriven -anyseq; opt -fast -keepdc; formalff -assume; dffunmap",
        "bmuxmap; demuxmap",  # write_smt2 would, and leave their wires without names
        f"opt_clean; rename -enumerate -pattern {MADE_UP}% w:*",
        f"write_smt2 -wires {SMT_MODEL}; write_json words.json; write_rtlil {_WORDS}",
    ]
    run_yosys(folder, script, {})
    return top_module(folder / "words.json")


@dataclass
class System:
    """A variable that is neither a gate nor a register is an input, free in every cycle."""

    gates: Gates
    wires: Mapping[str, list[int]]
    registers: dict[int, Register]
    assertions: dict[str, int]
    """Each is high where it holds."""
    assumed: int
    literals: Mapping[Bit, int]
    """Of each bit of the word-level netlist."""
    _terms: dict[Term, list[int]] = field(default_factory=dict)
    _predicates: dict[Predicate, int] = field(default_factory=dict)

    @property
    def safe(self) -> int:
        return self.gates.all_of(self.assertions.values())

    def has_names_of(self, lemma: Lemma) -> bool:
        return all(
            part.low + part.width <= len(self.wires.get(part.wire, ())) for part in slices_in(lemma)
        )

    def bits(self, word: Signal) -> list[int]:
        return [bit for wire, low, width in word for bit in self.wires[wire][low : low + width]]

    def term(self, term: Term) -> list[int]:
        if term not in self._terms:
            words, address = [self.bits(word) for word in term.words], self.bits(term.address)
            self._terms[term] = [
                self.gates.select([word[at] for word in words], address, int(default))
                for at, default in enumerate(term.otherwise.zfill(term.width)[::-1][: term.width])
            ]
        return self._terms[term]

    def predicate(self, predicate: Predicate) -> int:
        if predicate not in self._predicates:
            compare = self.gates.equal if predicate.relation == "==" else self.gates.less
            literal = compare(self.term(predicate.left), self.term(predicate.right))
            self._predicates[predicate] = literal
        return self._predicates[predicate]

    def lemma(self, lemma: Lemma) -> int:
        return self.gates.all_of(self.predicate(each) ^ value for each, value in lemma) ^ 1

    def with_fixed(self, fixed: Mapping[int, int]) -> Substitution:
        """Its signals, with some inputs and registers tied to constants."""
        return Substitution(self.gates, lambda variable: fixed.get(variable, 2 * variable))

    def influence(self, now: Substitution, roots: list[int]) -> list[int]:
        """The variables on which these signals, the assertions and the assumptions ever depend."""
        found: set[int] = set()
        pending = [self.safe, self.assumed, *roots]
        while pending:
            fresh = self.gates.cone(map(now, pending), found)
            found.update(fresh)
            pending = [self.registers[each].next for each in fresh if each in self.registers]
        return sorted(found)


def _with_shifts(gates: Gates, words: Module, literals: dict[Bit, int]) -> dict[Bit, int]:
    """Put in the logic of the shifts, whose outputs nothing drives yet."""
    pins = {
        literals.get(bit, FALSE) >> 1: pin
        for bit, pin in words.drivers.items()
        if words.cells[pin.cell].type in ("$shift", "$shiftx")
    }

    @cache
    def shifted(name: str) -> list[int]:
        cell = words.cells[name]
        word, by = ([driven(literals[bit]) for bit in cell.connections[port]] for port in "AB")
        width = len(cell.connections["Y"])
        if "1" in cell.parameters["A_SIGNED"]:
            word += word[-1:] * (width - len(word))
        return gates.shift(word, by, width, is_signed="1" in cell.parameters["B_SIGNED"])

    def replace(variable: int) -> int:
        pin = pins.get(variable)
        return shifted(pin.cell)[pin.position] if pin else 2 * variable

    driven = Substitution(gates, replace)
    return {bit: driven(literal) for bit, literal in literals.items()} if pins else literals


def lower(folder: Path, words: Module) -> System:
    """The gates of what `write_words` left in `folder`."""
    script = [
        f"read_rtlil {_WORDS}",
        # Yosys would spell out a stage of a packed array's shift for each of an index's 32 bits.
        "setattr -set keep 1 w:*; delete t:$shift t:$shiftx",
        "techmap; setundef -zero; opt_clean; setattr -unset src; write_json gates.json",
    ]
    run_yosys(folder, script, {})
    lowered = top_module(folder / "gates.json")
    cells = lowered.cells.items()
    logic = {n: cell for n, cell in cells if cell.type.startswith("$_") and cell.type != "$_FF_"}
    netlist = netlist_of("", Module(cells=logic, nets=lowered.nets))

    gates, copies = Gates(), {0: FALSE}

    def copy(literal: int) -> int:
        if literal >> 1 not in copies:
            copies[literal >> 1] = gates.fresh()
        return copies[literal >> 1] ^ literal & 1

    for gate in netlist.gates:
        copies[gate.output] = gates.build(gate.kind, [copy(each) for each in gate.inputs])
    wires = {name: [copy(each) for each in word[::-1]] for name, word in netlist.wires.items()}
    literals: dict[Bit, int] = {}
    for name in words.wires.keys() & wires.keys():
        literals.update(zip(words.wires[name], wires[name], strict=True))
    literals |= {"0": FALSE, "1": TRUE, "x": FALSE, "z": FALSE}
    literals = _with_shifts(gates, words, literals)
    named = named_bits(words).items()
    wires = {name: [literals.get(bit, FALSE) for bit in bits] for name, bits in named}

    initial = {bit: int(max(values)) for bit, values in words.initial_values().items()}
    registers, assertions, assumptions = {}, {}, []
    for name, cell in words.cells.items():
        pins = cell.connections
        if cell.type in (*REGISTERS, "$anyconst"):
            outputs = pins.get("Q") or pins["Y"]
            for before, bit in zip(pins.get("D", outputs), outputs, strict=True):
                if bit in literals and before in literals:
                    registers[literals[bit] >> 1] = Register(literals[before], initial.get(bit))
        elif cell.type == "$initstate":
            registers[literals[pins["Y"][0]] >> 1] = Register(FALSE, TRUE)
        elif cell.type in ("$assert", "$assume"):
            holds = gates.and_(literals[pins["EN"][0]], literals[pins["A"][0]] ^ 1) ^ 1
            if cell.type == "$assert":
                assertions[name] = holds
            else:
                assumptions.append(holds)
    return System(gates, wires, registers, assertions, gates.all_of(assumptions), literals)
