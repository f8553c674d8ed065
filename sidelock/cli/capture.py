from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import sidelock
from sidelock.cli.shared import Force, Output
from sidelock.cli.text import names
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Capture

_TARGETS = (
    "simpleserial2 (a bench's default), simpleserial1, simpleserial1.0, cw305 or cw312t-ice40. "
    "Without it, --board sim skips the USB layer."
)
_FAULTS = "Simulated: chances of timeout, crc, stale, reset, misread, trigger and hang."


Number = TypeVar("Number", int, float)


def _numbers(
    option: str, text: str | None, kind: type[Number], example: str
) -> dict[str, Number] | None:
    numbers = {}
    for item in names(text or ""):
        name, _, number = item.partition("=")
        try:
            numbers[name.strip()] = kind(number)
        except ValueError:
            cause, fix = f"{quoted(item)} is no name and number", f"Write each as in {example}."
            raise InputError(cause, place=option, fix=fix) from None
    return numbers or None


def capture(
    options: RunOptions,
    board: Annotated[str, typer.Option(metavar="NAME", help="lite, pro, husky, or sim.")],
    traces: Annotated[int, typer.Option(metavar="N", help="Traces to store.")],
    output: Output,
    target: Annotated[str | None, typer.Option(metavar="NAME", help=_TARGETS)] = None,
    cipher: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="What replies must match (default: aes128, or the core)."
        ),
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="HEX", help="Default: random.")] = None,
    store_key: Annotated[bool, typer.Option(help="Whether the file holds the key.")] = True,
    plan: Annotated[
        str, typer.Option(metavar="NAME", help="random, fixed-random or fixed-fixed.")
    ] = "random",
    fixed: Annotated[
        str | None, typer.Option(metavar="HEX", help="The fixed plaintext (default: random).")
    ] = None,
    gain: Annotated[float, typer.Option(metavar="DB", help="The amplifier's gain.")] = 25.0,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Samples a trace, at four a clock cycle.")
    ] = None,
    offset: Annotated[int, typer.Option(metavar="N", help="Samples to skip first.")] = 0,
    clock: Annotated[float | None, typer.Option(metavar="HZ", help="The target's clock.")] = None,
    program: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Firmware or a bitstream to load first.")
    ] = None,
    programmer: Annotated[
        str | None, typer.Option(metavar="NAME", help="For firmware: stm32f, xmega, avr or sam4s.")
    ] = None,
    serial_number: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Which scope, if several are connected.")
    ] = None,
    retries: Annotated[int, typer.Option(metavar="N", help="Further tries of one block.")] = 10,
    core: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Simulated: aes, des, 3des, gcm, or a core's manifest."),
    ] = None,
    parameters: Annotated[
        str | None,
        typer.Option(metavar="NAME=N,…", help="Simulated: the core's Verilog parameters."),
    ] = None,
    noise: Annotated[
        float | None,
        typer.Option(metavar="TOGGLES", help="Simulated: the noise's deviation (default: 4)."),
    ] = None,
    jitter: Annotated[
        int | None, typer.Option(metavar="N", help="Simulated: shift traces by up to N samples.")
    ] = None,
    faults: Annotated[str | None, typer.Option(metavar="NAME=P,…", help=_FAULTS)] = None,
    force: Force = False,
) -> tuple["Capture", str]:
    """Capture power traces from a ChipWhisperer, or from a simulated board."""
    made = sidelock.capture(
        board,
        output,
        traces=traces,
        target=target,
        cipher=cipher,
        key=key,
        store_key=store_key,
        plan=plan,
        fixed=fixed,
        gain=gain,
        samples=samples,
        offset=offset,
        clock=clock,
        program=program,
        programmer=programmer,
        serial_number=serial_number,
        retries=retries,
        core=core,
        parameters=_numbers("--parameters", parameters, int, "SBOX_TABLE=0"),
        noise=noise,
        jitter=jitter,
        faults=_numbers("--faults", faults, float, "timeout=0.01"),
        force=force,
        options=options,
    )
    if made.file is None:
        return made, f"Nothing was written: {made.reason}"
    kind = "simulated traces" if made.simulated else "traces"
    lines = [
        f"Wrote {made.traces:,} {kind} of {made.samples:,} samples to {made.file}",
        f"Every ciphertext matches {made.cipher} under the key {made.key}",
    ]
    if made.resumed:
        lines.append(f"{made.resumed:,} traces came from an earlier start")
    if made.retries:
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in made.retries.items())
        lines.append(f"Attempts thrown away and repeated: {causes}")
    return made, "\n".join([*lines, *(f"Warning: {warning}" for warning in made.warnings)])
