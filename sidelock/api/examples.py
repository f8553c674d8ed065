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
from sidelock.harness.files.temporary import draft_folder
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.run import Run


@dataclass(frozen=True, kw_only=True)
class Examples(WrittenFile):
    """`file` is the folder."""


@dataclass(frozen=True)
class ExamplesRequest(Options):
    folder: Annotated[str, Option("DIR", "A new folder.")] = "examples"


def _copy(shipped: Path, folder: Path) -> None:
    """Not copytree, which would keep the modes of a read-only installation."""
    for source in shipped.rglob("*.*"):
        inside = source.relative_to(shipped)
        if not any(part.startswith("__") for part in inside.parts):
            (folder / inside).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / inside)


@command
def examples(request: ExamplesRequest, options: RunOptions) -> Examples:
    """Copy the shipped examples into a new folder. It never replaces one."""
    if os.path.lexists(place := Path(os.path.normpath(request.folder))):
        raise InputError("exists already", file=place, fix="Use it, or name another folder.")
    shipped = Path(str(resources.files("sidelock.example_files")))
    with Run("examples", request, options) as run:
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            with draft_folder(place) as draft:  # so that a kill leaves all of them, or none
                _copy(shipped, draft / place.name)
                (draft / place.name).rename(place)
        except OSError as error:
            raise unwritable(place, error) from None
        return conclude(run, Examples(run=str(run.folder), status="written", file=str(place)))
