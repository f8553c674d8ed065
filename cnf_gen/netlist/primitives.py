"""Vendors' cell models, in Verilog that Yosys reads: it has no user-defined primitives.

Flip-flops and multiplexers are mostly such tables (IEEE 1364, clause 8). Each table is evaluated
for all inputs of 0 and 1, and written again over only the inputs that it depends on: rows that
merely make a simulator less pessimistic must not wire a flip-flop's output to its input. Where no
row applies, the result is `x`. A table that is no gate, latch or flip-flop with one clock edge
becomes an empty module, which is refused if it is used. Line numbers stay the same.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count, product
from typing import NamedTuple

from sidelock.harness.hdl import LIBRARY_MARK

TIMED = "sidelock_timed"
"""Starts the name of a wire that stands for a `specify` block, and so marks a cell's model."""

_MAX_INPUTS = 10  # the least that the standard lets a tool allow; every value of them is tried

_NAME = r"\\\S+|[\w$]+"
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
# Comments come first, so that a keyword inside one is passed over.
_PRIMITIVE = re.compile(
    rf"{_COMMENT.pattern}|(?m:^)[ \t]*primitive\s+({_NAME})((?s:.*?))\bendprimitive\b"
)
_SPECIFY = re.compile(rf"{_COMMENT.pattern}|(?m:^)[ \t]*specify\b((?s:.*?))\bendspecify\b")
_KEPT = re.compile(
    rf"{_COMMENT.pattern}|\n|`(?:ifn?def|elsif)\s+\w+|`else|`endif"
    r"|\$(?:setuphold|recrem)\s*\(([^;]*)\)\s*;"
)
_PARTS = re.compile(r"\s*\(([^)]*)\).*?\btable\b(.*)\bendtable\b", re.DOTALL)
_LEVELS = {"0": "0", "1": "1", "x": "", "b": "01", "?": "01"}
_EDGES = {"r": "(01)", "p": "(01)", "f": "(10)", "n": "(10)", "*": "(??)"}
_FIELD = r"[01xb?]|\([01xb?]{2}\)"
_ROW = re.compile(rf"((?:{_FIELD})+)(?::([01xb?]))?:([01x-])")

Values = tuple[str, ...]
"""Of the inputs, and last of the output if it is stored."""


class _Row(NamedTuple):
    fields: list[str]
    result: str

    def matches(self, values: Values, changed: int | None) -> bool:
        """Rows with an edge match when that input has just changed; the others, when none has."""
        for at, (field, value) in enumerate(zip(self.fields, values, strict=True)):
            history = _inverse(value) + value if at == changed else value
            levels = [_LEVELS[symbol] for symbol in field.strip("()")]
            if len(levels) != len(history) or not all(map(str.__contains__, levels, history)):
                return False
        return True


def without_primitives(texts: Mapping[str, str]) -> dict[str, str]:
    """The same files, with no table and no `specify` block."""
    return _with_modules({name: _without_timing(text) for name, text in texts.items()})


def _without_timing(text: str) -> str:
    """Yosys cannot parse every `specify` block. All that counts here are its delayed signals."""

    def kept(found: re.Match[str]) -> str:
        if found[1] is None:
            return f"{found[0]} "
        arguments = found[1].split(",")
        events = (re.sub(r"\b(?:pos|neg)edge\b|&&&.*", "", e, flags=re.DOTALL) for e in arguments)
        pairs = zip(arguments[7:], events, strict=False)
        copies = " ".join(f"assign {late} = {event};" for late, event in pairs if late.strip())
        return " ".join(copies.split()) + "\n" * found[0].count("\n")

    def emptied(block: re.Match[str]) -> str:
        if block[1] is None:
            return block[0]
        return f"wire {TIMED}{block.start()}; " + "".join(map(kept, _KEPT.finditer(block[1])))

    return _SPECIFY.sub(emptied, text)


def _with_modules(texts: Mapping[str, str]) -> dict[str, str]:
    """The same files, with a module for each primitive, and a name for each instance of one."""
    names = {n.lstrip("\\") for text in texts.values() for n, _ in _PRIMITIVE.findall(text) if n}
    if not names:
        return dict(texts)
    known, numbers = "|".join(map(re.escape, sorted(names))), count()
    instance = re.compile(
        rf"(primitive\s+)?(?<![\w$\\.])(\\?(?:{known}))(?![\w$])"
        rf"\s*(?:#\s*(?:\([^()]*\)|[\w.`]+)\s*)?(?:({_NAME})\s*)?\("
    )

    def named(found: re.Match[str]) -> str:
        if found[1]:
            return found[0]
        lines = "\n" * found[0].count("\n")
        return f"{found[2]} {found[3] or f'primitive{next(numbers)}'} {lines}("

    return {
        name: _PRIMITIVE.sub(_module, instance.sub(named, text)) for name, text in texts.items()
    }


def _module(found: re.Match[str]) -> str:
    parts = _PARTS.match(_COMMENT.sub(" ", found[2] or ""))
    if not parts:
        return found[0]
    size = parts[1].count(",")
    inputs = [f"i{at}" for at in range(size)]
    text = re.sub(r"[rpfn*]", lambda edge: _EDGES[edge[0]], "".join(parts[2].lower().split()))
    parsed = [_ROW.fullmatch(row) for row in text.split(";") if row]
    rows = [_Row(re.findall(_FIELD, row[1] + (row[2] or "")), row[3]) for row in parsed if row]
    widths, body = {len(row.fields) for row in rows}, ""
    if len(rows) == len(parsed) and size <= _MAX_INPUTS:
        if widths == {size}:
            body = f"assign o = {_expression(inputs, lambda v: _result(rows, v) or 'x')};"
        elif widths == {size + 1}:
            body = _stored(rows, [*inputs, "q"])
    ports = ", ".join(["output o", *(f"input {name}" for name in inputs)])
    lines = "\n" * found[0].count("\n")
    return f"(* {LIBRARY_MARK} *) module {found[1]} ({ports}); {body} endmodule{lines}"


def _result(rows: Sequence[_Row], values: Values, changed: int | None = None) -> str | None:
    result = next((row.result for row in rows if row.matches(values, changed)), None)
    return values[-1] if result == "-" else result


def _stored(rows: Sequence[_Row], names: list[str]) -> str:
    """Rows of levels override those of edges. They set or clear whatever is stored."""
    every = list(product("01", repeat=len(names)))

    def forces(value: str) -> Callable[[Values], str]:
        return lambda v: str(int(_result(rows, (*v[:-1], _inverse(value))) == value))

    clocks = {
        (at, values[at])
        for values in every
        if _result(rows, values) is None
        for at in range(len(names) - 1)
        if _result(rows, values, at) == _inverse(values[-1])
    }
    controls = {f"to{value}": _expression(names, forces(value)) for value in "01"}
    controls = {wire: text for wire, text in controls.items() if text != "1'b0"}
    head = "reg q; assign o = q; " + "".join(f"wire {w} = {t}; " for w, t in controls.items())
    forced = [f"if ({wire}) q <= 1'b{wire[-1]};" for wire in controls]
    if not clocks and forced:
        return f"{head}always @* {' else '.join(forced)}"
    if len(clocks) != 1:
        return ""
    ((clock, level),) = clocks

    def after_edge(values: Values) -> str | None:
        if values[clock] != level or any(forces(value)(values) == "1" for value in "01"):
            return None
        return _result(rows, values) or _result(rows, values, clock) or "x"

    events = [f"{'pos' if level == '1' else 'neg'}edge {names[clock]}"]
    events += (f"posedge {wire}" for wire in controls)
    branches = " else ".join([*forced, f"q <= {_expression(names, after_edge)};"])
    return f"{head}always @({' or '.join(events)}) {branches}"


def _expression(names: Sequence[str], function: Callable[[Values], str | None]) -> str:
    """Over the names that it needs. Where the function is None, any value will do."""
    every = product("01", repeat=len(names))
    table = {values: result for values in every if (result := function(values))}
    needed = list(names)
    for at in reversed(range(len(names))):
        without: dict[Values, str] = {}
        if all(without.setdefault(v[:at] + v[at + 1 :], r) == r for v, r in table.items()):
            table = without
            del needed[at]
    terms = []
    for values, result in table.items():
        factors = ["~" * (value == "0") + name for name, value in zip(needed, values, strict=True)]
        if result != "0":
            terms.append(" & ".join(factors + ["1'bx"] * (result == "x")) or "1'b1")
    return " | ".join(terms) or "1'b0"


def _inverse(value: str) -> str:
    return "1" if value == "0" else "0"
