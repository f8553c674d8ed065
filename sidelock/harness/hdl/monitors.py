"""A concurrent assertion as registers and one immediate statement.

An attempt starts in every cycle. A step of a sequence is a shift register of the threads that wait
for it: bit d has waited d cycles. Any match of the antecedent starts the consequent, so its threads
need not be told apart. The consequent's must be, since an attempt fails only when all of its own
have died: they are kept by age, the cycles since their attempt began, which no two attempts share.
So the monitor is exact however attempts overlap, and it fails in the first cycle in which no future
could save an attempt. Every register starts empty, and `disable iff` empties them all.
"""

import re
from collections.abc import Sequence

from sidelock.harness.hdl.sva import Property

MAX_DELAY = 1024
"""Cycles in one step. Two ranges in a row need the product of their lengths in registers."""
BOUND = re.compile(r"(_sva\d+_\d+)_(least|most)")
"""The names of the parameters that hold a step's delay."""
_FALSE = re.compile(r"[( ]*(?:\d* ?'[bodh]? ?)?0[) ]*", re.IGNORECASE)


def monitor(found: Property, kind: str, number: int, attributes: str) -> str:
    """Module items, whose statement is `kind` and has those attributes."""
    name = f"_sva{number}"
    # To cover an implication is to see it succeed, and not vacuously.
    trigger = found.antecedent + (found.consequent if kind == "cover" else [])
    awaited = [] if kind == "cover" else found.consequent
    steps = {f"{name}_{n}": step for n, step in enumerate([*trigger, *awaited])}
    prefixes = list(steps)

    items = [
        f"localparam int {p}_least = ({step.least}), {p}_most = ({step.most});"
        for p, step in steps.items()
    ]
    variables = [
        f"automatic logic {name}_on = !({found.disable or 0}), {name}_starts = 1'b1;",
        *(f"automatic logic {p}_holds = |({step.condition});" for p, step in steps.items()),
    ]
    statements = []
    for p in prefixes[: len(trigger)]:
        items.append(f"logic [{p}_most:0] {p}_held = '0;")
        variables.append(f"automatic logic [{p}_most:0] {p}_now = {p}_held << 1;")
        statements += [
            f"{p}_now[0] = {name}_starts;",
            f"{name}_starts = {p}_holds && |{p}_now[{p}_most:{p}_least];",
            f"{p}_held <= {name}_on ? {p}_now : '0;",
        ]
    holds, guard = f"{name}_on && {name}_starts", ""
    if awaited:
        _await(name, prefixes[len(trigger) :], items, variables, statements)
        # As a condition, it shows whether the statement is ever triggered.
        # `a |-> 0` says that `a` never happens, and so is at work in every cycle.
        forbids = any(_FALSE.fullmatch(step.condition) for step in awaited)
        guard = f"if ({name}_on) " if forbids else f"if ({name}_on && {name}_alive != '0) "
        holds = f"({name}_alive & ~{name}_ended & ~{name}_pending) == '0"
    # One register is always kept, so that a gated or second clock is noticed.
    items.append(f"(* keep *) logic {name}_clocked;")
    statements += [f"{name}_clocked <= !{name}_clocked;", f"{guard}{attributes} {kind} ({holds});"]
    return " ".join([*items, f"always @({found.clock}) begin", *variables, *statements, "end"])


def _await(
    name: str, prefixes: Sequence[str], items: list[str], variables: list[str], body: list[str]
) -> None:
    """Row j of a step has the threads that reached it j cycles later than any could have."""
    ended, reach, j = f"{name}_ended", f"{name}_reach", f"{name}_j"
    earliest, slack, updates = "0", "0", []
    body.append(f"{ended}[0] = {name}_starts;")
    for p in prefixes:
        items += [
            f"localparam int {p}_earliest = {earliest}, {p}_slack = {slack};",
            f"logic [{p}_slack:0][{p}_most:0] {p}_held = '0;",
        ]
        variables.append(f"automatic logic [{p}_slack:0][{p}_most:0] {p}_now = '0;")
        each_row = f"for (int {j} = 0; {j} <= {p}_slack; {j}++)"
        row, age = f"{p}_now[{j}]", f"{p}_earliest + {j}"
        ages = f"[{age} +: {p}_most + 1]"
        body += [
            f"{reach} = '0; {each_row} begin",
            f"{row} = {p}_held[{j}] << 1; {row}[0] = {ended}[{age}];",
            f"{name}_alive{ages} |= {row};",
            f"{name}_pending{ages} |= {row} << 1 >> 1;",
            f"{reach}[{age} + {p}_least +: {p}_most - {p}_least + 1] |= {row}[{p}_most:{p}_least];",
            f"end {ended} = {p}_holds ? {reach} : '0;",
        ]
        updates.append(f"{each_row} {p}_held[{j}] <= {name}_on ? {row} & ~{ended}{ages} : '0;")
        earliest, slack = f"{p}_earliest + {p}_least", f"{p}_slack + {p}_most - {p}_least"
    vectors = ", ".join(f"{name}_{each} = '0" for each in ("ended", "reach", "alive", "pending"))
    variables.append(f"automatic logic [{earliest} + {slack}:0] {vectors};")
    body += updates
