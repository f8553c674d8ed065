from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import Cipher, Force, Iv, Mode, Output
from sidelock.cli.text import names
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import LeakFile


def leak(
    options: RunOptions,
    cipher: Cipher,
    output: Output,
    wires: Annotated[
        str, typer.Option(metavar="A,B,…", help="The wires that leak; * is every round.")
    ] = "",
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
    weights: Annotated[
        bool, typer.Option("--weights", help="Give only the Hamming weight of each byte.")
    ] = False,
    tolerance: Annotated[
        int, typer.Option(metavar="N", help="Let each weight be off by up to N.")
    ] = 0,
    flip: Annotated[
        str,
        typer.Option(metavar="P[,Q]", help="Flip each bit with chance P; or 0s with P, 1s with Q."),
    ] = "",
    exact: Annotated[
        str, typer.Option(metavar="A,B,…", help="More wires, which leak without such blurring.")
    ] = "",
    force: Force = False,
) -> tuple["LeakFile", str]:
    """Simulate leaks, and write them as JSON, CSV or .npz without the key."""
    try:
        rates = [float(rate) for rate in names(flip)]
    except ValueError:
        cause, fix = f"{quoted(flip)} is not a probability", "Write it as 0.05, or 0.001,0.5."
        raise InputError(cause, place="--flip", fix=fix) from None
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
        weights=weights,
        tolerance=tolerance,
        flip=rates,
        exact=names(exact),
        force=force,
        options=options,
    )
    if made.file is None:
        return made, f"Nothing was written: {made.reason}."
    chaining = f"\nMode {made.mode}, IV {made.iv}" if made.iv else ""
    text = f"Wrote {made.observations:,} simulated observations to {made.file}"
    return made, f"{text}\nKey (not in the file): {made.key}{chaining}"
