"""What it takes to rewrite processes in RTLIL, the one format of Yosys's that holds them."""

import re
from collections.abc import Callable
from pathlib import Path

from sidelock.harness.files import write_atomic

_MODULE = re.compile(r"^(module [^\n]+\n)(.*?)^end$", re.MULTILINE | re.DOTALL)
_WIRE = re.compile(r"^  wire (?:width (\d+) )?(?:[\w-]+ )*([\\$]\S+)", re.MULTILINE)
_PART = r"([\\$]\S+)(?: \[(\d+)(?::(\d+))?\])?"
# A process's own assignments are indented by four, and those in its branches by more.
BRANCH_ASSIGNMENT = re.compile(
    rf"^(?P<start> {{6,}}assign )(?P<target>\{{.*? \}}|{_PART}) (?P<value>.+?)(?: +# .*)?$",
    re.MULTILINE,
)


class ModuleText:
    def __init__(self, body: str) -> None:
        self.body = body
        self._widths = {name: int(width or 1) for width, name in _WIRE.findall(body)}
        self.wires: list[str] = []
        self.items: list[str] = []
        """Further cells, processes and connections."""

    def width(self, target: str) -> int:
        return sum(
            int(high) - int(low or high) + 1 if high else self._widths[name]
            for name, high, low in re.findall(_PART, target)
        )

    def add_wire(self, purpose: str, width: int) -> str:
        name = f"${purpose}${len(self.wires)}"
        self.wires.append(f"  wire width {width} {name}\n")
        return name


def rewrite(path: Path, change: Callable[[ModuleText], None]) -> bool:
    """Apply `change` to each module in this file. Whether that changed any."""

    def changed(found: re.Match[str]) -> str:
        change(module := ModuleText(found[2]))
        return "".join([found[1], *module.wires, module.body, *module.items, "end"])

    before = path.read_text(encoding="utf-8", errors="replace")
    write_atomic(path, after := _MODULE.sub(changed, before))
    return after != before
