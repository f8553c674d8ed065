"""Audits of functions whose buffers the user declares."""

from pathlib import Path

import pytest

import sidelock
from audit_support import built, compared, line_of, variables
from sidelock.captures.firmware.target import Calls
from sidelock.harness.errors import InputError

SOURCE = Path(__file__).with_name("declared.c")
FUNCTIONS = "mac begin end parity check ignore underrun mask_soft mask_stub mask_hard"
MAC = {"secret": "k:16", "public": "msg:8", "output": "tag:8", "call": "mac(tag,msg,k)"}
PAIR = {"secret": "k:16", "output": "tag:8"}


@pytest.fixture(scope="module", params=["cortex-m4", "rv32", "x86-64", "aarch64"])
def image(request, tmp_path_factory):
    calls = Calls(call=";".join(f"{name}()" for name in FUNCTIONS.split()), stubs=["rng"])
    return built(tmp_path_factory.mktemp("declared"), [SOURCE], calls, arch=request.param)


def test_what_is_left_and_stored(image):
    shown = compared(image, **MAC)
    left, stored = variables(shown, "residue"), variables(shown, "bus")
    assert {n for n, f in left.items() if f["storage"] != "register"} == {
        *("pad", "last_tag", "one_bit")
    }
    assert (left["pad"]["unmatched_bits"], left["one_bit"]["unmatched_bits"]) == (64, 1)
    assert [frame["function"] for frame in left["pad"]["stack"]] == ["add", "mac"]
    assert left["one_bit"]["line"] == line_of(SOURCE, "one_bit = key")
    assert {"pad", "tag", "last_tag", "one_bit"} <= stored.keys()
    assert "last_message" not in stored


def test_a_declassified_buffer_and_its_copies_are_public(image):
    shown = compared(image, **MAC, declassify="tag")
    assert variables(shown, "residue").keys() & {"pad", "last_tag", "tag"} == {"pad"}
    assert "tag" not in variables(shown, "bus")


def test_the_result_is_secret_unless_declassified(image):
    secret, public = (
        variables(compared(image, secret="k:1", call="parity(k)", declassify=names), "residue")
        for names in ([], ["return"])
    )
    assert secret.keys() - public.keys() in ({"r0"}, {"a0"}, {"rax"}, {"x0"})


def test_the_outcome_of_a_comparison_is_residue_though_no_random_run_changes_it(image):
    shown = compared(image, secret="pin:8", public="guess:8", call="check(pin,guess)")
    assert variables(shown, "residue")["one_bit"]["unmatched_bits"] == 1


def test_the_context_counts_after_cleanup(image):
    shown = compared(
        image, secret="k:16", setup="begin(ctx,k)", call="parity(k)", cleanup="end(ctx)"
    )
    assert "context" not in variables(shown, "residue", "setup") | variables(shown, "residue")
    assert variables(shown, "residue", "cleanup")["context"]["count"] == 1


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (MAC | {"output": "tag:7"}, "writes past the 7 bytes of tag"),
        (MAC | {"secret": "k:15"}, "reads past the 15 bytes of k"),
        (PAIR | {"call": "ignore(tag,k)"}, "never reads k"),
        (PAIR | {"call": "underrun(tag,k)"}, "writes before the start of tag"),
    ],
)
def test_a_call_that_does_not_fit_its_buffers(image, target, message):
    with pytest.raises(InputError, match=message):
        compared(image, **target)


@pytest.mark.parametrize(
    ("function", "zeros", "mended"),
    [
        ("mask_soft", {}, {"stubs": ["next_random=random"]}),
        ("mask_stub", {"stubs": ["rng"]}, {"stubs": ["rng=random"]}),
        ("mask_hard", {"ram": ["0x50060800:1k"]}, {"peripherals": ["0x50060808=random"]}),
    ],
)
def test_masks_of_zero_get_a_warning(image, function, zeros, mended):
    target = PAIR | {"call": f"{function}(tag,k)"}
    assert "only zeros" in compared(image, **target, **zeros).notes[0]
    assert not compared(image, **target, **mended).notes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"call": "mac(tag,msg,k,nonce)"}, "unknown argument 'nonce'"),
        ({"call": "mac(tag,msg,msg)"}, "no function is given 'k'"),
        ({"secret": []}, "nothing is said to be secret"),
        ({"secret": "k"}, "declares no buffer"),
        ({"public": ["msg:8", "k:8"]}, "declared twice"),
        ({"declassify": "tga"}, "Did you mean tag"),
        ({"decrypt": True}, "`decrypt`: applies only to a cipher"),
        ({"cache": "4k,2way,32"}, "`cache`: applies only to a cipher"),
        ({"load_address": "0x8000000"}, "applies only to a raw image"),
        ({"peripherals": ["0x50060808"]}, "is no register"),
    ],
)
def test_bad_declarations(workdir, changes, message):
    with pytest.raises(InputError, match=message):
        sidelock.audit([SOURCE], **MAC | changes)
