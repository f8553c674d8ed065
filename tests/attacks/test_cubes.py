"""A search that is divided among jobs gives the verdict of an undivided one."""

import json
import random
from pathlib import Path

import pytest
from toy_evidence import CIRCUIT, KEYS, fitting_keys, random_evidence

import sidelock
from sidelock.attacks.effort import Effort
from sidelock.attacks.search import Search

KNOWN_29_BITS = {"value": "133457799bbcdff1", "mask": "fefefefe80000000"}
PAIR = {"plaintext": "0123456789abcdef", "ciphertext": "85e813540f0ab405"}


def test_cubes_cover_each_fitting_key_once():
    checked = 0
    for seed in range(30):
        evidence = random_evidence(random.Random(f"cubes {seed}"))
        root, expected = (
            Search(evidence, Effort("cadical"), 0).root,
            fitting_keys(evidence.observations),
        )
        variables = [v for v in CIRCUIT.key_variables if root and v not in root.key][:2]
        if len(variables) < 2 or len(expected) > KEYS // 16:
            continue
        cubes = [dict(zip(variables, divmod(n, 2), strict=True)) for n in range(4)]
        keys = [key for cube in cubes for key in Search(evidence, Effort("cadical"), 0).keys(cube)]
        found = [int("".join(str(key[v]) for v in CIRCUIT.key_variables), 2) for key in keys]
        assert sorted(found) == expected
        checked += bool(expected)
    assert checked >= 5


def recover(observation, **options):
    Path("leaks.json").write_text(json.dumps({"cipher": "des", "observations": [observation]}))
    found = sidelock.recover("leaks.json", options=sidelock.RunOptions(out="run", **options))
    return found, json.loads(Path("run/run.json").read_text())["jobs"]


@pytest.mark.usefixtures("workdir")
def test_a_long_enumeration_is_shared_and_resumed():
    found, jobs = recover(PAIR | {"key": KNOWN_29_BITS})
    assert (found.key, found.uniqueness) == ("133457799bbcdff1", "exhaustion")
    assert jobs["submitted"] > 4
    again, jobs = recover(PAIR | {"key": KNOWN_29_BITS}, jobs=1)
    assert again.key == found.key
    assert jobs["reused"] >= 4


@pytest.mark.usefixtures("workdir")
def test_cubes_that_are_cut_short_decide_nothing():
    found, _ = recover(PAIR | {"key": KNOWN_29_BITS | {"mask": "fefefe0000000000"}}, timeout=3)
    assert (found.status, found.key) == ("undecided", None)
