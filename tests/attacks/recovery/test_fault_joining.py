"""Faults settle the last round keys, and the other methods finish the key from a leak."""

from dataclasses import replace

import pytest
from fault_campaigns import campaign

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.faults.course import course_of
from sidelock.attacks.recovery.methods.faults.peeling import Peeling, Width
from sidelock.attacks.recovery.search import Search
from sidelock.attacks.recovery.verdict.judge import Judge
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.evidence.known import exact

pytestmark = pytest.mark.slow
NARROW = Width(listed=12, tried=16, scored=13, layers=8, seconds=60.0)


def joined(evidence):
    """The verdicts on what the join alone finds, once the faults alone have found nothing."""
    search = Search(evidence, Effort("cadical"), 0)
    peeling = Peeling(search.root, search, course_of(evidence.circuit, False))
    assert not any(peeling.shortlists(NARROW))
    return [Judge(search, 0).weigh(found)[0] for found in peeling.joined(NARROW) if found]


def with_wire(evidence, name, value):
    (only,) = evidence.observations
    return replace(evidence, observations=[replace(only, wires={**only.wires, name: value})])


def aes256(faults="3 byte r12.start", leak="r13.start", **more):
    """The faults give the last round key, and with that the leak gives the one before."""
    return campaign(load_cipher("aes256"), faults, leaks=[leak], **more)


@pytest.mark.parametrize(
    ("faults", "has_input", "status"),
    [("3 byte r12.start", True, "recovered"), ("24 byte r13.start", False, "likely")],
)
def test_the_join_gives_a_key_that_neither_half_does(faults, has_input, status):
    """The later faults alone would be those of an AES-128 too."""
    evidence, key = aes256(faults, has_input=has_input)
    verdicts = joined(evidence)
    assert {(each.status, each.key) for each in verdicts} == {(status, key)}
    methods = [stage["method"] for stage in verdicts[0].stages]
    assert methods[0].startswith("fault") and "deduction" in methods


def test_faults_that_leave_two_subkeys_give_no_likely_key():
    """The leak fits either, since it only gives the rest of the key."""
    evidence, _ = aes256("2 byte r12.start", has_input=False)
    assert {each.status for each in joined(evidence)} == {"undecided"}


def test_a_leak_that_leaves_key_bits_open_gives_no_likely_key():
    evidence, _ = aes256(leak="r13.start[0:15]", has_input=False)
    assert {each.status for each in joined(evidence)} == {"undecided"}


@pytest.mark.parametrize("has_input", [True, False])
def test_a_leak_of_another_run_gives_no_key(has_input):
    """Without the input some key fits it, but the faults then agree on another round key."""
    evidence, _ = aes256("5 byte r12.start", has_input=has_input)
    verdicts = joined(with_wire(evidence, "r13.start", exact(0x5EED, 128)))
    assert not any(each.key for each in verdicts)
    assert has_input or "speak for other key bits" in verdicts[0].reason
