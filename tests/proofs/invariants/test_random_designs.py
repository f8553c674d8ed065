"""Each engine, and Z3's check, against exhaustive reachability on small random designs.

For a long run, set SIDELOCK_RANDOM_DESIGNS to their number.
"""

import itertools
import os
import random
from contextlib import suppress

import pytest

from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.netlist import build
from sidelock.proofs.invariants import bitwise
from sidelock.proofs.invariants.certificate import certifies
from sidelock.proofs.invariants.lemmas import Invariant, Predicate, Slice, Term, constant
from sidelock.proofs.invariants.logic import Gates
from sidelock.proofs.invariants.mining import FailsError, Miner
from sidelock.proofs.invariants.stepping import Clock
from sidelock.proofs.invariants.system import lower, write_words
from sidelock.proofs.model import Files, ProofModel

NAMES, BITS = "abc", 3
VALUES = range(1 << BITS)
STATES = list(itertools.product(VALUES, repeat=len(NAMES)))
DESIGNS = int(os.environ.get("SIDELOCK_RANDOM_DESIGNS", "4"))


class Design:
    """Three registers and an input `i`, in expressions that Python and Verilog read alike."""

    def __init__(self, seed):
        pick = random.Random(seed)

        def word():
            return pick.choice([*NAMES, *NAMES, "i", str(pick.choice(VALUES))])

        def value():
            return pick.choice([word(), f"({word()} {pick.choice('+-&|^')} {word()})"])

        def test():
            return f"{pick.choice(NAMES + 'i')} {pick.choice(['==', '<', '!='])} {word()}"

        self.updates = [(test(), value(), pick.choice([name, value()])) for name in NAMES]
        self.initial = [pick.choice([None, 0, 0, pick.choice(VALUES)]) for _ in NAMES]
        self.assumed = f"i != {word()}" if seed % 3 else f"{pick.choice(NAMES)} != 6"
        self.assumed = self.assumed.replace("i != i", "i != 1")
        self.first = {
            state
            for state in STATES
            if all(given in (None, each) for given, each in zip(self.initial, state, strict=True))
        }
        self.steps = {state: self._successors(state) for state in STATES}
        self.allowed = {state for state in STATES if self.steps[state]}
        self.reached = set()
        fresh = self.first & self.allowed
        while fresh:
            self.reached |= fresh
            last, fresh = fresh, self.after(fresh) - self.reached
        # A far state, or one that is only entered from others that are not reached.
        hard = self.after(self.allowed) - self.reached or set(STATES) - self.reached
        self.bad = pick.choice(
            sorted(hard if seed % 2 and hard else last if self.reached else STATES)
        )
        self.is_safe = self.bad not in self.reached

    def _successors(self, state):
        scopes = [dict(zip(NAMES, state, strict=True), i=i) for i in VALUES]
        return {
            tuple(eval(x if eval(c, {}, s) else y, {}, s) % len(VALUES) for c, x, y in self.updates)
            for s in scopes
            if eval(self.assumed, {}, s)
        }

    def after(self, states):
        return {each for state in states for each in self.steps[state]} & self.allowed

    def is_proved_by(self, states):
        good = states - {self.bad}
        return self.bad not in self.first & self.allowed and self.after(self.first | good) <= good

    def verilog(self):
        lines = ["module top(input clk, input [2:0] i);"]
        for name, initial in zip(NAMES, self.initial, strict=True):
            lines.append(f"reg [2:0] {name}{'' if initial is None else f' = {initial}'};")
        for name, (test, then, otherwise) in zip(NAMES, self.updates, strict=True):
            lines.append(f"always @(posedge clk) {name} <= {test} ? {then} : {otherwise};")
        bad = " && ".join(f"{name} == {x}" for name, x in zip(NAMES, self.bad, strict=True))
        return "\n".join(
            [
                *lines,
                f"always @* assume ({self.assumed});",
                f"always @* assert (!({bad}));",
                "endmodule",
            ]
        )


def only(states):
    """The invariant that these are the only states."""
    terms = [Term(((Slice(name, 0, BITS),),)) for name in NAMES]
    return Invariant(
        tuple(
            tuple(
                (Predicate(t, "==", constant(x)), False) for t, x in zip(terms, state, strict=True)
            )
            for state in STATES
            if state not in states
        )
    )


@pytest.mark.parametrize("seed", range(DESIGNS))
def test_engines_agree_with_brute_force(tmp_path, monkeypatch, seed):
    design, clock = Design(seed), Clock()
    (tmp_path / "top.sv").write_text(design.verilog())
    sources = Sources([tmp_path / "top.sv"])
    (folder := tmp_path / "work").mkdir()
    netlist = build(ProofModel(files=Files.of(sources), top="top"), folder, sources.origins)
    words = write_words(folder, netlist)
    system = lower(folder, words)
    clock.allow(60)

    def accepted(lemmas):
        return lemmas is not None and certifies(folder, words, Invariant(tuple(lemmas)), None)

    miner = Miner(system, words, {}, clock)
    answer, lemmas = bitwise.search(folder, system, miner.words, {}, [], 60)
    assert (answer.failing_cycle is None) == design.is_safe
    assert accepted(lemmas) == design.is_safe

    # With next to no simulation, it is PDR that must not prove what is false.
    monkeypatch.setattr("sidelock.proofs.invariants.sampling._CYCLES", 2 if seed % 4 < 2 else 50)
    coarse = fine = None
    with suppress(FailsError):
        miner.begin([])
        coarse = miner.mine(lambda _: None, is_fine=False)
        fine = miner.mine(lambda _: None, is_fine=True)
    assert coarse is None or accepted(coarse) == design.is_safe
    assert accepted(fine) == design.is_safe

    if all(map(system.has_names_of, only(set()).lemmas)):
        pick = random.Random(seed)
        for changed in ([], [pick.choice(STATES)], sorted(design.reached)[-1:], [design.bad]):
            claimed = design.reached ^ set(changed)
            assert accepted(only(claimed).lemmas) == design.is_proved_by(claimed)


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize(("size", "width", "bits"), [(12, 3, 6), (3, 12, 6), (8, 8, 3), (5, 1, 1)])
def test_a_shift_is_pythons(size, width, bits, is_signed):
    for word, by in itertools.product((0xFFF, 0x9B5, 0x64A), range(1 << bits)):
        amount = by - (by >> bits - 1 << bits if is_signed else 0)
        value = word % (1 << size)
        expected = value >> amount if amount >= 0 else value << -amount
        given = [[x >> at & 1 for at in range(n)] for x, n in ((word, size), (by, bits))]
        shifted = Gates().shift(*given, width, is_signed=is_signed)
        assert shifted == [expected >> at & 1 for at in range(width)]
