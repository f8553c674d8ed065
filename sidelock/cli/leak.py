from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import Cipher, Iv, Mode, Output
from sidelock.cli.text import names
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import LeakFile


def leak(
    options: RunOptions,
    cipher: Cipher,
    output: Output,
    wires: Annotated[str, typer.Option(metavar="A,B,…", help="The wires that leak.")] = "",
    observations: Annotated[int, typer.Option(metavar="N", help="Blocks to encrypt.")] = 4,
    key: Annotated[str | None, typer.Option(metavar="HEX", help="Default: random.")] = None,
    mode: Mode = None,
    iv: Iv = None,
    decoys: Annotated[
        int, typer.Option(metavar="N", help="Hide each value among N random words, as one_of.")
    ] = 0,
    without: Annotated[
        str, typer.Option(metavar="TEXTS", help="Leave out plaintext, ciphertext or both.")
    ] = "",
) -> tuple["LeakFile", str]:
    """Simulate leaks, and write them as JSON or CSV without the key."""
    made = sidelock.leak(
        cipher,
        output,
        wires=names(wires),
        observations=observations,
        key=key,
        mode=mode or "ecb",
        iv=iv,
        decoys=decoys,
        without=names(without),
        options=options,
    )
    if made.file is None:
        return made, f"Nothing was written: {made.reason}."
    chaining = f"\nMode {made.mode}, IV {made.iv}" if made.iv else ""
    text = f"Wrote {made.observations:,} simulated observations to {made.file}"
    return made, f"{text}\nKey (not in the file): {made.key}{chaining}"
