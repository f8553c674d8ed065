"""`examples`: a copy of the inputs that the manual uses."""

import os
import shutil
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated

from sidelock.api.command import command
from sidelock.api.result import WrittenFile, conclude
from sidelock.harness.errors import InputError
from sidelock.harness.files import unwritable
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.run import Run


@dataclass(frozen=True, kw_only=True)
class Examples(WrittenFile):
    """`file` is the folder."""


@dataclass(frozen=True)
class ExamplesRequest(Options):
    folder: Annotated[str, Option("DIR", "A new folder.")] = "examples"


@command
def examples(request: ExamplesRequest, options: RunOptions) -> Examples:
    """Copy the shipped examples into a new folder. It never replaces one."""
    if os.path.lexists(folder := request.folder):
        raise InputError("exists already", file=folder, fix="Use it, or name another folder.")
    shipped = Path(str(resources.files("sidelock.example_files")))
    with Run("examples", request, options) as run:
        try:
            for source in shipped.rglob("*.*"):
                inside = source.relative_to(shipped)
                if not any(part.startswith("__") for part in inside.parts):
                    Path(folder, inside).parent.mkdir(parents=True, exist_ok=True)
                    # Not copytree, which would keep the modes of a read-only installation.
                    shutil.copyfile(source, Path(folder, inside))
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)  # it did not exist before
            raise unwritable(Path(folder), error) from None
        return conclude(run, Examples(run=str(run.folder), status="written", file=str(folder)))
