"""Every verdict on a toy cipher, held against trying all of its keys."""

import random
from functools import reduce

import pytest
from toy_evidence import CIRCUIT, KEYS, fitting_keys, random_evidence

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods import guessing, product, solving
from sidelock.attacks.recovery.search import Search
from support import attack


def bring_in_the_solver(monkeypatch):
    """Ten key bits would all be enumerated, so lower the limits."""
    monkeypatch.setattr(solving, "SMALL_BITS", 2)
    for name in ("SMALL_BITS", "ENUMERATION_BITS", "_LAST_BITS"):
        monkeypatch.setattr(guessing, name, 2)


@pytest.fixture(params=["enumerating", "solving", "compiling"])
def style(request, monkeypatch):
    if request.param == "solving":
        bring_in_the_solver(monkeypatch)
        monkeypatch.setattr(guessing, "BLIND_BITS", 2)
    if request.param == "compiling":
        for name in ("_COMPILED_KEYS", "_COMPILED_CHECKS"):
            monkeypatch.setattr(product, name, 1)
    return request.param


def check_verdict(evidence, verdict):
    keys = fitting_keys(evidence.observations)
    assert verdict.status == {0: "inconsistent", 1: "recovered"}.get(len(keys), "ambiguous")
    if not keys:
        named = [o for o in evidence.observations if o.number in verdict.conflict]
        assert not fitting_keys(named)
        for suspect in verdict.suspects:
            assert fitting_keys([o for o in evidence.observations if o.number != suspect])
    elif len(keys) == 1:
        assert int(verdict.key, 16) == keys[0]
    else:
        assert {int(key, 16) for key in verdict.candidates} <= set(keys)
        assert verdict.keys_left <= len(keys)
        assert verdict.keys_left == len(keys) or not verdict.keys_left_exact
        varying = reduce(int.__or__, (key ^ keys[0] for key in keys))
        mask = int(verdict.fixed["mask"], 16)
        assert not mask & varying
        assert int(verdict.fixed["value"], 16) == keys[0] & mask
    return verdict.status


def test_verdicts(style):
    statuses = []
    for seed in range(120):
        evidence = random_evidence(random.Random(f"{style} {seed}"))
        statuses.append(check_verdict(evidence, attack(evidence)))
    assert min(map(statuses.count, ("recovered", "ambiguous", "inconsistent"))) >= 5


@pytest.mark.parametrize("solver", ["minisat", "z3"])
@pytest.mark.slow
def test_verdicts_with_other_solvers(solver, monkeypatch):
    bring_in_the_solver(monkeypatch)
    cases = (random_evidence(random.Random(seed)) for seed in range(40))
    small = [case for case in cases if len(fitting_keys(case.observations)) < 20]
    assert len({check_verdict(case, attack(case, solver)) for case in small}) == 3


def test_the_search_yields_each_fitting_key_once(style):
    for seed in range(40):
        evidence = random_evidence(random.Random(f"all {seed}"))
        if len(expected := fitting_keys(evidence.observations)) <= KEYS // 8:
            keys = Search(evidence, Effort("cadical"), 0).keys()
            found = [int("".join(str(key[v]) for v in CIRCUIT.key_variables), 2) for key in keys]
            assert sorted(found) == expected
