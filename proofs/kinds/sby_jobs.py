"""Running one task of a .sby file, and checking the design that its script leaves."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import write_atomic
from sidelock.harness.hdl import VHDL_SUFFIXES
from sidelock.harness.hdl.cases import free_broken_cases
from sidelock.harness.hdl.misreads import misread_name, misread_port, misread_type, with_signs
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.flattening import (
    FLATTEN,
    LIST_DRIVERS,
    FlawError,
    check_drivers,
    check_undriven,
    flatten,
    run_checked,
)
from sidelock.proofs.elaboration.generate_blocks import with_generate_blocks
from sidelock.proofs.elaboration.netlist import Compiled, compile_netlist
from sidelock.proofs.elaboration.selects import (
    FREE_MEMORIES,
    FREE_SELECTS,
    SELECT_FILE,
    SELECT_WITH_X,
)
from sidelock.proofs.engines.abc import reach_covers
from sidelock.proofs.engines.catalogue import ENGINES
from sidelock.proofs.engines.contradiction import ContradictionError
from sidelock.proofs.engines.interface import EngineAnswer
from sidelock.proofs.engines.symbiyosys import run_config
from sidelock.proofs.engines.trace import tabulate
from sidelock.proofs.engines.triggers import check_some_assertion_is_triggered
from sidelock.proofs.kinds import rtl
from sidelock.proofs.kinds.sby_file import (
    CONFIG,
    DEFAULT_DEPTH,
    SbyTask,
    depth_of,
    option,
    script_of,
    with_sections,
    without_engines,
)
from sidelock.proofs.kinds.sby_script import OTHER_FRONT_ENDS, UntranslatableError, translate
from sidelock.proofs.manifest.tables import DEFAULT_TACTIC
from sidelock.proofs.steps import StepFinding, Workspace, step_task
from sidelock.proofs.verdicts import unshown

_SHARE_OF_BUDGET = 0.4
"""For finding an invariant. The task's own induction has already run in the same job."""
_TRANSLATED, _PROCESSES = "translated.il", "sidelock_processes.il"
_PARALLEL_CELL = re.compile(r"^  attribute \\parallel_case .*1", re.MULTILINE)
_LOWERS = ("prep", "proc", "synth", "flatten", "opt", "memory", "techmap")
_CHANGES_THE_MODULES = ("read", "verific", "design", "rename", "miter")
_VERILOG = (".v", ".vh", ".sv", ".svh")
_TOP = re.compile(r"\s-top\s+\S+")
_JOINS_BUSES = re.compile(r"tribuf\s.*-(?:formal|logic|merge)")


class _MisreadError(NoAnswerError):
    """The task ran as it is written, but on another design than its sources describe."""


@step_task
def run_task(work: Workspace, model: SbyTask) -> StepFinding:
    config, sources = _unpack(work, model)
    try:
        return _conclude(work, model, config, sources)
    except InputError as error:
        if model.is_alone:
            raise
        return StepFinding("undecided", str(error))


def _conclude(work: Workspace, model: SbyTask, config: str, sources: Sources) -> StepFinding:
    answer, netlist = _run(work.folder, config, sources)
    mode, engine = option(config, "mode"), ENGINES[model.tactic]
    if answer.status == "FAIL" and (mode != "cover" or answer.failed):
        trace = tabulate(answer.vcd, answer.failed, [], netlist.ports) if answer.vcd else None
        netlist = _with_generate_blocks(work.folder, config, netlist)
        return StepFinding("violated", netlist=netlist, trace=trace)
    if mode == "cover":
        return StepFinding("holds", netlist=netlist, reached=answer.reached)

    netlist.require_assertions()
    depth = depth_of(config)
    # The depth of an induction says nothing of how long a run should be able to last.
    cycles = max(depth, DEFAULT_DEPTH) if mode == "prove" else depth
    engine.check_assumptions(work.folder, netlist, cycles)
    check_some_assertion_is_triggered(work.folder, netlist, cycles)
    if answer.status == "PASS" and mode == "prove":
        return StepFinding("holds", netlist=netlist)
    why = "induction does not close" if mode == "prove" else "the mode is bmc"
    if model.engines.finds_invariants:
        inferred = rtl.answer(
            rtl.Question("infer", 1, share=_SHARE_OF_BUDGET), model, netlist, work
        )
        if inferred.status == "holds":
            return inferred
        if inferred.failing_cycle is not None:
            found = rtl.answer(
                rtl.Question("search", inferred.failing_cycle + 1), model, netlist, work
            )
            if found.status == "violated":
                return replace(found, netlist=_with_generate_blocks(work.folder, config, netlist))
        why = unshown(inferred)
    reason = f"no counterexample in {depth} cycles; {why}"
    return StepFinding("open", reason, netlist=netlist, depth=depth)


@step_task
def settle_covers(work: Workspace, model: SbyTask, covers: list[str]) -> StepFinding:
    """Of these covers of a proof's design, `failed` has those that no run reaches."""
    config, sources = _unpack(work, model)
    _, netlist = _run(work.folder, config, sources, solve=False)
    reached, unreachable = reach_covers(work.folder, netlist, covers)
    return StepFinding("holds", reached=reached, failed=unreachable)


def _run(
    folder: Path, config: str, sources: Sources, *, solve: bool = True
) -> tuple[EngineAnswer, Compiled]:
    """As it is written; or, where Yosys cannot read the design rightly, through our front ends."""

    def run(config: str, *, is_as_written: bool = False) -> tuple[EngineAnswer, Compiled]:
        try:
            answer = run_config(
                folder, config if solve else without_engines(config), sources.origins
            )
        except ContradictionError as found:
            netlist = _compile(folder, config, sources)
            ENGINES[DEFAULT_TACTIC].check_assumptions(folder, netlist, found.cycle + 1)
            raise
        _check_wiring(sources, script_of(config), folder / "task")
        if is_as_written:
            _check_reading(script_of(config), folder / "task")
        has_passed = solve and option(config, "mode") != "cover" and answer.status != "FAIL"
        if is_as_written and has_passed and (freed := _with_free_cases(folder, config)):
            return run(freed)
        netlist = _compile(folder, config, sources)
        if netlist.stray_reads and has_passed:
            freed = with_sections(config, script=[*script_of(config), FREE_MEMORIES, FREE_SELECTS])
            answer = run_config(
                folder, f"{freed}[file {SELECT_FILE}]\n{SELECT_WITH_X}", sources.origins
            )
        return answer, netlist

    commands, refusal = script_of(config), None
    if any(command.startswith(OTHER_FRONT_ENDS) for command in commands):
        # Run as written, slang would ignore `anyconst`. This only lays out the task's files.
        with suppress(InputError, NoAnswerError):
            run_config(folder, with_sections(without_engines(config), script=["log"]), {})
    else:
        try:
            return run(config, is_as_written=True)
        except (InputError, FlawError, NoAnswerError) as error:
            if isinstance(error, ContradictionError) or not (folder / "task" / "src").is_dir():
                raise
            refusal = error
    try:
        script = translate(commands, folder / "task" / "src")
    except (InputError, UntranslatableError) as error:
        is_unread = isinstance(refusal, InputError) and "syntax error" in refusal.cause
        is_misread = isinstance(refusal, _MisreadError)
        if is_misread or (isinstance(error, UntranslatableError) and is_unread):
            raise NoAnswerError(f"{refusal}, and {error}") from None
        raise refusal or error from None
    own = script.sources(folder / "task" / "src")
    own.uses_slang = isinstance(refusal, _MisreadError)
    own.origins = {
        name: sources.origins.get(p.name, Path(p.name)) for name, p in own.origins.items()
    }
    multiclock = option(config, "multiclock") == "on"
    reading = own.read(
        script.top, script.parameters, formal=True, multiclock=multiclock, free_cases=True
    )
    own.run_yosys(folder, [*reading, f"write_rtlil {_TRANSLATED}"])
    has_vhdl = any(name.lower().endswith(VHDL_SUFFIXES) for name in own.units)
    if refusal and not (own.uses_slang or has_vhdl):
        if not isinstance(refusal, NoAnswerError) and not _joins_buses(commands):
            flatten(own, reading, folder, ["log"], outline=False)  # it finds a fault's line
        raise own.locate(refusal) if isinstance(refusal, InputError) else refusal
    sources.origins |= own.origins
    commands = [f"read_rtlil {_TRANSLATED}", f"hierarchy -top {script.top}", *script.rest]
    return run(with_sections(config, script=commands, files=[_TRANSLATED]))


def _is_all_read(script: Sequence[str], task: Path) -> bool:
    """After `_check_wiring`: whether _PROCESSES has every source that the script reads."""
    rest = script[len(_reading(script)) :]
    reads_later = any(each.startswith(("read", "script")) for each in rest)
    return (task / "src" / _PROCESSES).exists() and not reads_later


def _check_reading(script: Sequence[str], task: Path) -> None:
    """After `_check_wiring`."""
    log, design = (task / "model" / "design.log").read_text(errors="replace"), None
    if _is_all_read(script, task):
        design = (task / "src" / _PROCESSES).read_text(errors="replace")
    files = (each for each in (task / "src").rglob("*.*") if each.suffix in _VERILOG)
    texts = [each.read_text(errors="replace") for each in files if each.is_file()]
    if what := misread_name(log, design) or misread_type(texts) or misread_port(log, texts):
        raise _MisreadError(f"Yosys's own front end may misread {what}")


def _with_free_cases(folder: Path, config: str) -> str | None:
    """After `_check_wiring`: the task with x from each `unique case` whose items overlap.

    None if no such items can.
    """
    script, processes = script_of(config), folder / "task" / "src" / _PROCESSES
    rest = script[len(_reading(script)) :]
    # Once a case has become cells, some of its items may be gone.
    is_all_read = _is_all_read(script, folder / "task")
    lowered = processes if is_all_read else folder / "task" / "model" / "design.il"
    if _PARALLEL_CELL.search(lowered.read_text(errors="replace")):
        raise NoAnswerError(
            "it is not known whether the items of a `unique case` or `parallel_case` overlap:"
            " read every source in [script] itself, before the first `prep` or `proc`"
        )
    if not (processes.exists() and free_broken_cases(processes)):
        return None
    processes.replace(folder / _PROCESSES)
    freed = with_sections(config, script=[f"read_rtlil {_PROCESSES}", *rest])
    return f"{freed}[files]\n{_PROCESSES}\n"


def _with_generate_blocks(folder: Path, config: str, netlist: Compiled) -> Compiled:
    try:
        script = translate(script_of(config), folder / "task" / "src")
        sources = script.sources(folder / "task" / "src")
    except (InputError, NoAnswerError):
        return netlist
    reading = sources.read(script.top, script.parameters, formal=True)
    every = [each.name for each in netlist.of_kind("assert")]
    return with_generate_blocks(netlist, every, sources, reading, folder)


def _unpack(work: Workspace, model: SbyTask) -> tuple[str, Sources]:
    """Write a task's files. Its configuration, and the user's paths for errors."""
    for name, text in model.files.texts.items():
        (work.folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(work.folder / name, with_signs(text) if name.endswith(_VERILOG) else text)
    sources = Sources()
    sources.origins = {Path(name).name: origin for name, origin in work.origins.items()}
    return with_signs(model.files.texts[CONFIG]), sources


def _compile(folder: Path, config: str, sources: Sources) -> Compiled:
    """The design as the task's script left it."""
    shutil.copy(folder / "task" / "model" / "design.il", folder)
    multiclock = option(config, "multiclock") == "on"
    reading = ["read_rtlil design.il"]
    if _joins_buses(script_of(config)):
        reading.append("opt_clean")  # the names of a joined bus still look like its drivers
    return compile_netlist(sources, reading, folder, multiclock=multiclock)


def _joins_buses(script: Sequence[str]) -> bool:
    return any(map(_JOINS_BUSES.match, script))


def _reading(script: Sequence[str]) -> list[str]:
    return list(takewhile(lambda command: not command.startswith(_LOWERS), script))


def _check_wiring(sources: Sources, script: Sequence[str], task: Path) -> None:
    """By its end a script may have tied a wire off, or optimised one of two drivers away.

    So the design is read again, as far as the first command that could do either. For any design
    that the script reads later, there is its log. What was read is left in _PROCESSES.
    """
    reading = _reading(script)
    rest = takewhile(lambda c: not c.startswith(_CHANGES_THE_MODULES), script[len(reading) :])
    write = f"write_rtlil {_PROCESSES}"
    if _TOP.search(" ".join(reading)):
        keep = write
    elif top := _TOP.search(" ".join(rest)):
        keep = f"hierarchy {top[0]}; {write}"
    else:
        keep = f"design -push-copy; hierarchy; {write}; design -pop; hierarchy -auto-top"
    log = (task / "model" / "design.log").read_text(errors="replace")
    if joins_buses := _joins_buses(script):
        # Until the script joins them, the drivers of a tri-state bus look like a conflict.
        checks = ["proc -noopt", FLATTEN, "tribuf -merge"]
    else:
        checks = ["proc -noopt", LIST_DRIVERS, "opt_expr -keepdc", FLATTEN]
    if reading:
        run_checked(sources, task / "src", [*reading, keep, *checks, "tee -q -o wiring.log check"])
        wiring = (task / "src" / "wiring.log").read_text(errors="replace")
        check_drivers(wiring, sources)
        log += wiring
    if not joins_buses:
        check_drivers(log, sources)  # last, since it may know a port and not the wire
    check_undriven(log, sources)
