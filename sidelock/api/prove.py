"""`prove`: the properties of RTL designs, with checks that those proofs can fail."""

from dataclasses import asdict, dataclass
from pathlib import Path

from sidelock.api import marks
from sidelock.api.inputs import Paths, Texts, listed
from sidelock.api.result import Result, conclude
from sidelock.harness.errors import require
from sidelock.harness.exits import ACHIEVED, REFUTED, UNDECIDED
from sidelock.harness.files import cache_folder
from sidelock.harness.options import PathLike, RunOptions, check_positive
from sidelock.harness.outputs import check_output, restored_if_refused
from sidelock.harness.run import Run
from sidelock.harness.yosys import require_yosys, start_yosys
from sidelock.proofs.results import MutantResult, Status
from sidelock.proofs.results import PropertyResult as PropertyResult
from sidelock.reports.junit import write_junit


@dataclass(frozen=True, kw_only=True)
class Proofs(Result):
    status: Status
    depth: int | None
    properties: list[PropertyResult]
    mutants: list[MutantResult]
    accept_bounded: bool
    expect: bool

    @property
    def exit_code(self) -> int:
        faults = [each for each in self.properties if not passes(self, each)]
        if any(each.status in ("failed", "proved") for each in faults):
            return REFUTED
        return UNDECIDED if faults else ACHIEVED


def passes(proofs: Proofs, each: PropertyResult) -> bool:
    """Whether this property alone would let the command exit with 0."""
    if proofs.expect and each.expected != "proved":
        return each.as_expected
    return each.status == "proved" or (each.status == "bounded" and proofs.accept_bounded)


def prove(
    targets: Paths = (),
    *,
    properties: Texts = (),
    accept_bounded: bool = False,
    expect: bool = False,
    budget: float = 600.0,
    cache: PathLike | bool = True,
    junit: PathLike | None = None,
    force: bool = False,
    options: RunOptions | None = None,
) -> Proofs:
    """Prove shipped designs by name, manifests or .sby files; by default every shipped design.

    properties: only these, and those that they rest on.
    expect: pass a property only if it has the status that its manifest expects.
    budget: wall-clock seconds for one solver job.
    cache: a folder for findings by content hash; True for the user's own, False for none.
    junit: a file for the results as JUnit XML.
    force: replace that file even if sidelock did not write it.
    """
    check_positive(budget=budget)
    for module in ("pydantic", "vcd"):
        require(module, "rtl")
    from sidelock.proofs.cache import Cache
    from sidelock.proofs.design import find, load, shipped
    from sidelock.proofs.plan import Plan, select
    from sidelock.proofs.scheduler import Scheduler
    from sidelock.proofs.verdicts import worst

    properties = listed(properties)
    paths = list(map(find, listed(targets))) or list(shipped().values())
    designs = select([load(path) for path in dict.fromkeys(paths)], properties)
    store = cache_folder("proofs") if cache is True else Path(cache) if cache else None
    require_yosys()

    parameters = {"designs": [design.name for design in designs], "properties": properties}
    inputs = dict.fromkeys(path for design in designs for path in design.files())
    check_output(junit, marks.JUNIT, force=force, inputs=inputs)
    with (
        restored_if_refused(junit),
        Run(
            "prove",
            parameters,
            options,
            inputs=inputs,
            packages=["z3-solver"],
            jobs_read_inputs=False,
        ) as run,
    ):
        if junit is not None:
            # At once, so that a bad path costs no proof and a kill leaves no earlier pass behind.
            write_junit([], Path(junit), unfinished=True)
        yosys = start_yosys(run)
        run.record["tools"]["Yosys"] = yosys and yosys.removeprefix("Yosys ")
        plans = [Plan(design) for design in designs]
        # The proofs first: they are the longest jobs.
        tasks = [task for plan in plans for task in plan.proofs]
        tasks += [task for plan in plans for task in plan.conditions]
        Scheduler(run, budget, Cache(store if yosys else None, yosys)).complete(tasks)

        reports = [plan.report(run.folder) for plan in plans]
        results = [each for results, _, _ in reports for each in results]
        status = worst(each.status for each in results)
        result = Proofs(
            run=str(run.folder),
            status=status,
            depth=min(each.depth for each in results if each.depth)
            if status == "bounded"
            else None,
            properties=results,
            mutants=[each for _, mutants, _ in reports for each in mutants],
            accept_bounded=accept_bounded,
            expect=expect,
        )
        conclude(run, result, {"designs": [details for _, _, details in reports]})
    if junit is not None:
        cases = [asdict(each) | {"passes": passes(result, each)} for each in results]
        write_junit(cases, Path(junit))
    return result
