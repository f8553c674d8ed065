"""Makes a `case` that breaks its promise to synthesis give x, so that a proof may not rely on it.

`unique`, `unique0` and `parallel_case` promise that no two items match, and `unique`, `priority`
and `full_case` that one does. Where that is false, a simulator takes the first item or none, and
gates give whatever was cheapest, such as the OR of two items. Yosys's cells would give a third
answer, which differs between its solvers. So all that such a statement assigns is undefined then.
This is done on processes, since `proc` leaves out an item that assigns what the default does.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sidelock.harness.hdl.rtlil import BRANCH_ASSIGNMENT, ModuleText, rewrite

PROMISE = re.compile(r"\b(?:unique0?|priority|parallel_case|full_case)\b")
"""A design with none of these words is spared a run of Yosys."""
_LINE = re.compile(r"( {4,})(attribute|switch|case|end)\b ?(.*?)(?: +# .*)?")
_SET = re.compile(r"\\(\w+) .*1")
_NUMBER = re.compile(r"-?\d+|\d+'s?[01]+")


@dataclass
class _Switch:
    signal: str
    attributes: set[str]
    items: list[str] = field(default_factory=list)
    """The patterns of each. The default has none."""
    targets: dict[str, None] = field(default_factory=dict)

    def may_overlap(self) -> bool:
        items = list(filter(None, self.items))
        patterns = [pattern for item in items for pattern in item.split(" , ")]
        are_apart = all(map(_NUMBER.fullmatch, patterns)) and len(set(patterns)) == len(patterns)
        return "parallel_case" in self.attributes and len(items) > 1 and not are_apart

    def lacks_default(self) -> bool:
        """Yosys's own front end has already given it one."""
        return "full_case" in self.attributes and all(self.items)


def free_broken_cases(path: Path) -> bool:
    """Rewrite the RTLIL in this file. Whether it has a statement that needed it."""
    return rewrite(path, _free)


def _free(module: ModuleText) -> None:
    lines: list[str] = []
    nest: list[_Switch] = []
    attributes: set[str] = set()
    for line in module.body.split("\n"):
        found = _LINE.fullmatch(line)
        indent, word, rest = found.groups() if found else ("", "", "")
        if word == "switch":
            nest.append(_Switch(rest, attributes))
        elif word == "case":
            nest[-1].items.append(rest)
        elif word == "end":
            switch = nest.pop()
            lines += (indent + each for each in _ending(switch, module))
            if nest:
                nest[-1].targets |= switch.targets
            continue
        elif nest and (assignment := BRANCH_ASSIGNMENT.fullmatch(line)):
            nest[-1].targets[assignment["target"]] = None
        attributes = attributes | set(_SET.findall(rest)) if word == "attribute" else set()
        lines.append(line)
    module.body = "\n".join(lines)


def _ending(switch: _Switch, module: ModuleText) -> list[str]:
    """The lines in place of its `end`."""
    has_gap, has_overlap = switch.lacks_default(), switch.may_overlap()
    if not (has_gap or has_overlap):
        return ["end"]
    widths = {target: module.width(target) for target in switch.targets}
    undefined = [f"    assign {target} {width}'x" for target, width in widths.items() if width]
    lines = ["  case", *undefined, "end"] if has_gap else ["end"]
    if has_overlap:
        lines += [f"switch {_overlap(switch, module)}", "  case 1'1", *undefined, "end"]
    return lines


def _overlap(switch: _Switch, module: ModuleText) -> str:
    """A new wire that says whether two items match: `|(matches & (matches - 1))`."""
    items = list(filter(None, switch.items))
    width = len(items)
    matches, less, others = (module.add_wire("overlap", width) for _ in range(3))
    lines = [f"process {matches}$process", f"  assign {matches} {width}'0"]
    for at, item in enumerate(items):
        lines += [f"  switch {switch.signal}", f"    case {item}"]
        lines += [f"      assign {matches} [{at}] 1'1", "  end"]
    lines.append("end")
    overlap = module.add_wire("overlap", 1)
    for kind, inputs, output, output_width in (
        ("$sub", {"A": matches, "B": f"{width}'{1:0{width}b}"}, less, width),
        ("$and", {"A": matches, "B": less}, others, width),
        ("$reduce_or", {"A": others}, overlap, 1),
    ):
        lines += [f"cell {kind} {output}$cell", f"  parameter \\Y_WIDTH {output_width}"]
        for port, signal in inputs.items():
            lines += [f"  parameter \\{port}_SIGNED 0", f"  parameter \\{port}_WIDTH {width}"]
            lines.append(f"  connect \\{port} {signal}")
        lines += [f"  connect \\Y {output}", "end"]
    module.items += (f"  {line}\n" for line in lines)
    return overlap
