"""Schemes proved in layers: the RTL against the model, and the search on the model."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import z3
from hypothesis import given
from hypothesis import strategies as st

from sidelock import InputError, RunOptions, prove
from sidelock.proofs.agreement.numbers import Number
from sidelock.proofs.agreement.solving import Functions
from sidelock.proofs.targets import load, shipped

LAYERED = ("toeplitz", "toeplitz-repaired", "signed-data", "signed-data-repaired", "keystream")
RTL = shipped()["toeplitz"].parents[1]


def copy_of(design, folder, *edits, mutants=False):
    for name in ("aes", "toeplitz", "toeplitz_repaired"):
        shutil.copytree(RTL / name, folder / name)
    path = folder / design / "proof.toml"
    text = path.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text if mutants else text.partition("[[mutant]]")[0])
    return path


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    return prove(
        copy_of("toeplitz", folder),
        properties=["security"],
        expect=True,
        cache=False,
        junit=folder / "junit.xml",
        options=RunOptions(out=folder / "run", jobs=1),
    )


def test_a_published_form_fails_with_its_attack_replayed_on_the_rtl(broken):
    agreement, security = broken.properties
    assert (agreement.layer, agreement.status) == ("rtl", "proved")
    assert (security.layer, security.status, broken.status) == ("forge", "failed", "failed")
    assert [step["operation"] for step in security.attack] == ["start-up", "store", "load"]
    assert "replayed on the RTL with real AES" in security.reason
    assert "data released" in broken.report.read_text()


def test_only_the_expected_status_passes(broken):
    agreement, security = broken.properties
    assert (broken.exit_code, replace(broken, expect=False).exit_code) == (0, 1)
    for status, code in (("failed", 1), ("bounded", 3), ("undecided", 3)):
        other = replace(security, status=status, as_expected=False)
        assert replace(broken, properties=[agreement, other], accept_bounded=True).exit_code == code
    root = ElementTree.parse(broken.report.parents[1] / "junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "0")
    assert "layer: forge\nfailed" in root.findall(".//system-out")[1].text


def test_a_search_does_not_speak_for_rtl_that_differs_from_the_model(tmp_path):
    path = copy_of("toeplitz_repaired", tmp_path, ("search_depth = 5", "search_depth = 2"))
    rtl = tmp_path / "toeplitz" / "toeplitz.sv"
    rtl.write_text(rtl.read_text().replace("tag_q != tags_q[member]", "0"))
    options = RunOptions(out=tmp_path / "run", jobs=1)
    result = prove(path, properties=["security"], expect=True, cache=False, options=options)
    assert [each.status for each in result.properties] == ["failed", "undecided"]
    assert "same_transfers" in result.properties[0].reason
    assert result.exit_code == 1


def test_keystream_is_proved_as_a_model(tmp_path):
    result = prove("keystream", cache=False, options=RunOptions(out=tmp_path / "run", jobs=1))
    assert {(each.layer, each.status) for each in result.properties} == {("model", "proved")}
    assert [each.killed for each in result.mutants] == [True, True]


def test_a_models_claim_is_reported_in_the_words_that_were_proved(tmp_path):
    table = '[[scheme.property]]\nname = "{}"\nclaim = "It is secure."\nlayer = "model"\n'
    path = tmp_path / "proof.toml"
    path.write_text(
        '[scheme]\nname = "keystream"\n' + table.format("no-read") + table.format("all")
    )
    named, unnamed = load(path).checks
    assert (named.model.claims, named.claim) == (["no-read"], "Re-encryption issues no read.")
    assert unnamed.model.claims == ["reencrypts", "no-read", "weakness"]
    assert "secure" not in unnamed.claim


@pytest.mark.parametrize("design", LAYERED)
def test_every_mutant_fits(design):
    mutants = [bug for check in load(shipped()[design]).checks for bug in check.mutants]
    assert mutants
    assert [bug.stale for bug in mutants if bug.stale] == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('[scheme]\nname = "toeplitz-repaired"', '[scheme]\nname = "a.py"', "not a shipped scheme"),
        ("epoch_bits = 64 }\nsearch", "epoch_bits = 9 }\nsearch", "with the same settings"),
        ("group = 4", "grop = 4", "property agreement: .*Did you mean group"),
        ('variant = "toeplitz-indexed"', "", "needs a variant"),
        ('"alarm-clears"', '"alarm-clears"\nparameters = { GROUP = 4 }', "takes no parameters"),
    ],
)
def test_mistakes_in_a_manifest_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(copy_of("toeplitz_repaired", tmp_path, (old, new), mutants=True))


@given(st.integers(0, 255), st.integers(0, 2**20), st.integers(0, 12))
def test_a_symbolic_number_computes_as_an_int_does(a, b, bits):
    def compute(x):
        return [x + b, b + x, x ^ b, b | x, x & b, x << bits, x >> bits, (x + 1 << bits) + x >> 8]

    number = Number(z3.BitVecVal(a, 8), lambda holds: z3.is_true(z3.simplify(holds)))
    assert [z3.simplify(each.term).as_long() for each in compute(number)] == compute(a)
    assert (number == b, number == a, bool(number)) == (a == b, True, bool(a))


def test_calls_share_a_result_only_for_equal_arguments_and_examples_are_functions():
    functions, (x, y) = Functions(), z3.BitVecs("x y", 16)
    call = functions.call
    assert call("f", x + y).eq(call("f", (x ^ y) + 2 * (x & y)))
    nearly = z3.If(y == 12345, x + 1, x)
    assert functions.example(call("f", x) != call("f", nearly))[y].as_long() == 12345
    assert functions.example(x == y, call("f", x) != call("f", y)) is None
    assert functions.example(call("f", x) != call("g", x)) is not None
