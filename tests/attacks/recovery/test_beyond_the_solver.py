"""Filtering, linear approximations and compiled enumeration, each against a plainer method."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from sidelock.attacks.recovery.effort import Effort, OutOfEffortError
from sidelock.attacks.recovery.methods.enumeration.program import compile_checks
from sidelock.attacks.recovery.methods.enumeration.space import Enumerator, matrices_of
from sidelock.attacks.recovery.methods.filtering.guess import Guesser
from sidelock.attacks.recovery.methods.filtering.plan import plan_for
from sidelock.attacks.recovery.methods.linear.plan import best_plan
from sidelock.attacks.recovery.methods.linear.trails import correlations
from sidelock.attacks.recovery.methods.linearised import summed
from sidelock.attacks.recovery.methods.sat import ComponentSolver
from sidelock.attacks.recovery.planning.advice import advice_for
from sidelock.attacks.recovery.planning.planner import best_move
from sidelock.attacks.recovery.planning.population import Population
from sidelock.attacks.recovery.recover import recover_key
from sidelock.attacks.recovery.search import Search
from sidelock.captures.leaks.npz_format import simulate_columns
from sidelock.cnf_gen.ciphers.des import SBOXES
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.simulate import apply_table, simulate
from sidelock.cnf_gen.evidence import Batch, Bits
from sidelock.cnf_gen.evidence.bulk import Bulk
from support import attack, leaked

EFFORT = Effort("cadical")


def key_bits(circuit, key):
    value = int(key, 16)
    return {x >> 1: value >> at & 1 for at, x in enumerate(circuit.wires["key"][::-1]) if x > 1}


def methods(verdict):
    return " ".join(stage["method"] for stage in verdict.stages)


@pytest.mark.parametrize("first", [1, 6, 9, 13])
def test_four_rounds_fall_to_filtering_anywhere(first):
    evidence, key = leaked("des", f"L{first} R{first} L{first + 4} R{first + 4}", 4, seed=first)
    verdict = attack(evidence)
    assert (verdict.key, methods(verdict)) == (key, "filtering")


def test_the_filter_loses_no_solution_that_the_solver_finds():
    evidence, _ = leaked("des", "L7 R7 L11 R11 K7[0:5]", 1, without=["plaintext", "ciphertext"])
    root = Search(evidence, EFFORT, 0).root
    component = max(root.knowledge.whole, key=lambda component: component.freedom)
    filtered = list(Guesser(root, plan_for(root.knowledge, component), EFFORT, set()).solutions())
    solved = set(ComponentSolver(root, component, EFFORT, set()).solutions())
    assert solved
    assert sorted(filtered) == sorted(solved)


def test_the_pure_solver_is_kept():
    evidence, key = leaked("des", "L4 R4", 4)
    verdict = recover_key(evidence, "cadical", 0, lambda _: None, method="sat")
    assert (verdict.key, methods(verdict)) == (key, "sat")


def test_the_correlation_table_agrees_with_counting():
    table = SBOXES[4]
    for out_mask, in_mask in [(15, 16), (4, 34), (0, 0), (9, 0), (7, 63)]:
        odd = sum(
            (x & in_mask).bit_count() + (y & out_mask).bit_count() & 1
            for x, y in enumerate(table.values)
        )
        assert correlations(table)[out_mask, in_mask] == 1 - odd / 32


def test_approximations_hold_as_often_as_forecast():
    evidence, key = leaked("des", "L6 R6", 256)
    root = Search(evidence, EFFORT, 0).root
    plan, bits = best_plan(root.knowledge), key_bits(evidence.circuit, key)
    ones = root.knowledge.batches[0].ones
    secret = [bits[variable] * ones for variable in plan.variables]
    errors = []
    for approximation, _, _ in plan.weighted[:60]:
        window = approximation.window
        known = window.known_slices(root.values[0], ones)
        total = summed(known, approximation.known) ^ summed(secret, approximation.key)
        for table, mask in approximation.outer:
            inputs = [
                summed(known, window.known_part(form)) ^ summed(secret, window.key_part(form))
                for form in table.inputs[::-1]
            ]
            total ^= summed(apply_table(table.table, inputs, ones)[::-1], mask)
        errors.append(1 - total.bit_count() / 128 - approximation.correlation)
    assert math.sqrt(np.mean(np.square(errors))) < 1.5 / math.sqrt(256)
    # Matsui's best three rounds: two of S5's 12/64, around one that is idle.
    assert max(abs(each.correlation) for each, _, _ in plan.weighted) == (40 / 64) ** 2


@pytest.mark.parametrize(
    ("cipher", "wires", "count"),
    [("des", "L14", 256), ("3des2", "L3 L17 R17 L22 R22 L27 R27", 1024)],
)
def test_five_rounds_fall_to_approximations(cipher, wires, count):
    evidence, key = leaked(cipher, wires, count, seed=1)
    verdict = attack(evidence)
    assert verdict.key == key
    assert "linear" in methods(verdict)


@pytest.mark.slow
def test_approximations_never_make_a_key_of_one_wrong_observation():
    evidence, _ = leaked("des", "L6 R6", 1024)
    *rest, last = evidence.observations
    wrong = replace(last, wires=last.wires | {"L6": Bits(last.wires["L6"].value ^ 1, 2**32 - 1)})
    search = Search(replace(evidence, observations=[*rest, wrong]), EFFORT.limited_to(2.5), 0)
    with pytest.raises(OutOfEffortError):
        next(search.keys())


@pytest.mark.parametrize(("cipher", "threads"), [("des", 2), ("aes128", 1)])
def test_compiled_code_keeps_just_the_keys_that_simulation_does(cipher, threads):
    evidence, key = leaked(cipher, "", 1)
    circuit, (observation,) = evidence.circuit, evidence.observations
    bits = key_bits(circuit, key)
    variables = random.Random(1).sample(sorted(bits), 15)
    seen = Bits(observation.wires["ciphertext"].value & 0xF0F, 0xF0F)
    batch = Batch(circuit, [replace(observation, wires=observation.wires | {"ciphertext": seen})])
    known = {variable: bit for variable, bit in bits.items() if variable not in variables}
    program = compile_checks(graph_of(circuit), [batch], known, variables)
    # An odd factor leaves a block part full.
    factors = [(variables[:2], [(0, 0), (0, 1), (1, 1)])]
    factors += [([variable], [(0,), (1,)]) for variable in variables[2:]]
    found = Enumerator(program, replace(EFFORT, threads=threads)).survivors(matrices_of(factors))
    rows = [tuple(n >> at & 1 for at in range(15)) for n in range(1 << 15) if n & 3 != 1]
    shifts = [circuit.wires["key"][::-1].index(2 * variable) for variable in variables]
    base = int(key, 16) & ~sum(1 << shift for shift in shifts)
    keys = [base | sum(map(int.__lshift__, row, shifts)) for row in rows]
    inputs = {"key": keys, "plaintext": [observation.wires["plaintext"].value]}
    outputs = simulate(circuit, inputs, ["ciphertext"])["ciphertext"]
    expected = [row for row, output in zip(rows, outputs, strict=True) if seen.allows(output)]
    assert len(expected) > 50
    assert sorted(tuple(row) for rows in found for row in rows.tolist()) == sorted(expected)


def test_one_observation_of_l16_is_enumerated():
    evidence, key = leaked("des", "L16", 1)
    assert (
        best_move(Search(evidence, EFFORT, 0).root.knowledge, "promising", "auto").work_log2 == 24
    )
    verdict = attack(evidence)
    assert (verdict.key, verdict.uniqueness) == (key, "exhaustion")


def test_following_the_advice_gives_the_key():
    evidence, _ = leaked("des", "L6 R6", 4)
    root = Search(evidence, EFFORT, 0).root
    advice = {each["needs"]: each for each in advice_for(root.knowledge)}
    assert advice["time"]["keys_log2"] == 56
    more_wires = leaked("des", " ".join(["L6 R6", *advice["wires"]["wires"]]), 4)
    more_observations = leaked("des", "L6 R6", advice["observations"]["observations"])
    for evidence, key in (more_wires, more_observations):
        assert attack(evidence).key == key


def test_a_fixed_block_between_random_ones_is_counted_once():
    circuit = leaked("des", "L6", 1)[0].circuit
    columns = simulate_columns(circuit, 0, ["L6"], 1200, random.Random(0))
    for column in columns.values():
        column[::2] = column[0]
    bulk = Bulk(circuit, columns).evidence()
    for evidence, distinct in ((bulk, 601), (replace(bulk, bulk=None), 513)):
        search = Search(evidence, EFFORT, 0)
        population = Population(evidence, search.sample.batches)
        counted = sum(ones.bit_length() for _, ones in population.deduced(search.root, 0))
        assert (population.totals, counted) == ([distinct], distinct)
