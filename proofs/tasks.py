"""The job that answers one step: it builds the model, and asks SymbiYosys about it."""

import shutil
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.records import Json
from sidelock.proofs.elaboration import netlist
from sidelock.proofs.elaboration.flattening import FlawError
from sidelock.proofs.elaboration.helpers import compile_with_helpers
from sidelock.proofs.elaboration.netlist import Netlist
from sidelock.proofs.engines.symbiyosys import Mode, solve
from sidelock.proofs.engines.trace import tabulate
from sidelock.proofs.kinds import guards
from sidelock.proofs.kinds import sby as plain_sby
from sidelock.proofs.model import INDUCTION, PROMPT, Model
from sidelock.proofs.steps import Finding, Step
from sidelock.proofs.tag_check import binding, unit_inputs


def perform(
    step: Json, origins: dict[str, str], folder: str, manifest: str, place: str | None
) -> Json:
    """`folder` is scratch space; `manifest` and `place` locate an error."""
    work = Path(folder)
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    try:
        finding = _answer(Step.model_validate(step), origins, work)
    except FlawError as flaw:
        finding = Finding(status="flawed", reason=str(flaw))
    except InputError as error:
        raise error.at(manifest, place) from None
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return finding.model_dump()


def _build(model: Model, helpers: str | None, folder: Path, origins: dict[str, str]) -> Netlist:
    """Write the model's netlist, with the code that the define `helpers` switches on."""
    if model.binding:
        return binding.build(model, helpers, folder, origins)
    if helpers is None or not model.mentions(helpers):
        return netlist.build(model, folder, origins)
    sources = model.files.sources(origins)
    plain, helped = (netlist.read_commands(model, sources, *each) for each in ([], [helpers]))
    return compile_with_helpers(sources, plain, helped, helpers, folder)


def _answer(step: Step, origins: dict[str, str], folder: Path) -> Finding:
    model = step.model
    if step.kind == "sby":
        return plain_sby.run_task(model, origins, folder)
    if step.kind == "scheme":
        # Only these steps need Z3's Python module, which is slow to import.
        from sidelock.proofs.agreement.tasks import answer

        return answer(model, step.depth, origins, folder)

    if step.kind == "unit":
        return Finding(status="holds", assumptions=unit_inputs.check(model, folder, origins))

    helpers = INDUCTION if step.kind == "induct" else PROMPT if step.prompt else None
    built = _build(model, helpers, folder, origins)
    guards.require_assertions(built)
    ask = {"vacuity": _meet_assumptions, "cover": _cover, "induct": _induct, "search": _search}
    # Without registers, one cycle is every cycle.
    return ask[step.kind](model, built, step.depth if built.sequential else 1, folder)


def _meet_assumptions(model: Model, built: Netlist, depth: int, folder: Path) -> Finding:
    guards.check_assumptions(folder, built, depth)
    return Finding(status="holds", netlist=built)


def _cover(model: Model, built: Netlist, depth: int, folder: Path) -> Finding:
    if not built.of_kind("cover"):
        return Finding(status="holds", netlist=built)
    answer = solve(folder, built, "cover", depth, options="cover_assert off")
    return Finding(status="holds", netlist=built, reached=answer.reached)


def _induct(model: Model, built: Netlist, depth: int, folder: Path) -> Finding:
    mode: Mode = "prove" if built.sequential else "bmc"
    assumes = bool(built.of_kind("assume"))
    dropped: set[str] = set()
    while True:
        script = "".join(f"chformal -assert -remove c:{name}\n" for name in sorted(dropped))
        answer = solve(
            folder, built, mode, depth, model.tactic, check_assumptions=assumes, script=script
        )
        failed = [name for name in answer.failed if name not in built.guesses]
        # What fails even with the guesses to rest on would fail without them.
        if failed or dropped.issuperset(answer.failed):
            break
        dropped.update(answer.failed)
    kept = [each for each in built.statements if each.name not in dropped]
    return Finding(
        status="holds" if answer.status == "PASS" else "open",
        netlist=built.model_copy(update={"statements": kept}),
        failed=failed,
    )


def _search(model: Model, built: Netlist, depth: int, folder: Path) -> Finding:
    answer = solve(folder, built, "bmc", depth, model.tactic)
    if answer.status == "PASS":
        return Finding(status="holds", netlist=built)
    if answer.vcd is None:
        raise NoAnswerError("the solver reported a failure without a trace")
    trace = tabulate(answer.vcd, answer.failed, model.transactions, built.ports)
    return Finding(status="violated", netlist=built, trace=trace)
