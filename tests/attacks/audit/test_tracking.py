"""`access`, as the tracker finds it."""

import platform
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from audit_support import AES, DES, Profiled, built, line_of
from sidelock.attacks.audit.profile import AuditSettings, profile
from sidelock.attacks.audit.tracking.access import Tracking, declared_roles
from sidelock.attacks.audit.verdicts import observer_result
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import Target
from sidelock.captures.firmware.tracking import layout
from sidelock.harness.errors import InputError
from support import ROOT

SOURCE = Path(__file__).with_name("timing.c")
FUNCTIONS = re.findall(r"APART \w+ (\w+)\(", SOURCE.read_text())
ARCHES = ("cortex-m4", "rv32", "x86-64", "aarch64")
LEAKS = {
    "early_exit(k,m)": ("(branch)", "early exit"),
    "never_differs(k)": ("(branch)", "magic"),
    "divide(k)": ("(operand)", "division"),
    "look_up(k)": ("table", "look-up"),
    "on_the_stack(k)": ("local", "local"),
}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    every = Target(secret=["k:8"], call=";".join(f"{name}(k)" for name in FUNCTIONS))
    return cache(lambda arch: built(tmp_path_factory.mktemp("timing"), [SOURCE], every, arch=arch))


def settings(call, runs=4, **target):
    names = set(re.findall(r"\w+", call))
    buffers = {"public": ["m:8"] * ("m" in names), "output": ["tag:4"] * ("tag" in names)}
    target = Target(secret=["k:8"], call=call, **buffers, **target)
    return AuditSettings(
        cipher=None, target=target, cache=None, interrupts=0, runs=runs, observations=0
    )


def tracked(path, call, **options):
    asked = settings(call, **options)
    return Tracking(Image(path), asked, declared_roles(asked.target))


def lines(tracking):
    leaks = tracking.leaks("call").values()
    return {(leak.variable.name, origin.blamed.line) for leak in leaks for origin in leak.origins}


@pytest.mark.parametrize("arch", ARCHES)
def test_each_leak_is_found_on_its_line_and_nothing_else_is(image, arch):
    tracking = tracked(image(arch), ";".join([*LEAKS, "compare(k,m)", "public_bits(k,m)"]))
    assert lines(tracking) == {
        (name, line_of(SOURCE, f"leak: {mark}")) for name, mark in LEAKS.values()
    }


def test_witnesses_are_told_apart_from_what_only_the_tracker_sees(image):
    shown = profile(image("cortex-m4"), "", settings("early_exit(k,m);never_differs(k)"), seed=1)
    (sighting,) = (each for each in shown.sightings if each.observer == "access")
    found = {finding["function"]: finding for finding in sighting.findings}
    assert (found["never_differs"]["shown_by"], found["never_differs"]["witness"]) == (
        "tracker",
        None,
    )
    witness = found["early_exit"]["witness"]
    guess = bytes.fromhex(witness["public"]["m"])
    matches = {bytes.fromhex(secrets["k"])[0] == guess[0] for secrets in witness["secrets"]}
    assert (found["early_exit"]["shown_by"], matches) == ("runs", {True, False})
    other = profile(image("cortex-m4"), "", settings("early_exit(k,m);never_differs(k)"), seed=2)
    assert other.sightings == shown.sightings


def test_a_path_that_one_public_byte_opens_is_taken(image):
    assert {name for name, _ in lines(tracked(image("rv32"), "rare_path(k,m)", runs=0))} == {
        "table"
    }


def test_a_path_that_no_run_took_is_reported(image):
    tracking = tracked(image("rv32"), "closed_path(k,m);compare(k,m)")
    assert not lines(tracking)
    assert [each["line"] for each in tracking.untaken_branches] == [line_of(SOURCE, "untaken")]


def test_a_declassified_buffer_is_public_from_its_last_store(image):
    path = image("x86-64")
    assert lines(tracked(path, "publish(tag,k)"))
    assert not lines(tracked(path, "publish(tag,k)", declassify=["tag"]))
    scratch = tracked(path, "scratch(tag,k)", declassify=["tag"])
    assert lines(scratch) == {("table", line_of(SOURCE, "/* scratch"))}


def test_a_look_up_that_has_grown_has_more_outcomes(image):
    small, large = (
        next(iter(tracked(image("rv32"), call, runs=0).leaks("call").values())).outcomes
        for call in ("look_up_a_bit(k)", "look_up(k)")
    )
    assert small == 2
    assert 128 < large <= 256


def test_only_a_cortex_m3_multiplies_in_variable_time(image):
    assert not lines(tracked(image("cortex-m4"), "multiply(k)"))
    assert {name for name, _ in lines(tracked(image("cortex-m3"), "multiply(k)"))} == {"(operand)"}


def test_a_call_that_reads_no_secret_or_overruns_a_buffer_is_refused(image):
    with pytest.raises(InputError, match="never reads a secret"):
        tracked(image("rv32"), "mark()", setup="keep(ctx,k)")
    with pytest.raises(InputError, match="writes past the 4 bytes of tag"):
        tracked(image("rv32"), "overrun(tag,k)")


def test_an_instruction_that_cannot_be_followed_is_no_pass(tmp_path):
    source = tmp_path / "odd.c"
    source.write_text(
        "void odd(char *k) { volatile char c = *k; "
        '__asm__ volatile("maskmovdqu %%xmm1, %%xmm0" :: "D"(k)); }'
    )
    asked = settings("odd(k)")
    shown = profile(built(tmp_path, [source], asked.target, arch="x86-64"), "", asked, seed=1)
    assert observer_result("access", shown, {})["verdict"] == "undecided"


WRAPPERS = """
#include "aes_bitsliced.c"
volatile uint32_t divisor = 3329, sink;
void init(aes_context *c, const uint8_t *key) {
    const volatile uint32_t *words = (const void *)key;
    if (words[0] == 0x5eed1e55) sink = 1; /* all but never */
    sink = words[1] / divisor; /* divides */
    sink = 0;
    aes_init(c, key);
}
void send(const aes_context *c, const uint8_t *in, uint8_t *out) {
    static volatile char uart;
    volatile uint8_t block[16];
    aes_encrypt(c, in, (uint8_t *)block);
    for (int i = 0; i < 16; i++) uart = "0123456789abcdef"[block[i] & 15];
    for (int i = 0; i < 16; i++) out[i] = block[i];
    for (int i = 0; i < 16; i++) if (((volatile uint8_t *)out)[i] > 9) uart = 0, sink++;
}
"""


@pytest.mark.slow
def test_with_a_cipher_the_key_is_followed_and_the_ciphertext_is_public(tmp_path):
    (source := tmp_path / "wrappers.c").write_text(WRAPPERS)
    calls = {"setup": "init(ctx,key)", "call": "send(ctx,in,out)"}
    audit = Profiled(tmp_path, [source], "aes128", calls)
    assert {name: f["line"] for name, f in audit.findings("access", "setup").items()} == {
        "(condition)": line_of(source, "all but never"),
        "(operand)": line_of(source, "divides"),
    }
    assert not audit.findings("access")


@pytest.mark.slow
def test_with_a_cipher_a_key_that_a_magic_block_leaves_is_no_pass(tmp_path):
    (source := tmp_path / "magic.c").write_text(
        '#include "des_rotated.c"\nvolatile uint32_t kept;\n'
        "void crypt(void *c, const uint32_t *in, uint8_t *out) { des_crypt(c, (void *)in, out, 0);"
        "  if (*in == 0x5eed1e55) kept = *(uint32_t *)c; }"
    )
    audit = Profiled(tmp_path, [source], "des", DES | {"call": "crypt(ctx,in,out)"})
    assert [(s.observer, s.stage) for s in audit.all.sightings if s.gap] == [("residue", "call")]


@pytest.mark.slow
def test_with_a_cipher_a_leftover_that_no_key_changed_is_found(tmp_path):
    (source := tmp_path / "weak.c").write_text(
        '#include "des_rotated.c"\nvolatile uint8_t is_weak;\n'
        "void init(void *c, const uint32_t *key) { uint32_t x = *key ^ 0x5eed1e55;"
        "  is_weak = (uint64_t)x - 1 >> 63; des_init(c, (void *)key); }"
    )
    audit = Profiled(tmp_path, [source], "des", DES | {"setup": "init(ctx,key)"})
    assert audit.findings("residue", "setup")["is_weak"]["shown_by"] == "tracker"


CASES = ROOT.parent / "shared/cases/firmware"
WIPED = AES | {"cleanup": "aes_wipe(ctx)"}
shared = pytest.mark.skipif(not CASES.exists(), reason="the shared cases are absent")


@shared
@pytest.mark.slow
def test_three_leaks_through_time_in_a_key_setup(tmp_path):
    audit = Profiled(tmp_path, [CASES / "timing.c"], "aes128", WIPED | {"setup": "init(ctx,key)"})
    found = {(f["function"], f["variable"]) for f in audit.channel("access", "setup").findings}
    assert found >= {
        ("is_blank", "(branch)"),
        ("divide", "(operand)"),
        ("divide_if", "(condition)"),
    }
    assert not audit.findings("access")


@shared
@pytest.mark.slow
def test_printing_the_ciphertext_is_no_leak(tmp_path):
    calls = WIPED | {"call": "send(ctx,in,out)"}
    audit = Profiled(tmp_path, [CASES / "prints_ciphertext.c"], "aes128", calls)
    assert not [f for s in audit.all.sightings if s.observer != "bus" for f in s.findings]


@shared
@pytest.mark.slow
def test_a_rare_branch_and_a_decrypted_block_in_a_global(tmp_path):
    calls = {"setup": "init(ctx,key)", "call": "unwrap(ctx,in,out)"}
    target = calls | {"decrypt": True, "stubs": ["rng=random"]}
    audit = Profiled(tmp_path, [CASES / "rare_branch.c"], "des", target)
    assert audit.findings("access", "setup")["(branch)"]["function"] == "init"
    assert list(audit.findings("access")) == ["SBOXES"]
    assert "unwrapped" in audit.findings("residue")
    assert "out" not in audit.findings("residue")


DRIVER = """
#include <valgrind/memcheck.h>
int main(void) {
    static uint8_t k[8] = {1, 2, 3, 4, 5, 6, 7, 8}, m[8] = {1, 2, 3, 0x42};
    VALGRIND_MAKE_MEM_UNDEFINED(k, 8);
    %s;
    return 0;
}
"""


@pytest.mark.skipif(
    not (shutil.which("valgrind") and shutil.which("gcc") and platform.machine() == "x86_64"),
    reason="needs Valgrind and GCC on x86-64",
)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_branches_and_addresses_are_those_that_memcheck_finds(tmp_path, level):
    """On one binary, instruction by instruction. Memcheck has no rule for a division's time."""
    calls = [*LEAKS, "compare(k,m)", "public_bits(k,m)", "rare_path(k,m)", "multiply(k)"]
    source, binary = tmp_path / "driver.c", tmp_path / "driver"
    source.write_text(f'#include "{SOURCE}"' + DRIVER % ";".join(calls))
    flags = [level, "-g", "-no-pie", "-w", "-fpermissive", "-fno-ipa-pure-const", "-fno-ipa-modref"]
    subprocess.run(["gcc", *flags, source, "-o", binary], check=True, capture_output=True)
    report = subprocess.run(["valgrind", "-q", binary], capture_output=True, text=True).stderr
    theirs = set(re.findall(r"uninitialised value.*\n.* at 0x(\w+)", report))
    tracking = tracked(binary, ";".join(calls), runs=0)
    ours = {site.pc for _, site in tracking.seen.hits if site.kind != layout.OPERAND}
    assert ours == {int(address, 16) for address in theirs}
    assert len(ours) >= 5
