from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import Budget, Solver
from sidelock.cli.text import table
from sidelock.harness.jobs import Json
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Experiments


def experiments(
    options: RunOptions,
    cases: Annotated[int, typer.Option(metavar="N", help="Random cases for each rule.")] = 1000,
    keys: Annotated[int, typer.Option(metavar="N", help="Keys for each point of a curve.")] = 5,
    budget: Budget = 20.0,
    solver: Solver = "cadical",
) -> tuple["Experiments", str]:
    """Time DES attacks against observations, and test each published rule."""
    done = sidelock.experiments(
        cases=cases, keys=keys, budget=budget, solver=solver, options=options
    )
    rows = [_row(" ".join(row["wires"]), row) for row in done.curves]
    rows += [_row(f"rule {row['rule']}", row) for row in done.rules]
    header = ["Simulated leak", "Observations", "Recovered", "Median CPU s", "Worst"]
    return done, table(header, rows) + "\nThe run was cut short." * (not done.complete)


def _row(label: str, row: Json) -> list[str]:
    times = (f"{row[name]:.2f}" if row[name] else "-" for name in ("seconds", "worst_seconds"))
    return [label, str(row["observations"]), f"{row['recovered']} of {row['cases']}", *times]
