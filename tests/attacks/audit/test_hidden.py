"""Passes that would not be earned: leaks on rare paths, in scratch space, and behind a baseline."""

import platform
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from audit_support import built, compared, variables
from sidelock.attacks.audit.gate import Baseline, save_baseline
from sidelock.attacks.audit.profile import AuditSettings, profile
from sidelock.attacks.audit.results import OBSERVERS
from sidelock.attacks.audit.tracking import detours
from sidelock.attacks.audit.verdicts import observer_result
from sidelock.captures.firmware.target import Target

SOURCE = Path(__file__).with_name("hidden.c")
ARCHES = ("cortex-m4", "rv32", "x86-64", "aarch64")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    names = re.findall(r"APART \w+ (\w+)\(", SOURCE.read_text())
    every = Target(secret=["k:8"], call=";".join(f"{name}(k)" for name in names))
    image = cache(lambda arch: built(tmp_path_factory.mktemp("hidden"), [SOURCE], every, arch=arch))

    def audit(call, arch="rv32", runs=4, budget=10.0, **target):
        target = Target(secret=["k:8"], public=["m:8"] * (",m" in call), call=call, **target)
        settings = AuditSettings(
            cipher=None,
            target=target,
            cache=None,
            interrupts=0,
            runs=runs,
            observations=0,
            budget=budget,
        )
        return profile(image(arch), "", settings, seed=1)

    return audit


@pytest.mark.parametrize(
    ("function", "arch"),
    [(function, arch) for function in ("dispatch", "nested") for arch in ARCHES]
    + [("selected", arch) for arch in ARCHES if arch != "rv32"],  # which compares by arithmetic
)
def test_runs_are_steered_past_comparisons_of_public_words(audited, function, arch):
    assert list(variables(audited(f"{function}(k,m)", arch), "access")) == ["table"]


def test_a_rare_path_may_be_far_longer_than_the_usual_one(audited):
    assert list(variables(audited("late(k,m)"), "access")) == ["table"]


def test_a_run_that_does_not_end_still_counts(audited):
    shown = audited("then_traps(k,m)")
    assert list(variables(shown, "access")) == ["table"]
    assert all("did not end: with m = 00" in each.gap for each in shown.sightings)


def verdicts(shown):
    return {name: observer_result(name, shown, {})["verdict"] for name in OBSERVERS}


def test_a_steered_run_that_stops_before_a_leak_is_no_pass(audited):
    assert verdicts(audited("hardware_first(k,m)"))["access"] == "undecided"
    assert "table" in variables(audited("hardware_first(k,m)", ram=["0x50060800:4"]), "access")


def test_a_refused_key_is_a_finding_that_a_baseline_can_hold(audited):
    shown = audited("refuses_weak(k,m)", runs=8)
    assert list(variables(shown, "access")) == ["(branch)"]
    assert not any(each.gap for each in shown.sightings)


def ways(shown):
    return [each["never"] for each in shown.untaken_branches]


@pytest.mark.parametrize(
    ("function", "arch", "never"),
    [("masked_in", arch, "let the secret through") for arch in ARCHES]
    + [("moved_in", arch, "chose the other way") for arch in ARCHES if arch != "rv32"],
)
def test_a_leak_behind_a_selection_that_no_run_made_is_no_pass(audited, function, arch, never):
    shown = audited(f"{function}(k,m)", arch)
    assert verdicts(shown)["access"] == "undecided"
    assert never in ways(shown)


@pytest.mark.parametrize("call", ["masked_to_data(k,m)", "masked_by(k,m,0)"])
def test_a_selection_that_cannot_leak_is_only_listed(audited, call):
    shown = audited(call)
    assert verdicts(shown)["access"] == "nothing_observed"
    assert ways(shown) == ["let the secret through"]


@pytest.mark.parametrize("arch", ARCHES)
def test_an_indirect_branch_is_listed_with_the_targets_that_it_had(audited, arch):
    shown = audited("computed_dispatch(k,m)", arch)
    (jump,) = (each for each in shown.untaken_branches if each["never"] == "went elsewhere")
    assert [target["function"] for target in jump["targets"]] == ["harmless"]
    assert "would leak in look_up" in gap(shown, "access")


def gap(shown, observer):
    return next(each.gap for each in shown.sightings if each.observer == observer)


EVERY_ARCH = [a if a == "cortex-m4" else pytest.param(a, marks=pytest.mark.slow) for a in ARCHES]


@pytest.mark.parametrize("arch", EVERY_ARCH)
@pytest.mark.parametrize(
    ("call", "observer", "says"),
    [
        ("behind_checksum(k,m)", "access", "leak in look_up at hidden.c"),
        ("behind_two(k,m)", "access", "if the branch in behind_two"),
        ("behind_password(k,m,8)", "access", "if the branch in behind_password"),
        ("switch_behind_checksum(k,m)", "access", "leak in look_up"),
        ("switch_behind_magic(k,m)", "access", "leak in look_up"),
        ("wide_switch(k,m)", "access", "leak in look_up"),
        ("keeps_behind_checksum(k,m)", "residue", "be left behind"),
        ("picks(k,m)", "access", "or an index"),
        ("picks_on_stack(k,m)", "access", "or an index"),
    ],
)
def test_a_leak_that_only_untried_inputs_reach_is_no_pass(audited, call, observer, says, arch):
    shown = audited(call, arch)
    assert verdicts(shown)[observer] == "undecided"
    assert says in gap(shown, observer)


@pytest.mark.parametrize("arch", EVERY_ARCH)
@pytest.mark.parametrize(
    "call",
    [
        "asserts(k,m)",
        "behind_argument(k,m,0)",
        "copies_some(k,m)",
        "picks_elsewhere(k,m)",
        "picks_a_field(k,m)",
    ],
)
def test_what_no_input_could_make_leak_still_passes(audited, call, arch):
    assert verdicts(audited(call, arch, runs=16))["access"] == "nothing_observed"


@pytest.mark.parametrize("arch", EVERY_ARCH)
def test_a_switch_passes_once_each_case_was_forced(audited, arch):
    assert verdicts(audited("harmless_switch(k,m,m)", arch))["access"] == "nothing_observed"


@pytest.mark.parametrize("arch", EVERY_ARCH[:3])  # AArch64 gets branches for so few cases
def test_a_switch_on_a_masked_index_passes_once_runs_read_every_entry(audited, arch):
    assert "cases that never ran" in gap(audited("switches(k,m)", arch, runs=2), "access")
    assert verdicts(audited("switches(k,m)", arch, runs=64))["access"] == "nothing_observed"


def test_a_message_that_a_stub_supplies_decides_paths_too(audited):
    shown = audited("behind_received(k)", stubs=["receive(out,len)=random"])
    assert "if the branch in behind_checksum" in gap(shown, "access")


def test_a_way_that_was_only_forced_is_still_listed_as_untaken(audited):
    assert len(audited("behind_two(k,m)").untaken_branches) == 1


def test_a_way_that_the_budget_left_untried_is_no_pass(audited, monkeypatch):
    monkeypatch.setattr(detours, "_SURE_OWED", 1)
    assert "raise the budget" in gap(audited("asserts(k,m)", budget=1e-6), "access")


def test_nor_is_what_it_might_leave_after_cleanup(audited, monkeypatch):
    monkeypatch.setattr(detours, "_SURE_OWED", 1)
    shown = audited("asserts(k,m)", budget=1e-6, cleanup="asserts(k,m)")
    gaps = {(each.observer, each.stage): each.gap for each in shown.sightings}
    assert "raise the budget" in gaps["residue", "cleanup"]


@pytest.mark.slow
def test_a_return_in_an_it_block_is_held_under_each_condition(tmp_path):
    """Each operand makes its condition hold against any input but a few."""
    operands = {"ne": 0x5EED1E55, "cc": -2, "cs": 2, "hi": 2, "ls": -3, "vc": 1}
    operands |= {"ge": -0x7FFFFFFE, "gt": -0x7FFFFFFE, "lt": 0x7FFFFFFD, "le": 0x7FFFFFFD}
    opposite = {"ne": "eq", "cc": "cs", "hi": "ls", "vc": "vs", "ge": "lt", "gt": "le"}
    opposite |= {b: a for a, b in opposite.items()}
    bodies = {}
    for when, operand in operands.items():
        test = "ldr r3, [r1]; mul r3, r3, r3; add r3, #3; mov r12, #0x7000000; add r3, r12; "
        test += f"ldr r2, ={operand}; cmp r3, r2"
        bodies[f"then_{when}"] = f"{test}; it {when}; bx{when} lr"
        bodies[f"else_{when}"] = f"{test}; itte {opposite[when]}; " + "; ".join(
            [f"mov{opposite[when]} r3, r2"] * 2 + [f"bx{when} lr"]
        )
    (source := tmp_path / "it.c").write_text(
        "\n".join(
            f'__attribute__((naked)) void {name}(void) {{ __asm__("ldrb r2, [r0]; {body}; '
            'ldrb r2, [r0]; and r2, #7; ldrb r2, [r1, r2]; bx lr; .ltorg"); }'
            for name, body in bodies.items()
        )
    )
    every = Target(secret=["k:8"], call=";".join(f"{name}(k)" for name in bodies))
    image = built(tmp_path, [source], every)
    for name in bodies:
        shown = compared(image, secret="k:8", public="m:8", call=f"{name}(k,m)")
        assert f"if the branch in {name}" in gap(shown, "access")


@pytest.mark.parametrize("arch", ARCHES)
@pytest.mark.parametrize("observer", ["bus", "residue"])
def test_a_value_that_no_run_changed_is_found(audited, arch, observer):
    assert variables(audited("rare_flag(k)", arch), observer)["kept"]["shown_by"] == "tracker"


def test_what_is_made_of_a_declassified_buffer_is_not(audited):
    shown = audited("flag_of_tag(tag,k)", output=["tag:4"], declassify=["tag"])
    assert "kept" not in variables(shown, "residue")
    assert not variables(shown, "bus")


def test_a_secret_bit_is_not_taken_for_the_result_by_chance(audited):
    for shift in range(32):
        shown = audited(f"two_flags(k,{shift})", declassify=["return"])
        assert "kept" in variables(shown, "residue")


def test_residue_is_looked_for_on_each_path_that_the_tracker_took(audited):
    shown = audited("command(k,m)")
    assert not shown.untaken_branches
    assert variables(shown, "residue")["kept"]["unmatched_bits"] == 8


def test_scratch_that_setup_leaves_in_a_declassified_buffer_is_secret(audited):
    shown = audited("squeeze(tag,k)", setup="absorb(tag,k)", output=["tag:4"], declassify=["tag"])
    assert list(variables(shown, "access")) == ["table"]
    assert "kept" in variables(shown, "residue")
    assert "tag" in variables(shown, "bus", "setup")


def test_our_character_classes_leak_as_a_c_librarys_do(audited):
    assert "ctype_table" in variables(audited("is_hex(k)", "x86-64"), "access")


def test_a_narrow_result_does_not_excuse_the_rest_of_its_register(audited):
    left = variables(audited("is_zero(k)", "x86-64", declassify=["return"]), "residue")
    assert left["rax"]["unmatched_bits"] in (24, 56)


@pytest.mark.parametrize(
    ("function", "before", "after"),
    [
        ("index_by", 0x80, 0xFF),
        ("index_twice", 0x01, 0x0F),
        ("divide", 0xFF, 0xFFFFFF),
    ],
)
def test_a_known_leak_that_takes_more_bits_is_new(audited, tmp_path, function, before, after):
    (known,), (grown,) = (
        variables(audited(f"{function}(k,{mask})", runs=16), "access").values()
        for mask in (before, after)
    )
    assert known["fingerprint"] == grown["fingerprint"]
    save_baseline(path := tmp_path / "known.json", [known])
    assert Baseline(path).accepts(known)
    assert not Baseline(path).accepts(grown)


@pytest.mark.slow
@pytest.mark.skipif(
    not shutil.which("rustc") or platform.machine() != "x86_64", reason="needs Rust on x86-64"
)
def test_a_branch_in_rusts_library_is_its_callers(tmp_path):
    (source := tmp_path / "same.rs").write_text(
        '#[no_mangle] pub extern "C" fn same(a: &[u8; 16], b: &[u8; 16]) -> u32 '
        "{ a.iter().zip(b).all(|(x, y)| x == y) as u32 }"
    )
    library = tmp_path / "same.so"
    subprocess.run(["rustc", "-O", "-g", "--crate-type=cdylib", source, "-o", library], check=True)
    shown = compared(library, secret="k:16", public="m:16", call="same(k,m)")
    assert variables(shown, "access")["(branch)"]["function"] == "same"
