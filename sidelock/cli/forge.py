from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.jobs import Json
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Forgery

_SCHEMES = (
    "gcm-tree, merkle, store-hash, toeplitz-repaired, signed-code, signed-data-repaired, bus-gcm; "
    "the broken toeplitz, signed-data, bus-senss, keystream; a variant from docs/schemes.md; "
    "or your own .py file."
)


def forge(
    options: RunOptions,
    scheme: Annotated[str, typer.Argument(metavar="SCHEME", help=_SCHEMES)],
    depth: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most operations in an attack (default: 4 to 6)."),
    ] = None,
    goal: Annotated[
        str,
        typer.Option("--goal", metavar="GOAL", help="forgery, fabrication, pad-reuse or any."),
    ] = "any",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of the scheme."),
    ] = None,
) -> tuple["Forgery", str]:
    """Search a protection scheme for a forgery or a reused pad.

    It stops after 300 s unless --timeout says otherwise.
    """
    changes = dict(map(_setting, settings or []))
    found = sidelock.forge(scheme, depth=depth, goal=goal, settings=changes, options=options)
    lines = [f"{found.status}: {found.reason}"]
    if found.about:
        lines.append(f"Scheme: {found.about}")
    if found.replays:
        lines.append("The shortest attack:" if found.shortest else "The shortest attack found:")
        lines += attack_lines(found.attack)
        lines.append(
            "Replayed against real cryptography: it worked under "
            f"{found.replays['accepted']} of {found.replays['trials']} fresh keys."
        )
    if found.bound:
        sizes = ", ".join(f"{name} {size}" for name, size in found.bound.items())
        lines.append(f"Bound searched in full: {sizes}. Nothing is known beyond it.")
        values = (f"{name}={str(value).lower()}" for name, value in found.settings.items())
        lines.append(f"Settings: {', '.join(values) or 'none'}")
        lines += ["The adversary:", *(f"  {power}" for power in found.adversary)]
    lines += (f"Z3, {claim['status']}: {claim['name']}" for claim in found.claims)
    if found.status == "undecided":
        lines.append("This does not show that the scheme is sound.")
    return found, "\n".join(lines)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"takes NAME=VALUE, not {quoted(text)}", place="--set")
    return name.strip().replace("-", "_"), value.strip()


def attack_lines(attack: list[Json]) -> list[str]:
    lines = []
    for step in attack:
        lines.append(f"  {step['step']}. {step['call']}")
        lines += (f"       read of {t['place']} <- {t['answer']}" for t in step["tampering"])
    return [*lines, "<place @n> is what step n wrote there; x1, x2, ... are any distinct words."]
