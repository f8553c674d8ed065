"""What a team relies on in a gate: the same answer each time, blame, and a baseline's limits."""

import pytest

from audit_support import AES, DES, EXAMPLES, Profiled, line_of
from sidelock.attacks.audit.gate import Baseline, save_baseline
from sidelock.attacks.audit.profile import profile
from sidelock.attacks.audit.protection import variable_sets

CHECKS = {
    "one_bit": "if ((uint8_t)(k[0] * 167 + k[1] * 59) < 100) { ticks++; ticks++; ticks++; }",
    "one_byte": "for (volatile unsigned n = (uint8_t)(k[0] * 167) % 16 + 1; n; n--) {}",
}
COPIES = """#include "aes_wiped.c"
#include <stdlib.h>
#define OPAQUE __attribute__((noinline))
volatile uint8_t shared[200];
OPAQUE void fpu(const void *k) { __asm__ volatile("vldm %0, {s0-s2}" ::"r"(k) : "s0", "s1", "s2"); }
void init(aes_context *c, const uint8_t *k) {
    fpu(k);
    for (int i = 0; i < 16; i++) shared[i] = k[i]; /* the key */
#pragma nounroll
    for (int i = 16; i < 200; i++) shared[i] = k[i % 16] * k[i % 7] * k[i % 11] >> 7; /* busier */
    aes_init(c, k);
}
"""


def marks(shown):
    return [(f["fingerprint"], f["line"], f["count"]) for s in shown.sightings for f in s.findings]


@pytest.mark.slow
def test_the_seed_changes_the_fresh_key_and_no_finding(tmp_path):
    target = AES | {"stubs": ["random_bytes(out,len)=random"]}
    audit = Profiled(tmp_path, ["aes_masked.c"], "aes128", target)
    again = profile(audit.image, "", audit.settings, seed=2)
    assert again.key != audit.all.key
    assert marks(again) == marks(audit.all)


@pytest.mark.slow
def test_a_known_branch_that_shows_more_is_new(tmp_path):
    found, target = {}, DES | {"setup": "des_init(ctx,key);check(key)"}
    for name, body in CHECKS.items():
        (source := tmp_path / "check.c").write_text(
            '#include "des_rotated.c"\nvolatile uint32_t ticks;\n'
            f"__attribute__((noinline)) void check(const uint8_t *k) {{ {body} }}\n"
        )
        found[name] = Profiled(tmp_path, [source], "des", target).findings("access", "setup")
    before, after = (found[name]["(branch)"] for name in CHECKS)
    assert (before["fingerprint"], before["outcome_bits"]) == (after["fingerprint"], 1)
    save_baseline(path := tmp_path / "known.json", [before])
    assert Baseline(path).accepts(before)
    assert not Baseline(path).accepts(after)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    (source := tmp_path_factory.mktemp("copies") / "copies.c").write_text(COPIES)
    return source, Profiled(source.parent, [source], "aes128", AES | {"setup": "init(ctx,key)"})


def test_the_line_that_showed_the_key_is_blamed(copies):
    source, audit = copies
    left = audit.findings("residue", "setup")
    blamed, busiest = left["shared"]["sites"]
    assert left["shared"]["line"] == blamed["line"] == line_of(EXAMPLES / source, "the key")
    assert busiest["count"] > blamed["count"]
    assert left["s1"]["function"] == audit.findings("residue")["s1"]["function"] == "fpu"


def test_every_place_with_key_bits_is_to_protect(copies):
    left = copies[1].channel("residue", "setup")
    sets = variable_sets("aes128", left.seen)
    assert {left.findings[at]["variable"] for at in sets.protect} == {"shared", "s0", "s1", "s2"}
