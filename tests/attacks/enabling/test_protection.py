"""`protect` must hold against all that it leaves exposed, and the search must not stand still."""

import itertools
import random

import pytest

import sidelock
from sidelock.attacks.enabling.growth import GrowingProtection
from sidelock.attacks.enabling.records import SetEstimate, TrialResult
from sidelock.attacks.enabling.search import Findings, SetSearch
from sidelock.attacks.enabling.tasks import attack_exposed
from sidelock.attacks.enabling.trials import Attacker
from sidelock.harness.jobs import Outcome
from support import ROOT, attack, leaked

ATTACKER = Attacker("des", 4, "cadical", 10.0, 0)

# With its last key bit ignored, no attack on it ever ends as "recovered".
WASTEFUL = """
from sidelock.cnf_gen.circuit.builder import CircuitBuilder
from sidelock.cnf_gen.ciphers.aes import SBOX

def cipher():
    builder = CircuitBuilder("wasteful")
    key, state = builder.input("key", {bits} + 1)[:-1], builder.input("plaintext", {bits})
    for builder.round in range(1, 31):
        state = builder.lookup(SBOX, builder.xor(state, key))
        state = builder.name(f"s{{builder.round}}", state[3:] + state[:3])
    builder.name("ciphertext", state)
    return builder.build()
"""


def done(value):
    return Outcome("done", value, 0.0)


@pytest.mark.parametrize(
    ("cipher", "exposed", "ending", "used", "observations"),
    [
        ("des", "L5 L9", "key", "L5", 256),
        ("des", "L12 L14", "key", "L14", 256),
        ("3des", "L3 L25", "part", "L3", 256),
        ("aes128", "r4.start r6.start", "key", "r4.start r6.start", 256),
        ("aes128", "r5.start r3.k_sch[0:12]", "part", "r3.k_sch[0:12]", 256),
        ("aes128", "r5.start", "failed", "r5.start", 256),
        pytest.param("des", "L8", "key", "L8", 1 << 20, marks=pytest.mark.slow),
        pytest.param("des", "L9", "key", "L9", 1 << 24, marks=pytest.mark.slow),
    ],
)
def test_the_strongest_attack(cipher, exposed, ending, used, observations):
    found = attack_exposed(cipher, exposed.split(), 0.1 if ending == "failed" else 60, "1")
    assert (found["ending"], found["observations"]) == (ending, observations)
    assert sorted(found["wires"]) == used.split()


def test_a_further_leak_does_not_lead_recover_away_from_approximations():
    evidence, key = leaked("des", "L12 L14", 256)
    verdict = attack(evidence)
    assert (verdict.key, verdict.stages[0]["method"]) == (key, "linear and enumeration")


def test_a_wire_that_gives_an_equivalent_key_is_protected(workdir):
    (workdir / "wasteful.py").write_text(WASTEFUL.format(bits=64))
    found = sidelock.enabling_sets("wasteful.py", wires=["s1"], keys=1)
    assert (found.enabling, found.protect) == ([], ["s1"])


def test_parity_bits_two_rounds_in_are_protected(workdir):
    """Each is a hard window for its one bit, yet rests on only 20 bits of the key."""
    taps = """        for at in range(16 if number == 2 else 0):
            a, b, c, d = ((bit,) for bit in state[4 * at : 4 * at + 4])
            builder.name(f"parity{at}", builder.xor(builder.xor(a, b), builder.xor(c, d)))
        if number == 2:
            builder.name("wider", builder.xor(state[:1], state[16:17]))
"""
    source, mark = (ROOT / "examples/present.py").read_text(), "        # A word is a tuple"
    (workdir / "checked.py").write_text(source.replace(mark, taps + mark))
    found = sidelock.enabling_sets("checked.py", wires=["parity0", "parity9"], keys=1)
    assert (found.protect, found.exposed) == (["parity0", "parity9"], [])
    assert [each["ending"] for each in found.forced] == ["part", "part"]
    wider = attack_exposed("checked.py", ["wider"], 60, "1")
    assert (wider["ending"], wider["method"]) == ("part", "enumeration")
    evidence, key = leaked("checked.py", " ".join(f"parity{at}" for at in range(16)), 256)
    assert attack(evidence).key == key


def test_nothing_protects_a_key_that_falls_to_the_texts(workdir):
    (workdir / "tiny.py").write_text(WASTEFUL.format(bits=8))
    found = sidelock.enabling_sets("tiny.py", wires=["s9", "s15"], keys=1)
    assert (found.protect, found.protection, found.complete) == (None, "futile", True)
    assert "No protection can hold" in found.report.read_text()


@pytest.mark.parametrize("ending", ["stopped", "timeout", "out_of_memory", "crashed"])
def test_a_final_attack_that_was_killed_has_not_failed(ending):
    protection = GrowingProtection(ATTACKER, Findings(["a"]), print)
    protection.next_work().take(done([]))
    protection.next_work().take(Outcome(ending, None, 0.0))
    assert (protection.standing, protection.next_work()) == ("unfinished", None)


def test_a_set_found_after_the_final_attack_reopens_it():
    findings = Findings(["a", "b", "c"])
    protection = GrowingProtection(ATTACKER, findings, print)
    protection.next_work().take(done([]))
    failure = {"ending": "failed", "wires": ["a", "b", "c"], "observations": 256, "method": "sat"}
    protection.next_work().take(done(failure))
    assert protection.standing == "holds"
    findings.enabling["a", "b"], findings.observations["a", "b"] = [1.0], 4
    assert protection.next_work().job.arguments["wires"] == ["b", "c"]
    assert protection.standing == "unfinished"


def answer(job, is_enabling):
    wires = job.arguments["wires"]
    if job.task.endswith("estimate_set"):
        return done(SetEstimate("easy", 0.0, "".join(wires), 1))
    return done(TrialResult("recovered" if is_enabling(set(wires)) else "ambiguous"))


def searching(wires, order):
    findings = Findings(wires)
    settings = {"max_size": 4, "keys": 2, "probes": 0, "show": lambda wires: None}
    return findings, SetSearch(ATTACKER, findings, order, **settings)


@pytest.mark.parametrize("seed", range(20))
def test_jobs_may_end_in_any_order(seed):
    rng, wires = random.Random(seed), "abcdef"
    family = [set(rng.sample(wires, rng.randint(1, 4))) for _ in range(5)]
    (findings, search), running = searching(wires, wires), []
    while running := [*running, *itertools.islice(iter(search.next_work, None), 3 - len(running))]:
        work = running.pop(rng.randrange(len(running)))
        work.take(answer(work.job, lambda own: any(each <= own for each in family)))
    minimal = {tuple(sorted(s)) for s in family if not any(other < s for other in family)}
    assert (set(findings.enabling), search.is_past_easy_sets) == (minimal, True)


def test_the_easiest_wire_falls_first_and_a_slow_job_holds_up_only_its_supersets():
    findings, search = searching("abcd", "dcba")
    for _ in range(3):
        (work := search.next_work()).take(answer(work.job, lambda own: True))
    assert list(findings.enabling) == [("d",)]
    assert search.next_work().job.arguments["wires"] == ["c"]  # and never ends
    while work := search.next_work():
        work.take(answer(work.job, lambda own: len(own) == 2))
    assert list(findings.enabling) == [("d",), ("a", "b")]
