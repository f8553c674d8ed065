"""Folding must keep every function, and call a signal undefined only when it might be."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.netlist.logic import UNDEFINED, Logic

# Literals 2 to 7 are three inputs and their inverses.
SIGNALS = st.sampled_from([UNDEFINED, UNDEFINED ^ 1, *range(8)])


def possible(literal: int, inputs: int) -> set[int]:
    return {0, 1} if literal < 0 else {(inputs >> 3 - (literal >> 1) ^ literal) & 1}


@settings(max_examples=300)
@given(
    st.lists(st.integers(0, 3), min_size=16, max_size=16), st.lists(SIGNALS, min_size=4, max_size=4)
)
def test_a_table_on_constant_repeated_and_undefined_inputs(
    values: list[int], word: list[int]
) -> None:
    builder = CircuitBuilder("test")
    builder.input("x", 3)
    outputs = Logic(builder).lookup(Table(4, 2, tuple(values)), tuple(word))
    builder.name("y", (max(bit, 0) for bit in outputs))
    results = simulate(builder.build(), {"x": range(8)}, ["y"])["y"]
    for shift, output in zip((1, 0), outputs, strict=True):
        expected = []
        for x in range(8):
            rows = [0]
            for literal in word:
                rows = [row << 1 | bit for row in rows for bit in possible(literal, x)]
            expected.append({values[row] >> shift & 1 for row in rows})
        if output < 0:
            assert {0, 1} in expected
        else:
            assert [{result >> shift & 1} for result in results] == expected


@settings(max_examples=300)
@given(SIGNALS, SIGNALS, SIGNALS)
def test_a_multiplexer(low: int, high: int, select: int) -> None:
    builder = CircuitBuilder("test")
    builder.input("x", 3)
    output = Logic(builder).mux(low, high, select)
    if output < 0:
        assert min([low, high][select] if select in (0, 1) else min(low, high, select), 0) < 0
        return
    builder.name("y", [output])
    for x, result in enumerate(simulate(builder.build(), {"x": range(8)}, ["y"])["y"]):
        assert {b for s in possible(select, x) for b in possible([low, high][s], x)} == {result}
