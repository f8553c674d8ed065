"""The search finds each known attack by itself, and none on the repaired forms."""

import random
import re
from contextlib import suppress
from unittest.mock import Mock

import pytest

from sidelock.proofs.forge.no_pads import without_pads
from sidelock.proofs.forge.tasks import forge_scheme
from sidelock.proofs.schemes.catalogue import CATALOGUE
from sidelock.proofs.schemes.chip import AlarmError
from sidelock.proofs.schemes.contracts import drive
from sidelock.proofs.schemes.loading import configure
from sidelock.proofs.schemes.real import HonestMemory, RealChip


def search(scheme, goal="any", depth=None, **settings):
    return vars(forge_scheme(scheme, settings, goal, depth, seed=1))


def story(found):
    """The calls of an attack, and each (step, place, answer) of its tampering."""
    assert (found["status"], found["replayed"]) == ("forged", True)
    steps = [step for step in found["attack"] if step["step"]]
    changes = [(s["step"], t["place"], t["answer"]) for s in steps for t in s["tampering"]]
    return [step["operation"] for step in steps], changes


def test_toeplitz_splice():
    found = search("toeplitz")
    calls, changes = story(found)
    assert calls == ["store", "load"]
    assert {step for step, _, _ in changes} == {2}
    assert (2, "tag 0", "<tag 1 @1>") in changes
    assert found["replays"]["accepted"] == 100
    assert "broken as published" in found["about"]


def test_toeplitz_replay_by_rekeying():
    _, changes = story(search("toeplitz-indexed"))
    assert changes[0] == (1, "tag 1", "<tag 0 @0>")
    assert changes[-1] == (2, "tag 0", "<tag 1 @1>")


def test_toeplitz_replay_by_ratio_works_when_the_divisor_is_a_unit():
    found = search("toeplitz-checked")
    _, changes = story(found)
    assert {step for step, _, _ in changes} == {2}
    assert changes[-1][2].endswith(" / <tag 1 @0>")
    assert 30 <= found["replays"]["accepted"] <= 70


@pytest.mark.parametrize(
    ("name", "tampered", "least", "most"),
    [("toeplitz", 2, 100, 100), ("toeplitz-indexed", 1, 100, 100), ("toeplitz-checked", 2, 30, 75)],
)
def test_the_rectangular_matrix_falls_to_the_same_attacks(name, tampered, least, most):
    found = search(name, rectangular=True)
    calls, changes = story(found)
    assert (calls, changes[0][0]) == (["store", "load"], tampered)
    assert least <= found["replays"]["accepted"] <= most


@pytest.mark.parametrize(("goal", "stores", "tags"), [("forgery", 4, 3), ("fabrication", 5, 5)])
@pytest.mark.slow
def test_signed_data_replay_and_mix(goal, stores, tags):
    found = search("signed-data-unbound", goal)
    calls, changes = story(found)
    assert calls == ["store"] * stores + ["load"]
    assert len(re.findall("<signature", changes[-1][2])) == tags
    assert found["shortest"]


def test_signed_data_page_roots():
    _, changes = story(search("signed-data-xor-roots"))
    answers = {place: answer for _, place, answer in changes}
    assert answers["page root 0"] == "<page root 0 @0>"
    assert answers["page root 1"].count("^") == 2


@pytest.mark.parametrize("scheme", ["signed-data", "signed-data-plain-bits"])
def test_clearing_a_used_bit_zeroes_a_line(scheme):
    found = search(scheme)
    assert story(found) == (["store", "load"], [(2, "used bits 0", "0")])
    assert found["replays"]["given"] == "0" * 64 != found["replays"]["due"]


@pytest.mark.parametrize("bits", [1, 2])
def test_a_wrapped_number_allows_replay_and_reuses_a_pad(bits):
    stores = ["store"] * (2**bits + 1)
    wrapping = {"depth": 6, "number_bits": bits, "lines": 1}
    assert story(search("signed-data-wrapping", **wrapping))[0] == [*stores, "load"]
    found = search("signed-data-wrapping", encrypted=True, **wrapping)
    assert (found["goal"], *story(found)) == ("pad-reuse", stores, [])


def test_a_bus_iv_must_name_the_receiver():
    found = search("bus-gcm-sender-iv")
    assert (found["goal"], *story(found)) == ("pad-reuse", ["send", "send"], [])


def test_a_bare_cbc_chain_is_forged():
    assert story(search("bus-senss"))[0] == ["send"] * 3 + ["receive"] * 2


def test_keystream_is_correct_but_forgeable():
    found = search("keystream")
    assert story(found)[0] == ["install", "load"]
    assert [claim["status"] for claim in found["claims"]] == ["proved"] * 3


@pytest.mark.parametrize(
    ("scheme", "depth", "settings"),
    [
        ("gcm-tree", 4, {}),
        ("merkle", 4, {}),
        ("store-hash", 3, {"words": 2}),
        ("toeplitz-repaired", 5, {}),
        ("signed-code", 3, {}),
        ("signed-code", 3, {"mac": "cbc-mac", "encrypted": True, "double": True}),
        ("signed-data-repaired", 5, {"lines": 2}),
        ("signed-data-repaired", 3, {"encrypted": True}),
        ("signed-data-bare-roots", 4, {}),
        ("bus-gcm", 4, {"processors": 2}),
        ("bus-senss-sealed", 5, {}),
    ],
)
def test_nothing_is_found_on_a_sound_form(scheme, depth, settings):
    found = search(scheme, depth=depth, **settings)
    assert (found["status"], found["bound"]["operations"]) == ("none_found", depth)


def test_a_search_that_could_not_have_failed_is_undecided():
    assert search("toeplitz", depth=1)["status"] == "undecided"
    assert search("signed-code", depth=1)["status"] == "undecided"


@pytest.mark.parametrize("name", CATALOGUE)
def test_only_a_scheme_that_never_encrypts_is_said_to_have_no_pads(name):
    entry = CATALOGUE[name]
    switches = {key: v for key, v in configure(entry, {})[1].items() if isinstance(v, bool)}
    for changes in ({}, *({key: not value} for key, value in switches.items())):
        build = configure(entry, changes)[0]
        chip = RealChip(HonestMemory(), entropy=random.Random(1).randbytes)
        chip.encrypt = Mock(side_effect=chip.encrypt)
        driver = drive(build(chip))
        with suppress(AlarmError):  # once a counter runs out
            for _ in range(6):
                for operation in driver.operations():
                    driver.perform(operation, lambda count: [7] * count)
        assert (without_pads(entry, build, 1) is None) == chip.encrypt.called, changes


@pytest.mark.parametrize("name", ["merkle", "toeplitz", "signed-data-repaired"])
def test_a_scheme_without_pads_needs_no_search(name):
    found = search(name, "pad-reuse", depth=32)
    assert (found["status"], found["runs"], found["bound"]) == ("none_found", 0, None)
