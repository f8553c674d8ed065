"""What must be the same on every worker, for its results to be this machine's."""

import hashlib
import sys
from collections.abc import Iterable
from importlib import resources

from sidelock.harness.errors import InputError
from sidelock.harness.version import VERSION, package_version
from sidelock.harness.yosys import yosys_version

_FOLDERS = ("attacks", "captures", "cnf_gen", "costs", "harness", "proofs", "rtl_props")
_SOURCES = (".py", ".sv", ".svh", ".toml", ".j2", ".c", ".h")


def _code_digest() -> str:
    """Two checkouts share a release number long after they have ceased to agree."""
    digest = hashlib.sha256()
    left = [resources.files(f"sidelock.{folder}") for folder in _FOLDERS]
    while left:
        if (entry := left.pop()).is_dir():
            inside = (each for each in entry.iterdir() if not each.name.startswith((".", "__pyc")))
            left += sorted(inside, key=lambda each: each.name)
        elif entry.name.endswith(_SOURCES):
            digest.update(entry.read_bytes())
    return digest.hexdigest()[:8]


def _version(tool: str) -> str | None:
    if tool == "sidelock":
        return f"{VERSION} (code {_code_digest()})"
    if tool == "python":
        return "{}.{}".format(*sys.version_info)
    try:
        return yosys_version().removeprefix("Yosys ") if tool == "Yosys" else package_version(tool)
    except InputError:
        return None


def installed(tools: Iterable[str]) -> dict[str, str | None]:
    """The version of each of a run record's `tools`; None if it is absent."""
    return {tool: _version(tool) for tool in tools}
