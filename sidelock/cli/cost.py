from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sidelock
from sidelock.cli.shared import (
    Arch,
    Cc,
    Cflags,
    MaxInstructions,
    Opt,
    Ram,
    Repeated,
    Setup,
    Stub,
    option,
)
from sidelock.cli.text import names, table
from sidelock.harness.folder import read_record
from sidelock.harness.jobs import Json
from sidelock.harness.options import RunOptions
from sidelock.harness.progress import note

if TYPE_CHECKING:
    from sidelock import Costs

_PARTS = "hardware, processor, bus, reencryption, software, session, trace, or all."
_FORMS = {"measured": "{}*", "modelled": "{}", "published": "[{}]"}


def cost(
    options: RunOptions,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="An ELF file or C sources; address traces."),
    ] = None,
    only: Annotated[Repeated, option("PARTS", _PARTS)] = None,
    parameters: Annotated[Path | None, option("FILE", "TOML that changes parameters.")] = None,
    cache: Annotated[Repeated, option("SHAPE", "A cache to try, such as 4k,4way,32.")] = None,
    call: Annotated[
        Repeated, option("CALLS", "What to run, as in audit (default: main()).")
    ] = None,
    setup: Setup = None,
    call_bytes: Annotated[
        int | None, option("N", "Bytes in a call (default: those read from in).", "--bytes")
    ] = None,
    versus: Annotated[Repeated, option("CALLS", "A second cipher in the same program.")] = None,
    versus_setup: Annotated[Repeated, option("CALLS", "Its key setup.")] = None,
    custom: Annotated[
        Repeated, option("SPEC", "A custom instruction: FUNCTION=4x, or FUNCTION=CYCLES.")
    ] = None,
    stub: Stub = None,
    ram: Ram = None,
    max_instructions: MaxInstructions = 1_000_000,
    opt: Opt = "O2",
    arch: Arch = "cortex-m4",
    cc: Cc = None,
    cflags: Cflags = None,
    bandwidth: Annotated[list[float] | None, option("GB/S", "Count GCM lanes for it.")] = None,
    transfers: Annotated[Path | None, option("FILE", "Lines of CYCLE SENDER RECEIVER.")] = None,
    suite: Annotated[Repeated, option("NAMES", "A session's suite: rsa,aes128-cbc,sha1.")] = None,
    size: Annotated[Repeated, option("BYTES", "A session's size, such as 100k.")] = None,
    power_trace: Annotated[Path | None, option("FILE", "The voltage across a shunt.")] = None,
    shunt: Annotated[float | None, option("OHMS", "Its resistance.")] = None,
    supply: Annotated[float | None, option("VOLTS", "The supply's voltage.")] = None,
    sample_rate: Annotated[float | None, option("HZ", "Samples a second.")] = None,
    scale: Annotated[float | None, option("VOLTS", "Of a sample of 1 (default: 1).")] = None,
) -> tuple["Costs", str]:
    """Compare what the schemes and ciphers cost, beside the published figures.

    With no input it gives every part, on shipped workloads; the first run synthesises the cores,
    which takes a few minutes. With inputs it gives the parts that use them.
    """
    result = sidelock.cost(
        files or [],
        only=names(",".join(only or [])),
        parameters=parameters,
        caches=cache or [],
        call=call or [],
        setup=setup or [],
        call_bytes=call_bytes,
        versus=versus or [],
        versus_setup=versus_setup or [],
        customs=custom or [],
        stubs=stub or [],
        ram=ram or [],
        max_instructions=max_instructions,
        opt=opt,
        arch=arch,
        cc=cc,
        cflags=cflags or [],
        bandwidths=bandwidth or [],
        transfers=transfers,
        suites=suite or [],
        sizes=size or [],
        power_trace=power_trace,
        shunt=shunt,
        supply=supply,
        sample_rate=sample_rate,
        scale=scale,
        options=options,
    )
    for line in result.notes:
        note(line)
    parts = read_record(Path(result.run))["details"]["parts"]
    sheets = [_text(part, sheet) for part in parts for sheet in part["sheets"] if sheet["leads"]]
    key = "Figures are modelled, or measured (*), or [published]. The report has every table."
    return result, "\n\n".join([*sheets, result.reason or key])


def _cell(parts: list[Any]) -> str:
    from sidelock.api.cost import shown

    return " ".join(
        p if isinstance(p, str) else _FORMS[p["basis"]].format(shown(p["value"])) for p in parts
    )


def _text(part: Json, sheet: Json) -> str:
    rows = [list(map(_cell, row)) for row in sheet["rows"]]
    return f"{part['title']}. {sheet['title']}\n{table(sheet['header'], rows)}"
