from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import Force, Output
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import InstalledImage


def install(
    options: RunOptions,
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A raw binary, up to 8 MiB.")],
    output: Output,
    cpu_key_file: Annotated[
        Path, typer.Option(metavar="FILE", help="The processor's key, as 32 hex digits.")
    ],
    mac: Annotated[str, typer.Option("--mac", metavar="MAC", help="pmac or cbc-mac.")] = "pmac",
    encrypt: Annotated[bool, typer.Option(help="Encrypt after signing.")] = True,
    double: Annotated[bool, typer.Option("--double", help="Sign 64 bytes, not 32.")] = False,
    base: Annotated[str, typer.Option(metavar="ADDRESS", help="Where the image starts.")] = "0",
    force: Force = False,
) -> tuple["InstalledImage", str]:
    """Sign and encrypt a binary image for the signed-code scheme."""
    try:
        address = int(base, 0)
    except ValueError:
        raise InputError(f"must be like 0x8000, not {quoted(base)}", place="--base") from None
    made = sidelock.install(
        image,
        output,
        cpu_key_file=cpu_key_file,
        mac=mac,
        encrypt=encrypt,
        double=double,
        base=address,
        force=force,
        options=options,
    )
    if made.file is None:
        return made, f"Nothing was written: {made.reason}."
    done = "signed and encrypted" if made.encrypted else "signed"
    return made, f"Wrote {made.blocks:,} {done} blocks to {made.file}, and verified each."
