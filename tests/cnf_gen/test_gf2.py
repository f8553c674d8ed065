"""Elimination against the span by brute force, and the transposes against each other."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sidelock.cnf_gen.circuit.lanes import transpose
from sidelock.cnf_gen.circuit.planes import column_of, slices_of
from sidelock.cnf_gen.gf2 import eliminate, extend, remainder

BYTES = st.integers(0, 255)


def span(vectors):
    sums = {0}
    for vector in vectors:
        sums |= {each ^ vector for each in sums}
    return sums


@given(st.lists(BYTES, max_size=9), BYTES)
def test_elimination_keeps_the_span_and_leaves_each_pivot_in_one_row(equations, unknown):
    pivots, spare = eliminate(equations, unknown)
    assert span([*pivots.values(), *spare]) == span(equations)
    assert not any(each & unknown for each in spare)
    assert all(row & sum(pivots) == pivot & unknown for pivot, row in pivots.items())


@given(st.lists(BYTES, max_size=7))
def test_only_members_of_the_span_leave_no_remainder(vectors):
    pivots = {}
    for vector in vectors:
        extend(pivots, vector)
    assert {x for x in range(256) if not remainder(x, pivots)} == span(vectors)


@given(st.integers(1, 24), st.lists(st.integers(0, 2**24 - 1), min_size=1, max_size=20))
def test_arrays_transpose_as_integers_do(width, numbers):
    values = [number % (1 << width) for number in numbers]
    column = np.array([list(value.to_bytes(-(-width // 8))) for value in values], np.uint8)
    assert slices_of(column, width) == transpose(values, width)
    assert column_of(transpose(values, width), len(values)).tolist() == column.tolist()
