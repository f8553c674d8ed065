"""A search that is divided among jobs gives the verdict of an undivided one."""

import json
import random
from pathlib import Path

import pytest
from toy_evidence import CIRCUIT, KEYS, fitting_keys, random_evidence

import sidelock
from sidelock.attacks.recovery.cubes import DividedSearch
from sidelock.attacks.recovery.effort import CubeSplit, Effort
from sidelock.attacks.recovery.search import Search
from sidelock.attacks.recovery.tasks import (
    CubeKeys,
    FileVerdict,
    LeakSource,
    LeakSummary,
    RecoverySettings,
)
from sidelock.attacks.recovery.verdict import Verdict
from sidelock.captures.leaks.options import LeakReading
from sidelock.harness.errors import InputError
from sidelock.harness.files import sha256
from sidelock.harness.jobs import Outcome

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


class ScriptedRun:
    """Its first job asks for two cubes. Each of those finds a key, and runs out of memory."""

    deadline = seconds_left = 100.0
    workers = 1

    def __init__(self, cipher_files):
        self.cipher_files, self.waiting, self.digests = cipher_files, [], []

    def share(self, files):
        pass

    def submit(self, job):
        self.waiting.append(job)
        self.digests.append(job.arguments["file"]["digest"])

    def perform(self, job):
        return Outcome("done", [], 0.0)

    def outcomes(self, *tasks):
        found, undecided = CubeKeys({"01": [1]}), Verdict(status="undecided", reason="")
        first = FileVerdict(
            undecided, LeakSummary(), {}, self.cipher_files, "auto", CubeSplit((1,), True)
        )
        while self.waiting:
            job = self.waiting.pop(0)
            is_cube = "cube" in job.arguments
            yield job, Outcome(*(("out_of_memory", found) if is_cube else ("done", first)), 0.0)


def scripted(cipher_files):
    run = ScriptedRun(cipher_files)
    file, settings = LeakSource("", LeakReading(), "leaks"), RecoverySettings("cadical", "auto", 0)
    return run, DividedSearch(run, file, settings, 1).outcome()


def test_a_cube_that_dies_leaves_its_key_as_a_candidate():
    _, outcome = scripted({})
    result = outcome.value.verdict
    assert (outcome.status, result.status) == ("out_of_memory", "undecided")
    assert result.candidates == ["01"]


def test_cubes_never_rest_on_another_version_of_the_cipher(tmp_path):
    (core := tmp_path / "core.toml").write_text("before")
    files = {str(core): sha256(core)}
    run, _ = scripted(files)
    assert run.digests[1:] == ["leaks" + sha256(core)] * 2
    core.write_text("after")
    with pytest.raises(InputError, match="has changed"):
        scripted(files)
