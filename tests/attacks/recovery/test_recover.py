import tracemalloc
from dataclasses import replace

import pytest

from sidelock.cnf_gen.circuit.simulate import simulate
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation, OneOf
from support import attack, leaked

TEXTS = ("plaintext", "ciphertext")


@pytest.mark.parametrize(
    ("cipher", "wires", "count"),
    [
        ("des", "L3", 2),
        ("des", "L15", 2),
        ("des", "L7 R7 L10", 4),
        ("des", "L7 R7 L11 R11", 4),
        ("des", "L6 L8 L10", 4),
        ("des", "R9 Sout9", 2),
        ("des", "Sin4 R4", 1),
        ("des", "L3[0:2] L16[1:4]", 6),
        ("3des", "L3 L19 L48", 4),
        ("3des", "L3 L17 R17 L19 L47", 4),
        ("3des", "L5 R5 L29 R29 L45 R45", 4),
        ("3des2", "L3 L32", 4),
        ("aes128", "r5.start r6.start", 1),
        ("aes128", "r2.start", 2),
        ("aes128", "r5.start r7.start", 2),
        ("aes128", "r7.k_sch[0:15]", 1),
        ("aes192", "r4.s_box r5.m_col r6.s_row", 1),
        ("aes256", "r7.start r8.start r9.start", 1),
    ],
)
def test_recovers(cipher, wires, count):
    evidence, key = leaked(cipher, wires, count)
    verdict = attack(evidence)
    assert (verdict.status, verdict.key) == ("recovered", key)


@pytest.mark.parametrize("solver", ["minisat", "z3"])
def test_other_solvers(solver):
    evidence, key = leaked("des", "L7 R7 L10", 4)
    assert attack(evidence, solver).key == key


@pytest.mark.parametrize(
    ("cipher", "wires", "count"),
    [("des", "L3", 4), ("aes128", "r5.start r6.start", 2)],
)
def test_values_hidden_among_other_bus_words(cipher, wires, count):
    evidence, key = leaked(cipher, wires, count, decoys=5)
    assert attack(evidence).key == key


def test_without_any_text_uniqueness_needs_exhaustion():
    evidence, key = leaked("des", "L7 R7 L10", 4, without=TEXTS)
    verdict = attack(evidence)
    assert (verdict.key, verdict.uniqueness) == (key, "exhaustion")


def test_only_distinct_complete_pairs_count_as_chance():
    evidence, _ = leaked("des", "K1", 2)
    first, second = evidence.observations
    assert attack(evidence).uniqueness == "chance"
    masked = Bits(second.wires["ciphertext"].value & ~1, 2**64 - 2)
    for other in (replace(first, number=2), Observation(2, {**second.wires, "ciphertext": masked})):
        assert attack(replace(evidence, observations=[first, other])).uniqueness == "exhaustion"


def test_leaks_that_hide_the_nearest_equivalent_keys_do_not_make_a_key_unique():
    first, other, last = 0x0022446688AACCEE, 0xFEDCBA9876543210, 0x123456789ABCDEF0
    evidence, _ = leaked("3des", "key[16:24]", 4, key=first << 128 | first << 64 | last)
    either = OneOf((first, other), 0xFEFEFEFEFEFEFEFE)
    block, *rest = evidence.observations
    block = replace(block, wires={**block.wires, "key[0:8]": either, "key[8:16]": either})
    verdict = attack(replace(evidence, observations=[block, *rest]))
    assert (verdict.status, verdict.keys_left) == ("ambiguous", 2)


@pytest.mark.slow
def test_a_count_from_a_sample_is_not_called_exact_under_a_key_schedule():
    circuit = leaked("aes128", "", 1)[0].circuit
    names, texts = ["plaintext", "r1.s_box[0]", "r1.k_sch[0]"], list(range(257))
    values = simulate(circuit, {"key": [0x2B7E1516 << 96], "plaintext": texts}, names)
    masks = dict(zip(names, [2**128 - 1, 0xF0, 0xFF], strict=True))
    blocks = [
        Observation(n + 1, {w: Bits(values[w][n] & mask, mask) for w, mask in masks.items()})
        for n in texts
    ]
    verdict = attack(Evidence(circuit, blocks))
    assert verdict.keys_left <= 2**116
    assert verdict.keys_left == 2**116 or not verdict.keys_left_exact


def test_useless_patterns_do_not_crowd_out_a_useful_one():
    evidence, key = leaked("des", "L3", 4)
    noise = leaked("des", "L8 R8", 40, key=int(key, 16), seed=1, without=TEXTS)[0].observations
    others = [
        Observation(5 + n, {w: Bits(v.value & ~n, v.mask & ~n) for w, v in block.wires.items()})
        for n, block in enumerate(noise)
    ]
    assert attack(replace(evidence, observations=[*evidence.observations, *others])).key == key


def test_3des_keys_that_cancel_are_not_called_recovered():
    """With equal first keys, their value changes no ciphertext, however many pairs there are."""
    key = 0x0123456789ABCDEF_0123456789ABCDEF_133457799BBCDFF1
    evidence, _ = leaked("3des", "key[0:7] key[8:15] key[16:24]", 8, key=key)
    verdict = attack(evidence)
    assert (verdict.status, verdict.keys_left, verdict.key) == ("ambiguous", 128, None)


def test_wires_of_one_block_from_separate_runs_are_joined():
    evidence, key = leaked("des", "L7 R7 L9", 4)
    apart = [
        Observation(3 * at + n + 1, {name: block.wires[name] for name in (*TEXTS, wire)})
        for at, block in enumerate(evidence.observations)
        for n, wire in enumerate(["L7", "R7", "L9"])
    ]
    assert attack(Evidence(evidence.circuit, apart)).key == key


@pytest.mark.parametrize(
    ("cipher", "wires", "count", "log2_keys", "fixed"),
    [
        ("des", "K5", 1, 8, 48),
        ("des", "R9 Sout9[0]", 400, 44, 12),
        ("aes128", "r5.k_sch[0:8]", 1, 64, 0),
        ("aes256", "r1.start r2.start", 1, 128, 128),
    ],
)
def test_ambiguous_evidence_is_counted(cipher, wires, count, log2_keys, fixed):
    evidence, key = leaked(cipher, wires, count, without=TEXTS)
    verdict = attack(evidence)
    assert (verdict.status, verdict.key, verdict.keys_left_exact) == ("ambiguous", None, True)
    assert (verdict.keys_left, verdict.fixed["bits"]) == (2**log2_keys, fixed)
    assert int(key, 16) & int(verdict.fixed["mask"], 16) == int(verdict.fixed["value"], 16)


def corrupted(evidence, number, wire):
    observations = list(evidence.observations)
    victim = observations[number - 1]
    value = victim.wires[wire]
    wires = {**victim.wires, wire: Bits(value.value ^ 4, value.mask)}
    observations[number - 1] = replace(victim, wires=wires)
    return replace(evidence, observations=observations)


@pytest.mark.parametrize(
    ("cipher", "wires", "count", "number", "wire"),
    [
        ("des", "L3", 3000, 2345, "ciphertext"),
        ("des", "L3", 4, 2, "L3"),
        ("3des", "L3 L17 R17 L19 L48", 5, 4, "L48"),
        ("aes128", "r5.start r6.start", 3, 1, "r6.start"),
    ],
)
def test_one_wrong_bit_is_named(cipher, wires, count, number, wire):
    verdict = attack(corrupted(leaked(cipher, wires, count)[0], number, wire))
    assert (verdict.status, verdict.key) == ("inconsistent", None)
    assert number in verdict.conflict
    assert len(verdict.conflict) <= 4


@pytest.mark.slow
def test_one_plaintext_with_two_ciphertexts_conflicts_without_any_leak():
    evidence, _ = leaked("des", "", 1)
    twice = [evidence.observations[0], replace(evidence.observations[0], number=2)]
    verdict = attack(corrupted(replace(evidence, observations=twice), 2, "ciphertext"))
    assert (verdict.status, verdict.conflict) == ("inconsistent", [1, 2])


@pytest.mark.parametrize("seed", range(4))
def test_3des_backtracks_from_a_wrong_first_key(seed):
    """Two observations leave several first keys, and only the later segments tell them apart."""
    evidence, key = leaked("3des", "L3 K17 K18 K33 K34", 2, seed=seed)
    assert attack(evidence).key == key


def test_many_keys_that_fit_take_little_memory():
    evidence, _ = leaked("des", "L3", 1, without=["ciphertext"])
    attack(evidence)  # so that loading the compiler is not counted
    tracemalloc.start()
    verdict = attack(evidence)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (verdict.status, verdict.keys_left, peak < 100 << 20) == ("ambiguous", 1 << 24, True)
