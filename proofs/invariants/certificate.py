"""Z3's check of an invariant, on the word-level model that Yosys writes for SymbiYosys.

No engine's word counts, and nothing here comes from their gates or abstractions. Under the
assumptions, the assertions must hold in the first cycle; they and the lemmas in the second; and
both in any cycle after one in which both held. So the assertions hold in every cycle.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import z3

from sidelock.cnf_gen.netlist.yosys_json import Module
from sidelock.proofs.invariants.lemmas import (
    Invariant,
    Lemma,
    Signal,
    Slice,
    Term,
    signal,
    slices_in,
)
from sidelock.proofs.invariants.names import named_bits
from sidelock.proofs.invariants.system import SMT_MODEL

_BEFORE, _AFTER = 0, 1
_COMMENT = re.compile(r"(\|[^|]*\|)|;.*")
_APPLICATION = re.compile(r"\(\|([^|]*)\| (next_)?state\)")
_DEFINITION = re.compile(
    r"\((de\w+-fun) \|([^|]*)\| \((?:\|[^|]*\||(?:\((?:next_)?state \|[^|]*\|\) ?)+)\)"
)


def certifies(folder: Path, words: Module, invariant: Invariant, choice: str | None) -> bool:
    """Whether it proves the assertions of SMT_MODEL, where the wire `choice` has its value."""
    model = _TwoCycles((folder / SMT_MODEL).read_text(errors="replace"), words)
    if not all(map(model.has_names_of, invariant.lemmas)):
        return False

    def given(cycle: int) -> list[str]:
        facts = [model.part("u", cycle), model.part("h", cycle)]
        if choice in words.wires:
            value = f"(_ bv{invariant.choice} {len(words.wires[choice])})"
            facts.append(f"(= {model.wire(choice, cycle)} {value})")
        return facts

    def claims(cycle: int) -> list[str]:
        return [*(model.lemma(each, cycle) for each in invariant.lemmas), *model.assertions(cycle)]

    first = [*given(_BEFORE), model.part("i", _BEFORE), model.part("is", _BEFORE)]
    step = [model.part("t", _BEFORE), *given(_AFTER), f"(not {model.part('is', _AFTER)})"]
    later = [*given(_BEFORE), f"(not {model.part('is', _BEFORE)})", *claims(_BEFORE)]
    return (
        model.implies(first, [model.part("a", _BEFORE)])
        and model.implies([*first, *step], claims(_AFTER))
        and model.implies([*later, *step], claims(_AFTER))
    )


class _TwoCycles:
    """Yosys writes functions of a state. Here each is two constants, which Z3 can bit-blast."""

    def __init__(self, text: str, words: Module) -> None:
        self._wires, self._named = words.wires, named_bits(words)
        self._places = {
            bit: (name, position)
            for name, bits in words.wires.items()
            if "|" not in name
            for position, bit in enumerate(bits)
        }
        [self._top] = re.findall(r"^; yosys-smt2-module (\S+)", text, re.MULTILINE)
        self._assertions = re.findall(r"^; yosys-smt2-assert (\d+)", text, re.MULTILINE)
        text = _COMMENT.sub(r"\1", re.sub(r"(?m)^\(declare-sort .*", "", text))
        logic, start, transition = text.partition(f"(define-fun |{self._top}_t| ")
        cycles = [_in_cycle(logic, cycle) for cycle in (_BEFORE, _AFTER)]
        self._text = "".join([*cycles, _in_cycle(start + transition, _BEFORE)])
        self._terms: dict[tuple[Term, int], str] = {}

    def part(self, name: str, cycle: int) -> str:
        return f"|{self._top}_{name}@{cycle}|"

    def assertions(self, cycle: int) -> Iterator[str]:
        """Each alone, which is quicker, and then their conjunction, so that none is missed."""
        yield from (self.part(f"a {number}", cycle) for number in self._assertions)
        yield self.part("a", cycle)

    def has_names_of(self, lemma: Lemma) -> bool:
        return all(
            low + width <= len(self._named.get(wire, ())) for wire, low, width in slices_in(lemma)
        )

    def wire(self, name: str, cycle: int) -> str:
        value = self.part("n " + name.replace("\\", "/"), cycle)
        return f"(ite {value} #b1 #b0)" if len(self._wires[name]) == 1 else value

    def _signal(self, word: Signal, cycle: int) -> str:
        bits = (bit for wire, low, width in word for bit in self._named[wire][low : low + width])
        parts = [
            f"((_ extract {low + width - 1} {low}) {self.wire(wire, cycle)})"
            for wire, low, width in reversed(signal(self._places[bit] for bit in bits))
        ]
        return f"(concat {' '.join(parts)})" if len(parts) > 1 else parts[0]

    def _term(self, term: Term, cycle: int, width: int) -> str:
        if (term, cycle) not in self._terms:
            otherwise = f"(_ bv{int(term.otherwise, 2)} {term.width})"
            level = [self._signal(word, cycle) for word in term.words] or [otherwise]
            for wire, low, size in term.address:
                for at in range(low, low + size):
                    bit = f"(= {self._signal((Slice(wire, at, 1),), cycle)} #b1)"
                    pairs = zip(level[::2], [*level[1::2], otherwise], strict=False)
                    level = [f"(ite {bit} {odd} {even})" for even, odd in pairs]
            name = self._terms[term, cycle] = f"term{len(self._terms)}"
            self._text += f"(define-fun {name} () (_ BitVec {term.width}) {level[0]})\n"
        return f"((_ zero_extend {width - term.width}) {self._terms[term, cycle]})"

    def lemma(self, lemma: Lemma, cycle: int) -> str:
        options = []
        for (left, relation, right), value in lemma:
            width = max(left.width, right.width)
            sides = " ".join(self._term(term, cycle, width) for term in (left, right))
            holds = f"({'=' if relation == '==' else 'bvult'} {sides})"
            options.append(holds if value else f"(not {holds})")
        return f"(or false {' '.join(options)})"

    def implies(self, facts: list[str], claims: list[str]) -> bool:
        solver = z3.SolverFor("QF_BV", ctx=z3.Context())
        lines = [f"(assert {fact})" for fact in facts]
        for number, claim in enumerate(claims):
            lines.append(f"(declare-const claim{number} Bool) (assert (= claim{number} {claim}))")
        solver.from_string("\n".join([self._text, *lines]))
        for number in range(len(claims)):
            proved = z3.Bool(f"claim{number}", solver.ctx)
            if solver.check(z3.Not(proved)) != z3.unsat:
                return False
            solver.add(proved)
        return True


def _in_cycle(text: str, cycle: int) -> str:
    text = _DEFINITION.sub(rf"(\1 |\2@{cycle}| ()", text)
    return _APPLICATION.sub(lambda use: f"|{use[1]}@{cycle + bool(use[2])}|", text)
