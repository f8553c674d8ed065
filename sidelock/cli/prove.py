"""sidelock prove"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidelock.cli.text import names, table
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock.api.prove import ProveResult
    from sidelock.proofs.results import PropertyResult

_CONCLUSIONS = {
    "proved": "proved: every property holds, unbounded, under the assumptions in the report.",
    "bounded": "bounded: no counterexample within {depth} cycles of reset. That is not a proof.",
    "undecided": "undecided: not every property was settled.",
    "failed": "failed",
}


def prove(
    options: RunOptions,
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DESIGN or MANIFEST]...",
            help="Shipped designs by name, manifests or .sby files (default: all shipped).",
        ),
    ] = None,
    properties: Annotated[
        str, typer.Option(metavar="A,B", help="Only these properties, and what they rest on.")
    ] = "",
    accept_bounded: Annotated[
        bool, typer.Option("--accept-bounded", help="Exit with 0 on a bounded result.")
    ] = False,
    budget: Annotated[float, typer.Option(metavar="S", help="Seconds for one solver job.")] = 600.0,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Findings by content hash (default: ~/.cache/sidelock)."),
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Solve everything again.")] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write one JUnit test case a property.")
    ] = None,
) -> tuple["ProveResult", str]:
    """Prove RTL with SymbiYosys, reach its covers and kill its mutants."""
    from sidelock.api.prove import prove

    result = prove(
        targets or (),
        properties=names(properties),
        accept_bounded=accept_bounded,
        budget=budget,
        cache=not no_cache and (cache or True),
        junit=junit,
        options=options,
    )
    header = ["design", "property", "status", "covers reached", "mutants killed", "seconds"]
    lines = [table(header, [_row(each, result) for each in result.properties]), ""]
    for each in result.properties:
        if each.reason:
            lines.append(f"{each.design} {each.name}: {each.reason}")
        if each.vcd:
            lines.append(f"  counterexample: {each.vcd}")
    lines.append(_CONCLUSIONS[result.status].format(depth=result.depth))
    return result, "\n".join(lines)


def _row(each: "PropertyResult", result: "ProveResult") -> list[str]:
    kills = [m.killed for m in result.mutants if (m.design, m.property) == (each.design, each.name)]
    reached = [cycle is not None for cycle in each.covers.values()]
    return [
        each.design,
        each.name,
        f"bounded ({each.depth})" if each.status == "bounded" else each.status,
        *(f"{sum(flags)} of {len(flags)}" if flags else "none" for flags in (reached, kills)),
        "cached" if each.cached else f"{each.seconds:.1f}",
    ]
