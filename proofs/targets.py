"""From what a user calls a design to the properties that are to be checked."""

from pathlib import Path

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.proofs.kinds.check import Design
from sidelock.proofs.kinds.sby import load_sby
from sidelock.proofs.manifest.loader import load_manifest
from sidelock.proofs.manifest.tables import MANIFEST
from sidelock.rtl_props import RTL_FOLDER


def shipped() -> dict[str, Path]:
    """The manifest of each design that comes with sidelock, by name."""
    manifests = sorted(RTL_FOLDER.glob(f"*/{MANIFEST}"))
    return {path.parent.name.replace("_", "-"): path for path in manifests}


def find(target: str) -> Path:
    """A shipped design's name, a manifest, a folder that holds one, or a .sby file."""
    path, designs = Path(target), shipped()
    name = target.casefold().replace("_", "-")
    if path.is_dir():
        # A pass of the shipped design could be taken for one of the user's own RTL.
        if name in designs and not (path / MANIFEST).exists():
            cause = f"is a folder with no {MANIFEST}, and also the name of a shipped design"
            fix = f"Add {MANIFEST} to it, or write shipped:{name} for the one that is shipped."
            raise InputError(cause, file=path, fix=fix)
        return path / MANIFEST
    name = name.removeprefix("shipped:")
    if not path.is_file() and name in designs:
        return designs[name]
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        fix = nearest(target, designs) or f"The shipped designs are {', '.join(designs)}."
        raise InputError(f"{quoted(target)} is neither a design nor a file", fix=fix)
    return path


def load(path: Path) -> Design:
    try:
        if path.suffix.lower() == ".sby":
            return load_sby(path)
        if path.suffix.lower() in (".v", ".sv"):
            raise InputError("is RTL, not a manifest", fix="docs/proofs.md shows how to write one.")
        return load_manifest(path)
    except InputError as error:
        raise error.at(path) from None
