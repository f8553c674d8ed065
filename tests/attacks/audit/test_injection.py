"""Fault campaigns on firmware. tests/captures/firmware/test_snapshots.py has the naive version."""

import json
from pathlib import Path

import pytest

from audit_support import AES, EXAMPLES, built, line_of
from sidelock.attacks.audit.faults.profile import inject
from sidelock.attacks.audit.faults.settings import Faulting
from sidelock.attacks.audit.profile import AuditSettings
from sidelock.captures.firmware.target import Target
from sidelock.harness.errors import InputError
from support import sidelock_json

CHECKS = Path(__file__).with_name("checks.c")
PIN = {"secret": ["pin:4"], "public": ["guess:4"]}
GUESS = {"public": ["guess:4"]}
CHECK_PIN = ["--secret=pin:4", "--public=guess:4", "--call=check_pin(pin,guess)", "--faults"]
slow = pytest.mark.slow


def injected(image, target, budget=10.0, **asked):
    settings = AuditSettings(
        cipher=target.cipher,
        target=target,
        cache=None,
        interrupts=0,
        runs=0,
        observations=0,
        budget=budget,
    )
    return inject(image, "", settings, Faulting(faults=True, **asked), 1)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    names = "like_memcmp stored_pin computed_tag hashed hashed_magic never sets_flag sets_alarm"
    names += " loader formed digits calls_inline slow_to_accept copies spin"
    roots = Target(call=";".join(f"{name}()" for name in names.split()))
    image = built(tmp_path_factory.mktemp("checks"), [CHECKS], roots)

    def run(call, buffers, budget=0.01, **asked):
        return injected(image, Target(call=call, **buffers), budget, **asked)

    return run


@pytest.mark.parametrize(
    ("call", "buffers", "success"),
    [
        ("like_memcmp(pin,guess)", PIN, "return=0"),
        ("stored_pin(guess)", GUESS, "return=0xaa"),
        ("computed_tag(pin,guess)", PIN, "return=0"),
        ("sets_flag(pin,guess)", PIN, "&unlocked=7"),
    ],
)
def test_success_is_learnt_from_an_accepted_call(campaign, call, buffers, success):
    found = campaign(call, buffers, budget=1)
    assert found.campaign["success"] == [success]
    assert (found.campaign["success_from"], found.gap) == ("accepted call", None)
    # An OR of four differences is 0 only if three bytes were right.
    is_an_or = success == "return=0"
    effects = {finding["effect"] for finding in found.findings}
    assert effects == ({"near_success"} if is_an_or else {"near_success", "success"})


def test_a_campaign_that_stops_at_its_first_findings_cannot_pass_on_a_baseline(campaign):
    found = campaign("stored_pin(guess)", GUESS, budget=1e-4)
    assert (found.campaign["inputs"], bool(found.findings)) == (1, True)
    assert "the rest were not tried" in found.gap


def test_a_guess_that_is_refused_twice_is_no_pass(campaign):
    assert "for their form" in campaign("formed(guess)", GUESS, success=["return=0"]).gap
    found = campaign("digits(guess)", GUESS, budget=1)
    assert "success" in {finding["effect"] for finding in found.findings}


def test_a_magic_word_is_not_taken_for_an_error_code(tmp_path):
    both = Target(call="check_pin(pin,guess)", public=["pin:4", "guess:4"])
    image = built(tmp_path, ["pin_hardened.c"], both)
    found = injected(image, both)
    assert (found.campaign["success"], found.findings) == (["return=0x5ac3a53c"], [])
    unguessable = injected(image, Target(call="check_pin(pin,guess)", secret=["pin:4", "guess:4"]))
    assert (unguessable.findings, "--success" in unguessable.gap) == ([], True)


@pytest.mark.parametrize(
    ("call", "buffers", "asked", "gap"),
    [
        ("never(guess)", GUESS, {}, "only assumed"),
        ("hashed_magic(guess)", GUESS, {}, "say what success is"),
        ("copies(o,guess)", GUESS | {"output": ["o:1"]}, {}, "say what success is"),
        ("stored_pin(guess)", GUESS, {"success": ["return=0xab"]}, "not the given success"),
        ("never(guess)", GUESS, {"success": ["return=0"]}, "succeeds with no fault"),
        ("loader(pin,guess)", PIN, {"success": ["&unlocked=1"]}, "name a function"),
        ("sets_flag(pin,guess)", PIN, {"detected": ["&unlocked=7"]}, "counts as detected"),
    ],
)
def test_a_success_that_could_not_be_seen_is_no_pass(campaign, call, buffers, asked, gap):
    found = campaign(call, buffers, **asked)
    assert gap in found.gap
    assert not found.findings


def test_a_guess_that_cannot_be_found_falls_back_on_convention(campaign):
    found = campaign("hashed(guess)", GUESS, flips=True)
    assert (found.campaign["success_from"], bool(found.findings)) == ("convention", True)


def test_a_long_accepted_path_is_no_hang(campaign):
    found = campaign("slow_to_accept(guess)", GUESS, success=["return=0x77"])
    assert found.findings
    assert found.campaign["hang_limit"] > 40_000


def test_alarms_traps_crashes_and_hangs_are_told_apart(campaign):
    flag = {"success": ["&unlocked=7"]}
    assert campaign("sets_alarm(pin,guess)", PIN, **flag).findings
    caught = campaign("sets_alarm(pin,guess)", PIN, detected=["&alarm=1"], **flag)
    assert (caught.findings, caught.gap) == ([], None)
    assert caught.campaign["outcomes"]["detected"]
    assert caught.campaign["outcomes"]["crashed"]
    assert not caught.campaign["outcomes"]["hung"]
    assert campaign("spin()", {}, **flag).campaign["outcomes"]["hung"]
    booted = campaign("loader(pin,guess)", PIN, success=["boot()"])
    assert line_of(CHECKS, "__builtin_trap") in [finding["line"] for finding in booted.findings]


@pytest.mark.parametrize(
    ("call", "success", "cause"),
    [
        ("calls_inline(pin,guess)", "opened()", "is inlined"),
        ("sets_flag(pin,guess)", "return=1", "returns nothing"),
        ("sets_flag(pin,guess)", "&unlocked=0x100", "does not fit"),
        ("sets_flag(pin,guess)", "&stored=1", "is no variable"),
        ("sets_flag(pin,guess)", "&unlockd=1", "unknown symbol"),
        ("sets_flag(pin,guess)", "return>0", "is no condition"),
    ],
)
def test_a_condition_that_cannot_hold_is_refused(campaign, call, success, cause):
    with pytest.raises(InputError, match=cause):
        campaign(call, PIN, success=[success])


def test_a_campaign_over_its_budget_faults_the_end_and_is_no_pass(campaign):
    found = campaign("sets_alarm(pin,guess)", PIN, 1e-8, success=["&unlocked=9"])
    assert "budget" in found.gap


@pytest.mark.parametrize(
    "arch",
    [
        "cortex-m4",
        *(pytest.param(a, marks=slow) for a in ("cortex-m0", "rv32", "x86-64", "aarch64")),
    ],
)
def test_the_pin_check_falls_and_its_twin_stands(tmp_path, arch):
    target = Target(call="check_pin(pin,guess)", **PIN)
    weak = injected(built(tmp_path, ["pin.c"], target, arch=arch), target)
    lines = [finding["line"] for finding in weak.findings if finding["effect"] == "success"]
    assert lines == [line_of("pin.c", "!= 0")]
    twin = injected(built(tmp_path, ["pin_hardened.c"], target, arch=arch), target, flips=True)
    assert (twin.findings, twin.gap) == ([], None)
    assert twin.campaign["outcomes"]["detected"]


@slow
def test_a_bypass_fails_the_build_until_it_is_in_the_baseline(workdir):
    command = ["audit", EXAMPLES / "pin.c", *CHECK_PIN, "--jobs=1"]
    status, result = sidelock_json(*command, "--write-baseline", "known.json")
    assert (status, result["verdict"]) == (1, "bypassed")
    assert list(result["observers"]) == ["bus", "residue", "access", "faults"]
    finding, *_ = result["observers"]["faults"]["findings"]
    assert finding["fails"]
    alerts = json.loads(Path(result["sarif"]).read_text())["runs"][0]["results"]
    places = [each["locations"][0] for each in alerts if each["ruleId"] == "faults"]
    assert finding["line"] in [each["physicalLocation"]["region"]["startLine"] for each in places]
    Path("pin.c").write_text("\n\n" + (EXAMPLES / "pin.c").read_text())
    moved = ["audit", "pin.c", *CHECK_PIN, "--jobs=1", "--baseline=known.json", "--fail-on=faults"]
    assert sidelock_json(*moved)[0] == 0


@slow
def test_faults_run_alone_unless_the_command_is_set_up_for_leaks(workdir):
    command = ["audit", EXAMPLES / "pin_hardened.c", *CHECK_PIN, "--jobs=1"]
    status, result = sidelock_json(*command)
    assert (status, list(result["observers"])) == (0, ["faults"])
    assert "Only faults" in result["notes"][0]
    assert sidelock_json(*command, "--declassify=return")[0] == 1


@slow
def test_check_reports_a_bypass_in_junit(workdir):
    run = f"audit {EXAMPLES / 'pin.c'} --fail-on=faults " + " ".join(f"'{a}'" for a in CHECK_PIN)
    Path("sidelock.toml").write_text(f'version = 1\n[[check]]\nname = "pin"\nrun = "{run}"\n')
    assert sidelock_json("check", "--junit", "j.xml", "--jobs=1")[0] == 1
    assert "faults: bypassed" in Path("j.xml").read_text()


@slow
def test_skips_in_aes_give_the_key_by_line(workdir):
    calls = [f"--{stage}={call}" for stage, call in AES.items()]
    options = ["--cipher=aes128", "--faults", "--fail-on=faults", "--budget=200", "--jobs=1"]
    status, result = sidelock_json("audit", EXAMPLES / "aes_ttable.c", *calls, *options, "--seed=1")
    assert (status, result["verdict"]) == (1, "recovered")
    effects = {finding["effect"] for finding in result["observers"]["faults"]["findings"]}
    assert {"key", "wrong_output"} <= effects


@slow
def test_a_checked_aes_lets_out_nothing_of_its_key(tmp_path):
    target = Target(cipher="aes128", **AES)
    twin = injected(built(tmp_path, ["aes_checked.c"], target), target)
    assert (twin.findings, twin.gap) == ([], None)
    assert twin.campaign["outcomes"]["harmless"]


@slow
@pytest.mark.parametrize(
    "edit",
    [("i < 16; i++) difference", "i < 15; i++) difference"), ("(&ctx[1], in,", "(&ctx[0], in,")],
    ids=["compares too little", "trusts one key schedule"],
)
def test_an_aes_that_checks_too_little_is_found(tmp_path, edit):
    (tmp_path / "short.c").write_text((EXAMPLES / "aes_checked.c").read_text().replace(*edit))
    target = Target(cipher="aes128", **AES)
    assert injected(built(tmp_path, [tmp_path / "short.c"], target), target).findings


@slow
def test_a_skipped_cipher_in_place_is_not_called_detected(tmp_path):
    target = Target(cipher="aes128", setup=AES["setup"], call="in_place(ctx,inout)")
    assert "input unchanged" in injected(built(tmp_path, [CHECKS], target), target).notes[0]
