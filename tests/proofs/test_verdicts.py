"""The rules that turn findings into verdicts, under every answer that the solver could give."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from sidelock.harness.jobs import NoAnswerError
from sidelock.proofs import verdicts
from sidelock.proofs.elaboration.netlist import Compiled, Statement
from sidelock.proofs.engines.symbiyosys import run_config
from sidelock.proofs.engines.trace import Counterexample
from sidelock.proofs.kinds.tag_check import BoundCheck
from sidelock.proofs.steps import ProofStep, StepFinding
from sidelock.proofs.targets import load, shipped
from sidelock.proofs.verdicts import Kill, ProofVerdict

NETLIST = Compiled(
    statements=[Statement(kind="cover", name="c", source="")],
    parameters={},
    ports=[],
    sequential=True,
    arrays=False,
)
TRACE = Counterexample(failed=["a"], cycles=3, rows=[], vcd="")
ANSWERS = {
    "induct": ["holds", "open"],
    "infer": ["holds", "open"],
    "search": ["holds", "violated"],
    "vacuity": ["holds"],
    "cover": ["holds"],
    "unit": ["holds"],
}
History = list[tuple[ProofStep, str]]


@pytest.fixture(scope="module")
def check() -> BoundCheck:
    """`soundness`, without its second proof, of the unmapped outputs."""
    soundness = load(shipped()["gcm-tree"]).checks[0]
    return BoundCheck(**{name: value for name, value in vars(soundness).items() if name != "exits"})


def kind_of(step: ProofStep) -> str:
    return step.arguments[0].name if step.arguments else "unit"


def endings(start, answers: tuple[str, ...] = ()) -> Iterator[tuple[History, ProofVerdict]]:
    flow, history = start(), []
    try:
        step = next(flow)
        for status in answers:
            history.append((step, status))
            trace = TRACE if status == "violated" else None
            step = flow.send(StepFinding(status=status, netlist=NETLIST, trace=trace))
            step = step or next(flow)
    except StopIteration as end:
        yield history, end.value
        return
    for status in (*ANSWERS[kind_of(step)], "flawed", "undecided"):
        yield from endings(start, (*answers, status))


def test_only_closed_induction_at_full_size_proves(check: BoundCheck) -> None:
    seen = set()
    for history, verdict in endings(lambda: check.decide(lambda: False)):
        full = {
            (kind_of(step), status)
            for step, status in history
            if step.model == check.model and not step.arguments[0].prompt
        }
        assert (verdict.status == "proved") == bool(
            {("induct", "holds"), ("infer", "holds")} & full
        )
        bounded = {("search", "holds"), ("vacuity", "holds")}
        assert (verdict.status == "bounded") == (bounded <= full)
        if any(status == "violated" for _, status in history):
            assert verdict.trace == TRACE
        seen.add(verdict.status)
    assert seen == {"proved", "bounded", "undecided", "failed"}


def test_a_kill_needs_a_trace_with_the_bug_and_none_without_and_no_proof(check: BoundCheck) -> None:
    mutant, kills = check.mutants[0], 0
    for history, verdict in endings(lambda: check.hunt(mutant)):
        last = [(step.model, status) for step, status in history[-3:]]
        killed = last == [
            (mutant.model, "violated"),
            (mutant.control, "holds"),
            (mutant.model, "open"),
        ]
        assert isinstance(verdict, Kill) == killed
        assert killed or verdict.status in ("failed", "undecided")
        kills += killed
    assert kills == 2  # by the prompt search, and by the thorough one


@pytest.mark.parametrize(("depth", "steps"), [(3, 1), (2, 2)])
def test_a_kill_past_the_propertys_bound_needs_a_control(depth: int, steps: int) -> None:
    own = replace(load(Path(__file__).with_name("wrapping.toml")).checks[0], search_depth=depth)
    ends = endings(lambda: own.hunt(own.mutants[0]))
    [history] = (history for history, verdict in ends if isinstance(verdict, Kill))
    assert [status for _, status in history] == ["violated", "holds"][:steps]


def test_a_mutant_that_no_longer_fits_is_not_a_kill(check: BoundCheck) -> None:
    stale = replace(check.mutants[0], stale="gone")
    assert [end.status for _, end in endings(lambda: check.hunt(stale))] == ["undecided"]


def test_a_cover_that_no_search_reaches_never_passes(check: BoundCheck) -> None:
    statuses = {verdict.status for _, verdict in endings(lambda: check.check_meaning())}
    assert statuses == {"failed", "undecided"}


@pytest.mark.parametrize(
    ("deep", "shallow", "covers", "mutant"),
    [
        ("undecided", {}, "undecided", "undecided"),
        ("undecided", {"c": 5}, "proved", "failed"),
        ("holds", {}, "failed", "failed"),
    ],
)
def test_a_deep_search_that_is_cut_short_fails_nothing(check, deep, shallow, covers, mutant):
    def status(flow):
        findings = {
            "cover_by_abc": StepFinding(deep, netlist=NETLIST, failed=["c"] * (deep != "holds")),
            "cover": StepFinding("holds", netlist=NETLIST, reached=shallow),
            "search": StepFinding("holds", netlist=NETLIST),
        }
        step = next(flow)
        with pytest.raises(StopIteration) as end:
            while True:
                step = flow.send(findings[kind_of(step)])
        return end.value.value.status

    check = replace(check, deepens=True)
    assert status(check.reach_covers()) == covers
    assert status(check.hunt(check.mutants[0])) == mutant


def test_a_unit_whose_inputs_are_not_accounted_for_never_passes(check: BoundCheck) -> None:
    for history, verdict in endings(lambda: check.check_meaning()):
        step, status = history[0]
        assert kind_of(step) == "unit"
        if status != "holds":
            assert verdict.status == ("failed" if status == "flawed" else "undecided")


@pytest.mark.parametrize(
    ("beneath", "expected"),
    [("proved", "proved"), ("bounded", "bounded"), ("undecided",) * 2, ("failed", "undecided")],
)
def test_a_proof_is_no_better_than_what_it_rests_on(beneath: str, expected: str) -> None:
    base = ProofVerdict(beneath, depth=5 if beneath == "bounded" else None)
    assert verdicts.rest_on(ProofVerdict("proved"), {"base": base}).status == expected
    assert verdicts.rest_on(ProofVerdict("failed"), {"base": base}).status == "failed"


def test_a_solver_that_crashes_gives_no_verdict(tmp_path: Path) -> None:
    # Z3 stops at once when it is given an option that it does not know.
    config = """[options]\nmode prove\n[engines]\nsmtbmc z3 -- -S no_such_option=1
[script]\nread -formal t.sv\nprep -top t
[file t.sv]\nmodule t(input a); always_comb assert (a || !a); endmodule\n"""
    with pytest.raises(NoAnswerError):
        run_config(tmp_path, config, {})
