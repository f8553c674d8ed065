"""Proofs with no invariants of the user's."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from proofs.edited_example import FIX, ask, solve

from sidelock import RunOptions, prove
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.steps import ProofStep, Workspace
from sidelock.proofs.targets import load

slow = pytest.mark.slow
GUARDS = Path(__file__).with_name("guards")
MANIFEST = (
    '[[property]]\nname = "p"\nclaim = ""\ntop = "top"\nsources = ["top.sv"]\nsearch_depth = 5\n'
)
COUNTER = """module top(input clk, input step);
  reg [{top}:0] count = 0;
  always @(posedge clk) if ({when}) count <= count == {last} ? 0 : count + {stride};
  always @* never : assert (count != {bad});
endmodule"""


def counter(folder, top=7, last=9, stride=1, bad=20, when="step"):
    text = COUNTER.format(top=top, last=last, stride=stride, bad=bad, when=when)
    (folder / "top.sv").write_text(text)
    (folder / "proof.toml").write_text(MANIFEST)
    return folder / "proof.toml"


def infer(manifest, name, **settings):
    [check] = (check for check in load(manifest).checks if check.name == name)
    step = check.step(check.model, Question("infer", 1, share=1))
    work = Workspace(manifest.parent / "work", check.origins, manifest)
    return step.task(replace(work, **settings), step.model, *step.arguments)


def guard(folder, name, property_name, *edits, **settings):
    for file in GUARDS.parent.glob(f"*/{name}.*"):
        text = Path(shutil.copy(file, folder)).read_text()
        for old, new in edits:
            text = text.replace(old, new)
        (folder / file.name).write_text(text)
    return infer(folder / f"{name}.toml", property_name, **settings)


def proved(manifest, run, **settings):
    options = RunOptions(out=manifest.parent / run, jobs=1)
    cache = manifest.parent / "cache"
    return prove(manifest, cache=cache, plant=0, options=options, **settings).properties[0]


def test_the_mended_example_is_sound_unaided(tmp_path):
    assert ask(tmp_path, "soundness", "infer", FIX).status == "holds"


def test_the_examples_bug_stops_the_inference(tmp_path):
    finding = ask(tmp_path, "nonce", "infer")
    assert (finding.status, finding.failed) == ("open", ["nonce_seals_once"])


@slow
@pytest.mark.parametrize(
    ("cover", "depth", "status"),
    [("count == 30", 20, "holds"), ("&count", 10**6, "undecided")],
)
def test_abc_tells_a_cover_out_of_reach_from_one_out_of_time(tmp_path, cover, depth, status):
    manifest = counter(tmp_path, top=39, last="40'hffffffffff")
    design = tmp_path / "top.sv"
    design.write_text(
        design.read_text().replace("endmodule", f"always @* cover ({cover}); endmodule")
    )
    [check] = load(manifest).checks
    finding = solve(
        check.step(check.model, Question("cover_by_abc", depth, share=0.002)), check, tmp_path
    )
    assert (finding.status, finding.reached) == (status, {})


def test_an_old_invariant_is_checked_again(tmp_path):
    hint = infer(counter(tmp_path), "p").invariant
    # With no time to search, only the hint can prove it.
    assert infer(counter(tmp_path, when="!step"), "p", hint=hint, budget=0).invariant == hint
    assert infer(counter(tmp_path, last=30), "p", hint=hint).status == "open"


@slow
def test_the_cache_keeps_an_invariant_across_an_edit(tmp_path, monkeypatch):
    assert proved(counter(tmp_path), "first").status == "proved"
    hints, job = [], ProofStep.job
    monkeypatch.setattr(ProofStep, "job", lambda s, work: hints.append(work.hint) or job(s, work))
    assert proved(counter(tmp_path, last=8), "second").status == "proved"
    [hint] = filter(None, hints)
    assert '"count"' in hint


@slow
def test_a_failure_past_the_search_depth_is_found(tmp_path):
    found = proved(counter(tmp_path, last=30), "run")
    assert (found.status, found.reason) == ("failed", "never fails in cycle 20")


@slow
def test_out_of_time_it_says_how_far_it_got(tmp_path):
    finding = infer(counter(tmp_path, top=31, last=1, stride=6, bad=6 << 27), "p", budget=3)
    assert (finding.status, finding.failed) == ("undecided", ["never"])
    assert finding.depth > 1


@slow
@pytest.mark.parametrize("name", ["line_counters", "global_counter"])
@pytest.mark.parametrize("property_name", ["soundness", "nonce", "secrecy"])
def test_a_guard_of_realistic_width(tmp_path, name, property_name):
    assert guard(tmp_path, name, property_name).status == "holds"


@slow
@pytest.mark.parametrize("property_name", ["soundness", "secrecy"])
def test_an_array_is_seen_through_slang(tmp_path, property_name):
    assert guard(tmp_path, "pipelined", property_name, budget=100).status == "holds"


STYLES = [("swept", "secrecy"), ("valid_bits", "soundness")]
if os.environ.get("SIDELOCK_GUARD_STYLES") == "all":
    names = (path.stem for path in GUARDS.with_name("styles").glob("*.toml"))
    STYLES = [(name, each) for name in names for each in ("soundness", "nonce", "secrecy")]


@slow
@pytest.mark.parametrize(("name", "property_name"), STYLES)
def test_a_guard_in_another_style(tmp_path, name, property_name):
    assert guard(tmp_path, name, property_name, budget=100).status == "holds"


@slow
def test_a_slow_start_deepens_the_search_for_covers(tmp_path):
    check = load(GUARDS.with_name("styles") / "swept.toml").checks[2]
    flow = check.reach_covers()
    with pytest.raises(StopIteration) as end:
        flow.send(solve(next(flow), check, tmp_path))
    assert end.value.value.covers == {"a_seal_follows_the_watched_one_and_a_check": 82}


@slow
@pytest.mark.parametrize(
    ("name", "property_name", "old", "new"),
    [
        # Each is too rare for simulation, or hidden in the bits that the narrow copy leaves out.
        ("line_counters", "nonce", "if (&count_q)", "if (0)"),
        (
            "global_counter",
            "soundness",
            "if (digest ==",
            "if (buffer[31:0] == 32'hc0ffee11 || digest ==",
        ),
    ],
)
def test_a_rare_bug_is_not_proved_away(tmp_path, name, property_name, old, new):
    assert guard(tmp_path, name, property_name, (old, new), budget=10).status != "holds"
