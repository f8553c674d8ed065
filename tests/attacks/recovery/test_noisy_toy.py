"""Verdicts on weights and flipped bits, held against every key of a toy cipher."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pytest
from toy_evidence import CIRCUIT
from toy_noise import INNER, flipped, likelihoods, toy_leaks, weighed

from sidelock.attacks.recovery import recover as verdicts
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.likelihood.beam import Beam
from sidelock.attacks.recovery.methods.likelihood.clues import gather_clues
from sidelock.attacks.recovery.methods.likelihood.plan import JoinPlan
from sidelock.attacks.recovery.recover import recover_key
from sidelock.cnf_gen.circuit.graph import graph_of

TEXTS = [["plaintext"], ["ciphertext"], ["plaintext", "ciphertext"]]
RATES = [(0.02, 0.02), (0.1, 0.1), (0.25, 0.25), (0.0, 0.5), (0.01, 0.4)]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(verdicts, "_POLISH_SECONDS", 0.02)
    monkeypatch.setattr(verdicts, "_PROOF_SECONDS", 0.02)


def attack(evidence, method="auto"):
    return recover_key(evidence, "cadical", 0, lambda verdict: None, method=method)


def check(evidence, verdict):
    """What each verdict claims must be true of the exact likelihoods."""
    table = likelihoods(evidence.observations)
    possible = [int(key) for key in np.flatnonzero(table)]
    assert (verdict.status == "inconsistent") == (not possible)
    assert {int(key, 16) for key in verdict.candidates} <= set(possible)
    if verdict.status == "inconsistent":
        named = [o for o in evidence.observations if o.number in verdict.conflict]
        assert not likelihoods(named).any()
    elif verdict.status == "recovered":
        assert possible == [int(verdict.key, 16)]
    elif verdict.status == "likely":
        own = table[int(verdict.key, 16)]
        others = np.delete(table, int(verdict.key, 16)).sum()
        assert verdict.odds >= 1000 and verdict.odds * others <= own * 1.000001
    elif verdict.status == "ambiguous":
        assert 2 <= verdict.keys_left <= len(possible)
        assert verdict.keys_left == len(possible) or not verdict.keys_left_exact
    if verdict.fixed:
        mask = int(verdict.fixed["mask"], 16)
        assert not mask & reduce(int.__or__, (key ^ possible[0] for key in possible))
        assert int(verdict.fixed["value"], 16) == possible[0] & mask
    return len(possible)


@pytest.mark.parametrize(("method", "cases"), [("auto", 20), ("sat", 8)])
def test_weights_are_hard_constraints(method, cases):
    seen = Counter()
    for seed in range(cases):
        rng = random.Random(f"weights {method} {seed}")
        *names, other = rng.sample(INNER, rng.randint(3, 5))
        texts, exact = rng.choice([*TEXTS, *TEXTS, []]), [other] * (rng.random() < 0.3)
        evidence, _ = toy_leaks(rng, partial(weighed, rng), rng.randint(1, 6), texts, names, exact)
        verdict = attack(evidence, method)
        count = check(evidence, verdict)
        assert verdict.status == {0: "inconsistent", 1: "recovered"}.get(count, "ambiguous")
        seen[verdict.status] += 1
    assert len(seen) == 3


@pytest.mark.parametrize(("method", "cases"), [("auto", 24), ("sat", 5)])
def test_odds_are_never_overstated(method, cases):
    seen = Counter()
    for seed in range(cases):
        rng = random.Random(f"flips {method} {seed + 1}")
        *names, other = rng.sample(INNER, rng.randint(2, 5))
        texts = rng.choice([*TEXTS[:2], *TEXTS])
        blur = partial(flipped, rng, rates=rng.choice(RATES))
        exact = [other] * (rng.random() < 0.2)
        evidence, key = toy_leaks(rng, blur, rng.choice([1, 2, 4, 8, 16]), texts, names, exact)
        verdict = attack(evidence, method)
        check(evidence, verdict)
        assert verdict.key is None or int(verdict.key, 16) == key
        seen[verdict.status] += 1
        table = np.sort(likelihoods(evidence.observations))
        if method == "auto" and table[:-1].sum() < 1e-15:
            assert verdict.key or "chance" in verdict.reason
    assert {"likely", "recovered", "ambiguous"} <= set(seen)


@pytest.mark.parametrize("actual", [0.5, 0.3, 0.15])
def test_noise_and_understated_rates_give_no_wrong_key(actual):
    for seed in range(8):
        rng = random.Random(f"{actual} {seed}")
        stated = rng.choice([(1e-6, 1e-6), (0.01, 0.01), (0.1, 0.1), (0.001, 0.5)])
        blur = partial(flipped, rng, rates=(actual, actual), stated=stated)
        names, count = rng.sample(INNER, rng.randint(1, 3)), rng.choice([1, 2, 4, 16])
        evidence, key = toy_leaks(rng, blur, count, rng.choice(TEXTS), names)
        verdict = attack(evidence)
        assert verdict.status != "inconsistent"
        assert verdict.key is None or int(verdict.key, 16) == key


def test_copies_of_one_reading_make_no_key_likely():
    for seed in range(4):
        rng = random.Random(seed)
        blur = partial(flipped, rng, rates=(0.3, 0.3))
        evidence, _ = toy_leaks(rng, blur, 1, ["plaintext"], ["s2", "s3", "s4"])
        copies = [replace(evidence.observations[0], number=n) for n in range(1, 65)]
        assert attack(replace(evidence, observations=copies)).key is None


def test_one_image_of_the_schedule_beside_many_plaintexts_counts_once():
    rng = random.Random(0)
    blur = partial(flipped, rng, rates=(0.35, 0.35))
    evidence, _ = toy_leaks(rng, blur, 64, ["plaintext"], ["key", "k1", "k2"])
    copies = [replace(o, inexact=evidence.observations[0].inexact) for o in evidence.observations]
    assert attack(replace(evidence, observations=copies)).key is None


def test_keys_are_not_called_alike_while_readings_go_uncompared():
    rng = random.Random(0)
    evidence, _ = toy_leaks(rng, partial(flipped, rng, rates=(0.1, 0.1)), 6, TEXTS[0], ["f1", "s2"])
    first, *others = evidence.observations
    assert attack(replace(evidence, observations=[first])).status == "ambiguous"
    verdict = attack(
        replace(evidence, observations=[first, *(replace(o, wires={}) for o in others)])
    )
    assert verdict.status == "undecided"
    assert "60 noisy bits could not be compared" in verdict.reason


def test_an_understated_rate_is_what_the_advice_names():
    rng = random.Random(0)
    blur = partial(flipped, rng, rates=(0.3, 0.3), stated=(0.001, 0.001))
    verdict = attack(toy_leaks(rng, blur, 8, TEXTS[2], ["s3"])[0])
    assert (verdict.status, [each["needs"] for each in verdict.advice]) == ("undecided", ["rates"])


def test_a_narrow_beam_misses_no_more_often_than_it_says():
    missed = promised = 0
    for seed in range(30):
        rng = random.Random(seed)
        blur = partial(flipped, rng, rates=(0.2, 0.2))
        evidence, key = toy_leaks(rng, blur, 4, ["plaintext"], ["f1", "f2", "s4"])
        plan = JoinPlan(graph_of(CIRCUIT), gather_clues(evidence, 4, {}), {}, 0)
        beam = Beam(plan, 100, 0.0, Effort("cadical"))
        kept = ["".join(map(str, found.values())) for found in beam.best(1024)[0]]
        missed += f"{key:010b}" not in kept
        promised += min(1, beam.cut_share)
    assert promised > 0
    assert missed <= promised + 3 * promised**0.5 < 20
