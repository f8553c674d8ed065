"""The audit's searches, against brute force."""

import functools
import itertools
import operator

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock.attacks.audit.matching.slots import ABSENT, Slots
from sidelock.attacks.audit.matching.span import Span, as_integer
from sidelock.attacks.audit.observers import table_offsets
from sidelock.attacks.audit.protection import find_sets
from sidelock.cnf_gen.gf2 import set_bits


def subsets(items):
    return [list(s) for n in range(len(items) + 1) for s in itertools.combinations(items, n)]


def xor(values):
    return functools.reduce(operator.xor, values, 0)


def rows(numbers):
    """Six bits, spread over two words."""
    return np.array([[(n & 7) << 61, n >> 3] for n in numbers], np.uint64).reshape(-1, 2)


@given(st.lists(st.integers(0, 63), max_size=7), st.integers(0, 63))
def test_a_span_holds_just_the_xors_of_its_rows(numbers, wanted):
    span = Span(2, 2, 8)
    members = list(itertools.compress(numbers, span.add(rows(numbers))[1]))
    sums = set(map(xor, subsets(numbers)))
    assert 1 << span.rank == len(sums)
    (reduced,) = span.reduced(rows([wanted]))
    assert (not reduced[:2].any()) == (wanted in sums)
    if wanted in sums:
        assert xor(members[at] for at in set_bits(as_integer(reduced[2:]))) == wanted


@settings(max_examples=60)
@given(st.lists(st.sets(st.integers(0, 5), min_size=1, max_size=3), min_size=1, max_size=5))
def test_the_protection_is_a_smallest_one(enabling):
    def is_enough(members):
        return any(needed <= set(members) for needed in enabling)

    everything = list(range(6))
    found = find_sets(everything, is_enough, lambda _: None)
    safe = [s for s in subsets(everything) if not is_enough(set(everything) - set(s))]
    assert sorted(found.protect) in safe
    assert len(found.protect) == len(safe[0])
    assert is_enough(found.enabling)
    if len(found.enabling) <= 2:
        assert len(found.enabling) == min(map(len, enabling))


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), max_size=6),
        min_size=1,
        max_size=4,
    )
)
def test_slots_line_up_the_nth_value_of_each_label(runs):
    def arrays(run):
        return np.array([a for a, _ in run], np.int64), np.array([b for _, b in run], np.uint32)

    slots, columns = Slots(*arrays(runs[0])), {}
    for number, run in enumerate(runs):
        slots.add(*arrays(run))
        for at, (label, value) in enumerate(run):
            nth = [a for a, _ in run[:at]].count(label)
            columns.setdefault((label, nth), [ABSENT] * len(runs))[number] = value
    assert slots.table()[1].T.tolist() == [c for c in columns.values() if len(set(c)) > 1]


def test_an_unaligned_table_is_found_though_a_slot_never_shows_index_0():
    indices = np.array([[0, 1, 2], [63, 63, 63], [5, 9, 40]])
    bases = np.array([0x1007, 0x1007, 0x1047])
    assert table_offsets((bases + indices).astype(np.uint32), [8, 8, 8]).tolist() == bases.tolist()
