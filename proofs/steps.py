"""The jobs of a proof. Each builds one model and asks SymbiYosys one question about it."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json
from sidelock.harness.manifests import Table
from sidelock.proofs.model import INDUCTION, PROMPT, FlawError, Model, Netlist, build
from sidelock.proofs.sby import SolverError, solve
from sidelock.proofs.trace import Trace, tabulate

_COMPUTED_FILE = re.compile(r'`include\s*[^\s"]|\$readmem[hb]\s*\(\s*[^\s"]')


class Step(Table):
    kind: Literal["induct", "search", "cover", "vacuity", "sby", "scheme"]
    model: Model
    depth: int
    prompt: bool = False

    @property
    def self_contained(self) -> bool:
        """Whether its content is all that it reads. A script or a macro could name any file."""
        texts = self.model.files.texts.values()
        return self.kind != "sby" and not any(map(_COMPUTED_FILE.search, texts))


class Finding(Table):
    status: Literal["holds", "open", "violated", "flawed", "undecided"]
    """`open`: induction did not close. `flawed`: passing would mean nothing."""
    reason: str = ""
    netlist: Netlist | None = None
    failed: list[str] = []
    reached: dict[str, int] = {}
    trace: Trace | None = None
    depth: int | None = None
    search: Json | None = None
    """What `forge` found."""
    seconds: float = 0.0
    cached: bool = False


def perform(
    step: Json, origins: dict[str, str], folder: str, manifest: str, place: str | None
) -> Json:
    """The task. `folder` is scratch space; `manifest` and `place` locate an error."""
    work = Path(folder)
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    try:
        finding = _answer(Step.model_validate(step), origins, work)
    except FlawError as flaw:
        finding = Finding(status="flawed", reason=str(flaw))
    except SolverError as error:
        finding = Finding(status="undecided", reason=str(error))
    except InputError as error:
        raise error.at(manifest, place) from None
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return finding.model_dump()


def _answer(step: Step, origins: dict[str, str], folder: Path) -> Finding:
    if step.kind == "sby":
        from sidelock.proofs.plain_sby import run_task

        return run_task(step.model, origins, folder)
    if step.kind == "scheme":
        from sidelock.proofs.agreement.steps import answer as answer_for_scheme

        return answer_for_scheme(step.model, step.depth, origins, folder)

    def built(defines: Sequence[str]) -> Netlist:
        return build(step.model, defines, folder, origins)

    netlist = built([PROMPT] if step.prompt else [])
    require_assertions(netlist)
    if step.kind == "induct" and step.model.mentions(INDUCTION):
        plain, netlist = netlist, built([INDUCTION])
        _check_only_helpers_were_added(plain, netlist)
    depth = step.depth if netlist.sequential else 1
    tactic = step.model.tactic

    if step.kind == "vacuity":
        check_assumptions(folder, netlist, depth)
        return Finding(status="holds", netlist=netlist)

    if step.kind == "cover":
        reached = {}
        if netlist.of_kind("cover"):
            reached = solve(folder, netlist, "cover", depth, options="cover_assert off").reached
        return Finding(status="holds", netlist=netlist, reached=reached)

    if step.kind == "induct":
        # Without registers, one cycle is every cycle.
        mode: Literal["prove", "bmc"] = "prove" if netlist.sequential else "bmc"
        assumes = bool(netlist.of_kind("assume"))
        answer = solve(folder, netlist, mode, depth, tactic, check_assumptions=assumes)
        status: Literal["holds", "open"] = "holds" if answer.status == "PASS" else "open"
        return Finding(status=status, netlist=netlist, failed=answer.failed)

    answer = solve(folder, netlist, "bmc", depth, tactic)
    if answer.status == "PASS":
        return Finding(status="holds", netlist=netlist)
    if answer.vcd is None:
        raise SolverError("the solver reported a failure without a trace")
    trace = tabulate(answer.vcd, answer.failed, step.model.transactions, netlist.ports)
    return Finding(status="violated", netlist=netlist, trace=trace)


def require_assertions(netlist: Netlist) -> None:
    if not netlist.of_kind("assert"):
        raise FlawError("there is no assertion to prove")


def check_assumptions(folder: Path, netlist: Netlist, depth: int, options: str = "") -> None:
    """Some run of `depth` cycles must meet the assumptions, or all that follows is vacuous."""
    if netlist.of_kind("assume"):
        solve(
            folder,
            netlist,
            "bmc",
            depth,
            check_assumptions=True,
            last_cycle_only=True,
            options=options,
            script="chformal -assert -remove",
        )


def _check_only_helpers_were_added(plain: Netlist, inductive: Netlist) -> None:
    def only_in(one: Netlist, other: Netlist, kind: str) -> list[str]:
        shared = {statement.source for statement in other.of_kind(kind)}
        return [each.place for each in one.of_kind(kind) if each.source not in shared]

    if added := only_in(inductive, plain, "assume"):
        raise FlawError(f"the invariants may only assert, but {added[0]} assumes")
    if lost := only_in(plain, inductive, "assert"):
        raise FlawError(f"the assertion at {lost[0]} is left out of the induction")
