"""The user's Verilog, copied into a job's folder under names that are safe in any script."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import check_readable, write_atomic
from sidelock.harness.files.text import read_text
from sidelock.harness.yosys import identifier, run_yosys

# Comments come first, so that a file named inside one is passed over.
_REFERENCE = re.compile(
    r'//.*|/\*(?s:.*?)(?:\*/|\Z)|(`include\s*|\$readmem[hb]\s*\(\s*)"([^"\n]+)"'
)
_COMPUTED_FILE = re.compile(r'`include\s*[^\s"]|\$readmem[hb]\s*\(\s*[^\s"]')
_INSTANCE_ERROR = re.compile(r"Module `([^']+)' referenced in module `[^']+' in cell `([^']+)'")
_INCLUDE_ERROR = re.compile(r"Can't open include file `([^']+)'")


def names_unknown_files(texts: Iterable[str]) -> bool:
    """Whether a macro or a parameter names a file, so that the texts are not all that is read."""
    return any(map(_COMPUTED_FILE.search, texts))


class Sources:
    """Source files with all that they include, as plain UTF-8. Line numbers stay the same."""

    def __init__(self, paths: Iterable[Path] = (), include_dirs: Sequence[Path] = ()) -> None:
        self.texts: dict[str, str] = {}
        """The content of each file, by its name in the job's folder."""
        self.origins: dict[str, Path] = {}
        """The user's path of each."""
        self.units: list[str] = []
        """The names to compile, in order; the others are included."""
        self._include_dirs = include_dirs
        self._names: dict[Path, str] = {}
        for path in paths:
            self.add(path)

    def add(self, path: Path, text: str | None = None) -> str:
        """Add a file to compile, with `text` in place of its content if given."""
        name = self._stage(path, text)
        if name not in self.units:
            self.units.append(name)
        return name

    def _stage(self, path: Path, text: str | None) -> str:
        if text is None:
            check_readable(path)
        known = self._names.get(path.resolve())
        if known and text is None:
            return known
        plain = re.sub(r"[^A-Za-z0-9_.]", "_", path.name[-80:])
        name = self._names[path.resolve()] = known or f"{len(self._names)}_{plain}"
        self.origins[name] = path

        def redirect(reference: re.Match[str]) -> str:
            if reference[2]:
                for folder in (path.parent, *self._include_dirs):
                    found = folder / reference[2].replace("\\", "/")
                    if os.path.isfile(found):  # noqa: PTH113 - Path's raises on a long name
                        return f'{reference[1]}"{self._stage(found, None)}"'
            return reference[0]

        self.texts[name] = _REFERENCE.sub(redirect, read_text(path) if text is None else text)
        return name

    def write(self, folder: Path) -> None:
        for name, text in self.texts.items():
            write_atomic(folder / name, text)

    def read_commands(self, defines: Iterable[str] = (), *, formal: bool = False) -> list[str]:
        options = ["-defer", *(f"-D{identifier(name)}" for name in defines)]
        options += ["-formal"] if formal else []
        # Verilog may use SystemVerilog's keywords as names.
        return [
            " ".join(
                ["read_verilog", *options, *([] if name.lower().endswith(".v") else ["-sv"]), name]
            )
            for name in self.units
        ]

    def run_yosys(self, folder: Path, script: Sequence[str]) -> str:
        """Write the files into `folder`, run the commands there and return the warnings."""
        self.write(folder)
        try:
            return run_yosys(folder, script, self.origins)
        except InputError as error:
            raise self.locate(error) from None

    def locate(self, error: InputError) -> InputError:
        """Find the line of a bad instance or include, for which Yosys names none."""
        if instance := _INSTANCE_ERROR.match(error.cause):
            cell = instance[2].rpartition(".")[2]
            module_first = rf"\b{re.escape(instance[1])}\b[^;]*?\b{re.escape(cell)}\s*\("
            patterns = [module_first, rf"\b{re.escape(cell)}\s*\("]
        elif include := _INCLUDE_ERROR.match(error.cause):
            patterns = [rf'`include\s*"{re.escape(include[1])}"']
        else:
            return error
        for pattern in patterns:
            for name, text in self.texts.items():
                if found := re.search(pattern, text):
                    line = text.count("\n", 0, found.end()) + 1
                    return error.at(self.origins[name], f"line {line}")
        return error
