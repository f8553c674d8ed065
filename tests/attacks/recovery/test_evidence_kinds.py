"""Scores and relations between runs, held against every key of a toy cipher."""

import math
import random
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import toy_cipher
from pysat.solvers import Cadical195
from toy_evidence import CIRCUIT, KEYS, everything
from toy_noise import INNER, flipped, likelihoods, toy_leaks, weighed

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods import Move
from sidelock.attacks.recovery.methods.ranked import ranked_keys
from sidelock.attacks.recovery.planning import planner
from sidelock.attacks.recovery.verdict.check import Checker
from sidelock.attacks.recovery.verdict.shortlist import Candidates
from sidelock.cnf_gen.encoding.query import encode_observations
from sidelock.cnf_gen.evidence import Bits, Evidence, Observation, RunRelation, Scored, ScoreTables
from support import attack, leaked

pytestmark = pytest.mark.usefixtures("impatient")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("sidelock.attacks.recovery.recover._POLISH_SECONDS", 0.02)


def related_runs(rng, text):
    """Runs tied to the first by a difference on some wire, and the keys that fit them."""
    key, table, observations = rng.randrange(KEYS), everything(), []
    runs = [toy_cipher.wire_values(key, block) for block in rng.sample(range(256), 4)]
    blocks = [np.argmax(table[text] == run[text], axis=1) for run in runs]
    fits, every = np.ones(KEYS, bool), np.arange(KEYS)
    for at, run in enumerate(runs):
        wire = rng.choice(["s2", "s3", "s4"])
        mask = rng.choice([0xF, (1 << len(CIRCUIT.wires[wire])) - 1])
        difference = Bits((run[wire] ^ runs[0][wire] ^ (rng.random() < 0.1)) & mask, mask)
        relations = (RunRelation(wire, 1, wire, difference),) if at else ()
        observations.append(Observation(at + 1, {text: Bits(run[text], 255)}, relations=relations))
        if at:
            actual = table[wire][every, blocks[at]] ^ table[wire][every, blocks[0]]
            fits &= actual & mask == difference.value
    return Evidence(CIRCUIT, observations), np.flatnonzero(fits).tolist()


@pytest.mark.parametrize("text", ["plaintext", "ciphertext"])
def test_the_checker_and_the_formula_keep_just_the_keys_that_fit_relations(text):
    for seed in range(3):
        evidence, keys = related_runs(random.Random(seed), text)
        checker = Checker(evidence, Effort("cadical"))
        tried = sorted({*keys[:8], *range(0, KEYS, 64)})
        accepted = [key for key in tried if not checker.objection(CIRCUIT.key_bits(key))]
        assert accepted == [key for key in tried if key in keys]
        query = encode_observations(CIRCUIT, evidence.observations, {})
        literal = query.schedule.literal
        with Cadical195(query.formula.clauses) as solver:
            bits = (CIRCUIT.key_bits(key).items() for key in range(KEYS))
            solved = [solver.solve([literal(2 * v + 1 - b) for v, b in each]) for each in bits]
        assert np.flatnonzero(solved).tolist() == keys


def test_verdicts_on_relations():
    seen = Counter()
    for seed in range(16):
        evidence, keys = related_runs(random.Random(seed), ["plaintext", "ciphertext"][seed % 2])
        verdict = attack(evidence)
        assert verdict.status == {0: "inconsistent", 1: "recovered"}.get(len(keys), "ambiguous")
        assert {int(key, 16) for key in filter(None, [verdict.key, *verdict.candidates])} <= {*keys}
        assert verdict.keys_left == len(keys) or not verdict.keys_left_exact
        seen[verdict.status] += 1
    assert len(seen) == 3


def as_scores(evidence):
    observations = [
        replace(o, inexact={name: ScoreTables(tuple(v.tables)) for name, v in o.inexact.items()})
        for o in evidence.observations
    ]
    return replace(evidence, observations=observations)


def test_weights_and_flips_as_tables_of_scores_give_sound_verdicts():
    seen = Counter()
    for seed in range(16):
        rng = random.Random(seed)
        blur = partial(flipped, rng, rates=(0.1, 0.2)) if seed % 4 else partial(weighed, rng)
        count, texts = rng.choice([2, 8, 16]), [rng.choice(["plaintext", "ciphertext"])]
        evidence, _ = toy_leaks(rng, blur, count, texts, rng.sample(INNER, 3))
        table, verdict = likelihoods(evidence.observations), attack(as_scores(evidence))
        assert (verdict.status == "inconsistent") == (not table.any())
        assert all(table[int(key, 16)] for key in verdict.candidates)
        if verdict.key:
            others = np.delete(table, key := int(verdict.key, 16)).sum()
            assert others * (verdict.odds or 1e300) <= table[key] * 1.000001
        seen[verdict.status] += 1
    assert seen["likely"] >= 3 and seen["ambiguous"]


def test_scores_on_a_round_key_are_enumerated_in_order(monkeypatch):
    monkeypatch.setattr(
        planner, "METHODS", [m for m in planner.METHODS if m.estimate is ranked_keys]
    )
    evidence, key = leaked("aes128", "r10.k_sch", 2)
    first, second = evidence.observations
    rng, secret, tables = random.Random(0), first.wires["r10.k_sch"].value, []
    for shift in range(0, 128, 8):
        scores = [rng.gauss(0, 1) for _ in range(256)]
        scores[secret >> shift & 255] = 12 if shift > 8 else 0
        tables.append(Scored(255 << shift, tuple(s / math.log(2) for s in scores)))
    for observation in (first, second):
        del observation.wires["r10.k_sch"]
    first = replace(first, inexact={"r10.k_sch": ScoreTables(tuple(tables))})
    verdict = attack(replace(evidence, observations=[first, second]))
    assert (verdict.key, verdict.stages[0]["method"]) == (key, "ranked enumeration")


@pytest.mark.parametrize("guess", [5, 6])
def test_a_new_ranked_method_is_one_entry_and_can_only_cost_time(monkeypatch, guess):
    class Guess(Move):
        def candidates(self, branch, search):
            yield Candidates(keys=[CIRCUIT.key_bits(guess)], count=1, fixed=CIRCUIT.key_bits(guess))

    move = Guess(name="guess", is_exhaustive=False, variables=CIRCUIT.key_variables)
    monkeypatch.setattr(
        planner, "METHODS", [planner.Method("promising", lambda _: move), *planner.METHODS]
    )
    runs = (toy_cipher.wire_values(5, block) for block in range(4))
    texts = [{name: Bits(run[name], 255) for name in ("plaintext", "ciphertext")} for run in runs]
    verdict = attack(Evidence(CIRCUIT, [Observation(*each) for each in enumerate(texts, 1)]))
    assert (int(verdict.key, 16), verdict.uniqueness) == (5, "exhaustion")
    assert (verdict.stages[0]["method"] == "guess") == (guess == 5)
