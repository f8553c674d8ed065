import random

import pytest
import toy_cipher
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock import CircuitBuilder, Table
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.lanes import transpose, untranspose
from sidelock.cnf_gen.circuit.simulate import apply_table, run_forward, simulate
from sidelock.cnf_gen.encoding.minimise import table_clauses


@st.composite
def tables(draw):
    inputs, outputs = draw(st.integers(1, 5)), draw(st.integers(1, 3))
    values = st.lists(st.integers(0, 2**outputs - 1), min_size=2**inputs, max_size=2**inputs)
    return Table(inputs, outputs, tuple(draw(values)))


@given(tables())
def test_sliced_tables_agree_with_indexing(table):
    count = len(table.values)
    slices = apply_table(table, transpose(range(count), table.inputs), 2**count - 1)
    assert tuple(untranspose(slices, count)) == table.values


@settings(max_examples=40)
@given(tables())
def test_a_tables_clauses_allow_exactly_its_rows(table):
    width = table.inputs + table.outputs
    allowed = [
        point
        for point in range(2**width)
        if all(
            any(point >> (width - 1 - at) & 1 == sign for at, sign in clause)
            for clause in table_clauses(table)
        )
    ]
    assert allowed == [x << table.outputs | y for x, y in enumerate(table.values)]


@given(st.integers(0, 1023), st.integers(0, 255))
def test_simulation_agrees_with_plain_python(key, plaintext):
    circuit, expected = toy_cipher.build(), toy_cipher.wire_values(key, plaintext)
    found = simulate(circuit, {"key": [key], "plaintext": [plaintext]}, expected)
    assert {name: values[0] for name, values in found.items()} == expected


def test_a_nonlinear_function_is_refused_as_a_linear_layer():
    builder = CircuitBuilder("c")
    with pytest.raises(ValueError, match="not linear"):
        builder.linear(lambda x: x * 3 & 255, builder.input("x", 8))


@pytest.mark.parametrize(
    ("cipher", "wires"),
    [
        ("3des", ["key", "ciphertext"]),
        ("des", ["key", "L9", "R9"]),
        ("aes128", ["r7.k_sch", "r4.m_col"]),
        ("aes192", ["r8.k_sch", "r9.k_sch", "ciphertext"]),
    ],
)
def test_deduction_runs_a_cipher_from_anywhere(cipher, wires):
    circuit, rng, ones = load_cipher(cipher), random.Random(0), 2**32 - 1
    inputs = {v: rng.getrandbits(32) for v in (*circuit.key_variables, *circuit.data_inputs)}
    truth = run_forward(circuit, inputs, ones)
    given_variables = {signal >> 1 for name in wires for signal in circuit.wire(name)}
    deduction = Deduction(graph_of(circuit)).given(given_variables)
    values = [truth[v] if v in given_variables else 0 for v in range(circuit.variables)]
    assert run_steps(deduction.steps, values, ones) == 0
    assert values == truth
