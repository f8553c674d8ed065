from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import sidelock
from sidelock.cli.command import Command, checked_call
from sidelock.cli.text import table
from sidelock.harness.errors import InputError
from sidelock.harness.options import Declaration, Option, Options, RunOptions, declarations

if TYPE_CHECKING:
    from sidelock import Audit, DumpAudit
    from sidelock.api.audit import VariableFinding
    from sidelock.api.result import Result

_SHOWN = 6


@dataclass(frozen=True, kw_only=True)
class _Unlabelled(Options):
    dump: Annotated[Sequence[str], Option("FILE", "Attack a raw memory dump instead.")] = ()
    words: Annotated[Sequence[str], Option("FILE", "Attack a list of bus words instead.")] = ()


class AuditCommand(Command):
    """Given --dump or --words, the same command calls audit_dump."""

    def declared(self) -> list[Declaration]:
        from sidelock.api.audit_dump import Blocks

        return [*super().declared(), *declarations(_Unlabelled), *declarations(Blocks)]

    def perform(self, values: dict[str, object], options: RunOptions) -> "Result":
        if not values.keys() & {"dump", "words", "plaintexts", "ciphertexts"}:
            return super().perform(values, options)
        dumps, words = values.pop("dump", ()), values.pop("words", ())
        others = values.keys() - {"files", "cipher", "budget", "plaintexts", "ciphertexts"}
        if others or values["files"] or (dumps and words):
            cause = "an unlabelled attack takes `dump` or `words`, and no program or its options"
            raise InputError(cause, fix="Run the two kinds of audit apart.")
        values |= {"files": dumps or words, "as_words": bool(words)}
        return checked_call(sidelock.audit_dump, values, options)


def audit(found: "Audit | DumpAudit") -> list[str]:
    """Find the variables of a C implementation or firmware image that give away the key."""
    if isinstance(found, sidelock.DumpAudit):
        return [f"{found.verdict}: {found.key or 'no key'}", found.reason]
    return _lines(found)


def _some(items: list[str], limit: int) -> str:
    shown = ", ".join(items[:limit])
    return f"{shown} and {len(items) - limit} more" if len(items) > limit else shown


def _row(finding: "VariableFinding") -> list[str]:
    where = f"{Path(finding['file'] or '').name}:{finding['line']}" if finding["line"] else "-"
    shows = _some(finding["wires"], 2) or f"varies with the {finding['depends_on']}"
    known = " (in the baseline)" if finding["in_baseline"] else ""
    return [
        finding["variable"],
        finding["function"] or "-",
        where,
        str(finding["count"]),
        shows + known,
    ]


def _lines(result: "Audit") -> list[str]:
    lines = []
    for name, observer in result.observers.items():
        if not observer["stages"]:
            lines.append(f"{name}: {observer['verdict']}: {observer['reason']}")
        for stage_name, stage in observer["stages"].items():
            lines.append(
                f"{name}, {stage_name}: {stage['verdict']}: {stage['key'] or stage['reason']}"
            )
            findings = [f for f in observer["findings"] if f["stage"] == stage_name]
            findings.sort(key=lambda finding: finding["in_baseline"])
            details = []
            if findings:
                header = ["variable", "function", "line", "count", "shows"]
                details = table(header, list(map(_row, findings[:_SHOWN]))).split("\n")
            if len(findings) > _SHOWN:
                details.append(f"and {len(findings) - _SHOWN} more in the report")
            sets = {"Enough for the key": stage["enabling_set"], "Protect": stage["protect"]}
            for title, named in sets.items():
                if named:
                    details.append(f"{title}: {_some(named['variables'], _SHOWN)}")
            if enough := [row for row in stage["by_observations"] if row["recovered"]]:
                details.append(f"Blocks that sufficed: {enough[0]['observations']:,}")
            if needed := stage["observations_needed"]:
                details.append(f"About {needed:,} blocks may take the attack further.")
            if live := [entry["variable"] for entry in stage["live_context"]]:
                details.append(f"Live key context, not counted: {_some(live, _SHOWN)}")
            lines += (f"    {line}" for line in details)
        lines.append("")
    if result.architecture:
        lines.append(f"Emulated {result.architecture}; the verdicts hold for this one binary.")
    return [*lines, f"Audit {result.status}."]
